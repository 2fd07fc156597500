// PASS: convert-vector-to-gpu
// EXPECT: converted
// WHY: Only the first 10 steps of the reduction are enabled by the mask, so a full MMA would be wrong.
// MLIR-22: invalid-ir, a transpose is inserted inside vector.mask
func.func @masked_contract(%lhs: memref<16x16xf16>, %rhs: memref<16x16xf16>, %out: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %lhs[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %b = vector.transfer_read %rhs[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %c = vector.transfer_read %out[%c0, %c0], %pad_f16 {in_bounds = [true, true]} : memref<16x16xf16>, vector<16x16xf16>
  %mask = vector.constant_mask [16, 16, 10] : vector<16x16x16xi1>
  %d = vector.mask %mask {
    vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
        iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>}
        %a, %b, %c : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  } : vector<16x16x16xi1> -> vector<16x16xf16>
  vector.transfer_write %d, %out[%c0, %c0] {in_bounds = [true, true]} : vector<16x16xf16>, memref<16x16xf16>
  return
}
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu' 2>&1 | filecheck %s

// RUN: xgpu check %s -p convert-vector-to-gpu
// CHECK-NOT: vector.contract
// CHECK: gpu.subgroup_mma_compute
// CHECK-NOT: vector.contract
