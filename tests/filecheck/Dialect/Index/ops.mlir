// RUN: xgpu-opt %s -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s | diff - %t %}
// RUN: xgpu-opt %s --convert-index-to-arith=index-bitwidth=32 | filecheck %s --check-prefix=ARITH

func.func @address(%small: i8, %i: index) -> (index, i1, index) {
  // CHECK: index.castu %arg0 : i8 to index
  // ARITH: arith.index_castui
  %wide = index.castu %small : i8 to index
  // CHECK: %idx-3 = index.constant -3
  %step = index.constant -3
  // CHECK: index.ceildivs
  // ARITH: arith.ceildivsi
  %quotient = index.ceildivs %wide, %step
  // CHECK: index.cmp ule(
  // ARITH: arith.cmpi ule
  %is_less = index.cmp ule(%quotient, %i)
  // ARITH: arith.constant 32 : index
  %bits = index.sizeof
  return %quotient, %is_less, %bits : index, i1, index
}
