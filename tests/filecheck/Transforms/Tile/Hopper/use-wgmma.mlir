// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-use-tma,xgpu-use-wgmma | filecheck %s
// RUN: sed 's/f16/i8/g; s/f32/i32/g; s/0\.0/0/' %examples/tile_matmul.mlir | xdsl-opt -p xgpu-use-tma,xgpu-use-wgmma | filecheck %s --check-prefix=BYTES
// RUN: xdsl-opt %examples/tile_attention.mlir -p xgpu-use-tma,xgpu-use-wgmma | filecheck %s --check-prefix=ATTENTION

// CHECK: tile.load %A{{.*}} into %[[A:[0-9]+]]
// CHECK-NEXT: tile.load %B{{.*}} into %[[B:[0-9]+]]
// CHECK-NEXT: %next = tile.mma "wgmma.m64n128k16.f16" %[[A]][%{{[0-9]+}}], %[[B]][%{{[0-9]+}}], %acc

// Only operands of 16 bits may have their rows along N, so the subgroups turn this B.
// BYTES: tile.load %B{{.*}} into %[[B:[0-9]+]]
// BYTES-NEXT: tile.copy %[[B]]{{.*}} into %[[TURNED:[0-9]+]]
// BYTES-NEXT: tile.mma "wgmma.m64n128k32.s8" {{.*}}, %[[TURNED]][%{{[0-9]+}}] transposed, %acc

// ATTENTION: %dots = tile.mma "wgmma.m64n128k16.f16" {{.*}} transposed, %zeros
// ATTENTION: %new = tile.mma "wgmma.m64n128k16.f16" %p, %{{[0-9]+}}[%{{[0-9]+}}], %old
