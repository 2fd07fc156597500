// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-promote-operands,xgpu-peel-loops,xgpu-slice-contractions,xgpu-choose-stages > %t
// RUN: filecheck %s --check-prefix=STAGES < %t
// RUN: xdsl-opt -p xgpu-async-copies < %t | filecheck %s --check-prefix=ASYNC
// RUN: xdsl-opt -p xgpu-prefetch < %t | filecheck %s --check-prefix=PREFETCH
// RUN: xdsl-opt %s -p xgpu-prefetch 2>&1 | filecheck %s

// STAGES: } {xgpu.stages = 3 : i64}

// ASYNC: memref.alloc() {{.*}} memref<3x256x64xf16
// ASYNC-COUNT-4: tile.copy async
// ASYNC: nvgpu.device_async_wait %{{.+}} {numGroups = 1 : i32}
// ASYNC-NEXT: gpu.barrier
// ASYNC: scf.for
// ASYNC: scf.if
// ASYNC-COUNT-2: tile.copy async {{.*}} target_is_free
// ASYNC-COUNT-3: vector.contract
// ASYNC: nvgpu.device_async_wait %{{.+}} {numGroups = 1 : i32}
// ASYNC-NEXT: gpu.barrier
// ASYNC-COUNT-2: vector.transfer_read
// ASYNC-NEXT: vector.contract
// ASYNC-NEXT: scf.yield

// PREFETCH: vector.transfer_read %A
// PREFETCH: scf.for
// PREFETCH-COUNT-2: vector.transfer_write
// PREFETCH-NEXT: gpu.barrier
// PREFETCH: scf.if
// PREFETCH-NEXT: vector.transfer_read %A
// PREFETCH-NEXT: vector.transfer_read %B
// PREFETCH-COUNT-4: vector.contract

// CHECK: remark: the loop is not pipelined: none of its loads from global memory can start an iteration early
// CHECK: scf.for
// CHECK-NEXT: vector.transfer_read
// CHECK: scf.for {{.*}} iter_args(%[[TILE:[a-z0-9_]+]] =
// CHECK: scf.if
// CHECK-NEXT: vector.transfer_read %a
// CHECK: vector.transfer_write %[[TILE]], %b
gpu.module @kernels {
  gpu.func @shift(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %pad = arith.constant 0.0 : f32
    scf.for %i = %c0 to %n step %c32 {
      %x = vector.transfer_read %a[%i], %pad : memref<?xf32>, vector<32xf32>
      %next = arith.addi %i, %c32 : index
      vector.transfer_write %x, %a[%next] : vector<32xf32>, memref<?xf32>
    } {xgpu.stages = 2}
    scf.for %i = %c0 to %n step %c32 {
      %x = vector.transfer_read %a[%i], %pad : memref<?xf32>, vector<32xf32>
      vector.transfer_write %x, %b[%i] : vector<32xf32>, memref<?xf32>
    } {xgpu.stages = 2}
    gpu.return
  }
}
