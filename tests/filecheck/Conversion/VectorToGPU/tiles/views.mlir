// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// Ops that only move elements leave no code: the layout moves instead.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @slice_and_broadcast
  gpu.func @slice_and_broadcast(%x: memref<64xf32>, %y: memref<8x32xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: {{vector.broadcast|vector.transpose|strided_slice|memref.alloc}}
    // CHECK: gpu.return
    %v = vector.load %x[%c0] : memref<64xf32>, vector<64xf32>
    %part = vector.extract_strided_slice %v {offsets = [8], sizes = [32], strides = [1]}
        : vector<64xf32> to vector<32xf32>
    %rows = vector.broadcast %part : vector<32xf32> to vector<8x32xf32>
    vector.store %rows, %y[%c0, %c0] : memref<8x32xf32>, vector<8x32xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @shape_cast
  gpu.func @shape_cast(%x: memref<256xf32>, %y: memref<8x32xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: memref.alloc
    // CHECK: gpu.return
    %v = vector.load %x[%c0] : memref<256xf32>, vector<256xf32>
    %rows = vector.shape_cast %v : vector<256xf32> to vector<8x32xf32>
    vector.store %rows, %y[%c0, %c0] : memref<8x32xf32>, vector<8x32xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @dynamic_row
  gpu.func @dynamic_row(%x: memref<8x32xf32>, %y: memref<32xf32>, %i: index)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: memref.alloc() {{.*}} memref<8x32xf32, #gpu.address_space<workgroup>>
    %v = vector.load %x[%c0, %c0] : memref<8x32xf32>, vector<8x32xf32>
    %row = vector.extract %v[%i] : vector<32xf32> from vector<8x32xf32>
    vector.store %row, %y[%c0] : memref<32xf32>, vector<32xf32>
    gpu.return
  }
}
