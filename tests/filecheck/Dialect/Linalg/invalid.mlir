// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{Unexpected dim expression in map result}}
  %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, n)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>] ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{Indexing_map attribute must have 3 affine maps}}
  %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>] ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{expected 'indexing_maps' to have a map for each operand}}
  %0 = linalg.contract ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{dim at index 2 is neither a contracting dim nor of parallel iteration type}}
  %0 = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (m, n)>, affine_map<(m, n, k) -> (m, n)>] ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{expected 2 input(s) and 1 output, but got 1 and 1}}
  %0 = linalg.matmul ins(%f : tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{expected type of operand #2 ('tensor<4x4xf32>') to match type of corresponding result}}
  %0 = linalg.matmul ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>, %v: tensor<5xf16>) {
  // expected-error @+1 {{operand #1 has shape's dimension #0 to be 4, but found 5}}
  %0 = linalg.matvec ins(%f, %v : tensor<4x4xf32>, tensor<5xf16>) outs(%v : tensor<5xf16>) -> tensor<5xf16>
  return
}

// -----

func.func @f(%i: tensor<4x4xi32>) {
  // expected-error @+1 {{cannot apply tanh to 'i32'}}
  %0 = linalg.tanh ins(%i : tensor<4x4xi32>) outs(%i : tensor<4x4xi32>) -> tensor<4x4xi32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>, %h: tensor<4x4xf16>) {
  // expected-error @+1 {{type of yield operand 1 ('f32') doesn't match the element type}}
  %0 = linalg.add ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%h : tensor<4x4xf16>) -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{expected 'kind=#linalg.elementwise_kind<...>'}}
  %0 = linalg.elementwise ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%f: tensor<4x4xf32>) {
  // expected-error @+1 {{permutation is not valid}}
  %0 = linalg.transpose ins(%f : tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) permutation = [0, 2]
  return
}

// -----

func.func @f(%x: memref<1x1x1xf32>) {
  // expected-error @+1 {{incorrect shape for index attribute 'strides'}}
  linalg.conv_1d_nwc_wcf {strides = dense<1> : tensor<2xi64>} ins(%x, %x : memref<1x1x1xf32>, memref<1x1x1xf32>) outs(%x : memref<1x1x1xf32>)
  return
}

// -----

func.func @index_of_no_loop(%m: memref<4xindex>) {
  linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%m : memref<4xindex>) {
  ^bb0(%old: index):
    // expected-error @+1 {{expected dim (1) to be lower than the number of loops (1)}}
    %i = linalg.index 1 : index
    linalg.yield %i : index
  }
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @+1 {{incorrect dimension specified}}
  linalg.softmax dimension(1) ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
  return
}

// -----

func.func @f(%x: tensor<5x4xf32>, %p: tensor<2x4x2xf32>) {
  // expected-error @+1 {{expected 'tensor<3x4x2xf32>' for the packed domain value}}
  %0 = linalg.pack %x inner_dims_pos = [0] inner_tiles = [2] into %p : tensor<5x4xf32> -> tensor<2x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x4xf32>, %p: tensor<3x4x2xf32>) {
  // expected-error @+1 {{Only full tiles are supported when padding_value is not set}}
  %0 = linalg.pack %x inner_dims_pos = [0] inner_tiles = [2] into %p : tensor<5x4xf32> -> tensor<3x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x4xf32>, %p: tensor<2x4x2xf32>) {
  // expected-error @+1 {{invalid inner_dims_pos vector}}
  %0 = linalg.unpack %p inner_dims_pos = [2] inner_tiles = [2] into %x : tensor<2x4x2xf32> -> tensor<5x4xf32>
  return
}

// -----

func.func @f(%x: memref<4xf32>, %y: memref<5xf32>, %s: memref<f32>) {
  // expected-error @+1 {{expects all inputs to have the same shapes}}
  linalg.reduce ins(%x, %y : memref<4xf32>, memref<5xf32>) outs(%s, %s : memref<f32>, memref<f32>) dimensions = [0] (%a: f32, %b: f32, %c: f32, %d: f32) { linalg.yield %a, %b : f32, f32 }
  return
}
