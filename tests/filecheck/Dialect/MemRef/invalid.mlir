// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{type should be static shaped memref}}
memref.global @dynamic : memref<?xf32>

// -----

// expected-error @+1 {{initial value}}
"memref.global"() <{sym_name = "short", type = memref<2xi32>, initial_value = dense<1> : tensor<3xi32>}> : () -> ()

// -----

func.func @load_lacks_index(%m: memref<4x4xf32>, %i: index) {
  // expected-error @+1 {{incorrect number of indices for load, expected 2 but got 1}}
  %0 = memref.load %m[%i] : memref<4x4xf32>
  return
}

// -----

func.func @store_lacks_index(%m: memref<4xf32>, %x: f32) {
  // expected-error @+1 {{store index operand count not equal to memref rank}}
  memref.store %x, %m[] : memref<4xf32>
  return
}

// -----

func.func @integer_atomic_on_float(%m: memref<f32>, %x: f32) {
  // expected-error @+1 {{with kind 'addi' expects an integer type}}
  %0 = memref.atomic_rmw addi %x, %m[] : (f32, memref<f32>) -> f32
  return
}

// -----

func.func @copy_of_other_shape(%a: memref<4xf32>, %b: memref<8xf32>) {
  // expected-error @+1 {{requires the same shape for all operands}}
  memref.copy %a, %b : memref<4xf32> to memref<8xf32>
  return
}

// -----

func.func @cast_changes_stride(%m: memref<4x4xf32>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = memref.cast %m : memref<4x4xf32> to memref<4x4xf32, strided<[8, 1]>>
  return
}

// -----

func.func @cast_changes_space(%m: memref<4xf32>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = memref.cast %m : memref<4xf32> to memref<4xf32, 3>
  return
}

// -----

func.func @space_cast_changes_shape(%m: memref<4xf32>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = memref.memory_space_cast %m : memref<4xf32> to memref<?xf32, 3>
  return
}

// -----

func.func @reinterpret_with_other_stride(%m: memref<16xf32>) {
  // expected-error @+1 {{expected result type with stride = 8 instead of 4 in dim = 0}}
  %0 = memref.reinterpret_cast %m to offset: [0], sizes: [2, 4], strides: [8, 1] : memref<16xf32> to memref<2x4xf32>
  return
}

// -----

func.func @subview_forgets_strides(%m: memref<8x8xf32>) {
  // expected-error @+1 {{expected result type to be 'memref<4x4xf32, strided<[8, 1]>>' or a rank-reduced version}}
  %0 = memref.subview %m[0, 0] [4, 4] [1, 1] : memref<8x8xf32> to memref<4x4xf32>
  return
}

// -----

func.func @subview_forgets_offset(%m: memref<8xf32>) {
  // expected-error @+1 {{expected result type to be 'memref<4xf32, strided<[1], offset: 2>>' or a rank-reduced version}}
  %0 = memref.subview %m[2] [4] [1] : memref<8xf32> to memref<4xf32>
  return
}

// -----

func.func @subview_past_the_end(%m: memref<8xf32>) {
  // expected-error @+1 {{slice along dimension 0 runs out-of-bounds: 9 >= 8}}
  %0 = memref.subview %m[6] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 6>>
  return
}

// -----

func.func @transpose_forgets_strides(%m: memref<4x8xf32>) {
  // expected-error @+1 {{is not equivalent to the canonical transposed input type}}
  %0 = memref.transpose %m (r, c) -> (c, r) : memref<4x8xf32> to memref<8x4xf32>
  return
}

// -----

func.func @collapse_to_other_size(%m: memref<4x8xf32>) {
  // expected-error @+1 {{collapsed}}
  %0 = memref.collapse_shape %m [[0, 1]] : memref<4x8xf32> into memref<30xf32>
  return
}

// -----

func.func @offset_past_the_end(%m: memref<8xf32>, %n: index) {
  // expected-error @+1 {{offset 0 is out-of-bounds: 9 >= 8}}
  %0 = memref.subview %m[9] [%n] [1] : memref<8xf32> to memref<?xf32, strided<[1], offset: 9>>
  return
}

// -----

func.func @collapse_over_a_gap(%m: memref<4x4xf32, strided<[8, 1]>>) {
  // expected-error @+1 {{collapsing non-contiguous dims}}
  %0 = memref.collapse_shape %m [[0, 1]] : memref<4x4xf32, strided<[8, 1]>> into memref<16xf32>
  return
}

// -----

func.func @collapse_loses_the_offset(%m: memref<4x4xf32, strided<[4, 1], offset: 3>>) {
  // expected-error @+1 {{expected}}
  %0 = memref.collapse_shape %m [[0, 1]] : memref<4x4xf32, strided<[4, 1], offset: 3>> into memref<16xf32>
  return
}

// -----

func.func @expand_loses_the_stride(%m: memref<16xf32, strided<[2]>>) {
  // expected-error @+1 {{expected}}
  %0 = memref.expand_shape %m [[0, 1]] output_shape [4, 4] : memref<16xf32, strided<[2]>> into memref<4x4xf32>
  return
}

// -----

func.func @no_such_global() {
  // expected-error @+1 {{'table' does not reference a valid global memref}}
  %0 = memref.get_global @table : memref<4xf32>
  return
}

// -----

memref.global @table : memref<2xf32>
func.func @global_of_another_size() {
  // expected-error @+1 {{does not match type}}
  %0 = memref.get_global @table : memref<4xf32>
  return
}

// -----

func.func @metadata_of_another_rank(%m: memref<4x4xf32>) {
  // expected-error @+1 {{'memref<f32>', }}
  %0:4 = memref.extract_strided_metadata %m : memref<4x4xf32> -> memref<f32>, index, index, index
  return
}
