// RUN: xgpu-opt %s --xgpu-decompose | filecheck %s
// RUN: xgpu check %s -p xgpu-decompose

#same = affine_map<(i, j) -> (i, j)>

// CHECK: (d0 * 4 + d1 floordiv 2 + 1)>
// CHECK-LABEL: @in_steps(
// CHECK-NOT: tensor.extract
func.func @in_steps(%x: tensor<7xf32>) -> tensor<2x4xf32> {
  %table = arith.constant dense<[[1, 1, 2, 2], [5, 5, 6, 6]]> : tensor<2x4xi64>
  %empty = tensor.empty() : tensor<2x4xf32>
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%table : tensor<2x4xi64>) outs(%empty : tensor<2x4xf32>) {
  ^bb0(%entry: i64, %unused: f32):
    %place = arith.index_cast %entry : i64 to index
    %element = tensor.extract %x[%place] : tensor<7xf32>
    linalg.yield %element : f32
  } -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// The last entry breaks the pattern that the first row and column set.
// CHECK-LABEL: @irregular(
// CHECK: tensor.extract
func.func @irregular(%x: tensor<7xf32>) -> tensor<2x4xf32> {
  %table = arith.constant dense<[[1, 1, 2, 2], [5, 5, 6, 0]]> : tensor<2x4xi64>
  %empty = tensor.empty() : tensor<2x4xf32>
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%table : tensor<2x4xi64>) outs(%empty : tensor<2x4xf32>) {
  ^bb0(%entry: i64, %unused: f32):
    %place = arith.index_cast %entry : i64 to index
    %element = tensor.extract %x[%place] : tensor<7xf32>
    linalg.yield %element : f32
  } -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
