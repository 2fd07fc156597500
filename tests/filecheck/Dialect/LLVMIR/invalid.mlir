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
