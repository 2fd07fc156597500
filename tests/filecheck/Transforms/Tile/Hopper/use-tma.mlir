// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-use-tma | filecheck %s
// RUN: sed 's/4096x4096/?x?/g' %examples/tile_matmul.mlir | xdsl-opt -p xgpu-use-tma | filecheck %s --check-prefix=DYNAMIC
// RUN: sed 's/^    }$/    } {xgpu.stages = 2}/' %examples/tile_matmul.mlir | xdsl-opt -p xgpu-use-tma | filecheck %s --check-prefix=STATED
// RUN: not xdsl-opt %examples/tile_matmul.mlir -p 'xgpu-use-tma{chip=sm_80}' 2>&1 | filecheck %s --check-prefix=AMPERE

// CHECK: %[[SLOTS:.+]] = memref.alloc() {alignment = 1024 : i64} : memref<8x2x16x32xf32,
// CHECK-NEXT: %[[A:.+]] = memref.alloc() {alignment = 1024 : i64} : memref<4x256x64xf16,
// CHECK-NEXT: %[[B:.+]] = memref.alloc() {alignment = 1024 : i64} : memref<4x64x128xf16,
// CHECK: scf.for
// CHECK-NEXT: tile.load %A[%i, %l] rows 0 into %[[A]]
// CHECK-NEXT: vector.transfer_read %[[A]]
// CHECK-NEXT: tile.load %B[%l, %j] rows 0 into %[[B]]
// CHECK-NEXT: vector.transfer_read %[[B]]
// CHECK-NEXT: vector.contract {{.*}}xgpu.instruction = "wgmma.m64n128k16.f16"
// CHECK: tile.store %sum, %C[%i, %j] rows 0 through %[[SLOTS]]
// CHECK: xgpu.subgroups = 8

// The host sees the strides, and launches the old kernel where they do not suit.
// DYNAMIC-COUNT-3: memref.extract_strided_metadata
// DYNAMIC: scf.if
// DYNAMIC-NEXT: gpu.launch
// DYNAMIC: tile.load %A
// DYNAMIC: } else {
// DYNAMIC-NEXT: gpu.launch
// DYNAMIC-NOT: tile.
// DYNAMIC: vector.transfer_read %A
// DYNAMIC-NOT: wgmma

// STATED: memref<2x256x64xf16,
// STATED-NEXT: memref<2x64x128xf16,

// AMPERE: error: sm_80 has no TMA
