// RUN: xdsl-opt %s -p xgpu-expand-tile-ops | filecheck %s

// CHECK-LABEL: func.func @copy
// CHECK-NEXT: %[[TILE:.+]] = vector.transfer_read %a[%i, %j], %pad, %mask {in_bounds = [true, false]} : memref<?x?xf16>, vector<8x16xf16>
// CHECK-NEXT: vector.transfer_write %[[TILE]], %b[%j, %i] {in_bounds = [true, true]} : vector<8x16xf16>, memref<32x32xf16, 3 : i64>
// CHECK-NEXT: return
func.func @copy(%a: memref<?x?xf16>, %b: memref<32x32xf16, 3 : i64>, %i: index, %j: index, %pad: f16, %mask: vector<8x16xi1>) {
  tile.copy %a[%i, %j], %pad, %mask into %b[%j, %i] {in_bounds = [true, false]}
    : memref<?x?xf16>, vector<8x16xf16>, memref<32x32xf16, 3 : i64>
  return
}

// CHECK-LABEL: func.func @anchor
// CHECK-NEXT: return %row : vector<32xf32>
func.func @anchor(%row: vector<32xf32>) -> vector<32xf32> {
  %anchored = tile.to_layout %row, #tile.layout<(i), lanes = [32 : i]> : vector<32xf32>
  return %anchored : vector<32xf32>
}
