// RUN: xgpu-opt %s --convert-vector-to-gpu="use-nvgpu=true remarks=false" --mlir-print-local-scope | filecheck %s
// RUN: xgpu check %s -p 'convert-vector-to-gpu{use-nvgpu=true}'

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}
#nt = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}

// ldmatrix transposes 16-bit elements only, so a row-major B of bytes is gathered.
// CHECK-LABEL: func @bytes_row_major
// CHECK:         nvgpu.ldmatrix %arg0{{.*}} {numTiles = 4 : i32, transpose = false} {{.*}} -> vector<4x4xi8>
// CHECK:         %[[K:.*]] = affine.apply affine_map<()[s0] -> (s0 * 4 - (s0 floordiv 4) * 16 + 5)>
// CHECK-NEXT:    %[[N:.*]] = affine.apply affine_map<()[s0] -> (s0 floordiv 4 + 24)>
// CHECK-NEXT:    memref.load %arg1[%[[K]], %[[N]]]
// CHECK-COUNT-7: memref.load %arg1
// CHECK-COUNT-2: vector.load %arg2{{.*}}, vector<2xi32>
// CHECK:         {mmaShape = [16, 8, 32]} : (vector<4x4xi8>, vector<2x4xi8>, vector<2x2xi32>)
// CHECK-COUNT-2: vector.store
func.func @bytes_row_major(%x: memref<64x64xi8, #gpu.address_space<workgroup>>, %w: memref<64x64xi8, #gpu.address_space<workgroup>>, %y: memref<64x64xi32>) {
  %c0 = arith.constant 0 : index
  %pad_i8 = arith.constant 0 : i8
  %c5 = arith.constant 5 : index
  %c24 = arith.constant 24 : index
  %pad_i32 = arith.constant 0 : i32
  %a = vector.transfer_read %x[%c0, %c0], %pad_i8 {in_bounds = [true, true]}
      : memref<64x64xi8, #gpu.address_space<workgroup>>, vector<16x32xi8>
  %b = vector.transfer_read %w[%c5, %c24], %pad_i8 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<64x64xi8, #gpu.address_space<workgroup>>, vector<8x32xi8>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_i32 {in_bounds = [true, true]}
      : memref<64x64xi32>, vector<16x8xi32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x32xi8>, vector<8x32xi8> into vector<16x8xi32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xi32>, memref<64x64xi32>
  return
}

// CHECK-LABEL: func @doubles
// CHECK:         vector.load %arg0{{.*}}, vector<1xf64>
// CHECK:         memref.load %arg1
// CHECK:         vector.load %arg2{{.*}}, vector<2xf64>
// CHECK:         {mmaShape = [8, 8, 4]} : (vector<1x1xf64>, vector<1x1xf64>, vector<1x2xf64>)
func.func @doubles(%x: memref<64x64xf64>, %w: memref<64x64xf64>, %y: memref<64x64xf64>) {
  %c0 = arith.constant 0 : index
  %pad_f64 = arith.constant 0.0 : f64
  %a = vector.transfer_read %x[%c0, %c0], %pad_f64 {in_bounds = [true, true]}
      : memref<64x64xf64>, vector<8x4xf64>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f64 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<64x64xf64>, vector<8x4xf64>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f64 {in_bounds = [true, true]}
      : memref<64x64xf64>, vector<8x8xf64>
  %d = vector.contract #nt %a, %b, %acc
      : vector<8x4xf64>, vector<8x4xf64> into vector<8x8xf64>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<8x8xf64>, memref<64x64xf64>
  return
}

// CHECK-LABEL: func @halves_row_major
// CHECK:         %[[ROW:.*]] = affine.apply affine_map<()[s0] -> (s0 mod 16)>
// CHECK-NEXT:    %[[COL:.*]] = affine.apply affine_map<()[s0] -> ((s0 floordiv 16) * 8)>
// CHECK-NEXT:    nvgpu.ldmatrix %arg0[%[[ROW]], %[[COL]]] {numTiles = 4 : i32, transpose = false}
// CHECK:         nvgpu.ldmatrix %arg1{{.*}} {numTiles = 2 : i32, transpose = true}
// CHECK:         nvgpu.ldmatrix %arg2{{.*}} {numTiles = 2 : i32, transpose = false}
// CHECK:         {mmaShape = [16, 8, 16]}
func.func @halves_row_major(%x: memref<64x64xf16, #gpu.address_space<workgroup>>, %w: memref<64x64xf16, #gpu.address_space<workgroup>>, %y: memref<64x64xf16, #gpu.address_space<workgroup>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<64x64xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<64x64xf16, #gpu.address_space<workgroup>>, vector<8x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<64x64xf16, #gpu.address_space<workgroup>>, vector<16x8xf16>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf16>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf16>, memref<64x64xf16, #gpu.address_space<workgroup>>
  return
}

// CHECK-LABEL: func @two_slices_of_one_load
// CHECK:         %[[B:.*]] = nvgpu.ldmatrix %arg1{{.*}} {numTiles = 4 : i32, transpose = true}
// CHECK:         %[[RIGHT:.*]] = vector.extract_strided_slice %[[B]] {offsets = [2, 0], sizes = [2, 2]
// CHECK-NEXT:    nvgpu.mma.sync(%{{.*}}, %[[RIGHT]], %
// CHECK-NEXT:    %[[LEFT:.*]] = vector.extract_strided_slice %[[B]] {offsets = [0, 0], sizes = [2, 2]
// CHECK-NEXT:    nvgpu.mma.sync(%{{.*}}, %[[LEFT]], %
func.func @two_slices_of_one_load(%x: memref<32x32xf16, #gpu.address_space<workgroup>>, %w: memref<32x32xf16, #gpu.address_space<workgroup>>, %y: memref<16x8xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %zero = arith.constant dense<0.0> : vector<16x8xf32>
  %right = vector.extract_strided_slice %b {offsets = [0, 8], sizes = [16, 8], strides = [1, 1]}
      : vector<16x16xf16> to vector<16x8xf16>
  %first = vector.contract #nn %a, %right, %zero
      : vector<16x16xf16>, vector<16x8xf16> into vector<16x8xf32>
  %left = vector.extract_strided_slice %b {offsets = [0, 0], sizes = [16, 8], strides = [1, 1]}
      : vector<16x16xf16> to vector<16x8xf16>
  %second = vector.contract #nn %a, %left, %first
      : vector<16x16xf16>, vector<16x8xf16> into vector<16x8xf32>
  vector.transfer_write %second, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf32>, memref<16x8xf32>
  return
}

// CHECK-LABEL: func @tiles_across_other_dimensions
// CHECK:         nvgpu.ldmatrix %arg0[%{{[0-9]+}}, %c1, %{{[0-9]+}}] {numTiles = 4 : i32, transpose = false}
// CHECK:         nvgpu.ldmatrix %arg0[%{{[0-9]+}}, %c2, %{{[0-9]+}}] {numTiles = 2 : i32, transpose = true}
func.func @tiles_across_other_dimensions(%x: memref<16x3x16xf16, #gpu.address_space<workgroup>>, %y: memref<16x8xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad_f16 = arith.constant 0.0 : f16
  %c2 = arith.constant 2 : index
  %a = vector.transfer_read %x[%c0, %c1, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(i, j, k) -> (i, k)>}
      : memref<16x3x16xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %x[%c0, %c2, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(i, j, k) -> (k, i)>}
      : memref<16x3x16xf16, #gpu.address_space<workgroup>>, vector<8x16xf16>
  %zero = arith.constant dense<0.0> : vector<16x8xf16>
  %d = vector.contract #nt %a, %b, %zero
      : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf16>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf16>, memref<16x8xf16>
  return
}

// CHECK-LABEL: func @one_of_a_batch
// CHECK:         nvgpu.ldmatrix %arg0[%c1, {{.*}} {numTiles = 4 : i32, transpose = false}
// CHECK:         nvgpu.ldmatrix %arg0[%c2, {{.*}} {numTiles = 2 : i32, transpose = true}
// CHECK-COUNT-2: vector.store %{{.*}}, %arg1[%c1,
func.func @one_of_a_batch(%x: memref<3x16x16xf16, #gpu.address_space<workgroup>>, %y: memref<2x16x8xf16>) {
  %c1 = arith.constant 1 : index
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %c2 = arith.constant 2 : index
  %a = vector.transfer_read %x[%c1, %c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<3x16x16xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %x[%c2, %c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<3x16x16xf16, #gpu.address_space<workgroup>>, vector<16x8xf16>
  %zero = arith.constant dense<0.0> : vector<16x8xf16>
  %d = vector.contract #nn %a, %b, %zero
      : vector<16x16xf16>, vector<16x8xf16> into vector<16x8xf16>
  vector.transfer_write %d, %y[%c1, %c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf16>, memref<2x16x8xf16>
  return
}

// CHECK-LABEL: func @halves_column_major
// CHECK:         %[[N:.*]] = affine.apply affine_map<()[s0] -> (s0 mod 8)>
// CHECK-NEXT:    %[[K:.*]] = affine.apply affine_map<()[s0] -> ((s0 floordiv 8) * 8)>
// CHECK-NEXT:    nvgpu.ldmatrix %arg1[%[[N]], %[[K]]] {numTiles = 2 : i32, transpose = false}
func.func @halves_column_major(%x: memref<64x64xf16, #gpu.address_space<workgroup>>, %w: memref<64x64xf16, #gpu.address_space<workgroup>>, %y: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<64x64xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<64x64xf16, #gpu.address_space<workgroup>>, vector<8x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<64x64xf32>, vector<16x8xf32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf32>, memref<64x64xf32>
  return
}

// CHECK-LABEL: func @tf32_four_deep
// CHECK:         nvgpu.ldmatrix %arg0{{.*}} {numTiles = 2 : i32, transpose = false} {{.*}} -> vector<2x1xf32>
// CHECK:         memref.load %arg1
// CHECK:         {mmaShape = [16, 8, 4]}
func.func @tf32_four_deep(%x: memref<64x64xf32, #gpu.address_space<workgroup>>, %w: memref<64x64xf32, #gpu.address_space<workgroup>>, %y: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<16x4xf32>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f32 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<8x4xf32>
  %acc = arith.constant dense<0.0> : vector<16x8xf32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x4xf32>, vector<8x4xf32> into vector<16x8xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf32>, memref<64x64xf32>
  return
}

// CHECK-LABEL: func @tf32_eight_deep
// CHECK:         nvgpu.ldmatrix %arg0{{.*}} {numTiles = 4 : i32, transpose = false}
// CHECK-COUNT-2: memref.load %arg1
// CHECK:         {mmaShape = [16, 8, 8]}
func.func @tf32_eight_deep(%x: memref<64x64xf32, #gpu.address_space<workgroup>>, %w: memref<64x64xf32, #gpu.address_space<workgroup>>, %y: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<16x8xf32>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f32 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<8x8xf32>
  %acc = arith.constant dense<0.0> : vector<16x8xf32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x8xf32>, vector<8x8xf32> into vector<16x8xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf32>, memref<64x64xf32>
  return
}

// CHECK-LABEL: func @tf32_column_major
// CHECK-COUNT-4: memref.load %arg0
// CHECK:         nvgpu.ldmatrix %arg1{{.*}} {numTiles = 2 : i32, transpose = false}
// CHECK:         {mmaShape = [16, 8, 8]}
func.func @tf32_column_major(%x: memref<64x64xf32, #gpu.address_space<workgroup>>, %w: memref<64x64xf32, #gpu.address_space<workgroup>>, %y: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f32 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<16x8xf32>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<8x8xf32>
  %acc = arith.constant dense<0.0> : vector<16x8xf32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x8xf32>, vector<8x8xf32> into vector<16x8xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf32>, memref<64x64xf32>
  return
}

// CHECK-LABEL: func @nibbles
// CHECK:         affine_map<()[s0] -> ((s0 floordiv 16) * 32)>
// CHECK-NEXT:    nvgpu.ldmatrix %arg0{{.*}} -> vector<4x8xi4>
// CHECK:         nvgpu.ldmatrix %arg1{{.*}} -> vector<2x8xi4>
// CHECK:         {mmaShape = [16, 8, 64]}
func.func @nibbles(%x: memref<64x64xi4, #gpu.address_space<workgroup>>, %w: memref<64x64xi4, #gpu.address_space<workgroup>>, %y: memref<64x64xi32>) {
  %c0 = arith.constant 0 : index
  %pad_i4 = arith.constant 0 : i4
  %pad_i32 = arith.constant 0 : i32
  %a = vector.transfer_read %x[%c0, %c0], %pad_i4 {in_bounds = [true, true]}
      : memref<64x64xi4, #gpu.address_space<workgroup>>, vector<16x64xi4>
  %b = vector.transfer_read %w[%c0, %c0], %pad_i4 {in_bounds = [true, true]}
      : memref<64x64xi4, #gpu.address_space<workgroup>>, vector<8x64xi4>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_i32 {in_bounds = [true, true]}
      : memref<64x64xi32>, vector<16x8xi32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x64xi4>, vector<8x64xi4> into vector<16x8xi32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xi32>, memref<64x64xi32>
  return
}

// CHECK-LABEL: func @bytes_column_major
// CHECK:         nvgpu.ldmatrix %arg0{{.*}} -> vector<4x4xi8>
// CHECK:         affine_map<()[s0] -> ((s0 floordiv 8) * 16)>
// CHECK-NEXT:    nvgpu.ldmatrix %arg1{{.*}} -> vector<2x4xi8>
// CHECK:         {mmaShape = [16, 8, 32]}
func.func @bytes_column_major(%x: memref<64x64xi8, #gpu.address_space<workgroup>>, %w: memref<64x64xi8, #gpu.address_space<workgroup>>, %y: memref<64x64xi32>) {
  %c0 = arith.constant 0 : index
  %pad_i8 = arith.constant 0 : i8
  %pad_i32 = arith.constant 0 : i32
  %a = vector.transfer_read %x[%c0, %c0], %pad_i8 {in_bounds = [true, true]}
      : memref<64x64xi8, #gpu.address_space<workgroup>>, vector<16x32xi8>
  %b = vector.transfer_read %w[%c0, %c0], %pad_i8 {in_bounds = [true, true]}
      : memref<64x64xi8, #gpu.address_space<workgroup>>, vector<8x32xi8>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_i32 {in_bounds = [true, true]}
      : memref<64x64xi32>, vector<16x8xi32>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x32xi8>, vector<8x32xi8> into vector<16x8xi32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xi32>, memref<64x64xi32>
  return
}

// CHECK-LABEL: func @dynamic_row_stride
// CHECK-COUNT-3: nvgpu.ldmatrix
// CHECK:         nvgpu.mma.sync
func.func @dynamic_row_stride(%x: memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, %w: memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, %y: memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, vector<8x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, vector<16x8xf16>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf16>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf16>, memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>
  return
}

// CHECK-LABEL: func @batch_in_the_middle
// CHECK-NOT:     nvgpu
func.func @batch_in_the_middle(%x: memref<16x16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %c1 = arith.constant 1 : index
  %a = vector.transfer_read %x[%c0, %c0, %c0], %pad_f16 {in_bounds = [true, true, true]}
      : memref<16x16x16xf16>, vector<16x1x16xf16>
  %b = vector.transfer_read %x[%c1, %c0, %c0], %pad_f16 {in_bounds = [true, true, true]}
      : memref<16x16x16xf16>, vector<1x16x8xf16>
  %zero = arith.constant dense<0.0> : vector<1x16x8xf16>
  %d = vector.contract {
      indexing_maps = [affine_map<(z, m, n, k) -> (m, z, k)>, affine_map<(z, m, n, k) -> (z, k, n)>,
                       affine_map<(z, m, n, k) -> (z, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      %a, %b, %zero : vector<16x1x16xf16>, vector<1x16x8xf16> into vector<1x16x8xf16>
  vector.transfer_write %d, %x[%c0, %c0, %c0] : vector<1x16x8xf16>, memref<16x16x16xf16>
  return
}

// CHECK-LABEL: func @no_stride_known
// CHECK-NOT:     nvgpu
func.func @no_stride_known(%x: memref<32x32xf16, strided<[?, ?], offset: ?>, #gpu.address_space<workgroup>>, %w: memref<32x32xf16, strided<[?, ?], offset: ?>, #gpu.address_space<workgroup>>, %y: memref<64x64xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, strided<[?, ?], offset: ?>, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<32x32xf16, strided<[?, ?], offset: ?>, #gpu.address_space<workgroup>>, vector<8x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<64x64xf16>, vector<16x8xf16>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf16>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x8xf16>, memref<64x64xf16>
  return
}

// CHECK-LABEL: func @transposed_store_with_dynamic_stride
// CHECK-NOT:     nvgpu
func.func @transposed_store_with_dynamic_stride(%x: memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, %w: memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, %y: memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, vector<8x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>, vector<16x8xf16>
  %d = vector.contract #nt %a, %b, %acc
      : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf16>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : vector<16x8xf16>, memref<32x32xf16, strided<[?, 1], offset: ?>, #gpu.address_space<workgroup>>
  return
}
