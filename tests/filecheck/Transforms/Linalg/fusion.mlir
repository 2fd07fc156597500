// RUN: xgpu-opt %s --mlir-print-local-scope --xgpu-decompose --xgpu-fold-views | filecheck %s --check-prefixes=CHECK,FOLD
// RUN: xgpu-opt %s --mlir-print-local-scope --xgpu-decompose --xgpu-fuse-producers | filecheck %s --check-prefixes=CHECK,FUSE

// CHECK-LABEL: func.func @views
// CHECK-NOT: tensor.{{extract_slice|collapse_shape}}
// CHECK: affine_map<(d0) -> (d0 mod 3 + 2, (d0 floordiv 3) * 2)>
// CHECK-SAME: ins(%arg0 :
// CHECK-NOT: linalg.generic
func.func @views(%x: tensor<8x8xf32>) -> tensor<12xf32> {
  %part = tensor.extract_slice %x[2, 0] [3, 4] [1, 2] : tensor<8x8xf32> to tensor<3x4xf32>
  %e = tensor.empty() : tensor<4x3xf32>
  %turned = linalg.transpose ins(%part : tensor<3x4xf32>) outs(%e : tensor<4x3xf32>) permutation = [1, 0]
  %flat = tensor.collapse_shape %turned [[0, 1]] : tensor<4x3xf32> into tensor<12xf32>
  %y = math.exp %flat : tensor<12xf32>
  return %y : tensor<12xf32>
}

// CHECK-LABEL: func.func @chain
// CHECK: math.exp
// FOLD: linalg.generic
// FUSE-NOT: linalg.generic
// CHECK: arith.mulf
func.func @chain(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.exp %x : tensor<8xf32>
  %z = arith.mulf %y, %y : tensor<8xf32>
  return %z : tensor<8xf32>
}

// A product would compute the exponential once for each tile, but it takes in what widens an operand.
// CHECK-LABEL: func.func @operands
// FUSE: math.exp
// FUSE-NEXT: linalg.yield
// FUSE: "reduction"
// FUSE: arith.sitofp
// FUSE-NEXT: arith.mulf
func.func @operands(%a: tensor<8x8xf32>, %q: tensor<8x8xi8>) -> tensor<8x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %x = math.exp %a : tensor<8x8xf32>
  %w = arith.sitofp %q : tensor<8x8xi8> to tensor<8x8xf32>
  %y = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
