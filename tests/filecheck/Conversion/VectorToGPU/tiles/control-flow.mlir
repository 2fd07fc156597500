// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// Loops and branches carry each thread's own registers.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @loop
  gpu.func @loop(%x: memref<128xf32>, %n: index, %step: index, %flag: i1)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: scf.for {{.*}} -> (vector<1x4xf32>)
    // CHECK: scf.if %{{.*}} -> (vector<1x4xf32>)
    %v = vector.load %x[%c0] : memref<128xf32>, vector<128xf32>
    %last = scf.for %i = %c0 to %n step %step iter_args(%old = %v) -> vector<128xf32> {
      %new = scf.if %flag -> vector<128xf32> {
        %square = arith.mulf %old, %old : vector<128xf32>
        scf.yield %square : vector<128xf32>
      } else {
        scf.yield %old : vector<128xf32>
      }
      scf.yield %new : vector<128xf32>
    }
    vector.store %last, %x[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }
}
