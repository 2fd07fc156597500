// RUN: xdsl-opt %s -p 'xgpu-order-stores,xgpu-order-stores{scope=subgroup}' -t upstream | filecheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @by_all
  // CHECK: memref.load
  // CHECK: gpu.barrier
  // CHECK: scf.if
  // CHECK-NEXT: memref.store
  gpu.func @by_all(%x: memref<f32>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %old = memref.load %x[] : memref<f32>
    %new = arith.addf %old, %old : f32
    memref.store %new, %x[] : memref<f32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @by_lanes
  // CHECK-NOT: gpu.barrier
  // CHECK: nvvm.bar.warp.sync
  // CHECK-NEXT: memref.store
  gpu.func @by_lanes(%x: memref<4xf32>) kernel attributes {known_block_size = array<i32: 32, 4, 1>} {
    %warp = gpu.thread_id y
    %old = memref.load %x[%warp] : memref<4xf32>
    %new = arith.addf %old, %old : f32
    memref.store %new, %x[%warp] : memref<4xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @by_each
  // CHECK-NEXT: gpu.thread_id
  // CHECK-NEXT: memref.load
  // CHECK-NEXT: memref.store
  gpu.func @by_each(%x: memref<128xf32>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %id = gpu.thread_id x
    %old = memref.load %x[%id] : memref<128xf32>
    memref.store %old, %x[%id] : memref<128xf32>
    gpu.return
  }
}
