// PASS: convert-vector-to-gpu{use-nvgpu=true}
// EXPECT: either
// WHY: mma.sync truncates f32 inputs to tf32, so this must not be converted to that instruction alone.
// MLIR-22: ok, but says nothing of tf32
func.func @nv_full_f32(%lhs: memref<16x8xf32>, %rhs: memref<8x8xf32>, %out: memref<16x8xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %lhs[%c0, %c0], %pad_f32 {in_bounds = [true, true]} : memref<16x8xf32>, vector<16x8xf32>
  %b = vector.transfer_read %rhs[%c0, %c0], %pad_f32 {in_bounds = [true, true]} : memref<8x8xf32>, vector<8x8xf32>
  %c = vector.transfer_read %out[%c0, %c0], %pad_f32 {in_bounds = [true, true]} : memref<16x8xf32>, vector<16x8xf32>
  %d = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>}
      %a, %b, %c : vector<16x8xf32>, vector<8x8xf32> into vector<16x8xf32>
  vector.transfer_write %d, %out[%c0, %c0] {in_bounds = [true, true]} : vector<16x8xf32>, memref<16x8xf32>
  return
}
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{use-nvgpu=true}' 2>&1 | filecheck %s

// CHECK-NOT: vector.contract
// CHECK: nvgpu.mma.sync{{.*}} {mmaShape = [16 : i64, 8 : i64, 8 : i64]}
// CHECK-NOT: vector.contract
