// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx1201 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}

// CHECK-LABEL: @forms(
func.func @forms(%h: vector<8xf16>, %u: vector<8xui8>, %s: vector<8xsi8>, %q: vector<16xi4>, %n: vector<8xi32>) {
  // CHECK: rocdl.wmma.f16.16x16x16.f16
  %0 = amdgpu.wmma 16x16x16 %h * %h + %h : vector<8xf16>, vector<8xf16>, vector<8xf16>
  // CHECK: rocdl.wmma.i32.16x16x16.iu8 {{.*}} {clamp = true} : (vector<2xi32>,
  %1 = amdgpu.wmma 16x16x16 %u * %u + %n {clamp} : vector<8xui8>, vector<8xui8>, vector<8xi32>
  // CHECK: rocdl.wmma.i32.16x16x32.iu4 {{.*}} {signA = true}
  %2 = amdgpu.wmma 16x16x32 %q * %q + %n {unsignedB} : vector<16xi4>, vector<16xi4>, vector<8xi32>
  return
}
