// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// Where two layouts meet, elements travel no further than they must.
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @in_registers
  gpu.func @in_registers(%x: memref<128xf32>, %y: memref<128xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 1} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: {{gpu.shuffle|memref.alloc}}
    // CHECK: gpu.return
    %v = vector.load %x[%c0] : memref<128xf32>, vector<128xf32>
    %from = tile.to_layout %v, #tile.layout<(i), registers = [2 : i, 2 : 64 * i], lanes = [32 : 2 * i]> : vector<128xf32>
    %to = tile.to_layout %from, #tile.layout<(i), registers = [2 : 64 * i, 2 : i], lanes = [32 : 2 * i]> : vector<128xf32>
    vector.store %to, %y[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @by_shuffles
  gpu.func @by_shuffles(%x: memref<128xf32>, %y: memref<128xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 1} {
    %c0 = arith.constant 0 : index
    // CHECK-NOT: memref.alloc
    // CHECK: gpu.shuffle idx
    // CHECK-NOT: memref.alloc
    // CHECK: gpu.return
    %v = vector.load %x[%c0] : memref<128xf32>, vector<128xf32>
    %from = tile.to_layout %v, #tile.layout<(i), lanes = [32 : i]> : vector<128xf32>
    %to = tile.to_layout %from, #tile.layout<(i), lanes = [4 : 8 * i, 8 : i]> : vector<128xf32>
    vector.store %to, %y[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @through_memory
  gpu.func @through_memory(%x: memref<128xf32>, %y: memref<128xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 4} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[BUFFER:.*]] = memref.alloc() {{.*}} memref<128xf32, #gpu.address_space<workgroup>>
    // CHECK: store {{.*}}%[[BUFFER]]
    // CHECK: gpu.barrier
    // CHECK: load %[[BUFFER]]
    %v = vector.load %x[%c0] : memref<128xf32>, vector<128xf32>
    %from = tile.to_layout %v, #tile.layout<(i), lanes = [32 : i], subgroups = [4 : 32 * i]> : vector<128xf32>
    %to = tile.to_layout %from, #tile.layout<(i), lanes = [32 : 4 * i], subgroups = [4 : i]> : vector<128xf32>
    vector.store %to, %y[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @in_rounds
  gpu.func @in_rounds(%x: memref<24576xf32>, %y: memref<24576xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>, xgpu.subgroups = 32} {
    %c0 = arith.constant 0 : index
    // CHECK: %[[FIRST:.*]] = memref.alloc() {{.*}} memref<16384xf32,
    // CHECK: load %[[FIRST]]
    // CHECK: memref.dealloc %[[FIRST]]
    // CHECK: memref.alloc() {{.*}} memref<8192xf32,
    %v = vector.load %x[%c0] : memref<24576xf32>, vector<24576xf32>
    %from = tile.to_layout %v, #tile.layout<(i), registers = [4 : i], lanes = [32 : 4 * i], subgroups = [32 : 128 * i]> : vector<24576xf32>
    %to = tile.to_layout %from, #tile.layout<(i), registers = [4 : i], lanes = [32 : 128 * i], subgroups = [32 : 4 * i]> : vector<24576xf32>
    vector.store %to, %y[%c0] : memref<24576xf32>, vector<24576xf32>
    gpu.return
  }
}
