// RUN: xdsl-opt %s | xgpu-opt --mlir-print-op-generic | xgpu-opt | filecheck %s
// RUN: %if mlir-opt-22 %{ xgpu-opt %s --mlir-print-op-generic | mlir-opt-22 --mlir-print-op-generic | xdsl-opt | mlir-opt-22 | filecheck %s %}

// CHECK: llvm.mlir.global internal hidden unnamed_addr constant @text("\C3\A9\00") {addr_space = 0 : i32}
llvm.mlir.global internal hidden unnamed_addr constant @text("é\00")

// CHECK: llvm.func @flags
llvm.func @flags(%p: !llvm.ptr, %i: i64) {
  // CHECK-NEXT: llvm.getelementptr inbounds|nuw %arg0[%arg1]
  %0 = llvm.getelementptr nuw|inbounds %p[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
  // CHECK-NEXT: llvm.getelementptr inbounds %arg0[%arg1]
  %1 = llvm.getelementptr inbounds %p[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
  // CHECK-NEXT: llvm.getelementptr nusw %arg0[4]
  %2 = llvm.getelementptr nusw %p[4] : (!llvm.ptr) -> !llvm.ptr, f32
  // CHECK-NEXT: llvm.trunc %arg1 overflow<nuw> : i64 to i32
  %3 = "llvm.trunc"(%i) <{overflowFlags = 2 : i32}> : (i64) -> i32
  // CHECK-NEXT: llvm.mlir.constant(16 : index) : i64
  %4 = llvm.mlir.constant(16 : index) : i64
  // CHECK-NEXT: llvm.mlir.constant(16 : i64) {kept} : i64
  %5 = llvm.mlir.constant(16) {kept} : i64
  llvm.return
}

// CHECK: llvm.mlir.global external @plain() {addr_space = 0 : i32} : i32
"llvm.mlir.global"() <{global_type = i32, linkage = #llvm.linkage<"external">, sym_name = "plain"}> ({}) : () -> ()
