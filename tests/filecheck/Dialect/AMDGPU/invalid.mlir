// RUN: xgpu-opt %s --split-input-file --verify-diagnostics
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s --split-input-file --verify-diagnostics %}

func.func @short_operands(%a: vector<4xf16>, %c: vector<4xf32>) {
  // expected-error @+1 {{expected 8 source values for this operation but got 4}}
  %d = amdgpu.mfma 16x16x32 %a * %a + %c blgp = none : vector<4xf16>, vector<4xf16>, vector<4xf32>
  return
}

// -----

func.func @negated_floats(%a: f32, %c: vector<4xf32>) {
  // expected-error @+1 {{negation flags only available for double-precision operations}}
  %d = amdgpu.mfma 16x16x4 %a * %a + %c {negateC} blgp = none : f32, f32, vector<4xf32>
  return
}

// -----

func.func @block_past_the_broadcast(%a: f32, %c: vector<16xf32>) {
  // expected-error @+1 {{block ID for permuting A (abid) must be below 2 ** cbsz}}
  %d = amdgpu.mfma 16x16x1 %a * %a + %c {blocks = 4 : i32, cbsz = 1 : i32, abid = 3 : i32} blgp = none : f32, f32, vector<16xf32>
  return
}

// -----

func.func @integers_into_floats(%a: vector<16xi8>, %c: vector<8xf32>) {
  // expected-error @+1 {{expected float sources with float destination}}
  %d = amdgpu.wmma 16x16x16 %a * %a + %c : vector<16xi8>, vector<16xi8>, vector<8xf32>
  return
}

// -----

func.func @long_shift(%x: i32) {
  // expected-error @+1 {{Attribute value must be between 1 and 15}}
  %y = amdgpu.dpp %x %x row_shl(16 : i32) : i32
  return
}

// -----

func.func @buffer_in_workgroup_memory(%m: memref<4xi32, 3>, %i: i32) {
  // expected-error @+1 {{Buffer ops must operate on a memref in global memory}}
  %x = amdgpu.raw_buffer_load %m[%i] : memref<4xi32, 3>, i32 -> i32
  return
}

// -----

func.func @gather_to_global_memory(%m: memref<4xi32>, %i: index) {
  // expected-error @+1 {{destination memory address space must be Workgroup}}
  amdgpu.gather_to_lds %m[%i], %m[%i] : i32, memref<4xi32>, memref<4xi32>
  return
}

// -----

func.func @another_format(%x: f32, %w: vector<4xf8E5M2>) {
  // expected-error @+1 {{existing values must have same type as result}}
  %y = amdgpu.packed_trunc_2xfp8 %x, %x into %w[word 0] : f32 to vector<4xf8E4M3FN> into vector<4xf8E5M2>
  return
}
