// RUN: xgpu-opt %s --xgpu-decompose --xgpu-sink-reshapes | filecheck %s

// The activation takes the product's loops, so that the two can share a kernel.
// CHECK-LABEL: func.func @epilogue
// CHECK: "reduction"
// CHECK-NOT: tensor.expand_shape
// CHECK: math.tanh
// CHECK: } -> tensor<6x8xf32>
// CHECK: tensor.expand_shape
func.func @epilogue(%a: tensor<6x4xf32>, %b: tensor<4x8xf32>) -> tensor<2x3x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<6x8xf32>
  %c = linalg.matmul ins(%a, %b : tensor<6x4xf32>, tensor<4x8xf32>) outs(%zero : tensor<6x8xf32>) -> tensor<6x8xf32>
  %d = tensor.expand_shape %c [[0, 1], [2]] output_shape [2, 3, 8] : tensor<6x8xf32> into tensor<2x3x8xf32>
  %y = math.tanh %d : tensor<2x3x8xf32>
  return %y : tensor<2x3x8xf32>
}
