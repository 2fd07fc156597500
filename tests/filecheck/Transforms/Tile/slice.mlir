// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-promote-operands,xgpu-slice-contractions | filecheck %s
// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-slice-contractions | filecheck %s --check-prefix=GLOBAL

// CHECK-COUNT-2: tile.copy
// CHECK-NEXT: vector.transfer_read {{.*}} vector<256x16xf16>
// CHECK-NEXT: vector.transfer_read {{.*}} vector<16x128xf16>
// CHECK-COUNT-4: vector.contract {{.*}} : vector<256x16xf16>, vector<16x128xf16>
// CHECK-NEXT: scf.yield

// GLOBAL: vector.contract {{.*}} : vector<256x64xf16>, vector<64x128xf16>
