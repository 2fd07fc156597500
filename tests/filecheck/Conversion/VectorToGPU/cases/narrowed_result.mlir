// PASS: convert-vector-to-gpu
// EXPECT: either
// WHY: An f32 product rounded to f16 before it is stored is the usual mixed-precision matmul: convert it where the fragment ops can say it, else give the reason.
// MLIR-22: missed, silently unchanged
func.func @narrowed_result(%lhs: memref<16x16xf16>, %rhs: memref<16x16xf16>, %out: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %lhs[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %b = vector.transfer_read %rhs[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %c = arith.constant dense<0.0> : vector<16x16xf32>
  %d = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>}
      %a, %b, %c : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
  %e = arith.truncf %d : vector<16x16xf32> to vector<16x16xf16>
  vector.transfer_write %e, %out[%c0, %c0] {in_bounds = [true, true]} : vector<16x16xf16>, memref<16x16xf16>
  return
}
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu' 2>&1 | filecheck %s

// CHECK-NOT: vector.contract
// CHECK: gpu.subgroup_mma_compute
// CHECK-NOT: vector.contract
