// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{strict=true}' | filecheck %s
// RUN: xgpu check %s -p convert-vector-to-gpu

// Lanes do what an opaque fragment cannot, and a tile changes its form through workgroup memory.

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}

// CHECK-LABEL: func @out_of_bounds
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @out_of_bounds(%x: memref<16x16xf16>, %i: index) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%i, %c0], %pad_f16
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @past_the_edge
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @past_the_edge(%x: memref<16x16xf16>) {
  %c1 = arith.constant 1 : index
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c1, %c0], %pad_f16
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @dynamic_stride
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @dynamic_stride(%x: memref<16x16xf16>, %w: memref<16x?xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x?xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @nothing_contiguous
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @nothing_contiguous(%x: memref<16x16xf16>, %w: memref<16x16xf16, strided<[64, 2]>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16, strided<[64, 2]>>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @broadcast_of_a_column
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @broadcast_of_a_column(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (r, 0)>}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @backward_rows
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @backward_rows(%x: memref<16x16xf16>, %w: memref<16x16xf16, strided<[-16, 1], offset: 240>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16, strided<[-16, 1], offset: 240>>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @masked_read
// CHECK:       vector.store {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>>
// CHECK:       gpu.subgroup_mma_compute
func.func @masked_read(%x: memref<16x16xf16>, %mask: vector<16x16xi1>, %pad: f16) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad, %mask : memref<16x16xf16>, vector<16x16xf16>
  %u = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %u, %u : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  return
}

// CHECK-LABEL: func @masked_write
// CHECK:       gpu.subgroup_mma_compute
// CHECK:       gpu.subgroup_mma_store_matrix {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       vector.load {{.*}}<workgroup>>
// CHECK:       scf.if
// CHECK:       memref.store
func.func @masked_write(%x: memref<16x16xf16>, %mask: vector<16x16xi1>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.mask %mask {
    vector.transfer_write %d, %x[%c0, %c0] : vector<16x16xf16>, memref<16x16xf16>
  } : vector<16x16xi1>
  return
}

// The elementwise kind maxf is arith.maximumf, which treats NaN differently.
// CHECK-LABEL: func @maxnum
// CHECK:       gpu.subgroup_mma_compute
// CHECK:       gpu.subgroup_mma_store_matrix {{.*}}<workgroup>>
// CHECK:       nvvm.bar.warp.sync
// CHECK:       vector.load {{.*}}<workgroup>>
// CHECK:       arith.maxnumf {{.*}} : vector<1x8xf16>
func.func @maxnum(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  %m = arith.maxnumf %d, %t : vector<16x16xf16>
  vector.transfer_write %m, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// CHECK-LABEL: func @fragment_of_two_parts
// CHECK:       arith.select
// CHECK:       gpu.subgroup_mma_load_matrix {{.*}}<workgroup>> -> {{.*}}"AOp">
func.func @fragment_of_two_parts(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %t = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  %half = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<8x16xf16>
  %a = vector.insert_strided_slice %half, %t {offsets = [8, 0], strides = [1, 1]}
      : vector<8x16xf16> into vector<16x16xf16>
  %d = vector.contract #nn %a, %t, %t : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  return
}
