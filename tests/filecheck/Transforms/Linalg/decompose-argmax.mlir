// RUN: xgpu-opt %s --xgpu-decompose --xgpu-fold-views --xgpu-decompose-argmax | filecheck %s
// RUN: xgpu check %s -p xgpu-decompose,xgpu-fold-views,xgpu-decompose-argmax

// The maximum comes first, and then the least index that has it. Neither depends on the order.
// CHECK: arith.maxsi
// CHECK: arith.minsi
func.func @argmax(%x: tensor<3x50xi32>) -> tensor<3xi32> {
  %least = arith.constant dense<-2147483648> : tensor<3xi32>
  %zeros = arith.constant dense<0> : tensor<3xi32>
  %r:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x50xi32>) outs(%least, %zeros : tensor<3xi32>, tensor<3xi32>) {
  ^bb0(%new: i32, %best: i32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpi sgt, %new, %best : i32
    %value = arith.select %wins, %new, %best : i32
    %index = arith.select %wins, %here, %place : i32
    linalg.yield %value, %index : i32, i32
  } -> (tensor<3xi32>, tensor<3xi32>)
  return %r#1 : tensor<3xi32>
}
