// RUN: xdsl-opt %s --print-op-generic | xdsl-opt -t upstream | filecheck %s
// RUN: xdsl-opt %s | xgpu-opt | filecheck %s

#matmul = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
#dot = {
  indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
  iterator_types = ["reduction"], kind = #vector.kind<maxsi>, origin = "dot"
}

// CHECK-LABEL: @contractions
func.func @contractions(%a: vector<4x8xbf16>, %b: vector<8x2xbf16>, %c: vector<4x2xf32>, %q: vector<8xi4>, %n: i32) {
  // CHECK: vector.contract {indexing_maps = [{{.*}}], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %{{.*}} {tag} : vector<4x8xbf16>, vector<8x2xbf16> into vector<4x2xf32>
  %0 = vector.contract #matmul %a, %b, %c {tag} : vector<4x8xbf16>, vector<8x2xbf16> into vector<4x2xf32>
  // CHECK: iterator_types = ["reduction"], kind = #vector.kind<maxsi>} %{{.*}} {origin = "dot"} : vector<8xi4>, vector<8xi4> into i32
  %1 = vector.contract #dot %q, %q, %n : vector<8xi4>, vector<8xi4> into i32
  return
}

// CHECK-LABEL: @reductions
func.func @reductions(%u: vector<4xf32>, %v: vector<[2]xf32>, %c: vector<4x[2]xf32>, %s: f32) {
  // CHECK: vector.outerproduct %{{.*}}, %{{.*}} : vector<4xf32>, vector<[2]xf32>
  %0 = vector.outerproduct %u, %v : vector<4xf32>, vector<[2]xf32>
  // CHECK: vector.outerproduct %{{.*}}, %{{.*}}, %{{.*}} {kind = #vector.kind<maxnumf>} : vector<4xf32>, vector<[2]xf32>
  %1 = vector.outerproduct %u, %v, %c {kind = #vector.kind<maxnumf>} : vector<4xf32>, vector<[2]xf32>
  // CHECK: vector.outerproduct %{{.*}}, %{{.*}} : vector<4xf32>, f32
  %2 = vector.outerproduct %u, %s : vector<4xf32>, f32
  // CHECK: vector.multi_reduction <add>, %{{.*}}, %{{.*}} [1] : vector<4x[2]xf32> to vector<4xf32>
  %3 = vector.multi_reduction <add>, %c, %u [1] : vector<4x[2]xf32> to vector<4xf32>
  // CHECK: vector.multi_reduction <minimumf>, %{{.*}}, %{{.*}} {tag} [0, 1] : vector<4x[2]xf32> to f32
  %4 = vector.multi_reduction <minimumf>, %c, %s {tag} [0, 1] : vector<4x[2]xf32> to f32
  return
}

// CHECK-LABEL: @rearranging
func.func @rearranging(%a: vector<2x4x8xf16>, %row: vector<4xf16>, %s: f16) {
  // CHECK: vector.transpose %{{.*}}, [2, 0, 1] : vector<2x4x8xf16> to vector<8x2x4xf16>
  %0 = vector.transpose %a, [2, 0, 1] : vector<2x4x8xf16> to vector<8x2x4xf16>
  // CHECK: vector.shape_cast %{{.*}} {tag} : vector<2x4x8xf16> to vector<16x4xf16>
  %1 = vector.shape_cast %a {tag} : vector<2x4x8xf16> to vector<16x4xf16>
  // CHECK: vector.extract_strided_slice %{{.*}} {offsets = [1, 2], sizes = [1, 2], strides = [1, 1]} : vector<2x4x8xf16> to vector<1x2x8xf16>
  %2 = vector.extract_strided_slice %a {offsets = [1, 2], sizes = [1, 2], strides = [1, 1]} : vector<2x4x8xf16> to vector<1x2x8xf16>
  // CHECK: vector.insert_strided_slice %{{.*}}, %{{.*}} {offsets = [1, 3, 4], strides = [1]} : vector<4xf16> into vector<2x4x8xf16>
  %3 = vector.insert_strided_slice %row, %a {offsets = [1, 3, 4], strides = [1]} : vector<4xf16> into vector<2x4x8xf16>
  // CHECK: vector.step : vector<4xindex>
  %4 = vector.step : vector<4xindex>
  // CHECK: vector.to_elements %{{.*}} : vector<4xf16>
  %5:4 = vector.to_elements %row : vector<4xf16>
  // CHECK: vector.from_elements %{{.*}}, %{{.*}} : vector<1x2xf16>
  %6 = vector.from_elements %5#3, %s : vector<1x2xf16>
  return
}

// CHECK-LABEL: @transfers
func.func @transfers(%m: memref<?x?xf32>, %t: tensor<8x8xf32>, %rows: memref<8xvector<4xf32>>, %i: index, %s: f32, %row: vector<4xf32>, %wide: vector<2x4xi1>, %one: vector<1xi1>) {
  // CHECK: vector.transfer_read %{{.*}}[{{.*}}], %{{.*}} {in_bounds = [true, false], tag = 1 : i32} : memref<?x?xf32>, vector<4x2xf32>
  %0 = vector.transfer_read %m[%i, %i], %s {in_bounds = [true, false], tag = 1 : i32} : memref<?x?xf32>, vector<4x2xf32>
  // CHECK: vector.transfer_read %{{[^{]*}} : memref<?x?xf32>, vector<4xf32>
  %1 = vector.transfer_read %m[%i, %i], %s {in_bounds = [false]} : memref<?x?xf32>, vector<4xf32>
  // CHECK: vector.transfer_read %{{.*}}], %{{.*}}, %{{.*}} {permutation_map = #{{.*}}} : memref<?x?xf32>, vector<4x3x2xf32>
  %2 = vector.transfer_read %m[%i, %i], %s, %wide {permutation_map = affine_map<(r, c) -> (c, 0, r)>} : memref<?x?xf32>, vector<4x3x2xf32>
  // CHECK: vector.transfer_read %{{.*}}], %{{.*}}, %{{.*}} {permutation_map = #{{.*}}} : memref<?x?xf32>, vector<4xf32>
  %3 = vector.transfer_read %m[%i, %i], %s, %one {permutation_map = affine_map<(r, c) -> (0)>} : memref<?x?xf32>, vector<4xf32>
  // CHECK: vector.transfer_read %{{.*}}[{{.*}}], %{{.*}} : memref<?x?xf32>, vector<f32>
  %4 = vector.transfer_read %m[%i, %i], %s : memref<?x?xf32>, vector<f32>
  // CHECK: vector.transfer_read %{{.*}}[%{{.*}}], %{{.*}} : memref<8xvector<4xf32>>, vector<2x4xf32>
  %5 = vector.transfer_read %rows[%i], %row : memref<8xvector<4xf32>>, vector<2x4xf32>
  // CHECK: vector.transfer_write %{{.*}}, %{{.*}}[{{.*}}], %{{.*}} {tag} : vector<2x4xf32>, memref<?x?xf32>
  vector.transfer_write %5, %m[%i, %i], %wide {tag} : vector<2x4xf32>, memref<?x?xf32>
  // CHECK: vector.transfer_read %{{.*}}[{{.*}}], %{{.*}} : memref<?x?xf32>, vector<2xindex>
  %6 = vector.transfer_read %m[%i, %i], %s : memref<?x?xf32>, vector<2xindex>
  // CHECK: vector.transfer_write %{{.*}}, %{{.*}}[{{.*}}] {in_bounds = [true, true]} : vector<4x2xf32>, tensor<8x8xf32>
  %7 = vector.transfer_write %0, %t[%i, %i] {in_bounds = [true, true]} : vector<4x2xf32>, tensor<8x8xf32>
  return
}

// CHECK-LABEL: @loads_and_stores
func.func @loads_and_stores(%m: memref<8x8xf32>, %t: tensor<8xf32>, %rows: memref<8xvector<4xf32>>, %i: index, %at: vector<4xi32>, %on: vector<4xi1>, %grid: vector<2x4xi1>) {
  // CHECK: vector.load %{{.*}}[{{.*}}] {alignment = 16 : i64, nontemporal = true} : memref<8x8xf32>, vector<2x4xf32>
  %0 = vector.load %m[%i, %i] {alignment = 16 : i64, nontemporal = true} : memref<8x8xf32>, vector<2x4xf32>
  // CHECK: vector.load %{{.*}}[%{{.*}}] : memref<8xvector<4xf32>>, vector<4xf32>
  %1 = vector.load %rows[%i] : memref<8xvector<4xf32>>, vector<4xf32>
  // CHECK: vector.store %{{.*}}, %{{.*}}[{{.*}}] {alignment = 4 : i64} : memref<8x8xf32>, vector<4xf32>
  vector.store %1, %m[%i, %i] {alignment = 4 : i64} : memref<8x8xf32>, vector<4xf32>
  // CHECK: vector.maskedload %{{.*}}[{{.*}}], %{{.*}}, %{{.*}} : memref<8x8xf32>, vector<2x4xi1>, vector<2x4xf32> into vector<2x4xf32>
  %2 = vector.maskedload %m[%i, %i], %grid, %0 : memref<8x8xf32>, vector<2x4xi1>, vector<2x4xf32> into vector<2x4xf32>
  // CHECK: vector.maskedstore %{{.*}}[{{.*}}], %{{.*}}, %{{.*}} {alignment = 8 : i64} : memref<8x8xf32>, vector<4xi1>, vector<4xf32>
  vector.maskedstore %m[%i, %i], %on, %1 {alignment = 8 : i64} : memref<8x8xf32>, vector<4xi1>, vector<4xf32>
  // CHECK: vector.gather %{{.*}}[{{.*}}] [%{{.*}}], %{{.*}}, %{{.*}} : memref<8x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %3 = vector.gather %m[%i, %i] [%at], %on, %1 : memref<8x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  // CHECK: vector.scatter %{{.*}}[{{.*}}] [%{{.*}}], %{{.*}}, %{{.*}} : memref<8x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  vector.scatter %m[%i, %i] [%at], %on, %3 : memref<8x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  // CHECK: vector.scatter %{{.*}}[%{{.*}}] [%{{.*}}], %{{.*}}, %{{.*}} : tensor<8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> -> tensor<8xf32>
  %4 = vector.scatter %t[%i] [%at], %on, %3 : tensor<8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> -> tensor<8xf32>
  // CHECK: vector.type_cast %{{.*}} : memref<8x8xf32> to memref<vector<8x8xf32>>
  %5 = vector.type_cast %m : memref<8x8xf32> to memref<vector<8x8xf32>>
  return
}

// CHECK-LABEL: @masks
func.func @masks(%a: vector<4x8xf16>, %b: vector<8x2xf16>, %c: vector<4x2xf16>, %m: memref<?xf32>, %i: index, %s: f32, %v: vector<4xf32>) {
  // CHECK: vector.constant_mask [3, 2, 5] : vector<4x2x8xi1>
  %box = vector.constant_mask [3, 2, 5] : vector<4x2x8xi1>
  // CHECK: vector.constant_mask [3] : vector<4xi1>
  %on = vector.constant_mask [3] : vector<4xi1>
  // CHECK: vector.mask %{{.*}} { vector.contract {{.*}} into vector<4x2xf16> } : vector<4x2x8xi1> -> vector<4x2xf16>
  %0 = vector.mask %box { vector.contract #matmul %a, %b, %c : vector<4x8xf16>, vector<8x2xf16> into vector<4x2xf16> } : vector<4x2x8xi1> -> vector<4x2xf16>
  // CHECK: vector.mask %{{.*}}, %{{.*}} { vector.transfer_read %{{.*}}[%{{.*}}], %{{.*}} : memref<?xf32>, vector<4xf32> } {tag} : vector<4xi1> -> vector<4xf32>
  %1 = vector.mask %on, %v { vector.transfer_read %m[%i], %s : memref<?xf32>, vector<4xf32> } {tag} : vector<4xi1> -> vector<4xf32>
  // CHECK: vector.mask %{{.*}} { vector.transfer_write %{{.*}}, %{{.*}}[%{{.*}}] : vector<4xf32>, memref<?xf32> } : vector<4xi1>
  vector.mask %on { vector.transfer_write %1, %m[%i] : vector<4xf32>, memref<?xf32> } : vector<4xi1>
  // CHECK: vector.mask %{{.*}} { vector.reduction <add>, %{{.*}} : vector<4xf32> into f32 } : vector<4xi1> -> f32
  %2 = vector.mask %on { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  // CHECK: vector.mask %{{.*}} { vector.yield %{{.*}} : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  %3 = vector.mask %on { vector.yield %v : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  return
}

// CHECK-LABEL: @printing
func.func @printing(%v: vector<4xf32>) {
  // CHECK: vector.print %{{.*}} : vector<4xf32>
  vector.print %v : vector<4xf32>
  // CHECK: vector.print %{{.*}} : vector<4xf32> punctuation <comma>
  vector.print %v : vector<4xf32> punctuation <comma>
  // CHECK: vector.print punctuation <close>
  vector.print punctuation <close>
  // CHECK: vector.print str "done"
  vector.print str "done"
  return
}

// CHECK-LABEL: func @single_elements
// CHECK: vector.create_mask %arg0 : vector<i1>
// CHECK: vector.extract %arg1[1] : vector<1xf32> from vector<4xf32>
func.func @single_elements(%n: index, %v: vector<4xf32>) {
  %0 = vector.create_mask %n : vector<i1>
  %1 = vector.extract %v[1] : vector<1xf32> from vector<4xf32>
  return
}
