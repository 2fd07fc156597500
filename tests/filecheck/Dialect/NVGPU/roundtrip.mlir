// RUN: xgpu-opt %s | filecheck %s
// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | filecheck %s
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s -o %t && xgpu-opt %s | mlir-opt-22 | diff - %t %}
// RUN: %if mlir-opt-22 %{ xgpu-opt %t --mlir-print-op-generic | mlir-opt-22 | diff - %t %}
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s --mlir-print-op-generic | xgpu-opt | mlir-opt-22 | diff - %t %}

// CHECK-LABEL: @multiply(
func.func @multiply(%tile: memref<16x16xbf16, 3>, %row: index, %c: vector<2x2xf32>) {
  // CHECK-NEXT: %0 = nvgpu.ldmatrix %arg0[%arg1, %arg1] {numTiles = 4 : i32, transpose = false} : memref<16x16xbf16, 3> -> vector<4x2xbf16>
  %a = nvgpu.ldmatrix %tile[%row, %row] {transpose = false, numTiles = 4 : i32} : memref<16x16xbf16, 3> -> vector<4x2xbf16>
  // CHECK-NEXT: {numTiles = 2 : i32, transpose = true}
  %b = nvgpu.ldmatrix %tile[%row, %row] {transpose = true, numTiles = 2 : i32} : memref<16x16xbf16, 3> -> vector<2x2xbf16>
  // CHECK-NEXT: nvgpu.mma.sync(%0, %1, %arg2) {mmaShape = [16, 8, 16]} : (vector<4x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  %d = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 16]} : (vector<4x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// CHECK-LABEL: @other_types(
func.func @other_types(%a: vector<2x1xf32>, %b: vector<1x1xf32>, %c: vector<2x2xf32>,
                       %x: vector<1x1xf64>, %y: vector<1x2xf64>,
                       %p: vector<4x8xi4>, %q: vector<2x8xi4>, %r: vector<2x2xi32>) {
  // CHECK-NEXT: {mmaShape = [16, 8, 4], tf32Enabled}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 4], tf32Enabled} : (vector<2x1xf32>, vector<1x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>
  // CHECK-NEXT: {mmaShape = [8, 8, 4]}
  %1 = nvgpu.mma.sync (%x, %x, %y) {mmaShape = [8, 8, 4]} : (vector<1x1xf64>, vector<1x1xf64>, vector<1x2xf64>) -> vector<1x2xf64>
  // CHECK-NEXT: {mmaShape = [16, 8, 64]}
  %2 = nvgpu.mma.sync (%p, %q, %r) {mmaShape = [16, 8, 64]} : (vector<4x8xi4>, vector<2x8xi4>, vector<2x2xi32>) -> vector<2x2xi32>
  return
}

!shared = memref<2x64xf16, #gpu.address_space<workgroup>>

// CHECK-LABEL: @copy(
func.func @copy(%from: memref<?xf16>, %to: !shared, %i: index, %left: index) {
  // CHECK-NEXT: %0 = nvgpu.device_async_copy %arg0[%arg2], %arg1[%arg2, %arg2], 2 : memref<?xf16> to memref<2x64xf16, #gpu.address_space<workgroup>>
  %first = nvgpu.device_async_copy %from[%i], %to[%i, %i], 2 : memref<?xf16> to !shared
  // CHECK-NEXT: %1 = nvgpu.device_async_copy %arg0[%arg2], %arg1[%arg2, %arg2], 8, %arg3 {bypassL1} :
  %second = nvgpu.device_async_copy %from[%i], %to[%i, %i], 8, %left {bypassL1} : memref<?xf16> to !shared
  // CHECK-NEXT: %2 = nvgpu.device_async_create_group %0, %1
  %group = nvgpu.device_async_create_group %first, %second
  // CHECK-NEXT: nvgpu.device_async_wait %2 {numGroups = 1 : i32}
  nvgpu.device_async_wait %group {numGroups = 1 : i32}
  // CHECK-NEXT: nvgpu.device_async_wait %2
  nvgpu.device_async_wait %group
  return
}

// CHECK-LABEL: @sparse(
func.func @sparse(%a: vector<2x2xbf16>, %c: vector<2x2xf32>, %where: vector<2xi16>) {
  // CHECK-NEXT: nvgpu.mma.sp.sync(%arg0, %arg0, %arg1) metadata(%arg2) {mmaShape = [16, 8, 16]} : (vector<2x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  %d = nvgpu.mma.sp.sync (%a, %a, %c) metadata (%where) {mmaShape = [16, 8, 16]} : (vector<2x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  // CHECK-NEXT: {mmaShape = [16, 8, 16], sparsitySelector = 1 : i32}
  %e = nvgpu.mma.sp.sync (%a, %a, %d) metadata (%where) {mmaShape = [16, 8, 16], sparsitySelector = 1 : i32} : (vector<2x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  // CHECK-NEXT: nvgpu.rcp %1{rounding =  approx, ftz} : vector<2x2xf32>
  %f = nvgpu.rcp %e {rounding = approx, ftz} : vector<2x2xf32>
  return
}

!ring = !nvgpu.mbarrier.group<num_barriers = 3, memorySpace = #gpu.address_space<workgroup>>

// CHECK-LABEL: @barriers(
func.func @barriers(%i: index, %n: index, %p: i1) {
  // CHECK-NEXT: %0 = nvgpu.mbarrier.create -> <memorySpace = #gpu.address_space<workgroup>, num_barriers = 3>
  %ring = nvgpu.mbarrier.create -> !ring
  // CHECK-NEXT: nvgpu.mbarrier.create -> <memorySpace = 3 : i64>
  %one = nvgpu.mbarrier.create -> <memorySpace = 3, num_barriers = 1>
  // CHECK-NEXT: nvgpu.mbarrier.init %0[%arg0], %arg1 : <
  nvgpu.mbarrier.init %ring[%i], %n : !ring
  // CHECK-NEXT: nvgpu.mbarrier.init %0[%arg0], %arg1, predicate = %arg2 : <
  nvgpu.mbarrier.init %ring[%i], %n, predicate = %p : !ring
  // CHECK-NEXT: nvgpu.mbarrier.get %0[%arg0] : <{{.*}}> -> i64
  %address = nvgpu.mbarrier.get %ring[%i] : !ring -> i64
  // CHECK-NEXT: %3 = nvgpu.mbarrier.arrive %0[%arg0] : <{{.*}}> -> !nvgpu.mbarrier.token
  %token = nvgpu.mbarrier.arrive %ring[%i] : !ring -> !nvgpu.mbarrier.token
  // CHECK-NEXT: nvgpu.mbarrier.arrive.nocomplete %0[%arg0], %arg1 : <
  %other = nvgpu.mbarrier.arrive.nocomplete %ring[%i], %n : !ring -> !nvgpu.mbarrier.token
  // CHECK-NEXT: nvgpu.mbarrier.arrive.expect_tx %0[%arg0], %arg1, predicate = %arg2 : <
  nvgpu.mbarrier.arrive.expect_tx %ring[%i], %n, predicate = %p : !ring
  // CHECK-NEXT: nvgpu.mbarrier.test.wait %0[%arg0], %3 : <{{.*}}>, !nvgpu.mbarrier.token
  %done = nvgpu.mbarrier.test.wait %ring[%i], %token : !ring, !nvgpu.mbarrier.token
  // CHECK-NEXT: nvgpu.mbarrier.try_wait.parity %0[%arg0], %arg2, %arg1 : <
  nvgpu.mbarrier.try_wait.parity %ring[%i], %p, %n : !ring
  return
}

!tile = memref<64x64xbf16, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = l2promo_256b, oob = nan, interleave = none>

// CHECK-LABEL: @copies(
func.func @copies(%tensor: memref<*xbf16>, %tile: !tile, %ring: !ring, %i: index, %j: index, %mask: i16, %p: i1) {
  // CHECK-NEXT: %0 = nvgpu.tma.create.descriptor %arg0 box[%arg3, %arg4] : memref<*xbf16> -> <tensor = memref<64x64xbf16, 3>, swizzle = swizzle_128b, l2promo = l2promo_256b, oob = nan, interleave = none>
  %map = nvgpu.tma.create.descriptor %tensor box[%i, %j] : memref<*xbf16> -> !map
  // CHECK-NEXT: nvgpu.tma.prefetch.descriptor %0, predicate = %arg6 : <
  nvgpu.tma.prefetch.descriptor %map, predicate = %p : !map
  // CHECK-NEXT: nvgpu.tma.fence.descriptor %0 : <
  nvgpu.tma.fence.descriptor %map : !map
  // CHECK-NEXT: nvgpu.tma.async.load %0[%arg4, %arg3], %arg2[%arg3] to %arg1 : <
  nvgpu.tma.async.load %map[%j, %i], %ring[%i] to %tile : !map, !ring -> !tile
  // CHECK-NEXT: to %arg1 multicast_mask = %arg5, predicate = %arg6 : <{{.*}}>, <{{.*}}> -> memref<64x64xbf16, 3>
  nvgpu.tma.async.load %map[%j, %i], %ring[%i] to %tile multicast_mask = %mask, predicate = %p : !map, !ring -> !tile
  // CHECK-NEXT: nvgpu.tma.async.store %arg1 to %0[%arg4, %arg3], predicate = %arg6 : memref<64x64xbf16, 3> -> <
  nvgpu.tma.async.store %tile to %map[%j, %i], predicate = %p : !tile -> !map
  return
}

// CHECK-LABEL: @warpgroup(
func.func @warpgroup(%tile: !tile, %map: !map, %out: memref<64x64xf32>) {
  // CHECK-NEXT: %0 = nvgpu.warpgroup.generate.descriptor %arg0, %arg1 : memref<64x64xbf16, 3>, <{{.*}}> -> <tensor = memref<64x64xbf16, 3>>
  %d = nvgpu.warpgroup.generate.descriptor %tile, %map : !tile, !map -> !nvgpu.warpgroup.descriptor<tensor = !tile>
  // CHECK-NEXT: %1 = nvgpu.warpgroup.mma.init.accumulator -> <fragmented = vector<64x64xf32>>
  %zero = nvgpu.warpgroup.mma.init.accumulator -> <fragmented = vector<64x64xf32>>
  // CHECK-NEXT: %2 = nvgpu.warpgroup.mma %0, %0, %1 {transposeB, waitGroup = 0 : i64} : <tensor
  %c = nvgpu.warpgroup.mma %d, %d, %zero {transposeB, waitGroup = 0} : <tensor = !tile>, <tensor = !tile>, <fragmented = vector<64x64xf32>> -> <fragmented = vector<64x64xf32>>
  // CHECK-NEXT: nvgpu.warpgroup.mma.store %2, %arg2 : <fragmented = vector<64x64xf32>> to memref<64x64xf32>
  nvgpu.warpgroup.mma.store %c, %out : <fragmented = vector<64x64xf32>> to memref<64x64xf32>
  return
}
