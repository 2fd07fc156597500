#!/usr/bin/env bash
# Installs xgpu from a wheel, a git URL and a path, and runs each extra's job outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export XGPU_CACHE=off

git clone --quiet "$checkout" "$scratch/clone"
cp -r "$scratch/clone/examples" "$scratch"
python3 -m venv "$scratch/venv"
PATH=$scratch/venv/bin:$PATH
cd "$scratch"
pip wheel --quiet --no-deps --wheel-dir wheels ./clone
wheel=$(echo "$scratch"/wheels/xdsl_xgpu-*.whl)

main_job() {
  xdsl-opt -p convert-vector-to-gpu examples/matmul.mlir | grep -c subgroup_mma_compute
  xgpu-opt --convert-vector-to-gpu examples/matmul.mlir | grep -c subgroup_mma_compute
  xgpu check examples/matmul.mlir -p convert-vector-to-gpu
  python examples/python_pipeline.py | grep -c subgroup_mma_compute
  # Without its extra, a job says what to install.
  { xgpu compile examples/linear.mlir --chip sm_80 2>&1 || true; } | grep -c 'pip install.*llvm'
  { python -c 'import xgpu.jax' 2>&1 || true; } | grep -c 'pip install.*jax'
}

llvm_job() {
  xgpu compile examples/linear.mlir --chip sm_80 | grep -c mma.sync
  xgpu compile examples/two_kernels.mlir --chip sm_80 --emit c | grep -c cuLaunchKernel
}

cuda_job() {
  local run=(xgpu run examples/linear.mlir --device cuda)
  if [ -d "$checkout/../shared/ptxemu" ]; then
    "$checkout/../shared/ptxemu/run" --chip sm_80 "${run[@]}"
  else
    { "${run[@]}" 2>&1 || true; } | grep -cE 'result 0|driver'
  fi
}

jax_job() {
  python -c 'import jax, xgpu.jax; assert xgpu.jax.jit(lambda x: x @ x)(jax.numpy.ones(4)) == 4'
}

torch_job() {
  python -c 'import torch; assert torch.compile(lambda x: x @ x, backend="xgpu")(torch.ones(4)) == 4'
}

# Takes the job, the extra in brackets, and any further requirements.
from_both() {
  for source in "file://$wheel" "git+file://localhost$scratch/clone"; do
    pip install --quiet "xdsl-xgpu$2 @ $source" "${@:3}"
    "$1_job" >/dev/null
    pip uninstall --quiet --yes xdsl-xgpu
    echo "the $1 job works when installed from $source"
  done
}

from_both main ''
from_both llvm '[llvm]'
from_both cuda '[cuda]'
from_both jax '[jax]'
pip uninstall --quiet --yes jax jaxlib
from_both torch '[torch]' 'torch==2.13.0'

(cd clone && pip install '.[llvm]' --quiet)
llvm_job >/dev/null
