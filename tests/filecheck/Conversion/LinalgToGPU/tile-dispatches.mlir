// RUN: xgpu-opt %s --xgpu-configure --xgpu-tile-dispatches | filecheck %s

// CHECK-LABEL: gpu.func @product(
// CHECK-SAME: %[[A:.+]]: memref<?x72xf16>, %[[B:.+]]: memref<72x24xf16>, %[[C:.+]]: memref<?x24xf32>, %[[R:.+]]: memref<?x24xf32>) kernel
// CHECK-SAME: known_block_size = array<i32: 1, 1, 1>
// The second tile along N slides back inside.
// CHECK: arith.minsi %{{.+}}, %c8
// CHECK: scf.for %{{.+}} = %c0 to %c72 step %c16
// CHECK: vector.transfer_read %[[A]]{{.*}} vector<32x16xf16>
// CHECK: vector.transfer_read %[[B]]{{.*}} vector<16x16xf16>
// CHECK: vector.contract {{.*}}xgpu.instruction = "mma.sync.m16n8k16.f16"
// CHECK: } {xgpu.stages = 3 : i64}
// CHECK: vector.transfer_read %[[C]]
// CHECK: arith.addf {{.*}} : vector<32x16xf32>
// CHECK: vector.transfer_write %{{.+}}, %[[R]]
func.func @product(%a: tensor<?x72xf16>, %b: tensor<72x24xf16>, %c: tensor<?x24xf32>) -> tensor<?x24xf32> {
  %r = linalg.matmul {xgpu.schedule = #tile.schedule<tile = [32, 16, 16], subgroups = [2, 1, 1], stages = 3>}
      ins(%a, %b : tensor<?x72xf16>, tensor<72x24xf16>) outs(%c : tensor<?x24xf32>) -> tensor<?x24xf32>
  return %r : tensor<?x24xf32>
}

// The elements are combined in the loop, and the threads meet once, after it.
// CHECK-LABEL: gpu.func @sum(
// CHECK: scf.for {{.*}} -> (vector<4x64xf32>)
// CHECK: arith.addf {{.*}} : vector<4x64xf32>
// CHECK: scf.yield
// CHECK: vector.multi_reduction <add>{{.*}} [1] : vector<4x64xf32> to vector<4xf32>
func.func @sum(%x: memref<8x1000xf32>, %y: memref<8xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<8x1000xf32>) outs(%y : memref<8xf32>) dimensions = [1]
      {xgpu.schedule = #tile.schedule<tile = [4, 64]>}
  return
}

// A row that fits is read once.
// CHECK-LABEL: gpu.func @softmax(
// CHECK-NOT: scf.for
// CHECK: vector.transfer_read
// CHECK-NOT: vector.transfer_read
// CHECK: gpu.return
func.func @softmax(%x: memref<8x512xf32>, %y: memref<8x512xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<8x512xf32>) outs(%y : memref<8x512xf32>)
  return
}

// An empty grid is not launched.
// CHECK-LABEL: func.func @product(
// CHECK: scf.if
// CHECK-NEXT: gpu.launch_func @kernels::@product
