// C += A * B, made by mlir-opt-22's transform dialect: padded tiles, with a temporary and a trip count that are dynamic.
#map = affine_map<(d0) -> (d0 * -32 + 50, 32)>
#map1 = affine_map<(d0) -> (d0 * -32 + 40, 32)>
#map2 = affine_map<()[s0] -> (s0 ceildiv 16)>
#map3 = affine_map<(d0)[s0] -> (d0 * -16 + s0, 16)>
#map4 = affine_map<(d0, d1) -> (d0 * 32 + d1 * 16)>
#map5 = affine_map<(d0) -> (-d0 + 27, 16)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map7 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map8 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: memref<50x27xf16>, %arg1: memref<27x40xf16>, %arg2: memref<50x40xf32>) -> memref<50x40xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f16
    %c16 = arith.constant 16 : index
    %c27 = arith.constant 27 : index
    %c0 = arith.constant 0 : index
    scf.forall (%arg3, %arg4) in (2, 2) {
      %0 = affine.min #map(%arg3)
      %1 = affine.min #map1(%arg4)
      %2 = affine.apply #map2()[%0]
      %3 = affine.apply #map2()[%1]
      scf.forall (%arg5, %arg6) in (%2, %3) {
        %4 = affine.min #map3(%arg5)[%0]
        %5 = affine.min #map3(%arg6)[%1]
        %6 = affine.apply #map4(%arg3, %arg5)
        %7 = affine.apply #map4(%arg4, %arg6)
        %subview = memref.subview %arg2[%6, %7] [%4, %5] [1, 1] : memref<50x40xf32> to memref<?x?xf32, strided<[40, 1], offset: ?>>
        %alloc = memref.alloc(%4, %5) {alignment = 64 : i64} : memref<?x?xf32>
        memref.copy %subview, %alloc : memref<?x?xf32, strided<[40, 1], offset: ?>> to memref<?x?xf32>
        %8 = vector.transfer_read %alloc[%c0, %c0], %cst : memref<?x?xf32>, vector<16x16xf32>
        %9 = scf.for %arg7 = %c0 to %c27 step %c16 iter_args(%arg8 = %8) -> (vector<16x16xf32>) {
          %10 = affine.min #map5(%arg7)
          %subview_1 = memref.subview %arg0[%6, %arg7] [%4, %10] [1, 1] : memref<50x27xf16> to memref<?x?xf16, strided<[27, 1], offset: ?>>
          %subview_2 = memref.subview %arg1[%arg7, %7] [%10, %5] [1, 1] : memref<27x40xf16> to memref<?x?xf16, strided<[40, 1], offset: ?>>
          %11 = vector.transfer_read %subview_1[%c0, %c0], %cst_0 : memref<?x?xf16, strided<[27, 1], offset: ?>>, vector<16x16xf16>
          %12 = vector.transfer_read %subview_2[%c0, %c0], %cst_0 : memref<?x?xf16, strided<[40, 1], offset: ?>>, vector<16x16xf16>
          %13 = arith.extf %11 : vector<16x16xf16> to vector<16x16xf32>
          %14 = arith.extf %12 : vector<16x16xf16> to vector<16x16xf32>
          %15 = vector.contract {indexing_maps = [#map6, #map7, #map8], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %13, %14, %arg8 : vector<16x16xf32>, vector<16x16xf32> into vector<16x16xf32>
          scf.yield %15 : vector<16x16xf32>
        }
        vector.transfer_write %9, %alloc[%c0, %c0] : vector<16x16xf32>, memref<?x?xf32>
        memref.copy %alloc, %subview : memref<?x?xf32> to memref<?x?xf32, strided<[40, 1], offset: ?>>
      } {mapping = [#gpu.warp<y>, #gpu.warp<x>]}
    } {mapping = [#gpu.block<y>, #gpu.block<x>]}
    return %arg2 : memref<50x40xf32>
  }
}
