// RUN: xgpu-opt %s --split-input-file --verify-diagnostics | xgpu-opt --split-input-file | filecheck %s

// CHECK-LABEL: @forms(
// CHECK: tile.copy %{{.+}}[%{{.+}}, %{{.+}}], %{{[a-z0-9]+}} into %{{.+}}[%{{.+}}, %{{.+}}] : memref<?x?xf16>, vector<8x16xf16>, memref<8x16xf16, 3>
// CHECK: tile.copy async %{{.+}}], %{{.+}}, %{{.+}} into %{{.+}}] {in_bounds = [true, false], permutation_map = {{.+}}, target_is_free} :
func.func @forms(%a: memref<?x?xf16>, %b: memref<8x16xf16, 3>, %i: index, %pad: f16, %mask: vector<16x8xi1>) {
  tile.copy %a[%i, %i], %pad into %b[%i, %i] : memref<?x?xf16>, vector<8x16xf16>, memref<8x16xf16, 3>
  tile.copy async %a[%i, %i], %pad, %mask into %b[%i, %i]
      {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (j, i)>, target_is_free}
      : memref<?x?xf16>, vector<8x16xf16>, memref<8x16xf16, 3>
  return
}

// -----

func.func @global_target(%a: memref<8xf16>, %i: index, %pad: f16) {
  // expected-error @+1 {{expected a target in workgroup memory}}
  tile.copy %a[%i], %pad into %a[%i] : memref<8xf16>, vector<8xf16>, memref<8xf16>
  return
}

// -----

func.func @small_target(%a: memref<8xf16>, %b: memref<4xf16, 3>, %i: index, %pad: f16) {
  // expected-error @+1 {{expected a tile that fits the last dimensions of the target}}
  tile.copy %a[%i], %pad into %b[%i] : memref<8xf16>, vector<8xf16>, memref<4xf16, 3>
  return
}

// -----

func.func @broadcast(%a: memref<8xf16>, %b: memref<8xf16, 3>, %i: index, %pad: f16) {
  // expected-error @+1 {{expected a map from the source's dimensions to the tile's}}
  tile.copy %a[%i], %pad into %b[%i] {permutation_map = affine_map<(i) -> (0)>} : memref<8xf16>, vector<8xf16>, memref<8xf16, 3>
  return
}
