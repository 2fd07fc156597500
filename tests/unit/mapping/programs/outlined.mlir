// C += A * B, made by mlir-opt-22's transform dialect: tiles promoted to workgroup memory, then mapped and outlined.
#map = affine_map<()[s0] -> (s0 * 32)>
#map1 = affine_map<()[s0] -> (s0 * 16)>
#map2 = affine_map<()[s0] -> ((s0 floordiv 32) * 16)>
#map3 = affine_map<()[s0, s1] -> (s0 * 32 + s1 * 16)>
#map4 = affine_map<()[s0, s1] -> (s1 * 32 + (s0 floordiv 32) * 16)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d1)>
module attributes {gpu.container_module} {
  func.func @main(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>) {
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %c1 = arith.constant 1 : index
    %0 = ub.poison : f32
    %1 = ub.poison : f16
    %c16 = arith.constant 16 : index
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %alloc = memref.alloc() : memref<32x32xf16, #gpu.address_space<workgroup>>
    %alloc_0 = memref.alloc() : memref<32x32xf16, #gpu.address_space<workgroup>>
    gpu.launch_func  @main_kernel::@main_kernel blocks in (%c3, %c2, %c1) threads in (%c64, %c2, %c1)  args(%arg0 : memref<64x64xf16>, %arg1 : memref<64x96xf16>, %alloc_0 : memref<32x32xf16, #gpu.address_space<workgroup>>, %alloc : memref<32x32xf16, #gpu.address_space<workgroup>>, %arg2 : memref<64x96xf32>, %0 : f32, %1 : f16, %c0 : index, %c32 : index, %c16 : index, %c64 : index)
    return
  }
  gpu.module @main_kernel {
    gpu.func @main_kernel(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<32x32xf16, #gpu.address_space<workgroup>>, %arg3: memref<32x32xf16, #gpu.address_space<workgroup>>, %arg4: memref<64x96xf32>, %arg5: f32, %arg6: f16, %arg7: index, %arg8: index, %arg9: index, %arg10: index) kernel attributes {known_block_size = array<i32: 64, 2, 1>, known_grid_size = array<i32: 3, 2, 1>} {
      %block_id_x = gpu.block_id  x
      %block_id_y = gpu.block_id  y
      %block_id_z = gpu.block_id  z
      %thread_id_x = gpu.thread_id  x
      %thread_id_y = gpu.thread_id  y
      %thread_id_z = gpu.thread_id  z
      %grid_dim_x = gpu.grid_dim  x
      %grid_dim_y = gpu.grid_dim  y
      %grid_dim_z = gpu.grid_dim  z
      %block_dim_x = gpu.block_dim  x
      %block_dim_y = gpu.block_dim  y
      %block_dim_z = gpu.block_dim  z
      %block_id_x_0 = gpu.block_id  x
      %block_id_y_1 = gpu.block_id  y
      %0 = affine.apply #map()[%block_id_y_1]
      %1 = affine.apply #map()[%block_id_x_0]
      scf.for %arg11 = %arg7 to %arg10 step %arg8 {
        %subview = memref.subview %arg0[%0, %arg11] [32, 32] [1, 1] : memref<64x64xf16> to memref<32x32xf16, strided<[64, 1], offset: ?>>
        %subview_2 = memref.subview %arg1[%arg11, %1] [32, 32] [1, 1] : memref<64x96xf16> to memref<32x32xf16, strided<[96, 1], offset: ?>>
        gpu.barrier
        memref.copy %subview, %arg2 : memref<32x32xf16, strided<[64, 1], offset: ?>> to memref<32x32xf16, #gpu.address_space<workgroup>>
        gpu.barrier
        memref.copy %subview_2, %arg3 : memref<32x32xf16, strided<[96, 1], offset: ?>> to memref<32x32xf16, #gpu.address_space<workgroup>>
        gpu.barrier
        %thread_id_x_3 = gpu.thread_id  x
        %thread_id_y_4 = gpu.thread_id  y
        %2 = affine.apply #map1()[%thread_id_y_4]
        %3 = affine.apply #map2()[%thread_id_x_3]
        %4 = affine.apply #map3()[%block_id_y_1, %thread_id_y_4]
        %5 = affine.apply #map4()[%thread_id_x_3, %block_id_x_0]
        %6 = vector.transfer_read %arg4[%4, %5], %arg5 {in_bounds = [true, true]} : memref<64x96xf32>, vector<16x16xf32>
        %7 = scf.for %arg12 = %arg7 to %arg8 step %arg9 iter_args(%arg13 = %6) -> (vector<16x16xf32>) {
          %8 = vector.transfer_read %arg2[%2, %arg12], %arg6 {in_bounds = [true, true]} : memref<32x32xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
          %9 = vector.broadcast %8 : vector<16x16xf16> to vector<16x16x16xf16>
          %10 = vector.transpose %9, [1, 0, 2] : vector<16x16x16xf16> to vector<16x16x16xf16>
          %11 = vector.transfer_read %arg3[%arg12, %3], %arg6 {in_bounds = [true, true]} : memref<32x32xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
          %12 = vector.broadcast %11 : vector<16x16xf16> to vector<16x16x16xf16>
          %13 = vector.transpose %12, [0, 2, 1] : vector<16x16x16xf16> to vector<16x16x16xf16>
          %14 = arith.extf %10 : vector<16x16x16xf16> to vector<16x16x16xf32>
          %15 = arith.extf %13 : vector<16x16x16xf16> to vector<16x16x16xf32>
          %16 = vector.contract {indexing_maps = [#map5, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %14, %15, %arg13 : vector<16x16x16xf32>, vector<16x16x16xf32> into vector<16x16xf32>
          scf.yield %16 : vector<16x16xf32>
        }
        vector.transfer_write %7, %arg4[%4, %5] {in_bounds = [true, true]} : vector<16x16xf32>, memref<64x96xf32>
        gpu.barrier
      }
      gpu.return
    }
  }
}
