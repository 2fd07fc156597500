// RUN: xgpu-opt %s --convert-vector-to-gpu --verify-diagnostics | filecheck %s
// CHECK-NOT: mma_matrix

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}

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

func.func @mask_that_is_no_box(%x: memref<16x16xf16>, %mask: vector<16x16x16xi1>) {
  %c0 = arith.constant 0 : index
  %t = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  // expected-remark @below {{not converted: 'vector.mask' has a mask that is not a box}}
  %d = vector.mask %mask {
    vector.contract #nn %t, %t, %t : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  } : vector<16x16x16xi1> -> vector<16x16xf16>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  return
}

func.func @mask_of_the_lane(%x: memref<16x16xf16>, %pad: f16) {
  %c0 = arith.constant 0 : index
  %lane = gpu.lane_id
  %mask = vector.create_mask %lane, %lane : vector<16x16xi1>
  // expected-remark @below {{not converted: 'vector.transfer_read' has an operand that}}
  %t = vector.transfer_read %x[%c0, %c0], %pad, %mask : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %t : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  return
}

func.func @tile_chosen_by_the_lane(%x: memref<32x16xf16>) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %lane = gpu.lane_id
  %is_low = arith.cmpi ult, %lane, %c16 : index
  %top = vector.load %x[%c0, %c0] : memref<32x16xf16>, vector<16x16xf16>
  %bottom = vector.load %x[%c16, %c0] : memref<32x16xf16>, vector<16x16xf16>
  %t = scf.if %is_low -> vector<16x16xf16> {
    // expected-remark @below {{not converted: 'scf.yield' is under a 'scf.if'}}
    scf.yield %top : vector<16x16xf16>
  } else {
    scf.yield %bottom : vector<16x16xf16>
  }
  %d = vector.contract #nn %t, %top, %top : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.store %d, %x[%c0, %c0] : memref<32x16xf16>, vector<16x16xf16>
  return
}

func.func @read_by_the_host(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %t = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    // expected-remark @below {{not converted: 'vector.contract' takes a vector from the host}}
    %d = vector.contract #nn %t, %t, %t : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    vector.store %d, %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
    gpu.terminator
  }
  return
}

// A sum of squares is no matrix product, so it gets no remark.
func.func @squared_norms(%x: memref<16x16xf16>, %acc: vector<16xf16>) -> vector<16xf16> {
  %c0 = arith.constant 0 : index
  %t = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  %squares = arith.mulf %t, %t : vector<16x16xf16>
  %norms = vector.multi_reduction <add>, %squares, %acc [1] : vector<16x16xf16> to vector<16xf16>
  return %norms : vector<16xf16>
}
