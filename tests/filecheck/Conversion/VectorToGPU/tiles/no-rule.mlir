// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// An op with no rule takes whole vectors. If it has an effect, the first thread runs it.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @shuffle
  gpu.func @shuffle(%x: memref<4xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: vector.shuffle {{.*}} : vector<4xf32>, vector<4xf32>
    %v = vector.load %x[%c0] : memref<4xf32>, vector<4xf32>
    %w = vector.shuffle %v, %v [3, 2, 1, 0] : vector<4xf32>, vector<4xf32>
    vector.store %w, %x[%c0] : memref<4xf32>, vector<4xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @atomic
  gpu.func @atomic(%count: memref<i32>, %y: memref<128xi32>, %step: i32)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[IS_FIRST:.*]] = arith.cmpi eq
    // CHECK: scf.if %[[IS_FIRST]]
    // CHECK-NEXT: memref.atomic_rmw
    // CHECK-NEXT: memref.store
    // CHECK: gpu.barrier
    // CHECK: memref.load
    %old = memref.atomic_rmw addi %step, %count[] : (i32, memref<i32>) -> i32
    %v = vector.broadcast %old : i32 to vector<128xi32>
    vector.store %v, %y[%c0] : memref<128xi32>, vector<128xi32>
    gpu.return
  }
}
