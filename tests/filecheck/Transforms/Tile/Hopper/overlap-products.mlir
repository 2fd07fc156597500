// DEFINE: %{passes} = xdsl-opt -p xgpu-use-tma,xgpu-use-wgmma,xgpu-specialize,xgpu-overlap-products
// RUN: %{passes} %examples/tile_matmul.mlir | filecheck %s
// RUN: sed 's/f16/f8E4M3FN/g' %examples/tile_matmul.mlir | %{passes} | filecheck %s --check-prefix=FP8
// RUN: sed 's/256/1024/' %examples/tile_attention.mlir | %{passes} | filecheck %s --check-prefix=ATTENTION

// CHECK: } consumer {
// CHECK: %[[SUM:[a-z0-9_]+]], {{.*}} = scf.for {{.*}}, %[[BEFORE:[0-9]+]] = %{{[0-9]+}}) ->
// CHECK: tile.await
// CHECK-NEXT: tile.mma async
// CHECK-NEXT: tile.mma_wait 1
// CHECK: scf.if
// CHECK-NEXT: tile.release %{{[0-9]+}}[%[[BEFORE]]]
// CHECK: tile.mma_wait 0
// CHECK: tile.release
// CHECK: %[[RESULT:.+]] = tile.mma_result %[[SUM]]
// CHECK-NEXT: tile.store %[[RESULT]]

// Each of its sums is added to the accumulator in f32, so nothing can stay in flight.
// FP8: tile.mma "wgmma.m64n128k32.fp8"

// ATTENTION: } consumer {
// ATTENTION: tile.mma "wgmma
// ATTENTION: math.exp2
// ATTENTION: scf.for
// ATTENTION: tile.take_turn
// ATTENTION-NEXT: %[[S:.+]] = tile.mma async {{.*}} transposed
// ATTENTION-NEXT: %[[O:.+]] = tile.mma async
// ATTENTION-NEXT: tile.pass_turn
// ATTENTION-NEXT: tile.mma_wait 1
// ATTENTION-NEXT: tile.mma_result %[[S]]
// ATTENTION-NEXT: tile.release
// ATTENTION: math.exp2
// ATTENTION: tile.await
// ATTENTION-NEXT: tile.mma_wait 0
// ATTENTION-NEXT: %[[OLD:.+]] = tile.mma_result %[[O]]
// ATTENTION-NEXT: tile.release
// ATTENTION-NEXT: arith.mulf %[[OLD]]
// ATTENTION-NEXT: arith.truncf
// ATTENTION-NEXT: scf.yield
// ATTENTION-NEXT: }
// ATTENTION-NEXT: tile.mma "wgmma
