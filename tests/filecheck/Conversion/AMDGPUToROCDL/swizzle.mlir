// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx1100 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}

// CHECK-LABEL: @three_words(
func.func @three_words(%x: vector<5xf16>) -> vector<5xf16> {
  // CHECK: %[[CODE:.+]] = llvm.mlir.constant(4167 : i32)
  // CHECK-COUNT-3: rocdl.ds_swizzle %{{.+}}, %[[CODE]]
  %y = amdgpu.swizzle_bitmode %x 7 2 4 : vector<5xf16>
  return %y : vector<5xf16>
}
