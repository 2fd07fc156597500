// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @f(%p: !llvm.ptr, %i: i32) {
  // expected-error @+1 {{'nvvm.wmma.load' op invalid attribute combination}}
  %a = nvvm.wmma.load %p, %i {eltype = #nvvm.mma_type<f16>, frag = #nvvm.mma_frag<a>, k = 8 : i32, layout = #nvvm.mma_layout<row>, m = 16 : i32, n = 16 : i32} : (!llvm.ptr) -> !llvm.struct<(i32)>
  return
}

// -----

func.func @f(%h: vector<2xf16>) {
  // expected-error @+1 {{expected 4 registers of vector<2xf16> for A}}
  %d = nvvm.mma.sync A[%h] B[%h, %h] C[%h, %h] {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, vector<2xf16>) -> !llvm.struct<(vector<2xf16>, vector<2xf16>)>
  return
}

// -----

func.func @f(%shared: !llvm.ptr<3>, %global: !llvm.ptr<1>) {
  // expected-error @+1 {{CG cache modifier is only support for 16 bytes copy}}
  nvvm.cp.async.shared.global %shared, %global, 8, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @+1 {{expected return type to be}}
  %y = nvvm.shfl.sync up %i, %i, %i, %i {return_value_and_is_valid} : i32 -> i32
  return
}

// -----

func.func @f(%mask: vector<2xi1>, %v: vector<4xf32>) {
  // expected-error @+1 {{requires a condition of the result's shape}}
  %w = llvm.select %mask, %v, %v : vector<2xi1>, vector<4xf32>
  return
}

// -----

func.func @f(%x: f32, %p: !llvm.ptr) {
  // expected-error @+1 {{has an unknown 'ordering'}}
  "llvm.store"(%x, %p) <{ordering = 3 : i64}> : (f32, !llvm.ptr) -> ()
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{has an unknown 'predicate'}}
  %b = "llvm.fcmp"(%x, %x) <{predicate = 16 : i64}> : (f32, f32) -> i1
  return
}

// -----

// expected-error @+1 {{has an unknown 'visibility_'}}
"llvm.func"() <{sym_name = "f", function_type = !llvm.func<void ()>, CConv = #llvm.cconv<ccc>, linkage = #llvm.linkage<external>, visibility_ = 3 : i64}> ({}) : () -> ()

// -----

llvm.func @g(i32) -> f32
llvm.func @f(%x: f32) {
  // expected-error @+1 {{operand type mismatch for operand 0: 'f32' != 'i32'}}
  %y = llvm.call @g(%x) : (f32) -> f32
  llvm.return
}

// -----

llvm.func @g(i32) -> f32
llvm.func @f(%i: i32) {
  // expected-error @+1 {{incorrect number of operands (2) for callee (expecting: 1)}}
  %y = llvm.call @g(%i, %i) : (i32, i32) -> f32
  llvm.return
}

// -----

llvm.func @g(i32) -> f32
llvm.func @f(%i: i32) {
  // expected-error @+1 {{result type mismatch: 'i32' != 'f32'}}
  %y = llvm.call @g(%i) : (i32) -> i32
  llvm.return
}

// -----

llvm.func @g(i32) -> f32
llvm.func @f(%i: i32) {
  // expected-error @+1 {{result type mismatch: '!llvm.void' != 'f32'}}
  llvm.call @g(%i) : (i32) -> ()
  llvm.return
}

// -----

llvm.func @void()
llvm.func @f() {
  // expected-error @+1 {{expected a non-void result type}}
  %y = llvm.call @void() : () -> !llvm.void
  llvm.return
}

// -----

func.func private @high()
llvm.func @f() {
  // expected-error @+1 {{'high' does not reference a valid LLVM function}}
  llvm.call @high() : () -> ()
  llvm.return
}

// -----

llvm.func @many(i32, ...) -> f32
llvm.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{missing var_callee_type attribute for vararg call}}
  %y = llvm.call @many(%i, %x) : (i32, f32) -> f32
  llvm.return
}

// -----

llvm.func @many(i32, ...) -> f32
llvm.func @f() {
  // expected-error @+1 {{incorrect number of operands (0) for callee (expecting at least: 1)}}
  %y = llvm.call @many() vararg(!llvm.func<f32 (i32, ...)>) : () -> f32
  llvm.return
}

// -----

llvm.func @g(i32) -> f32
llvm.func @f(%i: i32) {
  // expected-error @+1 {{expected var_callee_type to be a variadic function type}}
  %y = llvm.call @g(%i) vararg(!llvm.func<f32 (i32)>) : (i32) -> f32
  llvm.return
}

// -----

llvm.func @f(%x: f32, %p: !llvm.ptr) {
  // expected-error @+1 {{operand type mismatch for operand 0: 'f32' != 'i32'}}
  %y = llvm.call %p(%x) vararg(!llvm.func<f32 (i32, ...)>) : !llvm.ptr, (f32) -> f32
  llvm.return
}

// -----

llvm.func @f(%i: i32) {
  // expected-error @+1 {{indirect call expects a pointer as callee: 'i32'}}
  llvm.call %i() : i32, () -> ()
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{must have either a `callee` attribute or at least an operand}}
  "llvm.call"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> ()
  llvm.return
}

// -----

llvm.func @f(%x: f32) {
  // expected-error @+1 {{mismatching result types: 'f32' != '!llvm.void'}}
  llvm.return %x : f32
}

// -----

func.func private @high()
llvm.func @f() {
  // expected-error @+1 {{must reference a global}}
  %y = llvm.mlir.addressof @high : !llvm.ptr
  llvm.return
}

// -----

llvm.mlir.global @table(1 : i32) : i32
llvm.func @f() {
  // expected-error @+1 {{pointer address space must match}}
  %y = llvm.mlir.addressof @table : !llvm.ptr<3>
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{expected integer type of width 16}}
  %y = llvm.mlir.constant(0.0 : f16) : i32
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{attribute and type have different float semantics}}
  %y = llvm.mlir.constant(0.0 : f16) : bf16
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{expected integer type}}
  %y = llvm.mlir.constant(1 : i32) : f32
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{must be LLVM dialect-compatible type}}
  %y = llvm.mlir.constant(1 : ui32) : ui32
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{expected vector or array type}}
  %y = llvm.mlir.constant(dense<1> : vector<1xi32>) : i32
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{expected integer element type}}
  %y = llvm.mlir.constant(dense<1> : vector<2xi32>) : vector<2xf32>
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{different number of elements: 3 vs. 4}}
  %y = llvm.mlir.constant(dense<1> : tensor<4xi8>) : !llvm.array<3 x i8>
  llvm.return
}

// -----

llvm.func @f() {
  // expected-error @+1 {{scalable vector type requires a splat attribute}}
  %y = llvm.mlir.constant(dense<[1, 2]> : vector<2xi8>) : vector<[2]xi8>
  llvm.return
}
