// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-use-tma,xgpu-use-wgmma,xgpu-specialize | filecheck %s
// RUN: xdsl-opt %examples/tile_attention.mlir -p xgpu-use-tma,xgpu-use-wgmma,xgpu-specialize | filecheck %s --check-prefix=ATTENTION

// CHECK: %[[RING:.+]] = tile.ring 4
// CHECK-NEXT: tile.specialize producer {
// CHECK: scf.for {{.*}} iter_args(%[[STAGE:[0-9]+]] = %{{[0-9]+}}, %[[PHASE:[0-9]+]] = %{{.+}}) -> (index, i1)
// CHECK: tile.acquire %[[RING]][%[[STAGE]]], %[[PHASE]]
// CHECK-NEXT: tile.load %A{{.*}}[%[[STAGE]]]
// CHECK-NEXT: tile.load %B{{.*}}[%[[STAGE]]]
// CHECK-NEXT: tile.commit %[[RING]][%[[STAGE]]]
// CHECK: } consumer {
// CHECK-NOT: tile.load
// CHECK: tile.await %[[RING]][%[[OWN:[0-9]+]]]
// CHECK-NEXT: tile.mma {{.*}}[%[[OWN]]], {{.*}}[%[[OWN]]], %acc
// CHECK-NEXT: tile.release %[[RING]][%[[OWN]]]
// CHECK: tile.store

// K and V have a ring each, so that K's stage is free before the softmax.
// ATTENTION: %[[Q:.+]] = tile.ring 2
// ATTENTION-NEXT: %[[K:.+]] = tile.ring 2
// ATTENTION-NEXT: %[[V:.+]] = tile.ring 2
// ATTENTION: } consumer {
// ATTENTION: tile.await %[[Q]]
// ATTENTION-NEXT: scf.for
// ATTENTION: tile.await %[[K]]
// ATTENTION-NEXT: tile.mma
// ATTENTION-NEXT: tile.release %[[K]]
// ATTENTION: math.exp2
// ATTENTION: tile.await %[[V]]
// ATTENTION-NEXT: tile.mma
// ATTENTION-NEXT: tile.release %[[V]]
// ATTENTION: tile.release %[[Q]]
