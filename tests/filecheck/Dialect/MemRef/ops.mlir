// RUN: xdsl-opt %s --print-op-generic | xdsl-opt -t upstream | filecheck %s
// RUN: xdsl-opt %s | xgpu-opt | filecheck %s

// CHECK: memref.global "private" constant @table : memref<2xi32> = dense<[3, 4]> {alignment = 16 : i64}
memref.global "private" constant @table : memref<2xi32> = dense<[3, 4]> {alignment = 16 : i64}
// CHECK: memref.global @scratch : memref<64xf16, 3> = uninitialized
memref.global @scratch : memref<64xf16, 3> = uninitialized
// CHECK: memref.global "public" @elsewhere : memref<f32> {tag}
memref.global "public" @elsewhere : memref<f32> {tag}

// CHECK-LABEL: @buffers
func.func @buffers(%n: index) {
  // CHECK: memref.get_global @table : memref<2xi32>
  %0 = memref.get_global @table : memref<2xi32>
  // CHECK: memref.alloc(%{{.*}})[%{{.*}}] {a, alignment = 64 : i64} : memref<?xf32, strided<[1], offset: ?>>
  %1 = memref.alloc(%n)[%n] {a, alignment = 64 : i64} : memref<?xf32, strided<[1], offset: ?>>
  // CHECK: memref.alloca(%{{.*}}) {alignment = 8 : i64} : memref<?x4xbf16>
  %2 = memref.alloca(%n) {alignment = 8 : i64} : memref<?x4xbf16>
  // CHECK: memref.assume_alignment %{{.*}}, 8 : memref<?x4xbf16>
  %3 = memref.assume_alignment %2, 8 : memref<?x4xbf16>
  return
}

// CHECK-LABEL: @accesses
func.func @accesses(%m: memref<8xf32>, %d: memref<?xf32>, %u: memref<*xf32>, %counts: memref<i32>, %i: index, %one: i32) {
  // CHECK: memref.load %{{.*}}[%{{.*}}] {alignment = 4 : i64} : memref<8xf32>
  %0 = memref.load %m[%i] {alignment = 4 : i64} : memref<8xf32>
  // CHECK: memref.store %{{.*}}, %{{.*}}[%{{.*}}] {alignment = 16 : i64, nontemporal = true} : memref<?xf32>
  memref.store %0, %d[%i] {alignment = 16 : i64, nontemporal = true} : memref<?xf32>
  // CHECK: memref.atomic_rmw maximumf %{{.*}}, %{{.*}}[%{{.*}}] : (f32, memref<8xf32>) -> f32
  %1 = memref.atomic_rmw maximumf %0, %m[%i] : (f32, memref<8xf32>) -> f32
  // CHECK: memref.atomic_rmw xori %{{.*}}, %{{.*}}[] : (i32, memref<i32>) -> i32
  %2 = memref.atomic_rmw xori %one, %counts[] : (i32, memref<i32>) -> i32
  // CHECK: memref.copy %{{.*}}, %{{.*}} : memref<8xf32> to memref<?xf32>
  memref.copy %m, %d : memref<8xf32> to memref<?xf32>
  // CHECK: memref.copy %{{.*}}, %{{.*}} : memref<*xf32> to memref<8xf32>
  memref.copy %u, %m : memref<*xf32> to memref<8xf32>
  return
}

// CHECK-LABEL: @queries
func.func @queries(%m: memref<?x8xf32>, %u: memref<*xf32>, %i: index) {
  // CHECK: memref.dim {tag} %{{.*}}, %{{.*}} : memref<?x8xf32>
  %0 = memref.dim {tag} %m, %i : memref<?x8xf32>
  // CHECK: memref.rank %{{.*}} : memref<*xf32>
  %1 = memref.rank %u : memref<*xf32>
  // CHECK: memref.extract_aligned_pointer_as_index %{{.*}} : memref<?x8xf32> -> index
  %2 = memref.extract_aligned_pointer_as_index %m : memref<?x8xf32> -> index
  // CHECK: memref.extract_strided_metadata %{{.*}} : memref<?x8xf32> -> memref<f32>, index, index, index, index, index
  %3:6 = memref.extract_strided_metadata %m : memref<?x8xf32> -> memref<f32>, index, index, index, index, index
  return
}

// CHECK-LABEL: @views
func.func @views(%m: memref<4x8xf32>, %d: memref<?x?xf32>, %bytes: memref<256xi8, 3>, %unit: memref<1x1xf32>, %i: index) {
  // CHECK: memref.cast %{{.*}} : memref<4x8xf32> to memref<?x8xf32, strided<[?, 1], offset: ?>>
  %0 = memref.cast %m : memref<4x8xf32> to memref<?x8xf32, strided<[?, 1], offset: ?>>
  // CHECK: memref.cast %{{.*}} : memref<4x8xf32> to memref<*xf32>
  %1 = memref.cast %m : memref<4x8xf32> to memref<*xf32>
  // CHECK: memref.memory_space_cast %{{.*}} : memref<*xf32> to memref<*xf32, 1>
  %2 = memref.memory_space_cast %1 : memref<*xf32> to memref<*xf32, 1>
  // CHECK: memref.reinterpret_cast %{{.*}} to offset: [2], sizes: [3, %{{.*}}], strides: [8, 1] : memref<*xf32> to memref<?x?xf32, strided<[8, 1], offset: 2>>
  %3 = memref.reinterpret_cast %1 to offset: [2], sizes: [3, %i], strides: [8, 1] : memref<*xf32> to memref<?x?xf32, strided<[8, 1], offset: 2>>
  // CHECK: memref.subview %{{.*}}[1, 2] [1, 3] [1, 2] : memref<4x8xf32> to memref<3xf32, strided<[2], offset: 10>>
  %4 = memref.subview %m[1, 2] [1, 3] [1, 2] : memref<4x8xf32> to memref<3xf32, strided<[2], offset: 10>>
  // CHECK: memref.subview %{{.*}}[0, %{{.*}}] [%{{.*}}, 4] [1, 1] : memref<?x?xf32> to memref<?x4xf32, strided<[?, 1], offset: ?>>
  %5 = memref.subview %d[0, %i] [%i, 4] [1, 1] : memref<?x?xf32> to memref<?x4xf32, strided<[?, 1], offset: ?>>
  // CHECK: memref.subview %{{.*}}[3, 0] [4, 8] [-1, 1] : memref<4x8xf32> to memref<4x8xf32, strided<[-8, 1], offset: 24>>
  %6 = memref.subview %m[3, 0] [4, 8] [-1, 1] : memref<4x8xf32> to memref<4x8xf32, strided<[-8, 1], offset: 24>>
  // CHECK: memref.transpose %{{.*}} (d0, d1) -> (d1, d0) : memref<4x8xf32> to memref<8x4xf32, strided<[1, 8]>>
  %7 = memref.transpose %m (d0, d1) -> (d1, d0) : memref<4x8xf32> to memref<8x4xf32, strided<[1, 8]>>
  // CHECK: memref.collapse_shape %{{.*}} {{\[}}[0, 1]] : memref<?x?xf32> into memref<?xf32>
  %8 = memref.collapse_shape %d [[0, 1]] : memref<?x?xf32> into memref<?xf32>
  // CHECK: memref.collapse_shape %{{.*}} [] : memref<1x1xf32> into memref<f32>
  %9 = memref.collapse_shape %unit [] : memref<1x1xf32> into memref<f32>
  // CHECK: memref.expand_shape %{{.*}} {{\[}}[0, 1]] output_shape [%{{.*}}, 4] : memref<?xf32> into memref<?x4xf32>
  %10 = memref.expand_shape %8 [[0, 1]] output_shape [%i, 4] : memref<?xf32> into memref<?x4xf32>
  // CHECK: memref.view %{{.*}}[%{{.*}}][%{{.*}}] : memref<256xi8, 3> to memref<?x4xf16, 3>
  %11 = memref.view %bytes[%i][%i] : memref<256xi8, 3> to memref<?x4xf16, 3>
  return
}

// CHECK-LABEL: func @strided_reshapes
func.func @strided_reshapes(%m: memref<4x1x?xf32, strided<[?, 7, 2], offset: 3>>, %n: index) {
  %0 = memref.collapse_shape %m [[0, 1], [2]]
      : memref<4x1x?xf32, strided<[?, 7, 2], offset: 3>> into memref<4x?xf32, strided<[?, 2], offset: 3>>
  %1 = memref.expand_shape %0 [[0], [1, 2]] output_shape [4, %n, 8]
      : memref<4x?xf32, strided<[?, 2], offset: 3>> into memref<4x?x8xf32, strided<[?, 16, 2], offset: 3>>
  return
}
