// RUN: xdsl-opt %s -p xgpu-distribute-copies -t upstream | filecheck %s

!tile = memref<32x32xf16, 3>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @workgroup
  // CHECK: scf.for
  // CHECK-NOT: gpu.barrier
  // CHECK: %[[ROW:.*]] = vector.load %arg0[{{.*}}] {alignment = 16 : i64} : memref<32x32xf16>, vector<8xf16>
  // CHECK-NEXT: vector.store %[[ROW]]
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: memref.load
  // CHECK-NEXT: gpu.printf
  // The next trip overwrites what this one read.
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: }
  gpu.func @workgroup(%in: memref<32x32xf16>, %n: index) workgroup(%tile: !tile) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %id = gpu.lane_id
    scf.for %i = %n to %n step %n {
      memref.copy %in, %tile : memref<32x32xf16> to !tile
      %x = memref.load %tile[%id, %id] : !tile
      gpu.printf "", %x : f16
    }
    gpu.return
  }

  // Neither the alignment nor the size of the block is known.
  // CHECK-LABEL: gpu.func @dynamic
  // CHECK: gpu.block_dim
  // CHECK: scf.for
  // CHECK-NEXT: memref.load %arg0
  // CHECK-NEXT: memref.store
  gpu.func @dynamic(%in: memref<?xf32, strided<[?], offset: ?>>, %out: memref<?xf32>) kernel {
    memref.copy %in, %out : memref<?xf32, strided<[?], offset: ?>> to memref<?xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @subgroup_and_thread
  // CHECK: %[[LANE:.*]] = arith.remui %{{.*}}, %c32
  // CHECK-NEXT: scf.for %{{.*}} = %[[LANE]] to %c100 step %c32
  // CHECK-NEXT: memref.store
  // CHECK: nvvm.bar.warp.sync
  // CHECK-NEXT: linalg.fill
  // CHECK-NEXT: linalg.fill
  gpu.func @subgroup_and_thread(%out: memref<?xf32>, %x: f32) private(%own: memref<4xf32, 5>) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %warp = affine.apply affine_map<(t) -> (t floordiv 32 * 100)>(%id)
    %by_warp = memref.subview %out[%warp] [100] [1] : memref<?xf32> to memref<100xf32, strided<[1], offset: ?>>
    %by_thread = memref.subview %out[%id] [1] [1] : memref<?xf32> to memref<1xf32, strided<[1], offset: ?>>
    linalg.fill ins(%x : f32) outs(%by_warp : memref<100xf32, strided<[1], offset: ?>>)
    linalg.fill ins(%x : f32) outs(%by_thread : memref<1xf32, strided<[1], offset: ?>>)
    linalg.fill ins(%x : f32) outs(%own : memref<4xf32, 5>)
    gpu.return
  }
}
