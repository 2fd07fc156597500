// RUN: xgpu-opt %s --xgpu-decompose-tiles | filecheck %s

// The rarer ops become those that have a rule.
gpu.module @kernels {
  // CHECK-NOT: func.func
  func.func private @twice(%v: vector<4xf32>) -> vector<4xf32> {
    %w = arith.addf %v, %v : vector<4xf32>
    return %w : vector<4xf32>
  }

  // CHECK: memref.global "private" constant @[[TABLE:.*]] : memref<4xf32> = dense<[1.0
  // CHECK: gpu.func @call_and_table
  gpu.func @call_and_table(%y: memref<4xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[ADDRESS:.*]] = memref.get_global @[[TABLE]]
    // CHECK: %[[V:.*]] = vector.load %[[ADDRESS]]
    // CHECK: arith.addf %[[V]], %[[V]]
    %v = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
    %w = func.call @twice(%v) : (vector<4xf32>) -> vector<4xf32>
    vector.store %w, %y[%c0] : memref<4xf32>, vector<4xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @matrix_times_vector
  gpu.func @matrix_times_vector(%x: memref<4x8xf32>, %y: memref<4xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: gpu.thread_id
    // CHECK: %[[PRODUCT:.*]] = arith.mulf {{.*}} : vector<4x8xf32>
    // CHECK: vector.multi_reduction <add>, %[[PRODUCT]], %{{.*}} [1]
    %thread = gpu.thread_id x
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %a = vector.load %x[%thread, %c0] : memref<4x8xf32>, vector<4x8xf32>
    %b = vector.extract %a[0] : vector<8xf32> from vector<4x8xf32>
    %c = vector.contract {
        indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>],
        iterator_types = ["parallel", "reduction"]} %a, %b, %zero : vector<4x8xf32>, vector<8xf32> into vector<4xf32>
    vector.store %c, %y[%c0] : memref<4xf32>, vector<4xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @private_memory
  gpu.func @private_memory(%v: vector<8xf32>)
      private(%own: memref<8xf32, 5>) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[SHARED:.*]] = memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>
    // CHECK: vector.store %{{.*}}, %[[SHARED]]
    %twice = arith.addf %v, %v : vector<8xf32>
    vector.store %twice, %own[%c0] : memref<8xf32, 5>, vector<8xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @masked_load
  gpu.func @masked_load(%x: memref<8xf32>, %n: index)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[READ:.*]] = vector.transfer_read
    // CHECK: %[[V:.*]] = arith.select %{{.*}}, %[[READ]]
    // CHECK: vector.multi_reduction <add>, %[[V]]
    %ones = arith.constant dense<1.0> : vector<8xf32>
    %mask = vector.create_mask %n : vector<8xi1>
    %v = vector.maskedload %x[%c0], %mask, %ones : memref<8xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    %sum = vector.reduction <add>, %v : vector<8xf32> into f32
    memref.store %sum, %x[%c0] : memref<8xf32>
    gpu.return
  }
}
