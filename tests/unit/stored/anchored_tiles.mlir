#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @scores(%arg0: memref<100x32xf16>, %arg1: memref<32x16xf16>, %arg2: memref<100x16xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    gpu.launch blocks(%arg3, %arg4, %arg5) in (%arg9 = %c4, %arg10 = %c1, %arg11 = %c1) threads(%arg6, %arg7, %arg8) in (%arg12 = %c1, %arg13 = %c1, %arg14 = %c1) {
      %cst = arith.constant 0.000000e+00 : f16
      %cst_0 = arith.constant dense<0.000000e+00> : vector<32x16xf32>
      %cst_1 = arith.constant dense<0xFF800000> : vector<32xf32>
      %0 = arith.muli %arg3, %c32 : index
      %1 = vector.transfer_read %arg0[%0, %c0], %cst : memref<100x32xf16>, vector<32x32xf16>
      %2 = vector.transfer_read %arg1[%c0, %c0], %cst : memref<32x16xf16>, vector<32x16xf16>
      %3 = vector.contract {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %1, %2, %cst_0 : vector<32x32xf16>, vector<32x16xf16> into vector<32x16xf32>
      %4 = vector.multi_reduction <maximumf>, %3, %cst_1 [1] : vector<32x16xf32> to vector<32xf32>
      %5 = vector.shape_cast %4 : vector<32xf32> to vector<32x1xf32>
      %6 = vector.broadcast %5 : vector<32x1xf32> to vector<32x16xf32>
      %7 = arith.subf %3, %6 : vector<32x16xf32>
      %8 = tile.to_layout %7, #tile.layout<(d0, d1), registers = [4 : d1], lanes = [4 : 4 * d1, 8 : d0], subgroups = [2 : 8 * d0]> : vector<32x16xf32>
      vector.transfer_write %8, %arg2[%0, %c0] : vector<32x16xf32>, memref<100x16xf32>
      gpu.terminator
    } {xgpu.subgroups = 2 : i64}
    return
  }
}

