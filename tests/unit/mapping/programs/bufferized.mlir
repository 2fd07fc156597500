// C += A * B, made by mlir-opt-22's transform dialect: one-shot bufferisation with no canonicalisation after it.
#map = affine_map<(d0) -> (d0 * 32)>
#map1 = affine_map<(d0) -> (d0 * 16)>
#map2 = affine_map<(d0, d1) -> (d0 * 32 + d1 * 16)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>) -> memref<64x96xf32> {
    %0 = ub.poison : f32
    %1 = ub.poison : f16
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %c0 = arith.constant 0 : index
    scf.forall (%arg3, %arg4) in (2, 3) {
      %2 = affine.apply #map(%arg3)
      %3 = affine.apply #map(%arg4)
      %subview = memref.subview %arg2[%2, %3] [32, 32] [1, 1] : memref<64x96xf32> to memref<32x32xf32, strided<[96, 1], offset: ?>>
      scf.forall (%arg5, %arg6) in (2, 2) {
        %4 = affine.apply #map1(%arg5)
        %5 = affine.apply #map1(%arg6)
        %subview_1 = memref.subview %subview[%4, %5] [16, 16] [1, 1] : memref<32x32xf32, strided<[96, 1], offset: ?>> to memref<16x16xf32, strided<[96, 1], offset: ?>>
        %6 = scf.for %arg7 = %c0 to %c64 step %c16 iter_args(%arg8 = %subview_1) -> (memref<16x16xf32, strided<[96, 1], offset: ?>>) {
          %7 = affine.apply #map2(%arg3, %arg5)
          %8 = vector.transfer_read %arg0[%7, %arg7], %1 {in_bounds = [true, true]} : memref<64x64xf16>, vector<16x16xf16>
          %9 = affine.apply #map2(%arg4, %arg6)
          %10 = vector.transfer_read %arg1[%arg7, %9], %1 {in_bounds = [true, true]} : memref<64x96xf16>, vector<16x16xf16>
          %11 = vector.transfer_read %arg8[%c0, %c0], %0 {in_bounds = [true, true]} : memref<16x16xf32, strided<[96, 1], offset: ?>>, vector<16x16xf32>
          %12 = arith.extf %8 : vector<16x16xf16> to vector<16x16xf32>
          %13 = arith.extf %10 : vector<16x16xf16> to vector<16x16xf32>
          %14 = vector.contract {indexing_maps = [#map3, #map4, #map5], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %12, %13, %11 : vector<16x16xf32>, vector<16x16xf32> into vector<16x16xf32>
          vector.transfer_write %14, %arg8[%c0, %c0] {in_bounds = [true, true]} : vector<16x16xf32>, memref<16x16xf32, strided<[96, 1], offset: ?>>
          scf.yield %arg8 : memref<16x16xf32, strided<[96, 1], offset: ?>>
        }
        %subview_2 = memref.subview %subview[%4, %5] [16, 16] [1, 1] : memref<32x32xf32, strided<[96, 1], offset: ?>> to memref<16x16xf32, strided<[96, 1], offset: ?>>
        memref.copy %6, %subview_2 : memref<16x16xf32, strided<[96, 1], offset: ?>> to memref<16x16xf32, strided<[96, 1], offset: ?>>
      } {mapping = [#gpu.warp<y>, #gpu.warp<x>]}
      %subview_0 = memref.subview %arg2[%2, %3] [32, 32] [1, 1] : memref<64x96xf32> to memref<32x32xf32, strided<[96, 1], offset: ?>>
      memref.copy %subview, %subview_0 : memref<32x32xf32, strided<[96, 1], offset: ?>> to memref<32x32xf32, strided<[96, 1], offset: ?>>
    } {mapping = [#gpu.block<y>, #gpu.block<x>]}
    return %arg2 : memref<64x96xf32>
  }
}
