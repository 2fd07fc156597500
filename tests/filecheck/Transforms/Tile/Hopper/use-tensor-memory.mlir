// RUN: xdsl-opt %examples/tile_matmul.mlir -p 'xgpu-use-tma{chip=sm_100},xgpu-use-wgmma,xgpu-specialize,xgpu-use-tensor-memory' | filecheck %s

// The accumulator stays in tensor memory through the loop, whose stages the tensor cores release.
// CHECK: } consumer {
// CHECK: tile.tmem_write
// CHECK: scf.for
// CHECK: tile.tmem_mma "tcgen05
// CHECK-NEXT: tile.release async
// CHECK: tile.mma_wait 0
// CHECK-NEXT: tile.tmem_read
