// RUN: xgpu-opt %s --xgpu-insert-barriers | filecheck %s

// Accesses that may touch the same memory get a barrier between them.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @read_back
  gpu.func @read_back(%x: memref<64xf32>, %v: f32)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: memref.store
    // CHECK-NEXT: gpu.barrier
    // CHECK-NEXT: vector.load
    // CHECK-NEXT: gpu.barrier
    // CHECK-NEXT: vector.store
    memref.store %v, %x[%c0] : memref<64xf32>
    %w = vector.load %x[%c0] : memref<64xf32>, vector<64xf32>
    vector.store %w, %x[%c0] : memref<64xf32>, vector<64xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @apart
  gpu.func @apart(%x: memref<64xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: gpu.barrier
    // CHECK: gpu.return
    %buffer = memref.alloc() : memref<64xf32, #gpu.address_space<workgroup>>
    %v = vector.load %x[%c0] : memref<64xf32>, vector<64xf32>
    vector.store %v, %buffer[%c0] : memref<64xf32, #gpu.address_space<workgroup>>, vector<64xf32>
    gpu.return
  }
}
