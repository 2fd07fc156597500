"""Tile kernels keep their results when they are spread over threads.

`python tests/unit/tile_trials.py 0 2000` runs many more random ones.
"""

import pytest
from tile_kernels import (
    attention,
    byte_chain,
    norm_in_loops,
    prefix_sums,
    softmax,
    symmetric_product,
)
from tile_trials import CONTEXT, assert_same_results, try_program

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import chip_named
from xgpu.runtime.cuda.launcher import installed_chip

MATRIX_OPS = ("nvgpu.mma.sync", "rocdl.mfma", "rocdl.wmma")
KERNELS = {
    "attention": lambda: attention(40, 40, rows=32, cols=32, dynamic=True),
    "softmax": lambda: softmax((5, 900), (4, 1024), dynamic=True),
    "long_norm": lambda: norm_in_loops((2, 5001), (1, 2048), dynamic=True),
    "byte_chain": lambda: byte_chain(40, [32, 48, 32, 24], dynamic=True),
}


def spread(text, chip):
    module = xgpu.parse(text, "kernel.mlir", ctx=CONTEXT)
    ConvertVectorToGPUPass(chip=chip, strict=True).apply(CONTEXT, module)
    return module


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_random_kernels(seed):
    try_program(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16, 19))
def test_random_kernels_compile(seed):
    try_program(seed, compiles=True)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(20, 32))
def test_random_kernels_on_a_gpu(seed):
    try_program(seed, device="cuda")


@pytest.mark.parametrize(
    ("name", "chip"), list(zip(KERNELS, ["gfx942", "sm_80", "gfx1100", "sm_80"], strict=True))
)
def test_usual_kernels(name, chip):
    text, inputs = KERNELS[name]()
    module = xgpu.parse(text, name, ctx=CONTEXT)
    tolerance = 2e-3 if "f16" in text else 0
    assert_same_results(module, inputs, chip_named(chip), "alone", tolerance=tolerance)
    names = {op.name for op in module.walk()}
    assert "vector.contract" not in names
    assert any(each.startswith(MATRIX_OPS) for each in names) == ("vector.contract" in text)


@pytest.mark.gpu
@pytest.mark.parametrize("name", KERNELS)
def test_usual_kernels_on_a_gpu(name):
    text, inputs = KERNELS[name]()
    module, tolerance = xgpu.parse(text, name, ctx=CONTEXT), 2e-3 if "f16" in text else 0
    assert_same_results(module, inputs, installed_chip(), "compile", "cuda", tolerance)


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_one_subgroup_takes_reductions_and_chained_products(chip):
    """Its block has all the lanes, so this is no tile kernel."""
    (text, inputs), chip = attention(32, 32, rows=16, cols=16), chip_named(chip)
    lanes = f"%lanes = arith.constant {chip.subgroup_size} : index"
    text = text.replace("gpu.launch", f"{lanes} gpu.launch").replace("%sx = %one", "%sx = %lanes")
    module = xgpu.parse(text, "kernel.mlir", ctx=CONTEXT)
    assert_same_results(module, inputs, chip, "alone", tolerance=2e-3)
    assert all(op.name != "vector.contract" for op in module.walk())


@pytest.mark.slow
def test_a_tile_larger_than_workgroup_memory_changes_its_layout_in_rounds():
    (text, inputs), chip = symmetric_product(136), chip_named("gfx942")
    assert inputs[-1].nbytes > chip.shared_memory_bytes
    module = xgpu.parse(text, "kernel.mlir", ctx=CONTEXT)
    assert_same_results(module, inputs, chip, "with the other passes", tolerance=1e-6)


def test_a_chain_of_shifts_gives_linear_code():
    """Each vector is wanted at twice as many offsets as the next, if none is ever converted."""
    sizes = [len(list(spread(prefix_sums(n)[0], "sm_80").walk())) for n in (16, 128)]
    assert sizes[1] < 4 * sizes[0]
