// C += A * B, made by mlir-opt-22's transform dialect: ragged tiles promoted to workgroup memory, with linalg.fill and linalg.copy.
#map = affine_map<(d0) -> (d0 * 32)>
#map1 = affine_map<(d0) -> (d0 * -32 + 50, 32)>
#map2 = affine_map<(d0) -> (d0 * -32 + 40, 32)>
#map3 = affine_map<(d0) -> (-d0 + 44, 32)>
#map4 = affine_map<(d0) -> (d0 * 16)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @main(%arg0: memref<50x44xf16>, %arg1: memref<44x40xf16>, %arg2: memref<50x40xf32>) {
    %0 = ub.poison : f32
    %1 = ub.poison : f16
    %c16 = arith.constant 16 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f16
    %c32 = arith.constant 32 : index
    %c44 = arith.constant 44 : index
    %c0 = arith.constant 0 : index
    scf.forall (%arg3, %arg4) in (2, 2) {
      %2 = affine.apply #map(%arg3)
      %3 = affine.apply #map(%arg4)
      %4 = affine.min #map1(%arg3)
      %5 = affine.min #map2(%arg4)
      %subview = memref.subview %arg2[%2, %3] [%4, %5] [1, 1] : memref<50x40xf32> to memref<?x?xf32, strided<[40, 1], offset: ?>>
      scf.for %arg5 = %c0 to %c44 step %c32 {
        %6 = affine.min #map3(%arg5)
        %subview_1 = memref.subview %arg0[%2, %arg5] [%4, %6] [1, 1] : memref<50x44xf16> to memref<?x?xf16, strided<[44, 1], offset: ?>>
        %subview_2 = memref.subview %arg1[%arg5, %3] [%6, %5] [1, 1] : memref<44x40xf16> to memref<?x?xf16, strided<[40, 1], offset: ?>>
        %alloc = memref.alloc() : memref<2048xi8, #gpu.address_space<workgroup>>
        %view = memref.view %alloc[%c0][] : memref<2048xi8, #gpu.address_space<workgroup>> to memref<32x32xf16, #gpu.address_space<workgroup>>
        %subview_3 = memref.subview %view[0, 0] [%4, %6] [1, 1] : memref<32x32xf16, #gpu.address_space<workgroup>> to memref<?x?xf16, strided<[32, 1]>, #gpu.address_space<workgroup>>
        linalg.fill ins(%cst_0 : f16) outs(%view : memref<32x32xf16, #gpu.address_space<workgroup>>)
        %alloc_4 = memref.alloc() : memref<2048xi8, #gpu.address_space<workgroup>>
        %view_5 = memref.view %alloc_4[%c0][] : memref<2048xi8, #gpu.address_space<workgroup>> to memref<32x32xf16, #gpu.address_space<workgroup>>
        %subview_6 = memref.subview %view_5[0, 0] [%6, %5] [1, 1] : memref<32x32xf16, #gpu.address_space<workgroup>> to memref<?x?xf16, strided<[32, 1]>, #gpu.address_space<workgroup>>
        linalg.fill ins(%cst_0 : f16) outs(%view_5 : memref<32x32xf16, #gpu.address_space<workgroup>>)
        %alloc_7 = memref.alloc() : memref<4096xi8, #gpu.address_space<workgroup>>
        %view_8 = memref.view %alloc_7[%c0][] : memref<4096xi8, #gpu.address_space<workgroup>> to memref<32x32xf32, #gpu.address_space<workgroup>>
        %subview_9 = memref.subview %view_8[0, 0] [%4, %5] [1, 1] : memref<32x32xf32, #gpu.address_space<workgroup>> to memref<?x?xf32, strided<[32, 1]>, #gpu.address_space<workgroup>>
        linalg.fill ins(%cst : f32) outs(%view_8 : memref<32x32xf32, #gpu.address_space<workgroup>>)
        linalg.copy ins(%subview_1 : memref<?x?xf16, strided<[44, 1], offset: ?>>) outs(%subview_3 : memref<?x?xf16, strided<[32, 1]>, #gpu.address_space<workgroup>>)
        linalg.copy ins(%subview_2 : memref<?x?xf16, strided<[40, 1], offset: ?>>) outs(%subview_6 : memref<?x?xf16, strided<[32, 1]>, #gpu.address_space<workgroup>>)
        linalg.copy ins(%subview : memref<?x?xf32, strided<[40, 1], offset: ?>>) outs(%subview_9 : memref<?x?xf32, strided<[32, 1]>, #gpu.address_space<workgroup>>)
        scf.forall (%arg6, %arg7) in (2, 2) {
          %7 = affine.apply #map4(%arg6)
          %8 = affine.apply #map4(%arg7)
          scf.for %arg8 = %c0 to %c32 step %c16 {
            %9 = vector.transfer_read %view[%7, %arg8], %1 {in_bounds = [true, true]} : memref<32x32xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
            %10 = vector.broadcast %9 : vector<16x16xf16> to vector<16x16x16xf16>
            %11 = vector.transpose %10, [1, 0, 2] : vector<16x16x16xf16> to vector<16x16x16xf16>
            %12 = vector.transfer_read %view_5[%arg8, %8], %1 {in_bounds = [true, true]} : memref<32x32xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
            %13 = vector.broadcast %12 : vector<16x16xf16> to vector<16x16x16xf16>
            %14 = vector.transpose %13, [0, 2, 1] : vector<16x16x16xf16> to vector<16x16x16xf16>
            %15 = vector.transfer_read %view_8[%7, %8], %0 {in_bounds = [true, true]} : memref<32x32xf32, #gpu.address_space<workgroup>>, vector<16x16xf32>
            %16 = arith.extf %11 : vector<16x16x16xf16> to vector<16x16x16xf32>
            %17 = arith.extf %14 : vector<16x16x16xf16> to vector<16x16x16xf32>
            %18 = vector.contract {indexing_maps = [#map5, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %16, %17, %15 : vector<16x16x16xf32>, vector<16x16x16xf32> into vector<16x16xf32>
            vector.transfer_write %18, %view_8[%7, %8] {in_bounds = [true, true]} : vector<16x16xf32>, memref<32x32xf32, #gpu.address_space<workgroup>>
          }
        } {mapping = [#gpu.warp<y>, #gpu.warp<x>]}
        linalg.copy ins(%subview_9 : memref<?x?xf32, strided<[32, 1]>, #gpu.address_space<workgroup>>) outs(%subview : memref<?x?xf32, strided<[40, 1], offset: ?>>)
        memref.dealloc %alloc : memref<2048xi8, #gpu.address_space<workgroup>>
        memref.dealloc %alloc_4 : memref<2048xi8, #gpu.address_space<workgroup>>
        memref.dealloc %alloc_7 : memref<4096xi8, #gpu.address_space<workgroup>>
      }
    } {mapping = [#gpu.block<y>, #gpu.block<x>]}
    return
  }
}
