// RUN: xgpu-opt %s --mlir-print-local-scope --xgpu-decompose | filecheck %s

#id = affine_map<(i, j) -> (i, j)>
!t = tensor<?x8xf32>

// The sizes are those of the argument, so only two dimensions are merged.
// CHECK-LABEL: func.func @reshape
// CHECK-NOT: arith.select
// CHECK: tensor.collapse_shape %arg0 {{\[}}[0, 1], [2]] : tensor<?x2x?xf32> into tensor<?x?xf32>
// CHECK-NEXT: return
func.func @reshape(%x: tensor<?x2x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i64
  %two = arith.constant 2 : i64
  %batch = tensor.dim %x, %c0 : tensor<?x2x?xf32>
  %length = tensor.dim %x, %c2 : tensor<?x2x?xf32>
  %b = arith.index_cast %batch : index to i64
  %n = arith.index_cast %length : index to i64
  %rows = arith.muli %two, %b : i64
  %all = arith.muli %n, %rows : i64
  %inferred = arith.divsi %all, %rows : i64
  %is_inferred = arith.cmpi slt, %rows, %zero : i64
  %first = arith.select %is_inferred, %all, %rows : i64
  %shape = tensor.from_elements %first, %inferred : tensor<2xi64>
  %y = tensor.reshape %x(%shape) : (tensor<?x2x?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func.func @unknown_reshape
// CHECK: cf.assert %{{.+}}, "a reshape must keep the number of elements"
// CHECK: tensor.collapse_shape %arg0 {{\[}}[0, 1]]
// CHECK: tensor.expand_shape %{{.+}} output_shape [%arg1, %arg2]
func.func @unknown_reshape(%x: !t, %m: index, %n: index) -> tensor<?x?xf32> {
  %shape = tensor.from_elements %m, %n : tensor<2xindex>
  %y = tensor.reshape %x(%shape) : (!t, tensor<2xindex>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func.func @broadcast_to_itself
// CHECK-NOT: arith.select
// CHECK: ins(%arg0 : tensor<?x8xf32>)
// CHECK-NOT: tensor.extract
func.func @broadcast_to_itself(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%x : !t) {
  ^bb0(%_: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %rows = tensor.dim %x, %c0 : !t
    %is_unit = arith.cmpi eq, %rows, %c1 : index
    %row = arith.select %is_unit, %c0, %i : index
    %element = tensor.extract %x[%row, %j] : !t
    linalg.yield %element : f32
  } -> !t
  return %y : !t
}

// The broadcast moves up to the argument, where it is a view.
// CHECK-LABEL: func.func @broadcast_to_another
// CHECK: cf.assert %{{.+}}, "dimension 0 of argument 0 is too small to be broadcast"
// CHECK: %[[STRIDE:.+]] = arith.select
// CHECK: memref.reinterpret_cast {{.*}} strides: [%[[STRIDE]], 1]
// CHECK: math.exp
// CHECK-NOT: tensor.extract
func.func @broadcast_to_another(%x: !t, %other: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %powers = math.exp %x : !t
  %rows = tensor.dim %powers, %c0 : !t
  %y = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%other : !t) {
  ^bb0(%_: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %is_unit = arith.cmpi eq, %rows, %c1 : index
    %row = arith.select %is_unit, %c0, %i : index
    %element = tensor.extract %powers[%row, %j] : !t
    linalg.yield %element : f32
  } -> !t
  return %y : !t
}

// CHECK-LABEL: func.func @hidden_size
// CHECK: linalg.generic {{.*}} outs(%{{.+}} : tensor<4x8xf32>)
// CHECK: tensor.cast %{{.+}} : tensor<4x8xf32> to tensor<?x8xf32>
func.func @hidden_size(%x: tensor<4x8xf32>) -> !t {
  %y = tensor.cast %x : tensor<4x8xf32> to !t
  %z = linalg.exp ins(%y : !t) outs(%y : !t) -> !t
  return %z : !t
}

// A pool's sums and their counts become an op each. The count is written only once.
// CHECK-LABEL: func.func @sums_and_count
// CHECK: iterator_types = ["parallel", "reduction"]
// CHECK: arith.addf
// CHECK: iterator_types = ["parallel", "parallel"]} ins(%{{.+}} : tensor<1x1xi1>) outs(%{{.+}} : tensor<f32>)
func.func @sums_and_count(%x: tensor<4x8xf32>, %sums: tensor<4xf32>, %count: tensor<f32>) -> (tensor<4xf32>, tensor<f32>) {
  %eight = arith.constant 8.0 : f32
  %y:2 = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> ()>],
      iterator_types = ["parallel", "reduction"]} ins(%x : tensor<4x8xf32>) outs(%sums, %count : tensor<4xf32>, tensor<f32>) {
  ^bb0(%a: f32, %sum: f32, %_: f32):
    %next = arith.addf %a, %sum : f32
    linalg.yield %next, %eight : f32, f32
  } -> (tensor<4xf32>, tensor<f32>)
  return %y#0, %y#1 : tensor<4xf32>, tensor<f32>
}
