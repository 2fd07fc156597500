#!/usr/bin/env bash
# Installs xgpu from a path, a wheel and a git URL, and uses each outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

git clone --quiet "$checkout" "$scratch/xgpu"
python3 -m venv "$scratch/venv"
PATH=$scratch/venv/bin:$PATH

use_and_uninstall() {
  (
    cd "$scratch"
    xdsl-opt -p convert-vector-to-gpu xgpu/examples/matmul.mlir | grep -c subgroup_mma_compute
    xgpu-opt --convert-vector-to-gpu xgpu/examples/matmul.mlir | grep -c subgroup_mma_compute
    xgpu compile xgpu/examples/linear.mlir --chip sm_80 | grep -c mma.sync
    xgpu compile xgpu/examples/two_kernels.mlir --chip sm_80 --emit c | grep -c cuLaunchKernel
    python xgpu/examples/python_pipeline.py | grep -c subgroup_mma_compute
  ) >/dev/null
  pip uninstall --quiet --yes xdsl-xgpu
  echo "works when installed from $1"
}

cd "$scratch/xgpu"
pip install '.[llvm]' --quiet
use_and_uninstall "a path"

pip wheel --quiet --no-deps --wheel-dir "$scratch/wheels" .
pip install --quiet "$scratch"/wheels/xdsl_xgpu-*.whl
use_and_uninstall "a wheel"

pip install --quiet "git+file://$scratch/xgpu"
use_and_uninstall "a git URL"
