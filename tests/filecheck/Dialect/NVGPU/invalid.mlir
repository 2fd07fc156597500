// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @global_source(%m: memref<256xf16>, %i: index) {
  // expected-error @+1 {{srcMemref must have a memory space attribute of IntegerAttr(3)}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xf16> -> vector<2x2xf16>
  return
}

// -----

func.func @half_a_register(%m: memref<256xi8, 3>, %i: index) {
  // expected-error @+1 {{expected vector register shape[1] = 4}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xi8, 3> -> vector<2x2xi8>
  return
}

// -----

func.func @two_registers(%m: memref<256xi32, 3>, %i: index) {
  // expected-error @+1 {{expected vector register shape[1] = 1}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xi32, 3> -> vector<2x2xi32>
  return
}

// -----

func.func @too_few_tiles(%m: memref<256xf16, 3>, %i: index) {
  // expected-error @+1 {{expected vector register shape[0] and numTiles to match}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xf16, 3> -> vector<1x2xf16>
  return
}

// -----

func.func @transposed_bytes(%m: memref<256xi8, 3>, %i: index) {
  // expected-error @+1 {{transpose works only at 16b granularity}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = true} : memref<256xi8, 3> -> vector<2x4xi8>
  return
}

// -----

func.func @doubles(%m: memref<256xf64, 3>, %i: index) {
  // expected-error @+1 {{works for 32b or lower}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xf64, 3> -> vector<2x1xf64>
  return
}

// -----

func.func @flat_result(%m: memref<256xf16, 3>, %i: index) {
  // expected-error @+1 {{results must be 2 dimensional vector}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xf16, 3> -> vector<4xf16>
  return
}

// -----

func.func @converts(%m: memref<256xf16, 3>, %i: index) {
  // expected-error @+1 {{srcMemref and res have same element type}}
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<256xf16, 3> -> vector<2x2xbf16>
  return
}

// -----

func.func @large_a(%a: vector<4x2xf16>, %b: vector<1x2xf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{expected 128 warp-wide matrix A elements}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<4x2xf16>, vector<1x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @large_b(%a: vector<2x2xf16>, %b: vector<2x2xf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{expected 64 warp-wide matrix B elements}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @small_c(%a: vector<2x2xf16>, %b: vector<1x2xf16>, %c: vector<1x2xf32>) {
  // expected-error @+1 {{expected 128 warp-wide matrix C elements}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xf16>, vector<1x2xf16>, vector<1x2xf32>) -> vector<1x2xf32>
  return
}

// -----

func.func @reshaped_a(%a: vector<4x2xi8>, %b: vector<1x4xi8>, %c: vector<2x2xi32>) {
  // expected-error @+1 {{expected matrix A to be shaped (2 x 4)}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 16]} : (vector<4x2xi8>, vector<1x4xi8>, vector<2x2xi32>) -> vector<2x2xi32>
  return
}

// -----

func.func @reshaped_b(%a: vector<4x1xf32>, %b: vector<1x2xf32>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{expected matrix B to be shaped (2 x 1)}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<4x1xf32>, vector<1x2xf32>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @reshaped_c(%a: vector<2x1xf64>, %b: vector<1x1xf64>, %c: vector<4x1xf64>) {
  // expected-error @+1 {{expected matrix C to be shaped (2 x 2)}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 4]} : (vector<2x1xf64>, vector<1x1xf64>, vector<4x1xf64>) -> vector<4x1xf64>
  return
}

// -----

func.func @tf32_of_halves(%a: vector<2x2xbf16>, %b: vector<1x2xbf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{expected tf32 tensor cores only for F32 operands}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8], tf32Enabled} : (vector<2x2xbf16>, vector<1x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @mixed_inputs(%a: vector<2x2xf16>, %b: vector<1x2xbf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{matrixA and matrixB have same element type}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xf16>, vector<1x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @shorts(%a: vector<2x2xi16>, %b: vector<1x2xi16>, %c: vector<2x2xi32>) {
  // expected-error @+1 {{expected input data type}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xi16>, vector<1x2xi16>, vector<2x2xi32>) -> vector<2x2xi32>
  return
}

// -----

func.func @flat_a(%a: vector<4xf16>, %b: vector<1x2xf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{matrixA must be 2 dimensional vector}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<4xf16>, vector<1x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @flat_b(%a: vector<2x2xf16>, %b: vector<2xf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{matrixB must be 2 dimensional vector}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xf16>, vector<2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @deep_c(%a: vector<2x2xf16>, %b: vector<1x2xf16>, %c: vector<1x2x2xf32>) {
  // expected-error @+1 {{matrixC must be 2 dimensional vector}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xf16>, vector<1x2xf16>, vector<1x2x2xf32>) -> vector<1x2x2xf32>
  return
}

// -----

func.func @no_k(%a: vector<2x2xf16>, %b: vector<1x2xf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{expected mmaShape to have three elements}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8]} : (vector<2x2xf16>, vector<1x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

func.func @narrower_result(%a: vector<2x2xf16>, %b: vector<1x2xf16>, %c: vector<2x2xf32>) {
  // expected-error @+1 {{expected the result to have the type of matrix C}}
  %0 = nvgpu.mma.sync (%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xf16>, vector<1x2xf16>, vector<2x2xf32>) -> vector<2x2xf16>
  return
}

// -----

func.func @copy_to_global(%from: memref<64xf16>, %to: memref<64xf16>, %i: index) {
  // expected-error @+1 {{destination memref must have a memory space attribute}}
  %0 = nvgpu.device_async_copy %from[%i], %to[%i], 8 : memref<64xf16> to memref<64xf16>
  return
}

// -----

func.func @copy_converts(%from: memref<64xf16>, %to: memref<64xi16, 3>, %i: index) {
  // expected-error @+1 {{source and destination must have the same element type}}
  %0 = nvgpu.device_async_copy %from[%i], %to[%i], 8 : memref<64xf16> to memref<64xi16, 3>
  return
}

// -----

func.func @missing_index(%from: memref<8x8xf16>, %to: memref<64xf16, 3>, %i: index) {
  // expected-error @+1 {{expected 2 source indices, got 1}}
  %0 = nvgpu.device_async_copy %from[%i], %to[%i], 8 : memref<8x8xf16> to memref<64xf16, 3>
  return
}

// -----

func.func @gaps(%from: memref<64xf16>, %to: memref<64xf16, strided<[2]>, 3>, %i: index) {
  // expected-error @+1 {{destination memref most minor dim must have unit stride}}
  %0 = nvgpu.device_async_copy %from[%i], %to[%i], 8 : memref<64xf16> to memref<64xf16, strided<[2]>, 3>
  return
}

// -----

func.func @odd_size(%from: memref<64xi8>, %to: memref<64xi8, 3>, %i: index) {
  // expected-error @+1 {{Requested copy elements is 6 with width 8. But copy elements could be one of 4, 8, 16.}}
  %0 = nvgpu.device_async_copy %from[%i], %to[%i], 6 : memref<64xi8> to memref<64xi8, 3>
  return
}

// -----

func.func @short_bypass(%from: memref<64xf16>, %to: memref<64xf16, 3>, %i: index) {
  // expected-error @+1 {{Unset bypassL1, or set destination element to 8}}
  %0 = nvgpu.device_async_copy %from[%i], %to[%i], 4 {bypassL1} : memref<64xf16> to memref<64xf16, 3>
  return
}

// -----

func.func @third_selector(%a: vector<2x2xbf16>, %c: vector<2x2xf32>, %where: vector<2xi16>) {
  // expected-error @+1 {{sparsity selector should be 0 or 1}}
  %d = nvgpu.mma.sp.sync (%a, %a, %c) metadata (%where) {mmaShape = [16, 8, 16], sparsitySelector = 2 : i32} : (vector<2x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----

!a = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xbf16, 3>>
!b = !nvgpu.warpgroup.descriptor<tensor = memref<32x48xbf16, 3>>
!c = !nvgpu.warpgroup.accumulator<fragmented = vector<64x40xf32>>
func.func @columns_differ(%a: !a, %b: !b, %c: !c) {
  // expected-error @+1 {{2nd dim matrix-B ( 48 ) != 2nd dim matrix-C ( 40 )}}
  %d = nvgpu.warpgroup.mma %a, %b, %c : !a, !b, !c -> !c
  return
}

// -----

!a = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xbf16, 3>>
!b = !nvgpu.warpgroup.descriptor<tensor = memref<16x40xbf16, 3>>
!c = !nvgpu.warpgroup.accumulator<fragmented = vector<64x40xf32>>
func.func @depths_differ(%a: !a, %b: !b, %c: !c) {
  // expected-error @+1 {{2nd dim matrix-A ( 32 ) != 1st dim matrix-B ( 16 )}}
  %d = nvgpu.warpgroup.mma %a, %b, %c : !a, !b, !c -> !c
  return
}

// -----

!a = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xbf16, 3>>
!b = !nvgpu.warpgroup.descriptor<tensor = memref<32x40xbf16, 3>>
!c = !nvgpu.warpgroup.accumulator<fragmented = vector<40xf32>>
func.func @flat_accumulator(%a: !a, %b: !b, %c: !c) {
  // expected-error @+1 {{has matrices A, B, C and D, they must be 2 dimensional}}
  %d = nvgpu.warpgroup.mma %a, %b, %c : !a, !b, !c -> !c
  return
}

// -----

!a = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xbf16, 3>>
!b = !nvgpu.warpgroup.descriptor<tensor = memref<32x40xf16, 3>>
!c = !nvgpu.warpgroup.accumulator<fragmented = vector<64x40xf32>>
func.func @mixed_operands(%a: !a, %b: !b, %c: !c) {
  // expected-error @+1 {{'f32' += 'bf16' * 'f16', it is not supported.}}
  %d = nvgpu.warpgroup.mma %a, %b, %c : !a, !b, !c -> !c
  return
}

// -----

!a = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xbf16, 3>>
!b = !nvgpu.warpgroup.descriptor<tensor = memref<32x264xbf16, 3>>
!c = !nvgpu.warpgroup.accumulator<fragmented = vector<64x264xf32>>
func.func @too_wide(%a: !a, %b: !b, %c: !c) {
  // expected-error @+1 {{n is set to 264, it is not supported}}
  %d = nvgpu.warpgroup.mma %a, %b, %c : !a, !b, !c -> !c
  return
}

// -----

func.func @half_a_warpgroup() {
  // expected-error @+1 {{It does not fit into warp-group level (wgmma) matrix}}
  %c = nvgpu.warpgroup.mma.init.accumulator -> <fragmented = vector<32x40xf32>>
  return
}

// -----

!c = !nvgpu.warpgroup.accumulator<fragmented = vector<64x40xf32>>
func.func @smaller_destination(%c: !c, %to: memref<64x32xf32>) {
  // expected-error @+1 {{results [64][40] values. However, destination memref[64][32] does not have same size}}
  nvgpu.warpgroup.mma.store %c, %to : !c to memref<64x32xf32>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xi8, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @six_coordinates(%map: !map, %tile: memref<8x16xi8, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{Maximum 5 coordinates are supported.}}
  nvgpu.tma.async.load %map[%i, %i, %i, %i, %i, %i], %full[%i] to %tile : !map, !barrier -> memref<8x16xi8, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xi8, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @one_coordinate(%map: !map, %tile: memref<8x16xi8, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{number of coordinates do not match with the rank}}
  nvgpu.tma.async.load %map[%i], %full[%i] to %tile : !map, !barrier -> memref<8x16xi8, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xi8>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @global_box(%map: !map, %tile: memref<8x16xi8, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{the tensor map descriptor has incorrect address space}}
  nvgpu.tma.async.load %map[%i, %i], %full[%i] to %tile : !map, !barrier -> memref<8x16xi8, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xi8, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @global_tile(%map: !map, %tile: memref<8x16xi8>, %full: !barrier, %i: index) {
  // expected-error @+1 {{the destination memref has incorrect address space}}
  nvgpu.tma.async.load %map[%i, %i], %full[%i] to %tile : !map, !barrier -> memref<8x16xi8>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xi8, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @deeper_tile(%map: !map, %tile: memref<1x8x16xi8, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{the shape of tensor map descriptor and memref must have same rank}}
  nvgpu.tma.async.load %map[%i, %i], %full[%i] to %tile : !map, !barrier -> memref<1x8x16xi8, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xi8, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @other_elements(%map: !map, %tile: memref<8x16xi16, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{the element type of tensor map descriptor and memref must be same}}
  nvgpu.tma.async.load %map[%i, %i], %full[%i] to %tile : !map, !barrier -> memref<8x16xi16, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<512x16xi8, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @long_side(%map: !map, %tile: memref<512x16xi8, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{must have dimensions between 1 and 256 but it is 512}}
  nvgpu.tma.async.load %map[%i, %i], %full[%i] to %tile : !map, !barrier -> memref<512x16xi8, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xi8, 3>, swizzle = swizzle_32b, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
func.func @wider_than_its_swizzle(%map: !map, %tile: memref<8x64xi8, 3>, %full: !barrier, %i: index) {
  // expected-error @+1 {{must have last dimension of 32 bytes but it is 64 bytes}}
  nvgpu.tma.async.load %map[%i, %i], %full[%i] to %tile : !map, !barrier -> memref<8x64xi8, 3>
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x16xf32, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
func.func @narrower_than_its_swizzle(%tensor: memref<*xf32>, %i: index) {
  // expected-error @+1 {{must have last dimension of 128 bytes but it is 64 bytes}}
  %map = nvgpu.tma.create.descriptor %tensor box[%i, %i] : memref<*xf32> -> !map
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
func.func @unswizzled_operand(%map: !map, %tile: memref<64x64xf16, 3>) {
  // expected-error @+1 {{only swizzle_128b is supported}}
  %d = nvgpu.warpgroup.generate.descriptor %tile, %map : memref<64x64xf16, 3>, !map -> <tensor = memref<64x64xf16, 3>>
  return
}

// -----

func.func @exact_reciprocal(%x: vector<2xf32>) {
  // expected-error @+1 {{#nvgpu<rcp_rounding_mode rm> or non-ftz is not supported yet.}}
  %y = nvgpu.rcp %x {rounding = rm, ftz} : vector<2xf32>
  return
}

// -----

func.func @reciprocal_of_subnormals(%x: vector<2xf32>) {
  // expected-error @+1 {{#nvgpu<rcp_rounding_mode approx> or non-ftz is not supported yet.}}
  %y = nvgpu.rcp %x {rounding = approx} : vector<2xf32>
  return
}
