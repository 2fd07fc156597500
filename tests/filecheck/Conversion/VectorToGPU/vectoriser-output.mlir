// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{strict=true}' | filecheck %s --check-prefixes=ALL,OPAQUE
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{strict=true use-nvgpu=true chip=sm_80}' | filecheck %s --check-prefixes=ALL,NVGPU
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{strict=true use-nvgpu=true}' | not grep vector.multi_reduction
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{strict=true chip=gfx942}' | filecheck %s --check-prefixes=ALL,CDNA
// RUN: xgpu check %s -p convert-vector-to-gpu
// RUN: xgpu check %s -p 'convert-vector-to-gpu{chip=gfx942}'

// The forms in which MLIR's vectoriser and unroller leave a matmul.

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}

// ALL-LABEL: func @masked_reduction
// ALL-NOT:     vector.mask
// OPAQUE:      compute {{.*}}<16x16xf16, "AOp">, {{.*}}<16x16xf16, "BOp">
// NVGPU:       nvgpu.mma.sync
// CDNA:        rocdl.mfma.f32.16x16x16f16
// ALL-NOT:     vector.multi_reduction
func.func @masked_reduction(%x: memref<16x10xf16>, %w: memref<10x16xf16>, %y: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %c10 = arith.constant 10 : index
  %c16 = arith.constant 16 : index
  %poison = ub.poison : f16
  %columns = vector.create_mask %c16, %c10 : vector<16x16xi1>
  %rows = vector.create_mask %c10, %c16 : vector<16x16xi1>
  %terms = vector.create_mask %c16, %c16, %c10 : vector<16x16x16xi1>
  %a = vector.mask %columns {
    vector.transfer_read %x[%c0, %c0], %poison
        {in_bounds = [true, true, true], permutation_map = affine_map<(m, k) -> (m, 0, k)>}
        : memref<16x10xf16>, vector<16x16x16xf16>
  } : vector<16x16xi1> -> vector<16x16x16xf16>
  %b = vector.mask %rows {
    vector.transfer_read %w[%c0, %c0], %poison
        {in_bounds = [true, true, true], permutation_map = affine_map<(k, n) -> (0, n, k)>}
        : memref<10x16xf16>, vector<16x16x16xf16>
  } : vector<16x16xi1> -> vector<16x16x16xf16>
  %acc = vector.load %y[%c0, %c0] : memref<16x16xf32>, vector<16x16xf32>
  %wide_a = arith.extf %a : vector<16x16x16xf16> to vector<16x16x16xf32>
  %wide_b = arith.extf %b : vector<16x16x16xf16> to vector<16x16x16xf32>
  %products = arith.mulf %wide_a, %wide_b : vector<16x16x16xf32>
  %d = vector.mask %terms {
    vector.multi_reduction <add>, %products, %acc [2] : vector<16x16x16xf32> to vector<16x16xf32>
  } : vector<16x16x16xi1> -> vector<16x16xf32>
  vector.store %d, %y[%c0, %c0] : memref<16x16xf32>, vector<16x16xf32>
  return
}

// The loop carries fragments, and the slices cost nothing.
// ALL-LABEL: func @unrolled
// OPAQUE:      scf.for {{.*}} -> (!gpu.mma_matrix<16x16xf16, "COp">, !gpu.mma_matrix<16x16xf16, "COp">)
// NVGPU:       scf.for {{.*}} -> (vector<2x2xf16>, vector<2x2xf16>, vector<2x2xf16>, vector<2x2xf16>)
// ALL-NOT:     strided_slice
func.func @unrolled(%x: memref<32x32xf16>, %w: memref<32x16xf16>, %y: memref<32x16xf16>) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %zeros = arith.constant dense<0.0> : vector<32x16xf16>
  %d = scf.for %k = %c0 to %c32 step %c16 iter_args(%acc = %zeros) -> vector<32x16xf16> {
    %a0 = vector.load %x[%c0, %k] : memref<32x32xf16>, vector<16x16xf16>
    %a1 = vector.load %x[%c16, %k] : memref<32x32xf16>, vector<16x16xf16>
    %b = vector.load %w[%k, %c0] : memref<32x16xf16>, vector<16x16xf16>
    %acc0 = vector.extract_strided_slice %acc {offsets = [0, 0], sizes = [16, 16], strides = [1, 1]}
        : vector<32x16xf16> to vector<16x16xf16>
    %acc1 = vector.extract_strided_slice %acc {offsets = [16, 0], sizes = [16, 16], strides = [1, 1]}
        : vector<32x16xf16> to vector<16x16xf16>
    %d0 = vector.contract #nn %a0, %b, %acc0 : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    %d1 = vector.contract #nn %a1, %b, %acc1 : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    %top = vector.insert_strided_slice %d0, %zeros {offsets = [0, 0], strides = [1, 1]}
        : vector<16x16xf16> into vector<32x16xf16>
    %both = vector.insert_strided_slice %d1, %top {offsets = [16, 0], strides = [1, 1]}
        : vector<16x16xf16> into vector<32x16xf16>
    scf.yield %both : vector<32x16xf16>
  }
  vector.store %d, %y[%c0, %c0] : memref<32x16xf16>, vector<32x16xf16>
  return
}

// A unit batch comes back through vector.insert, and the constant is made inside the launch.
// ALL-LABEL: func @narrowed_in_a_launch
// ALL-NOT:     constant_matrix
// ALL:         gpu.launch
// OPAQUE:      gpu.subgroup_mma_constant_matrix
// OPAQUE:      compute {{.*}}<16x8xf32, "AOp">, {{.*}}<8x16xf32, "BOp">
// OPAQUE:      arith.truncf {{.*}} : vector<1x8xf32> to vector<1x8xbf16>
// NVGPU:       arith.truncf {{.*}} : vector<2x2xf32> to vector<2x2xbf16>
// CDNA:        arith.truncf {{.*}} : vector<1x4xf32> to vector<1x4xbf16>
func.func @narrowed_in_a_launch(%x: memref<16x16xbf16>, %y: memref<1x16x16xbf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %threads = arith.constant 64 : index
  %zeros = arith.constant dense<0.0> : vector<16x16xf32>
  %batch = arith.constant dense<0.0> : vector<1x16x16xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %t = vector.load %x[%c0, %c0] : memref<16x16xbf16>, vector<16x16xbf16>
    %wide = arith.extf %t : vector<16x16xbf16> to vector<16x16xf32>
    %d = vector.contract #nn %wide, %wide, %zeros : vector<16x16xf32>, vector<16x16xf32> into vector<16x16xf32>
    %one = vector.insert %d, %batch [0] : vector<16x16xf32> into vector<1x16x16xf32>
    %narrow = arith.truncf %one : vector<1x16x16xf32> to vector<1x16x16xbf16>
    vector.store %narrow, %y[%c0, %c0, %c0] : memref<1x16x16xbf16>, vector<1x16x16xbf16>
    gpu.terminator
  }
  return
}

// A product that covers only part of a stored tile is computed without reading past its factors.
// ALL-LABEL: func @overlapping_slices
// ALL-NOT:     vector.contract
func.func @overlapping_slices(%x: memref<16x16xf16>, %y: memref<32x16xf32>) {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0.0> : vector<16x16xf32>
  %ones = arith.constant dense<1.0> : vector<32x16xf32>
  %t = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
  %d = vector.contract #nn %t, %t, %zeros : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
  %top = vector.insert_strided_slice %d, %ones {offsets = [0, 0], strides = [1, 1]}
      : vector<16x16xf32> into vector<32x16xf32>
  %both = vector.insert_strided_slice %d, %top {offsets = [8, 0], strides = [1, 1]}
      : vector<16x16xf32> into vector<32x16xf32>
  vector.store %both, %y[%c0, %c0] : memref<32x16xf32>, vector<32x16xf32>
  return
}
