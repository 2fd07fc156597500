// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @f(%n: index) {
  // expected-error @+1 {{incorrect number of dynamic sizes, has 1, expected 2}}
  %0 = tensor.empty(%n) : tensor<?x?xf32>
  return
}

// -----

func.func @too_few_strides(%part: tensor<4x4xf32>, %t: tensor<8x8xf32>) {
  // expected-error @+1 {{expected 2 stride values, got 1}}
  %0 = tensor.insert_slice %part into %t[0, 0] [4, 4] [1] : tensor<4x4xf32> into tensor<8x8xf32>
  return
}

// -----

func.func @slice_of_another_shape(%t: tensor<8x8xf32>) {
  // expected-error @+1 {{expected type to be 'tensor<1x4xf32>' or a rank-reduced version}}
  %0 = tensor.extract_slice %t[0, 0] [1, 4] [1, 1] : tensor<8x8xf32> to tensor<4x1xf32>
  return
}

// -----

func.func @too_few_indices(%t: tensor<8x8xf32>, %i: index) {
  // expected-error @+1 {{incorrect number of indices}}
  %0 = tensor.extract %t[%i] : tensor<8x8xf32>
  return
}

// -----

func.func @too_many_indices(%t: tensor<8xf32>, %i: index, %x: f32) {
  // expected-error @+1 {{incorrect number of indices}}
  %0 = tensor.insert %x into %t[%i, %i] : tensor<8xf32>
  return
}

// -----

func.func @too_few_elements(%x: f32) {
  // expected-error @+1 {{expected one operand for each element}}
  %0 = "tensor.from_elements"(%x) : (f32) -> tensor<2xf32>
  return
}

// -----

func.func @collapse_loses_elements(%t: tensor<8x8xf32>) {
  // expected-error @+1 {{expected dimension 0 of collapsed type}}
  %0 = tensor.collapse_shape %t [[0, 1]] : tensor<8x8xf32> into tensor<32xf32>
  return
}

// -----

func.func @slice_past_the_end(%t: tensor<8xf32>) {
  // expected-error @+1 {{slice along dimension 0 runs out-of-bounds: 9 >= 8}}
  %0 = tensor.extract_slice %t[6] [4] [1] : tensor<8xf32> to tensor<4xf32>
  return
}

// -----

func.func @slice_before_the_start(%part: tensor<4xf32>, %t: tensor<8xf32>) {
  // expected-error @+1 {{expected offsets to be non-negative, but got -1}}
  %0 = tensor.insert_slice %part into %t[-1] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return
}

// -----

func.func @collapse_to_another_type(%t: tensor<4x4xf32>) {
  // expected-error @+1 {{type}}
  %0 = tensor.collapse_shape %t [[0, 1]] : tensor<4x4xf32> into tensor<16xf16>
  return
}

// -----

func.func @cast_to_another_type(%t: tensor<4xf32>) {
  // expected-error @+1 {{type}}
  %0 = tensor.cast %t : tensor<4xf32> to tensor<4xf16>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{does not match the inferred type 'tensor<7xf32>'}}
  %0 = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<8xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{does not match the inferred type 'tensor<7xf32>'}}
  %0 = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<?xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{expected one low pad, high pad and size for each dimension}}
  %0 = tensor.pad %t low[1, 1] high[2] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{expected the block to have 1 arguments of type index}}
  %0 = tensor.pad %t low[1] high[2] {
  ^bb0(%i: i32):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %x: f32, %n: index) {
  // expected-error @+1 {{expected yield type to match shape element type}}
  %0 = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %n : index
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%x: tensor<4x7xf32>, %i: tensor<5x1xindex>) {
  // expected-error @+1 {{expected 'tensor<5x1x7xf32>' or its rank-reduced variant}}
  %0 = tensor.gather %x[%i] gather_dims([0]) : (tensor<4x7xf32>, tensor<5x1xindex>) -> tensor<5x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4x7xf32>, %i: tensor<5x1xindex>, %s: tensor<5x7xf32>) {
  // expected-error @+1 {{requires 'unique' attribute to be set}}
  %0 = tensor.scatter %s into %x[%i] scatter_dims([0]) : (tensor<5x7xf32>, tensor<4x7xf32>, tensor<5x1xindex>) -> tensor<4x7xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = tensor.bitcast %x : tensor<4xf32> to tensor<4xi16>
  return
}

// -----

func.func @f(%v: f32) {
  // expected-error @+1 {{must have as many index operands as dynamic extents}}
  %0 = tensor.generate { ^bb0(%i: index): tensor.yield %v : f32 } : tensor<?xf32>
  return
}
