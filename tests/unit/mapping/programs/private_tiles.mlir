// C += A * B, made by mlir-opt-22's transform dialect: all three tiles promoted to private memory.
#map = affine_map<(d0, d1) -> (d0 * 32 + d1 * 16)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: memref<64x32xf16>, %arg1: memref<32x64xf16>, %arg2: memref<64x64xf32>) {
    %0 = ub.poison : f32
    %1 = ub.poison : f16
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %c16 = arith.constant 16 : index
    %alloca = memref.alloca() : memref<16x16xf32, #gpu.address_space<private>>
    %alloca_0 = memref.alloca() : memref<16x16xf16, #gpu.address_space<private>>
    %alloca_1 = memref.alloca() : memref<16x16xf16, #gpu.address_space<private>>
    scf.forall (%arg3, %arg4) in (2, 2) {
      scf.forall (%arg5, %arg6) in (2, 2) {
        %2 = affine.apply #map(%arg3, %arg5)
        %3 = affine.apply #map(%arg4, %arg6)
        %subview = memref.subview %arg2[%2, %3] [16, 16] [1, 1] : memref<64x64xf32> to memref<16x16xf32, strided<[64, 1], offset: ?>>
        scf.for %arg7 = %c0 to %c32 step %c16 {
          %subview_2 = memref.subview %arg0[%2, %arg7] [16, 16] [1, 1] : memref<64x32xf16> to memref<16x16xf16, strided<[32, 1], offset: ?>>
          %subview_3 = memref.subview %arg1[%arg7, %3] [16, 16] [1, 1] : memref<32x64xf16> to memref<16x16xf16, strided<[64, 1], offset: ?>>
          memref.copy %subview_2, %alloca_1 : memref<16x16xf16, strided<[32, 1], offset: ?>> to memref<16x16xf16, #gpu.address_space<private>>
          memref.copy %subview_3, %alloca_0 : memref<16x16xf16, strided<[64, 1], offset: ?>> to memref<16x16xf16, #gpu.address_space<private>>
          memref.copy %subview, %alloca : memref<16x16xf32, strided<[64, 1], offset: ?>> to memref<16x16xf32, #gpu.address_space<private>>
          %4 = vector.transfer_read %alloca_1[%c0, %c0], %1 {in_bounds = [true, true]} : memref<16x16xf16, #gpu.address_space<private>>, vector<16x16xf16>
          %5 = vector.broadcast %4 : vector<16x16xf16> to vector<16x16x16xf16>
          %6 = vector.transpose %5, [1, 0, 2] : vector<16x16x16xf16> to vector<16x16x16xf16>
          %7 = vector.transfer_read %alloca_0[%c0, %c0], %1 {in_bounds = [true, true]} : memref<16x16xf16, #gpu.address_space<private>>, vector<16x16xf16>
          %8 = vector.broadcast %7 : vector<16x16xf16> to vector<16x16x16xf16>
          %9 = vector.transpose %8, [0, 2, 1] : vector<16x16x16xf16> to vector<16x16x16xf16>
          %10 = vector.transfer_read %alloca[%c0, %c0], %0 {in_bounds = [true, true]} : memref<16x16xf32, #gpu.address_space<private>>, vector<16x16xf32>
          %11 = arith.extf %6 : vector<16x16x16xf16> to vector<16x16x16xf32>
          %12 = arith.extf %9 : vector<16x16x16xf16> to vector<16x16x16xf32>
          %13 = vector.contract {indexing_maps = [#map1, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %11, %12, %10 : vector<16x16x16xf32>, vector<16x16x16xf32> into vector<16x16xf32>
          vector.transfer_write %13, %alloca[%c0, %c0] {in_bounds = [true, true]} : vector<16x16xf32>, memref<16x16xf32, #gpu.address_space<private>>
          memref.copy %alloca, %subview : memref<16x16xf32, #gpu.address_space<private>> to memref<16x16xf32, strided<[64, 1], offset: ?>>
        }
      } {mapping = [#gpu.warp<y>, #gpu.warp<x>]}
    } {mapping = [#gpu.block<linear_dim_1>, #gpu.block<linear_dim_0>]}
    return
  }
}
