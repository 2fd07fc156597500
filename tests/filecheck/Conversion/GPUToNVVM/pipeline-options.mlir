// REQUIRES: llvmlite
// RUN: xgpu-opt %s --gpu-lower-to-nvvm-pipeline="cubin-chip=sm_86 cubin-features=+ptx84 opt-level=3 cubin-format=isa" -o %t
// RUN: filecheck %s < %t
// RUN: xdsl-opt -t ptx < %t | filecheck %s --check-prefix=PTX
// RUN: not xgpu-opt %s --gpu-lower-to-nvvm-pipeline=opt-level=7 2>&1 | filecheck %s --check-prefix=LEVEL

// CHECK: #nvvm.target<
// CHECK-SAME: features = "+ptx84"
// PTX: .version 8.4
// LEVEL: opt-level must be 0 or 1 or 2 or 3, not '7'
gpu.module @kernels {
  gpu.func @nothing() kernel {
    gpu.return
  }
}
