// RUN: xgpu-opt %s --mlir-print-local-scope | filecheck %s
// RUN: xdsl-opt %s | xgpu-opt --mlir-print-local-scope | filecheck %s
// RUN: xgpu-opt %s --mlir-print-op-generic | xgpu-opt --mlir-print-local-scope | filecheck %s
// RUN: xgpu-opt %s --mlir-print-op-generic --mlir-print-local-scope | filecheck %s --check-prefix=GENERIC
// RUN: %if mlir-opt-22 %{ xgpu-opt %s --mlir-print-op-generic | mlir-opt-22 --allow-unregistered-dialect | xgpu-opt --mlir-print-local-scope | filecheck %s %}

#accumulator = #tile.layout<(m, n), registers = [2 : n, 2 : 8 * m], lanes = [4 : 2 * n, 8 : m]>

// CHECK-LABEL: @anchors(
func.func @anchors(%matrix: vector<32x8xf32>, %row: vector<100xi8>, %scalar: vector<f16>, %cube: vector<2x3x5xi1>) {
  // CHECK-NEXT: tile.to_layout %arg0, #tile.layout<(d0, d1), registers = [2 : d1, 2 : 8 * d0], lanes = [4 : 2 * d1, 8 : d0]> : vector<32x8xf32>
  // GENERIC: "tile.to_layout"(%arg0) <{layout = #tile.layout<(d0, d1), registers = [2 : d1, 2 : 8 * d0], lanes = [4 : 2 * d1, 8 : d0]>}> : (vector<32x8xf32>) -> vector<32x8xf32>
  %0 = tile.to_layout %matrix, #accumulator : vector<32x8xf32>

  // Sizes need not be powers of two, nor divide the vector's. The levels come in any order.
  // CHECK-NEXT: #tile.layout<(d0), registers = [3 : d0], lanes = [32 : 0], subgroups = [5 : 3 * d0]> {note} : vector<100xi8>
  %1 = tile.to_layout %row, #tile.layout<(i), subgroups = [5 : 3 * i], lanes = [32 : 0], registers = [3 : 1 * i]> {note} : vector<100xi8>

  // CHECK-NEXT: #tile.layout<()> : vector<f16>
  %2 = tile.to_layout %scalar, #tile.layout<(), lanes = []> : vector<f16>

  // The names of the dimensions mean nothing: their order does.
  // CHECK-NEXT: #tile.layout<(d0, d1, d2), lanes = [2 : d0, 1 : 7 * d2]> : vector<2x3x5xi1>
  %3 = tile.to_layout %cube, #tile.layout<(d2, d1, d0), lanes = [2 : d2, 1 : 7 * d0]> : vector<2x3x5xi1>
  return
}

// CHECK-LABEL: @largest(
// CHECK-SAME: #tile.layout<(d0), registers = [65536 : d0], lanes = [64 : 65536 * d0], subgroups = [16 : 4194304 * d0]>
func.func private @largest() attributes {layout = #tile.layout<(i), registers = [65536 : i], lanes = [64 : 65536 * i], subgroups = [16 : 4194304 * i]>}
