// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @extension_narrows(%v: vector<4xi32>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = arith.extsi %v : vector<4xi32> to vector<4xi8>
  return
}

// -----

func.func @extension_keeps_width(%x: bf16) {
  // expected-error @+1 {{operand type 'bf16' and result type 'f16' are cast incompatible}}
  %0 = arith.extf %x : bf16 to f16
  return
}

// -----

func.func @truncation_widens(%v: vector<4xf16>) {
  // expected-error @+1 {{are cast incompatible}}
  %0 = arith.truncf %v : vector<4xf16> to vector<4xf32>
  return
}

// -----

func.func @cast_changes_shape(%v: vector<4xi32>) {
  // expected-error @+1 {{requires the same shape for all operands and results}}
  %0 = arith.sitofp %v : vector<4xi32> to vector<2xf32>
  return
}

// -----

func.func @index_cast_without_index(%n: i32) {
  // expected-error @+1 {{operand type 'i32' and result type 'i64' are cast incompatible}}
  %0 = arith.index_castui %n : i32 to i64
  return
}

// -----

func.func @scalar_result_of_vectors(%v: vector<4xi32>) {
  // expected-error @+1 {{result type has i1 element type and same shape as operands}}
  %0 = "arith.cmpi"(%v, %v) <{predicate = 0 : i64}> : (vector<4xi32>, vector<4xi32>) -> i1
  return
}

// -----

func.func @float_predicate(%n: i32) {
  // expected-error @+1 {{one of the following enum values}}
  %0 = arith.cmpi olt, %n, %n : i32
  return
}

// -----

func.func @select_with_short_condition(%on: vector<2xi1>, %v: vector<4xf32>) {
  // expected-error @+1 {{condition is signless i1 or has matching shape}}
  %0 = arith.select %on, %v, %v : vector<2xi1>, vector<4xf32>
  return
}

// -----

func.func @signed_operand(%x: si32) {
  // expected-error @+1 {{signless}}
  %0 = arith.sitofp %x : si32 to f32
  return
}
