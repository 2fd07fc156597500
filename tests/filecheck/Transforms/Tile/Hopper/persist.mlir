// RUN: xdsl-opt %examples/tile_matmul.mlir -p xgpu-use-tma,xgpu-use-wgmma,xgpu-persist | filecheck %s
// RUN: sed 's/^  }$/  } {xgpu.persistent = false}/' %examples/tile_matmul.mlir | xdsl-opt -p xgpu-use-tma,xgpu-use-wgmma,xgpu-persist | filecheck %s --check-prefix=EACH
// RUN: sed 's/to %%length/to %%i/' %examples/tile_attention.mlir | xdsl-opt -p xgpu-use-tma,xgpu-use-wgmma,xgpu-persist | filecheck %s --check-prefix=EACH

// CHECK: %[[UNITS:.+]] = hopper.multiprocessor_count
// CHECK-NEXT: %[[GRID:.+]] = arith.minsi %{{.+}}, %[[UNITS]]
// CHECK-NEXT: gpu.launch blocks({{.*}}) in (%gx = %[[GRID]],
// CHECK: %[[FIRST:.+]] = gpu.block_id x
// CHECK-NEXT: %[[STEP:.+]] = gpu.grid_dim x
// CHECK-NEXT: scf.for %[[TILE:.+]] = %[[FIRST]] to %{{.+}} step %[[STEP]] {
// CHECK-DAG: %[[ROW:.+]] = arith.remui %[[TILE]]
// CHECK-DAG: %[[COLUMN:.+]] = arith.divui %[[TILE]]
// CHECK: %i = arith.muli %[[ROW]], %tile_m
// CHECK-NEXT: %j = arith.muli %[[COLUMN]], %tile_n
// CHECK: tile.store
// CHECK-NEXT: } {xgpu.tiles}

// Where it is asked for, or where some blocks have more to do, each keeps its workgroup.
// EACH-NOT: hopper.multiprocessor_count
// EACH: } {xgpu.tiles}
