// RUN: xgpu-opt %s --xgpu-decompose --xgpu-fold-views --xgpu-split-reductions=chip=sm_80 | filecheck %s

// CHECK-LABEL: @few_results(
// CHECK: iterator_types = ["parallel", "parallel", "parallel", "reduction"]{{.*}} outs(%{{.+}} : tensor<8x16x16xf32>)
// CHECK: ins({{.*}} : tensor<8x16x16xf32>{{.*}}) outs(%{{.+}} : tensor<16x16xf32>)
func.func @few_results(%a: tensor<16x8192xf16>, %b: tensor<8192x16xf16>) -> tensor<16x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %c = linalg.matmul ins(%a, %b : tensor<16x8192xf16>, tensor<8192x16xf16>) outs(%zeros : tensor<16x16xf32>) -> tensor<16x16xf32>
  return %c : tensor<16x16xf32>
}

// CHECK-LABEL: @many_results(
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
func.func @many_results(%a: tensor<1024x8192xf16>, %b: tensor<8192x1024xf16>) -> tensor<1024x1024xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1024x1024xf32>
  %c = linalg.matmul ins(%a, %b : tensor<1024x8192xf16>, tensor<8192x1024xf16>) outs(%zeros : tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return %c : tensor<1024x1024xf32>
}
