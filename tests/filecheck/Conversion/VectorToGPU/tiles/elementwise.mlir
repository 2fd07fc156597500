// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// Each thread loads, computes and stores a run of 16 bytes.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @square
  gpu.func @square(%x: memref<512xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 4} {
    %c0 = arith.constant 0 : index
    // CHECK-SAME: known_block_size = array<i32: 128, 1, 1>
    // CHECK: vector.load {{.*}} vector<4xf32>
    // CHECK: arith.mulf {{.*}} : vector<1x4xf32>
    // CHECK: vector.store {{.*}} vector<4xf32>
    %v = vector.load %x[%c0] : memref<512xf32>, vector<512xf32>
    %w = arith.mulf %v, %v : vector<512xf32>
    vector.store %w, %x[%c0] : memref<512xf32>, vector<512xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @no_zero_divisor_past_the_end
  gpu.func @no_zero_divisor_past_the_end(%x: memref<21xi32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[DIVISOR:.*]] = arith.select
    // CHECK: arith.divui %{{.*}}, %[[DIVISOR]] : vector<1x1xi32>
    %v = vector.load %x[%c0] : memref<21xi32>, vector<21xi32>
    %w = arith.divui %v, %v : vector<21xi32>
    vector.store %w, %x[%c0] : memref<21xi32>, vector<21xi32>
    gpu.return
  }
}
