// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx942 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}

!word = vector<4xf8E5M2FNUZ>

// CHECK-LABEL: @conversions(
func.func @conversions(%one: f8E4M3FNUZ, %w: !word, %x: f32, %noise: i32) {
  // CHECK: rocdl.cvt.f32.fp8 {{.*}}[0] : f32
  %0 = amdgpu.ext_packed_fp8 %one[0] : f8E4M3FNUZ to f32
  // CHECK: rocdl.cvt.pk.f32.bf8 {{.*}}[true] : vector<2xf32>
  %1 = amdgpu.ext_packed_fp8 %w[1] : !word to vector<2xf32>
  // CHECK: rocdl.cvt.pk.bf8.f32 {{.*}}%arg2, %arg2 -> %{{.+}}[false] : i32
  %2 = amdgpu.packed_trunc_2xfp8 %x, %x into %w[word 0] : f32 to !word into !word
  // CHECK: rocdl.cvt.sr.bf8.f32 {{.*}}%arg2, %arg3 -> %{{.+}}[2] : i32
  %3 = amdgpu.packed_stoch_round_fp8 %x + %noise into undef[2] : f32 to !word
  return
}
