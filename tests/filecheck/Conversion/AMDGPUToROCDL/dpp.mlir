// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx942 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}

// CHECK-LABEL: @patterns(
func.func @patterns(%old: f16, %x: f16, %wide: f64) -> (f16, f16, f64) {
  // CHECK: rocdl.update.dpp {{.*}} with 27, 15, 15, false : i32
  %a = amdgpu.dpp %old %x quad_perm([3 : i32, 2 : i32, 1 : i32, 0 : i32]) : f16
  // CHECK: rocdl.update.dpp {{.*}} with 322, 10, 15, true : i32
  %b = amdgpu.dpp %old %x row_bcast_15 {row_mask = 10 : i32, bound_ctrl = true} : f16
  // CHECK-COUNT-2: rocdl.update.dpp {{.*}} with 293, 15, 3, false : i32
  %c = amdgpu.dpp %wide %wide row_ror(5 : i32) {bank_mask = 3 : i32} : f64
  return %a, %b, %c : f16, f16, f64
}
