// RUN: xgpu-opt %s --split-input-file --verify-diagnostics | xgpu-opt --split-input-file | filecheck %s

!a = memref<4x128x64xf16, 3>
!b = memref<4x256x64xf16, 3>
!c = vector<128x256xf32>
!staging = memref<8x2x16x32xf32, 3>

// CHECK-LABEL: @forms(
func.func @forms(%in: memref<?x?xf16>, %a: !a, %b: !b, %staging: !staging, %out: memref<?x2x?xf32>, %c: !c, %i: index, %odd: i1) {
  // CHECK-NEXT: %0 = tile.ring 4
  %ring = tile.ring 4
  // CHECK-NEXT: tile.specialize producer {
  tile.specialize producer {
    // CHECK-NEXT: tile.acquire %0[%arg6], %arg7
    tile.acquire %ring[%i], %odd
    // CHECK-NEXT: tile.load %arg0[%arg6, %arg6] rows 0 into %arg1[%arg6] : memref<?x?xf16>, memref<4x128x64xf16, 3>
    tile.load %in[%i, %i] rows 0 into %a[%i] : memref<?x?xf16>, !a
    // CHECK-NEXT: into %arg2[%arg6] multicast %arg7 :
    tile.load %in[%i, %i] rows 0 into %b[%i] multicast %odd : memref<?x?xf16>, !b
    // CHECK-NEXT: tile.commit %0[%arg6]
    tile.commit %ring[%i]
  // CHECK-NEXT: } consumer {
  } consumer {
    // CHECK-NEXT: tile.await %0[%arg6], %arg7
    tile.await %ring[%i], %odd
    // CHECK-NEXT: %1 = tile.mma async "wgmma.m64n256k16.f16" %arg1[%arg6], %arg2[%arg6] transposed, %arg5 :
    %d = tile.mma async "wgmma.m64n256k16.f16" %a[%i], %b[%i] transposed, %c : !a, !b, !c
    // CHECK-NEXT: tile.mma_wait 0
    tile.mma_wait 0
    // CHECK-NEXT: tile.release %0[%arg6]
    tile.release %ring[%i]
    // CHECK-NEXT: %2 = tile.mma_result %1 : vector<128x256xf32>
    %e = tile.mma_result %d : !c
    // CHECK-NEXT: tile.store %2, %arg4[%arg6, %arg6, %arg6] rows 0 through %arg3 :
    tile.store %e, %out[%i, %i, %i] rows 0 through %staging : !c, memref<?x2x?xf32>, !staging
  }
  return
}

// -----

func.func @global_stages(%a: memref<64x64xf16>, %b: memref<1x64x64xf16>, %i: index) {
  // expected-error @+1 {{expected 3 static dimensions in workgroup memory, not memref<1x64x64xf16>}}
  tile.load %a[%i, %i] rows 0 into %b[%i] : memref<64x64xf16>, memref<1x64x64xf16>
  return
}

// -----

func.func @rows_along_the_columns(%a: memref<64x64xf16>, %b: memref<1x64x64xf16, 3>, %i: index) {
  // expected-error @+1 {{expected rows along a dimension of memref<64x64xf16> before its last}}
  tile.load %a[%i, %i] rows 1 into %b[%i] : memref<64x64xf16>, memref<1x64x64xf16, 3>
  return
}

// -----

func.func @other_depths(%a: memref<1x64x32xf16, 3>, %c: vector<64x64xf32>, %i: index) {
  // expected-error @+1 {{cannot multiply 64x32 by 64x32 into vector<64x64xf32>}}
  %d = tile.mma "wgmma.m64n64k16.f16" %a[%i], %a[%i], %c : memref<1x64x32xf16, 3>, memref<1x64x32xf16, 3>, vector<64x64xf32>
  return
}
