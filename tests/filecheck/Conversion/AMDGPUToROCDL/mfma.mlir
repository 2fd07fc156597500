// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx942 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}
// RUN: not xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx90a 2>&1 | filecheck %s --check-prefix=OLD

// CHECK-LABEL: @forms(
func.func @forms(%f: f32, %b: vector<4xbf16>, %i: vector<8xi8>, %e: vector<8xf8E4M3FNUZ>, %g: vector<8xf8E5M2FNUZ>,
                 %c: vector<4xf32>, %n: vector<16xi32>) {
  // CHECK: rocdl.mfma.f32.4x4x1f32
  %0 = amdgpu.mfma 4x4x1 %f * %f + %c {blocks = 16 : i32} blgp = bcast_second_32 : f32, f32, vector<4xf32>
  // CHECK: rocdl.mfma.f32.16x16x16bf16.1k {{.*}} : (vector<4xi16>, vector<4xi16>,
  %1 = amdgpu.mfma 16x16x16 %b * %b + %c blgp = none : vector<4xbf16>, vector<4xbf16>, vector<4xf32>
  // CHECK: rocdl.mfma.i32.32x32x16.i8 {{.*}} : (i64, i64,
  // OLD: xgpu knows no 32x32x16 instruction of gfx90a
  %2 = amdgpu.mfma 32x32x16 %i * %i + %n blgp = none : vector<8xi8>, vector<8xi8>, vector<16xi32>
  // CHECK: rocdl.mfma.f32.16x16x32.fp8.bf8
  %3 = amdgpu.mfma 16x16x32 %e * %g + %c blgp = none : vector<8xf8E4M3FNUZ>, vector<8xf8E5M2FNUZ>, vector<4xf32>
  return
}
