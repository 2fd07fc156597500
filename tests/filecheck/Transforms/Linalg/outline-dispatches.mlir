// RUN: xgpu-opt %s --mlir-print-local-scope --xgpu-decompose --xgpu-fold-views --xgpu-form-dispatches --xgpu-bufferize \
// RUN:   --xgpu-outline-dispatches --xgpu-stride-operands | filecheck %s

// Equal dispatches share a function.
// CHECK: func.func private @[[LAYER:layers_dispatch_0]](
// CHECK-NOT: func.func private
// CHECK: func.func @layers
// CHECK-COUNT-2: call @[[LAYER]](
func.func @layers(%x: tensor<8x8xf32>, %v: tensor<8x8xf32>, %w: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %a = linalg.matmul ins(%x, %v : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  %b = linalg.matmul ins(%a, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %b : tensor<8x8xf32>
}

// The only dispatch takes all the buffers, then the result, then the scalars. A slice is a strided view.
// CHECK: func.func private @{{.+}}(%{{.+}}: memref<3xi8>, %[[X:.+]]: memref<8x8xf32>, %{{.+}}: memref<3x4xf32>, %{{.+}}: f32)
// CHECK-SAME: xgpu.dispatch = "only"
// CHECK: memref.reinterpret_cast %[[X]] to offset: [17], sizes: [3, 4], strides: [8, 2]
func.func @only(%unused: tensor<3xi8>, %s: f32, %x: tensor<8x8xf32>) -> tensor<3x4xf32> {
  %part = tensor.extract_slice %x[2, 1] [3, 4] [1, 2] : tensor<8x8xf32> to tensor<3x4xf32>
  %all = tensor.splat %s : tensor<3x4xf32>
  %y = arith.mulf %part, %all : tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}
