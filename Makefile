PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LIT := $(BIN)/lit --succinct --verbose --show-unsupported tests/filecheck
SLOW_LIT := 'Transforms/(Linalg|Mapping|Tile)/|LinalgToGPU|AMDGPU|LLVMIR'

.PHONY: example test test-slow test-frontends lint bench bench-kernels bench-models bench-check

# Converts a matmul to tensor-core ops.
example: $(VENV)/.installed
	$(BIN)/xdsl-opt -p convert-vector-to-gpu examples/matmul.mlir

test: $(VENV)/.installed-dev
	$(LIT) --filter-out $(SLOW_LIT)
	$(BIN)/pytest --quiet --numprocesses=auto -m 'not slow'

# Runs the rest: the commands in the docs, most whole compiles, the fuzzers, and some lit folders.
test-slow: $(VENV)/.installed-dev
	$(LIT) --filter $(SLOW_LIT)
	$(BIN)/pytest --quiet --numprocesses=auto -m slow

# Compiles PyTorch's and JAX's models. It installs both, which takes some gigabytes.
test-frontends: $(VENV)/.installed-frontends
	$(BIN)/pytest --quiet --numprocesses=auto tests/frontends

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python xgpu
	$(BIN)/lint-imports

# Times the start, the compiler, calls and the simulator. FLAGS=--quick only tries them out.
bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/start_time.py $(FLAGS)
	$(BIN)/python benchmarks/compile_time.py $(FLAGS)
	$(BIN)/python benchmarks/programs.py $(FLAGS)
	$(BIN)/python benchmarks/calls.py $(FLAGS)
	$(BIN)/python benchmarks/simulator.py $(FLAGS)

# Compares the machine code of xgpu's kernels with Triton's, and the time to compile them.
bench-kernels: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/kernels_matmul.py $(FLAGS)
	$(BIN)/python benchmarks/kernels_fused.py $(FLAGS)

# Compiles whole models through torch.compile, cold and from the cache.
bench-models: $(VENV)/.installed-frontends
	$(BIN)/python benchmarks/models.py $(FLAGS)

# Counts the wrong programs that xgpu check catches.
bench-check: $(VENV)/.installed
	$(BIN)/python benchmarks/mutants.py --seed 11 $(FLAGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed

$(VENV)/.installed-bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[cuda]' 'triton~=3.9.0' matplotlib \
		'nvidia-cuda-nvcc==13.*' 'nvidia-cuda-nvdisasm==13.*'
	touch $@ $(VENV)/.installed

$(VENV)/.installed-frontends: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --editable '.[torch,jax]' 'torch==2.13.0' 'transformers~=5.27'
	touch $@
