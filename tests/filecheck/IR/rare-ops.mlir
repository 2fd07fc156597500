// RUN: xgpu-opt %s -o %t
// RUN: filecheck %s < %t
// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | diff - %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s | diff - %t %}

// CHECK-LABEL: @memory(
func.func @memory(%m: memref<64xf32>, %l: memref<64xf32, 3>, %tag: memref<1xi32>, %shape: memref<2xindex>, %i: index, %mask: vector<4xi1>, %v: vector<4xf32>) {
  // CHECK-NEXT: affine.prefetch %arg0[symbol(%arg4) + 1], read, locality<2>, data
  affine.prefetch %m[symbol(%i) + 1], read, locality<2>, data : memref<64xf32>
  affine.dma_start %m[%i], %l[0], %tag[0], %i : memref<64xf32>, memref<64xf32, 3>, memref<1xi32>
  affine.dma_wait %tag[0], %i : memref<1xi32>
  memref.prefetch %m[%i], write, locality<0>, data : memref<64xf32>
  memref.dma_start %m[%i], %l[%i], %i, %tag[%i] : memref<64xf32>, memref<64xf32, 3>, memref<1xi32>
  memref.dma_wait %tag[%i], %i : memref<1xi32>
  %longer = memref.realloc %m(%i) : memref<64xf32> to memref<?xf32>
  %matrix = memref.reshape %m(%shape) : (memref<64xf32>, memref<2xindex>) -> memref<?x?xf32>
  %apart:2 = memref.distinct_objects %m, %tag : memref<64xf32>, memref<1xi32>
  // CHECK: memref.generic_atomic_rmw
  %old = memref.generic_atomic_rmw %m[%i] : memref<64xf32> {
  ^bb0(%x: f32):
    memref.atomic_yield %x : f32
  }
  %spread = vector.expandload %m[%i], %mask, %v : memref<64xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.compressstore %m[%i], %mask, %v : memref<64xf32>, vector<4xi1>, vector<4xf32>
  return
}

// CHECK-LABEL: @vectors(
func.func @vectors(%v: vector<3x4xf32>, %row: vector<3xf32>) {
  %zipped = vector.interleave %v, %v : vector<3x4xf32> -> vector<3x8xf32>
  %even, %odd = vector.deinterleave %v : vector<3x4xf32> -> vector<3x2xf32>
  // CHECK: vector.scan <add>
  %sums, %last = vector.scan #vector.kind<add>, %v, %row {inclusive = false, reduction_dim = 1 : i64} : vector<3x4xf32>, vector<3xf32>
  return
}

// CHECK-LABEL: @tensors(
func.func @tensors(%t: tensor<4x4xf32>, %low: f64, %seed: i32, %filter: tensor<2x3x3x5xf32>, %out: tensor<4x4x5x2xf32>) {
  %random = linalg.fill_rng_2d ins(%low, %low, %seed : f64, f64, i32) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  // CHECK: linalg.winograd_filter_transform fmr(F_2_3)
  %transformed = linalg.winograd_filter_transform fmr(F_2_3) ins(%filter : tensor<2x3x3x5xf32>) outs(%out : tensor<4x4x5x2xf32>) -> tensor<4x4x5x2xf32>
  return
}

// CHECK: @spaced(memref<8x2xf32>, vector<4xi8>)
func.func private @spaced(memref<8 x 2 x f32>, vector<4 x i8>)
