// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{chip=sm_80}' 2>%t.nvidia | filecheck %s --check-prefixes=ALL,NVIDIA
// RUN: filecheck %s --check-prefix=WHY <%t.nvidia
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{chip=gfx942}' | filecheck %s --check-prefixes=ALL,CDNA
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{chip=gfx1100}' | filecheck %s --check-prefixes=ALL,RDNA

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}

// ALL-LABEL:   func @split
// ALL-COUNT-12:  compute {{.*}}<16x16xf16, "AOp">, {{.*}}<16x16xf16, "BOp"> -> {{.*}}<16x16xf16, "COp">
// ALL-NOT:       compute
// ALL-COUNT-6:   store_matrix
func.func @split(%x: memref<32x32xf16>, %w: memref<32x48xf16>, %y: memref<32x48xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x32xf16>, vector<32x32xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x48xf16>, vector<32x48xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x48xf16>, vector<32x48xf16>
  %d = vector.contract #nn %a, %b, %acc
      : vector<32x32xf16>, vector<32x48xf16> into vector<32x48xf16>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<32x48xf16>, memref<32x48xf16>
  return
}

// ALL-LABEL: func @extension_folds
// ALL-NOT:     extf
// ALL:         compute {{.*}}<16x16xf16, "AOp">, {{.*}}<16x16xf16, "BOp"> -> {{.*}}<16x16xf32, "COp">
func.func @extension_folds(%x: memref<16x16xf16>, %w: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<16x16xf32>, vector<16x16xf32>
  %wide_a = arith.extf %a : vector<16x16xf16> to vector<16x16xf32>
  %wide_b = arith.extf %b : vector<16x16xf16> to vector<16x16xf32>
  %d = vector.contract #nn %wide_a, %wide_b, %acc
      : vector<16x16xf32>, vector<16x16xf32> into vector<16x16xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf32>, memref<16x16xf32>
  return
}

// ALL-LABEL: func @tall
// NVIDIA:      compute {{.*}}<32x16xf16, "AOp">, {{.*}}<16x8xf16, "BOp">
// CDNA:        vector.contract
// RDNA:        vector.contract
func.func @tall(%x: memref<32x16xf16>, %w: memref<16x8xf16>, %y: memref<32x8xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x16xf16>, vector<32x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x8xf16>, vector<16x8xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<32x8xf32>, vector<32x8xf32>
  %d = vector.contract #nn %a, %b, %acc
      : vector<32x16xf16>, vector<16x8xf16> into vector<32x8xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<32x8xf32>, memref<32x8xf32>
  return
}

// ALL-LABEL: func @shallow
// NVIDIA:      nvgpu.mma.sync{{.*}} {mmaShape = [16 : i64, 8 : i64, 8 : i64]}
// CDNA:        compute {{.*}}<32x8xf16, "AOp">, {{.*}}<8x32xf16, "BOp">
// RDNA:        vector.contract
func.func @shallow(%x: memref<32x8xf16>, %w: memref<8x32xf16>, %y: memref<32x32xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x8xf16>, vector<32x8xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<8x32xf16>, vector<8x32xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<32x32xf32>, vector<32x32xf32>
  %d = vector.contract #nn %a, %b, %acc
      : vector<32x8xf16>, vector<8x32xf16> into vector<32x32xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<32x32xf32>, memref<32x32xf32>
  return
}

// WHY:       not converted: 'vector.contract' computes ui8 x si8 into i32, for which gpu.subgroup_mma_compute on sm_80 has no instruction
// ALL-LABEL: func @mixed_signs
// NVIDIA:      vector.contract
// CDNA:        vector.contract
// RDNA:        compute {{.*}}<16x16xui8, "AOp">, {{.*}}<16x16xsi8, "BOp">
func.func @mixed_signs(%x: memref<16x32xi8>, %w: memref<32x16xi8>, %y: memref<16x16xi32>) {
  %c0 = arith.constant 0 : index
  %pad_i8 = arith.constant 0 : i8
  %pad_i32 = arith.constant 0 : i32
  %a = vector.transfer_read %x[%c0, %c0], %pad_i8 {in_bounds = [true, true]}
      : memref<16x32xi8>, vector<16x32xi8>
  %b = vector.transfer_read %w[%c0, %c0], %pad_i8 {in_bounds = [true, true]}
      : memref<32x16xi8>, vector<32x16xi8>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_i32 {in_bounds = [true, true]}
      : memref<16x16xi32>, vector<16x16xi32>
  %wide_a = arith.extui %a : vector<16x32xi8> to vector<16x32xi32>
  %wide_b = arith.extsi %b : vector<32x16xi8> to vector<32x16xi32>
  %d = vector.contract #nn %wide_a, %wide_b, %acc
      : vector<16x32xi32>, vector<32x16xi32> into vector<16x16xi32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xi32>, memref<16x16xi32>
  return
}

// ALL-LABEL: func @full_floats
// NVIDIA:      nvgpu.mma.sync{{.*}} {mmaShape = [16 : i64, 8 : i64, 8 : i64]}
// CDNA-COUNT-2: compute {{.*}}<16x4xf32, "AOp">, {{.*}}<4x16xf32, "BOp">
// RDNA:        vector.contract
func.func @full_floats(%x: memref<16x8xf32>, %w: memref<8x16xf32>, %y: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<16x8xf32>, vector<16x8xf32>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<8x16xf32>, vector<8x16xf32>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<16x16xf32>, vector<16x16xf32>
  %d = vector.contract #nn %a, %b, %acc
      : vector<16x8xf32>, vector<8x16xf32> into vector<16x16xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf32>, memref<16x16xf32>
  return
}

// ALL-LABEL: func @odd_stride
// NVIDIA:      load_matrix {{.*}}<workgroup>> -> {{.*}}"AOp">
// CDNA:        leadDimension = 20
// RDNA:        leadDimension = 20
func.func @odd_stride(%x: memref<16x20xf16>, %w: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x20xf16>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<16x16xf32>, vector<16x16xf32>
  %d = vector.contract #nn %a, %b, %acc
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf32>, memref<16x16xf32>
  return
}

// ALL-LABEL: func @odd_start
// NVIDIA:      load_matrix {{.*}}<workgroup>> -> {{.*}}"AOp">
// CDNA:        compute
// RDNA:        compute
func.func @odd_start(%x: memref<16x32xf16>, %w: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c3], %pad_f16 {in_bounds = [true, true]}
      : memref<16x32xf16>, vector<16x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<16x16xf32>, vector<16x16xf32>
  %d = vector.contract #nn %a, %b, %acc
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf32>, memref<16x16xf32>
  return
}

// ALL-LABEL: func @tile_plus_its_transpose
// NVIDIA:      nvgpu.mma.sync
// CDNA:        compute
// RDNA:        compute
func.func @tile_plus_its_transpose(%x: memref<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %t = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x16xf16>, vector<16x16xf16>
  %turned = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<16x16xf16>, vector<16x16xf16>
  %a = arith.addf %t, %turned : vector<16x16xf16>
  %d = vector.contract #nn %a, %t, %t
      : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
  vector.transfer_write %d, %x[%c0, %c0] {in_bounds = [true, true]}
      : vector<16x16xf16>, memref<16x16xf16>
  return
}

// WHY-NEXT:  not converted: 'vector.contract' asks for 'v_mfma_f32_32x32x8_f16', which
// ALL-LABEL: func @named_instruction
// NVIDIA:      vector.contract
// CDNA-COUNT-2: compute {{.*}}<32x8xf16, "AOp">, {{.*}}<8x32xf16, "BOp">
// RDNA:        vector.contract
func.func @named_instruction(%x: memref<32x16xf16>, %w: memref<16x32xf16>, %y: memref<32x32xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<32x16xf16>, vector<32x16xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<16x32xf16>, vector<16x32xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<32x32xf32>, vector<32x32xf32>
  %d = vector.contract #nn %a, %b, %acc {xgpu.instruction = "v_mfma_f32_32x32x8_f16"}
      : vector<32x16xf16>, vector<16x32xf16> into vector<32x32xf32>
  vector.store %d, %y[%c0, %c0] : memref<32x32xf32>, vector<32x32xf32>
  return
}

// WHY-NEXT:  not converted: 'vector.contract' would take more than 4096 matrix ops
// ALL-LABEL: func @too_large
// ALL:         vector.contract
func.func @too_large(%x: memref<512x512xf16>, %w: memref<512x512xf16>, %y: memref<512x512xf32>) {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %pad_f32 = arith.constant 0.0 : f32
  %a = vector.transfer_read %x[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<512x512xf16>, vector<512x512xf16>
  %b = vector.transfer_read %w[%c0, %c0], %pad_f16 {in_bounds = [true, true]}
      : memref<512x512xf16>, vector<512x512xf16>
  %acc = vector.transfer_read %y[%c0, %c0], %pad_f32 {in_bounds = [true, true]}
      : memref<512x512xf32>, vector<512x512xf32>
  %d = vector.contract #nn %a, %b, %acc
      : vector<512x512xf16>, vector<512x512xf16> into vector<512x512xf32>
  vector.transfer_write %d, %y[%c0, %c0] {in_bounds = [true, true]}
      : vector<512x512xf32>, memref<512x512xf32>
  return
}
