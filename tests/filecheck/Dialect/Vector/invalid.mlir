// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @two_maps(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{expected an indexing map for each vector operand}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @missing_loop(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{expected indexing map 0 to have 2 number of inputs}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @map_of_other_rank(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{expected indexing map 1 to have 2 number of outputs}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @repeated_loop(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{expected indexing map 0 to be a projected permutation of its inputs}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (k, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @no_reduction(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{expected at least one contracting dimension pair}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "parallel"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @window_loop(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{unexpected iterator_type}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "window"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @unequal_depths(%a: vector<4x8xf16>, %b: vector<6x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{invalid contracting dimension map}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<6x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @unequal_batches(%a: vector<4x8xf16>, %b: vector<8x2x3xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{invalid batch dimension map}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n, m)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2x3xf16> into vector<4x2xf16>
  return
}

// -----

func.func @transposed_result(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<2x4xf16>) {
  // expected-error @+1 {{invalid accumulator/result vector shape, expected: 'vector<4x2xf16>'}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<2x4xf16>
  return
}

// -----

func.func @scalar_result(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: f16) {
  // expected-error @+1 {{invalid accumulator/result vector shape}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> ()>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into f16
  return
}

// -----

func.func @mixed_inputs(%a: vector<4x8xf16>, %b: vector<8x2xf32>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{failed to verify that lhs and rhs have same element type}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xf16>, vector<8x2xf32> into vector<4x2xf16>
  return
}

// -----

func.func @signed_inputs(%a: vector<4x8xsi8>, %b: vector<8x2xsi8>, %c: vector<4x2xi32>) {
  // expected-error @+1 {{only supports signless integer types}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<4x8xsi8>, vector<8x2xsi8> into vector<4x2xi32>
  return
}

// -----

func.func @integer_kind(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>) {
  // expected-error @+1 {{unsupported contraction type}}
  %0 = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<xor>} %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16>
  return
}

// -----

func.func @outer_product_of_matrix(%a: vector<2x2xf32>, %s: f32) {
  // expected-error @+1 {{expected 1-d vector for operand #1}}
  %0 = "vector.outerproduct"(%a, %s) : (vector<2x2xf32>, f32) -> vector<2xf32>
  return
}

// -----

func.func @bitwise_reduction_of_floats(%v: vector<4xf32>) {
  // expected-error @+1 {{unsupported reduction type}}
  %0 = vector.reduction <and>, %v : vector<4xf32> into f32
  return
}

// -----

func.func @transpose_repeats(%a: vector<4x4xf32>) {
  // expected-error @+1 {{duplicate position index: 0}}
  %0 = vector.transpose %a, [0, 0] : vector<4x4xf32> to vector<4x4xf32>
  return
}

// -----

func.func @transpose_out_of_range(%a: vector<4x4xf32>) {
  // expected-error @+1 {{transposition index out of range: 2}}
  %0 = vector.transpose %a, [2, 0] : vector<4x4xf32> to vector<4x4xf32>
  return
}

// -----

func.func @transpose_keeps_shape(%a: vector<2x4xf32>) {
  // expected-error @+1 {{dimension size mismatch at: 1}}
  %0 = vector.transpose %a, [1, 0] : vector<2x4xf32> to vector<2x4xf32>
  return
}

// -----

func.func @shape_cast_drops_elements(%a: vector<2x4xf32>) {
  // expected-error @+1 {{has different number of elements at source (8) and result (6)}}
  %0 = vector.shape_cast %a : vector<2x4xf32> to vector<6xf32>
  return
}

// -----

func.func @slice_past_the_end(%a: vector<8xf32>) {
  // expected-error @+1 {{expected sum(offsets, sizes) dimension 0 to be confined to [1, 9)}}
  %0 = vector.extract_strided_slice %a {offsets = [6], sizes = [4], strides = [1]} : vector<8xf32> to vector<4xf32>
  return
}

// -----

func.func @slice_with_stride(%a: vector<8xf32>) {
  // expected-error @+1 {{expected strides to be confined to [1, 2)}}
  %0 = vector.extract_strided_slice %a {offsets = [0], sizes = [4], strides = [2]} : vector<8xf32> to vector<4xf32>
  return
}

// -----

func.func @slice_of_other_shape(%a: vector<8x2xf32>) {
  // expected-error @+1 {{expected result type to be 'vector<4x2xf32>'}}
  %0 = vector.extract_strided_slice %a {offsets = [0], sizes = [4], strides = [1]} : vector<8x2xf32> to vector<4xf32>
  return
}

// -----

func.func @insert_past_the_end(%a: vector<4xf32>, %b: vector<2x6xf32>) {
  // expected-error @+1 {{expected sum(offsets, source vector shape) dimension 1 to be confined to [1, 7)}}
  %0 = vector.insert_strided_slice %a, %b {offsets = [0, 3], strides = [1]} : vector<4xf32> into vector<2x6xf32>
  return
}

// -----

func.func @too_few_elements(%s: f32) {
  // expected-error @+1 {{3}}
  %0 = vector.from_elements %s, %s : vector<3xf32>
  return
}

// -----

func.func @mask_too_large() {
  // expected-error @+1 {{array attr of size out of bounds of vector result dimension size}}
  %0 = vector.constant_mask [5] : vector<4xi1>
  return
}

// -----

func.func @mask_partly_empty() {
  // expected-error @+1 {{expected all mask dim sizes to be zeros}}
  %0 = vector.constant_mask [0, 1] : vector<4x4xi1>
  return
}

// -----

func.func @mask_of_other_shape(%v: vector<4xf32>, %on: vector<8xi1>) {
  // expected-error @+1 {{expects a 'vector<4xi1>' mask for the maskable operation}}
  %0 = vector.mask %on { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<8xi1> -> f32
  return
}

// -----

func.func @mask_of_plain_op(%v: vector<4xf32>, %on: vector<4xi1>) {
  // expected-error @+1 {{expects a MaskableOpInterface within the mask region}}
  %0 = vector.mask %on { arith.negf %v : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  return
}

// -----

func.func @read_lacks_index(%m: memref<8x8xf32>, %i: index, %s: f32) {
  // expected-error @+1 {{requires 2 indices}}
  %0 = vector.transfer_read %m[%i], %s : memref<8x8xf32>, vector<4xf32>
  return
}

// -----

func.func @read_of_higher_rank(%m: memref<8xf32>, %i: index, %s: f32) {
  // expected-error @+1 {{expected a custom permutation_map when rank(source) != rank(destination)}}
  %0 = vector.transfer_read %m[%i], %s : memref<8xf32>, vector<4x4xf32>
  return
}

// -----

func.func @read_of_diagonal(%m: memref<8x8xf32>, %i: index, %s: f32) {
  // expected-error @+1 {{requires a permutation_map that is a permutation}}
  %0 = vector.transfer_read %m[%i, %i], %s {permutation_map = affine_map<(r, c) -> (c, c)>} : memref<8x8xf32>, vector<4x4xf32>
  return
}

// -----

func.func @short_in_bounds(%m: memref<8x8xf32>, %i: index, %s: f32) {
  // expected-error @+1 {{expects the in_bounds attr of same rank as permutation_map results}}
  %0 = vector.transfer_read %m[%i, %i], %s {in_bounds = [true]} : memref<8x8xf32>, vector<4x4xf32>
  return
}

// -----

func.func @write_broadcasts(%m: memref<8xf32>, %i: index, %v: vector<4xf32>) {
  // expected-error @+1 {{should not have broadcast dimensions}}
  vector.transfer_write %v, %m[%i] {permutation_map = affine_map<(c) -> (0)>} : vector<4xf32>, memref<8xf32>
  return
}

// -----

func.func @load_with_gaps(%m: memref<8xf32, strided<[2]>>, %i: index) {
  // expected-error @+1 {{most minor memref dim must have unit stride}}
  %0 = vector.load %m[%i] : memref<8xf32, strided<[2]>>, vector<4xf32>
  return
}

// -----

func.func @odd_alignment(%m: memref<8xf32>, %i: index, %v: vector<4xf32>) {
  // expected-error @+1 {{attribute 'alignment' failed to satisfy constraint}}
  vector.store %v, %m[%i] {alignment = 12} : memref<8xf32>, vector<4xf32>
  return
}

// -----

func.func @gather_with_short_mask(%m: memref<8xf32>, %i: index, %at: vector<4xi32>, %on: vector<2xi1>, %v: vector<4xf32>) {
  // expected-error @+1 {{expected result dim to match mask dim}}
  %0 = vector.gather %m[%i] [%at], %on, %v : memref<8xf32>, vector<4xi32>, vector<2xi1>, vector<4xf32> into vector<4xf32>
  return
}

// -----

func.func @type_cast_changes_shape(%m: memref<4x4xf32>) {
  // expected-error @+1 {{expects concatenated result and operand shapes to be equal}}
  %0 = vector.type_cast %m : memref<4x4xf32> to memref<vector<16xf32>>
  return
}

// -----

func.func @broadcast_shrinks(%v: vector<4xf32>) {
  // expected-error @+1 {{dimension mismatch (4 vs. 2)}}
  %0 = vector.broadcast %v : vector<4xf32> to vector<8x2xf32>
  return
}

// -----

func.func @broadcast_drops_rank(%v: vector<1x4xf32>) {
  // expected-error @+1 {{source rank higher than destination rank}}
  %0 = vector.broadcast %v : vector<1x4xf32> to vector<4xf32>
  return
}

// -----

func.func @extract_past_the_end(%v: vector<2x4xf32>) {
  // expected-error @+1 {{expected position attribute #2 to be a non-negative integer smaller than the corresponding vector dimension or poison (-1)}}
  %0 = vector.extract %v[1, 4] : f32 from vector<2x4xf32>
  return
}

// -----

func.func @insert_row_past_the_end(%r: vector<4xf32>, %v: vector<2x4xf32>) {
  // expected-error @+1 {{expected position attribute #1 to be a non-negative integer smaller than the corresponding}}
  %0 = vector.insert %r, %v[2] : vector<4xf32> into vector<2x4xf32>
  return
}

// -----

func.func @load_of_higher_rank(%m: memref<4xf32>, %i: index) {
  // expected-error @+1 {{has lower rank than the result vector}}
  %0 = vector.load %m[%i] : memref<4xf32>, vector<2x2xf32>
  return
}

// -----

func.func @type_cast_of_dynamic_size(%m: memref<?xf32>) {
  // expected-error @+1 {{statically shaped memref}}
  %0 = vector.type_cast %m : memref<?xf32> to memref<?xf32>
  return
}

// -----

func.func @reduction_of_rank_0(%v: vector<f32>, %x: f32) {
  // expected-error @+1 {{but got 'vector<f32>'}}
  %0 = vector.multi_reduction <add>, %v, %x [] : vector<f32> to f32
  return
}
