// RUN: xgpu-opt %s --convert-vector-to-gpu --verify-diagnostics | filecheck %s
// CHECK-NOT: mma_matrix

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}

func.func @out_of_bounds(%x: memref<16x16xf16>, %i: index) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' may go out of bounds}}
  %t = vector.transfer_read %x[%i, %c0], %pad_f16
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @past_the_edge(%x: memref<16x16xf16>) {
  %c1 = arith.constant 1 : index
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' may go out of bounds}}
  %t = vector.transfer_read %x[%c1, %c0], %pad_f16
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @dynamic_stride(%x: memref<16x16xf16>, %w: memref<16x?xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' has a dynamic stride}}
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x?xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @nothing_contiguous(%x: memref<16x16xf16>, %w: memref<16x16xf16, strided<[64, 2]>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' has neither rows nor columns that are contiguous}}
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16, strided<[64, 2]>>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @broadcast_of_a_column(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' has neither rows nor columns that are contiguous}}
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (r, 0)>}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @backward_rows(%x: memref<16x16xf16>, %w: memref<16x16xf16, strided<[-16, 1], offset: 240>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' has the stride -16}}
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16, strided<[-16, 1], offset: 240>>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @tiled_layout(%x: memref<16x16xf16>, %w: memref<16x16xf16, affine_map<(r, c) -> (r * 4 + c mod 4 + (c floordiv 4) * 64)>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' works on a memref whose layout has no strides}}
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16, affine_map<(r, c) -> (r * 4 + c mod 4 + (c floordiv 4) * 64)>>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @stack_buffer(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %w = memref.alloca() : memref<16x16xf16>
  // expected-remark @below {{not converted: 'vector.transfer_read' works on memory of which each lane has its own copy}}
  %t = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @index_of_the_lane(%x: memref<16x16xf16>, %w: memref<64x16xf16>) {
  %c16 = arith.constant 16 : index
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %thread = gpu.thread_id x
  %row = arith.divui %thread, %c16 : index
  // expected-remark @below {{not converted: 'vector.transfer_read' has an operand that differs between the lanes}}
  %t = vector.transfer_read %w[%row, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<64x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @some_lanes_only(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %lane = gpu.lane_id
  %first = arith.cmpi eq, %lane, %c0 : index
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  scf.if %first {
    %d = vector.contract #nn %t, %t, %t
        : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    // expected-remark @below {{not converted: 'vector.transfer_write' is under a 'scf.if' that leaves out lanes}}
    vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
        : vector<16x16xf16>, memref<16x16xf16>
  }
  return
}

func.func @masked_read(%x: memref<16x16xf16>, %mask: vector<16x16xi1>, %pad: f16) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  // expected-remark @below {{not converted: 'vector.transfer_read' is masked}}
  %t = vector.transfer_read %x[%c0, %c0], %pad, %mask : memref<16x16xf16>, vector<16x16xf16>
  %u = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %u, %u : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  return
}

func.func @masked_write(%x: memref<16x16xf16>, %mask: vector<16x16xi1>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.mask %mask {
    // expected-remark @below {{not converted: 'vector.transfer_write' is masked}}
    vector.transfer_write %d, %x[%c0, %c0] : vector<16x16xf16>, memref<16x16xf16>
  } : vector<16x16xi1>
  return
}

func.func @overlapping_rows(%x: memref<16x16xf16>, %y: memref<16x16xf16, strided<[8, 1]>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  // expected-remark @below {{not converted: 'vector.transfer_write' writes rows that overlap}}
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16, strided<[8, 1]>>
  return
}

// Two contractions are one group, so there is one remark.
func.func @returned_product(%x: memref<16x16xf16>) -> vector<16x16xf16> {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  %e = vector.contract #nn %t, %t, %d
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  // expected-remark @below {{not converted: 'func.return' uses a product}}
  return %e : vector<16x16xf16>
}

// The elementwise kind maxf is arith.maximumf, which treats NaN differently.
func.func @maxnum(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  // expected-remark @below {{not converted: 'arith.maxnumf' has no counterpart}}
  %m = arith.maxnumf %d, %t : vector<16x16xf16>
  vector.transfer_write %m, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

func.func @table_of_constants(%x: memref<2x2xf16>) {
  %c0 = arith.constant 0 : index
  // expected-remark @below {{not converted: 'arith.constant' is not a splat}}
  %t = arith.constant dense<[[0.0, 0.0], [0.0, -0.0]]> : vector<2x2xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<2x2xf16>, vector<2x2xf16> into vector<2x2xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x2xf16>, memref<2x2xf16>
  return
}

func.func @row_of_a_product(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  // expected-remark @below {{not converted: 'vector.extract' takes a row or column out of a product}}
  %row = vector.extract %d[3] : vector<16xf16> from vector<16x16xf16>
  vector.store %row, %x[%c0, %c0] : memref<16x16xf16>, vector<16xf16>
  return
}

func.func @wide_integers(%x: memref<16x16xi32>) {
  %c0 = arith.constant 0 : index
  %pad_i32 = arith.constant 0 : i32
  %t = vector.transfer_read %x[%c0, %c0], %pad_i32 {in_bounds = [true, true]}
      : memref<16x16xi32>, vector<16x16xi32>
  // expected-remark @below {{not converted: 'vector.contract' computes i32 x i32 into i32}}
  %d = vector.contract #nn %t, %t, %t
      : vector<16x16xi32>, vector<16x16xi32> into vector<16x16xi32>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xi32>, memref<16x16xi32>
  return
}

func.func @matrix_times_vector(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %v = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true]}
      : memref<16x16xf16>, vector<16xf16>
  // expected-remark @below {{not converted: 'vector.contract' is not a matrix product}}
  %d = vector.contract {
      indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      %t, %v, %v : vector<16x16xf16>, vector<16xf16> into vector<16xf16>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16xf16>
  return
}

// Transposed, this read would take three halves from each row of floats, which is invalid.
func.func @transposed_read_of_other_elements(%x: memref<16x16xf32>) -> vector<16x3xf16> {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %t = vector.transfer_read %x[%c0, %c0], %pad {in_bounds = [true, true]}
      : memref<16x16xf32>, vector<3x16xf16>
  %turned = vector.transpose %t, [1, 0] : vector<3x16xf16> to vector<16x3xf16>
  return %turned : vector<16x3xf16>
}

func.func @parallel_loop_that_is_summed(%x: memref<2x16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f16
  %zero = arith.constant dense<0.0> : vector<16x16xf16>
  %t = vector.transfer_read %x[%c0, %c0, %c0], %pad : memref<2x16x16xf16>, vector<2x16x16xf16>
  // expected-remark @below {{has a result whose dimensions are not its parallel loops}}
  %d = vector.contract {
      indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (b, k, n)>,
                       affine_map<(b, m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      %t, %t, %zero : vector<2x16x16xf16>, vector<2x16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0, %c0] : vector<16x16xf16>, memref<2x16x16xf16>
  return
}
