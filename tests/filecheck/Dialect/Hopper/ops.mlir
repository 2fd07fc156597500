// RUN: xgpu-opt %s | filecheck %s
// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | filecheck %s

#along_k = #hopper.matrix<leading = 16, stride = 1024, swizzle = 128>
#along_n = #hopper.matrix<leading = 8192, stride = 1024, swizzle = 128, transposed>
!tile = memref<64x64xf16, 3>
!ring = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>

// CHECK-LABEL: @ops(
func.func @ops(%tile: !tile, %i: index, %a: vector<4x2xf16>, %c: vector<16x2xf32>, %ring: !ring) {
  // CHECK-NEXT: %0 = hopper.wgmma %arg0[%arg1, %arg1], %arg0[%arg1, %arg1], %arg3 {a_layout = #hopper.matrix<leading = 16, stride = 1024, swizzle = 128>, b_layout = #hopper.matrix<leading = 8192, stride = 1024, swizzle = 128, transposed>}
  %d = hopper.wgmma %tile[%i, %i], %tile[%i, %i], %c {a_layout = #along_k, b_layout = #along_n} : !tile, !tile, vector<16x2xf32> -> vector<16x2xf32>
  // CHECK-NEXT: hopper.wgmma %arg2, %arg0[%arg1, %arg1], %0 {b_layout = {{.*}}} : vector<4x2xf16>, memref<64x64xf16, 3>, vector<16x2xf32> -> vector<16x2xf32>
  %e = hopper.wgmma %a, %tile[%i, %i], %d {b_layout = #along_k} : vector<4x2xf16>, !tile, vector<16x2xf32> -> vector<16x2xf32>
  // CHECK-NEXT: hopper.stmatrix %arg2, %arg0[%arg1, %arg1] {transpose} : vector<4x2xf16>, memref<64x64xf16, 3>
  hopper.stmatrix %a, %tile[%i, %i] {transpose} : vector<4x2xf16>, !tile
  // CHECK-NEXT: hopper.mbarrier.arrive %arg4[%arg1] : <
  hopper.mbarrier.arrive %ring[%i] : !ring
  // CHECK-NEXT: hopper.mbarrier.arrive %arg4[%arg1] block %arg1 : <
  hopper.mbarrier.arrive %ring[%i] block %i : !ring
  // CHECK-NEXT: hopper.multiprocessor_count : index
  %n = hopper.multiprocessor_count : index
  return
}
