// DEFINE: %{passes} = xdsl-opt -p xgpu-use-tma,xgpu-use-wgmma,xgpu-persist,xgpu-multicast
// RUN: %{passes} %examples/tile_matmul.mlir | filecheck %s
// RUN: sed 's/^  }$/  } {xgpu.cluster = 1}/' %examples/tile_matmul.mlir | %{passes} | filecheck %s --check-prefix=LONE
// RUN: sed 's/4096x4096/768x384/g' %examples/tile_matmul.mlir | %{passes} | filecheck %s --check-prefix=LONE
// RUN: sed 's/^  }$/  } {xgpu.cluster = 4}/' %examples/tile_matmul.mlir | not %{passes} 2>&1 | filecheck %s --check-prefix=FOUR

// CHECK: gpu.launch clusters(
// CHECK: scf.for %[[TILE:[a-z0-9]+]] =
// CHECK: arith.xori %[[TILE]]
// CHECK: %[[SAME_ROWS:.+]] = arith.cmpi eq, %i,
// CHECK-NEXT: tile.load %A[%i, %l] {{.*}} multicast %[[SAME_ROWS]]
// CHECK: %[[SAME_COLUMNS:.+]] = arith.cmpi eq, %j,
// CHECK-NEXT: tile.load %B[%l, %j] {{.*}} multicast %[[SAME_COLUMNS]]

// Nine tiles make no pairs.
// LONE: gpu.launch blocks(
// LONE-NOT: multicast

// FOUR: error: 'xgpu.cluster' must be 1 or 2
