// RUN: xgpu-opt %s --mlir-print-local-scope --xgpu-decompose | filecheck %s

// The sum is made in f32 from zero. The initial value comes last, and there is one rounding.
// CHECK-LABEL: func.func @matmul
// CHECK: linalg.fill {{.*}} -> tensor<4x6xf32>
// CHECK: iterator_types = ["parallel", "parallel", "reduction"]
// CHECK: arith.mulf %{{.+}} : f32
// CHECK: iterator_types = ["parallel", "parallel"]
// CHECK: arith.addf %{{.+}} : f32
// CHECK-NEXT: arith.truncf
func.func @matmul(%a: tensor<4x5xf16>, %b: tensor<5x6xf16>, %c: tensor<4x6xf16>) -> tensor<4x6xf16> {
  %d = linalg.matmul ins(%a, %b : tensor<4x5xf16>, tensor<5x6xf16>) outs(%c : tensor<4x6xf16>) -> tensor<4x6xf16>
  return %d : tensor<4x6xf16>
}

// CHECK-LABEL: func.func @softmax
// CHECK: ["reduction", "parallel"]
// CHECK: arith.maximumf
// CHECK: math.exp
// CHECK: ["reduction", "parallel"]
// CHECK: arith.addf
// CHECK: arith.divf
func.func @softmax(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %y = linalg.softmax dimension(0) ins(%x : tensor<4x6xf32>) outs(%x : tensor<4x6xf32>) -> tensor<4x6xf32>
  return %y : tensor<4x6xf32>
}

// CHECK-LABEL: func.func @pad
// CHECK: linalg.generic
// CHECK: %[[INSIDE:.+]] = arith.cmpi ult
// CHECK: scf.if %[[INSIDE]]
// CHECK-NEXT: tensor.extract %arg0
// CHECK: scf.yield %arg1
func.func @pad(%x: tensor<4xf32>, %fill: f32) -> tensor<7xf32> {
  %y = tensor.pad %x low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %fill : f32
  } : tensor<4xf32> to tensor<7xf32>
  return %y : tensor<7xf32>
}

// CHECK: affine_map<(d0) -> (d0 floordiv 4, d0 mod 4)>
// CHECK-NOT: linalg.unpack
func.func @unpack(%x: tensor<2x4xf32>, %y: tensor<7xf32>) -> tensor<7xf32> {
  %r = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [4] into %y : tensor<2x4xf32> -> tensor<7xf32>
  return %r : tensor<7xf32>
}

// Nobody uses the position, so it is an ordinary maximum.
// CHECK-LABEL: func.func @argmax
// CHECK-NOT: arith.select
// CHECK: linalg.yield %{{[^,]+}} : f32
func.func @argmax(%x: tensor<9xf32>, %top: tensor<f32>, %at: tensor<index>) -> tensor<f32> {
  %r:2 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : tensor<9xf32>) outs(%top, %at : tensor<f32>, tensor<index>) {
  ^bb0(%v: f32, %best: f32, %place: index):
    %i = linalg.index 0 : index
    %more = arith.cmpf ogt, %v, %best : f32
    %new_best = arith.maximumf %v, %best : f32
    %new_place = arith.select %more, %i, %place : index
    linalg.yield %new_best, %new_place : f32, index
  } -> (tensor<f32>, tensor<index>)
  return %r#0 : tensor<f32>
}
