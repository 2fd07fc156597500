// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-promote-operands | filecheck %s
// RUN: xdsl-opt %examples/tile_matmul.mlir -p 'xgpu-promote-operands{chip=gfx942}' | filecheck %s --check-prefix=AMD

// CHECK: %[[A:.+]] = memref.alloc() {{.*}} memref<256x64xf16, #gpu.address_space<workgroup>>
// CHECK-NEXT: %[[B:.+]] = memref.alloc() {{.*}} memref<64x128xf16, #gpu.address_space<workgroup>>
// CHECK-NEXT: scf.for
// CHECK-NEXT: tile.copy %A[%i, %l], %pad into %[[A]]
// CHECK-NEXT: vector.transfer_read %[[A]]
// CHECK-NEXT: tile.copy %B[%l, %j], %pad into %[[B]]
// CHECK-NEXT: vector.transfer_read %[[B]]
// CHECK-NEXT: vector.contract
// CHECK-COUNT-2: memref.dealloc
// CHECK-NEXT: vector.transfer_write

// An MFMA wants neighbours along K, so B is turned on its way.
// AMD: tile.copy %B[%l, %j], {{.*}} (d1, d0){{.*}} vector<128x64xf16>, memref<128x64xf16
// AMD-NEXT: vector.transfer_read {{.*}} (d1, d0){{.*}} vector<64x128xf16>
