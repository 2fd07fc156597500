// PASS: convert-vector-to-gpu
// EXPECT: either
// WHY: The first product feeds the left side of the second, so it must be relaid through memory or left alone.
// MLIR-22: invalid-ir, a C fragment is used as A
func.func @two_layer_chain(%lhs: memref<16x16xf16>, %rhs: memref<16x16xf16>, %w2: memref<16x16xf16>, %out: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %lhs[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %b = vector.transfer_read %rhs[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %c = vector.transfer_read %out[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %b2 = vector.transfer_read %w2[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %h = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>}
      %a, %b, %c : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  %d = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>}
      %h, %b2, %c : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %out[%c0, %c0] {in_bounds = [true, true]} : vector<16x16xf16>, memref<16x16xf16>
  return
}
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu' 2>&1 | filecheck %s

// RUN: xgpu check %s -p convert-vector-to-gpu
// RUN: xgpu check %s -p 'convert-vector-to-gpu{use-nvgpu=true}'
// RUN: xgpu check %s -p 'convert-vector-to-gpu{chip=gfx942}'
// CHECK-NOT: vector.contract
// CHECK-COUNT-2: gpu.subgroup_mma_compute
