// RUN: xgpu-opt %s -o %t
// RUN: filecheck %s < %t
// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | diff - %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s | diff - %t %}

// CHECK-LABEL: @lanes(
func.func @lanes(%x: vector<2xf32>, %lane: i32, %id: index, %m: !gpu.mma_matrix<16x16xf16, "COp">) {
  // CHECK-NEXT: %rotateResult, %valid = gpu.rotate %arg0, 3, 16
  %r, %ok = gpu.rotate %x, 3, 16 : vector<2xf32>
  %first = gpu.subgroup_broadcast %x, first_active_lane : vector<2xf32>
  %named = gpu.subgroup_broadcast %x, specific_lane %lane : vector<2xf32>
  %own = gpu.subgroup_mma_extract_thread_local %m[%id] : !gpu.mma_matrix<16x16xf16, "COp"> -> f16
  %new = gpu.subgroup_mma_insert_thread_local %own, %m[%id] : f16, !gpu.mma_matrix<16x16xf16, "COp"> -> !gpu.mma_matrix<16x16xf16, "COp">
  // CHECK: gpu.warp_execute_on_lane_0(%arg2)[32] args(%arg0 : vector<2xf32>) -> (vector<2xf32>)
  %y = gpu.warp_execute_on_lane_0(%id)[32] args(%x : vector<2xf32>) -> (vector<2xf32>) {
  ^bb0(%all: vector<64xf32>):
    gpu.yield %all : vector<64xf32>
  }
  gpu.warp_execute_on_lane_0(%id)[64] {
  }
  return
}

// CHECK: gpu.binary @code
gpu.binary @code [#gpu.object<#nvvm.target<chip = "sm_80">, "bytes">]
