// DEFINE: %{passes} = xgpu-decompose,xgpu-fold-views,xgpu-fuse-producers,xgpu-line-up-epilogues
// RUN: xdsl-opt %s -p %{passes} | filecheck %s
// RUN: xgpu check %s -p %{passes}

// The product gets a loop for the heads, so that the transpose can be its epilogue.
// CHECK: iterator_types = ["parallel", "parallel", "parallel", "reduction"]
func.func @heads(%x: tensor<20x16xf16>, %w: tensor<16x64xf16>) -> tensor<2x20x32xf32> {
  %zeros = arith.constant dense<0.0> : tensor<20x64xf32>
  %y = linalg.matmul ins(%x, %w : tensor<20x16xf16>, tensor<16x64xf16>) outs(%zeros : tensor<20x64xf32>) -> tensor<20x64xf32>
  %split = tensor.expand_shape %y [[0], [1, 2]] output_shape [20, 2, 32] : tensor<20x64xf32> into tensor<20x2x32xf32>
  %empty = tensor.empty() : tensor<2x20x32xf32>
  %heads = linalg.transpose ins(%split : tensor<20x2x32xf32>) outs(%empty : tensor<2x20x32xf32>) permutation = [1, 0, 2]
  return %heads : tensor<2x20x32xf32>
}
