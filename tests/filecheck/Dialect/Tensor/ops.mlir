// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | filecheck %s
// RUN: %if mlir-opt-22 %{ xdsl-opt %s | mlir-opt-22 | filecheck %s %}

// CHECK-LABEL: func @rows_in_parallel
// CHECK: scf.forall.in_parallel {
// CHECK-NEXT: tensor.parallel_insert_slice %arg0 into %arg3[%arg2, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
func.func @rows_in_parallel(%row: tensor<8xf32>, %empty: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %full = scf.forall (%i) in (4) shared_outs(%out = %empty) -> (tensor<4x8xf32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %out[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
    }
  }
  return %full : tensor<4x8xf32>
}

// CHECK-LABEL: func @rank_0
// CHECK: tensor.expand_shape %arg0 [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
// CHECK: tensor.collapse_shape %expanded [] : tensor<1x1xf32> into tensor<f32>
func.func @rank_0(%t: tensor<f32>) -> tensor<f32> {
  %0 = tensor.expand_shape %t [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %1 = tensor.collapse_shape %0 [] : tensor<1x1xf32> into tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: func @padded_to_a_whole_tile
// CHECK: tensor<?x?xf32> to tensor<?x8xf32>
func.func @padded_to_a_whole_tile(%part: tensor<?x?xf32>, %rest: index, %zero: f32) {
  %tile = tensor.pad %part low[0, 0] high[0, %rest] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x?xf32> to tensor<?x8xf32>
  return
}

// CHECK-LABEL: func @reshapes_with_an_unknown_side
// CHECK-COUNT-2: tensor.reshape
func.func @reshapes_with_an_unknown_side(%known: tensor<16xf32>, %sizes: tensor<2xindex>) {
  %unknown = tensor.reshape %known(%sizes) : (tensor<16xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %again = tensor.reshape %unknown(%sizes) : (tensor<?x?xf32>, tensor<2xindex>) -> tensor<2x8xf32>
  return
}
