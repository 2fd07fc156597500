// RUN: xgpu-opt %s --xgpu-check-shapes | filecheck %s

// CHECK-LABEL: func.func @matmul
// CHECK-DAG: cf.assert %{{.+}}, "dimension 0 of argument 2 must equal dimension 0 of argument 0"
// CHECK-DAG: cf.assert %{{.+}}, "dimension 1 of argument 0 must equal 16"
// CHECK: linalg.matmul
// What is asserted once is known.
// CHECK-NEXT: linalg.matmul
func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<16x8xf32>, %c: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<16x8xf32>) outs(%c : tensor<?x8xf32>) -> tensor<?x8xf32>
  %e = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<16x8xf32>) outs(%d : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %e : tensor<?x8xf32>
}

// CHECK-LABEL: func.func @window
// CHECK: cf.assert %{{.+}}, "dimension 0 of argument 0 is too small for 'linalg.conv_1d'"
func.func @window(%x: tensor<?xf32>, %w: tensor<3xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: func.func @slice
// CHECK: cf.assert %{{.+}}, "a slice leaves dimension 0 of argument 0"
func.func @slice(%x: tensor<9xf32>, %i: index) -> tensor<4xf32> {
  %r = tensor.extract_slice %x[%i] [4] [1] : tensor<9xf32> to tensor<4xf32>
  return %r : tensor<4xf32>
}
