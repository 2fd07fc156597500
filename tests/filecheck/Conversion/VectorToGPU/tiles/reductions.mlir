// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// In each thread, then across lanes, and then across subgroups, which meet once for all rows.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @rows
  gpu.func @rows(%x: memref<2x256xf32>, %y: memref<2xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 2} {
    %c0 = arith.constant 0 : index
    // CHECK: vector.multi_reduction <add>
    // CHECK-COUNT-5: gpu.shuffle xor
    // CHECK: memref.alloc() {{.*}} memref<2x2xf32, #gpu.address_space<workgroup>>
    // CHECK: gpu.barrier
    // CHECK: vector.multi_reduction <add>
    // CHECK-NOT: memref.alloc
    // CHECK: gpu.return
    %zero = arith.constant dense<0.0> : vector<2xf32>
    %v = vector.load %x[%c0, %c0] : memref<2x256xf32>, vector<2x256xf32>
    %sums = vector.multi_reduction <add>, %v, %zero [1] : vector<2x256xf32> to vector<2xf32>
    vector.store %sums, %y[%c0] : memref<2xf32>, vector<2xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @mask_in_another_layout
  gpu.func @mask_in_another_layout(%x: memref<32x32xf32>, %m: memref<32x32xi1>, %y: memref<32xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 1} {
    %c0 = arith.constant 0 : index
    // The source's layout decides, so lanes share a row.
    // CHECK: gpu.shuffle xor
    %zero = arith.constant dense<0.0> : vector<32xf32>
    %v = vector.load %x[%c0, %c0] : memref<32x32xf32>, vector<32x32xf32>
    %flags = vector.load %m[%c0, %c0] : memref<32x32xi1>, vector<32x32xi1>
    %mask = tile.to_layout %flags, #tile.layout<(i, j), lanes = [32 : i]> : vector<32x32xi1>
    %sums = vector.mask %mask {
      vector.multi_reduction <add>, %v, %zero [1] : vector<32x32xf32> to vector<32xf32>
    } : vector<32x32xi1> -> vector<32xf32>
    vector.store %sums, %y[%c0] : memref<32xf32>, vector<32xf32>
    gpu.return
  }
}
