// RUN: xdsl-opt %s -p xgpu-expand-linalg -t upstream | filecheck %s
// RUN: xgpu check %s -p xgpu-expand-linalg --entry on_host

// CHECK-LABEL: func.func @on_host
// A thread takes a row, and sums it in order.
// CHECK: gpu.launch blocks({{.*}}) in (%{{.*}} = %c2, {{.*}} threads({{.*}}) in (%{{.*}} = %c256,
// CHECK: scf.for %{{.*}} to %c7
// CHECK: gpu.launch blocks({{.*}}) in (%{{.*}} = %c1, {{.*}} threads({{.*}}) in (%{{.*}} = %c256,
// CHECK: gpu.launch blocks({{.*}}) in (%{{.*}} = %c1, {{.*}} threads({{.*}}) in (%{{.*}} = %c1,
// CHECK-NEXT: vector.load
// CHECK-NEXT: arith.muli
// CHECK-NEXT: vector.store
// The runtime copies whole buffers.
// CHECK: memref.copy %arg1, %arg2
func.func @on_host(%x: memref<300x7xi32>, %sums: memref<300xi32>, %copy: memref<300xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 6 - j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
      ins(%x, %x : memref<300x7xi32>, memref<300x7xi32>) outs(%sums : memref<300xi32>) {
  ^bb0(%element: i32, %unused: i32, %sum: i32):
    %j = linalg.index 1 : index
    %weight = arith.index_cast %j : index to i32
    %term = arith.muli %element, %weight : i32
    %next = arith.addi %sum, %term : i32
    linalg.yield %next : i32
  }
  %column = memref.subview %x[0, 2] [100, 1] [1, 1] : memref<300x7xi32> to memref<100xi32, strided<[7], offset: 2>>
  %head = memref.subview %sums[0] [100] [1] : memref<300xi32> to memref<100xi32, strided<[1]>>
  memref.copy %head, %column : memref<100xi32, strided<[1]>> to memref<100xi32, strided<[7], offset: 2>>
  %zero = arith.constant 0 : index
  %old = vector.load %sums[%zero] : memref<300xi32>, vector<4xi32>
  %new = arith.muli %old, %old : vector<4xi32>
  vector.store %new, %sums[%zero] : memref<300xi32>, vector<4xi32>
  memref.copy %sums, %copy : memref<300xi32> to memref<300xi32>
  return
}

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @in_kernel
  // CHECK: %[[ROWS:.*]] = memref.dim
  // CHECK-NEXT: scf.for %[[I:.*]] = %c0 to %[[ROWS]]
  // CHECK-NEXT: scf.for %[[J:.*]] = %c0 to %c4
  // CHECK-NEXT: memref.store %arg1, %arg0[%[[I]], %[[J]]]
  gpu.func @in_kernel(%out: memref<?x4xf32>, %x: f32) kernel {
    linalg.fill ins(%x : f32) outs(%out : memref<?x4xf32>)
    gpu.return
  }
}
