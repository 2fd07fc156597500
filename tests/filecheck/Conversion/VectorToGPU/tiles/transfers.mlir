// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// Bounds and masks become conditions on each thread's own accesses.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @padded
  gpu.func @padded(%x: memref<?xf32>, %y: memref<128xf32>, %pad: f32)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: memref.dim
    // CHECK: arith.cmpi ult
    // CHECK: scf.if
    // CHECK: else
    // CHECK: vector.store {{.*}} vector<4xf32>
    %v = vector.transfer_read %x[%c0], %pad : memref<?xf32>, vector<128xf32>
    vector.store %v, %y[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @masked
  gpu.func @masked(%y: memref<128xf32>, %n: index)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: vector.create_mask
    // CHECK: arith.cmpi slt
    // CHECK: scf.if
    %v = arith.constant dense<1.0> : vector<128xf32>
    %mask = vector.create_mask %n : vector<128xi1>
    vector.transfer_write %v, %y[%c0], %mask : vector<128xf32>, memref<128xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @gathered
  gpu.func @gathered(%x: memref<?xf32>, %at: memref<128xi32>, %y: memref<128xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: vector.gather {{.*}} into vector<1x4xf32>
    %all = arith.constant dense<true> : vector<128xi1>
    %zero = arith.constant dense<0.0> : vector<128xf32>
    %i = vector.load %at[%c0] : memref<128xi32>, vector<128xi32>
    %v = vector.gather %x[%c0] [%i], %all, %zero
        : memref<?xf32>, vector<128xi32>, vector<128xi1>, vector<128xf32> into vector<128xf32>
    vector.store %v, %y[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }
}
