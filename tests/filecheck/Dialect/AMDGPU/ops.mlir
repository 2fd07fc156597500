// RUN: xgpu-opt %s -o %t
// RUN: filecheck %s < %t
// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | diff - %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s | diff - %t %}

!lds = memref<64x8xf16, #gpu.address_space<workgroup>>
!fat = memref<32xf32, #amdgpu.address_space<fat_raw_buffer>>
!word = vector<4xf8E4M3FN>

// CHECK-LABEL: @buffers(
func.func @buffers(%m: memref<32xf32>, %n: memref<4x4xi32>, %i: i32, %x: f32, %size: i64) {
  // CHECK-NEXT: amdgpu.fat_raw_buffer_cast %arg0 validBytes(%arg4) boundsCheck(false) resetOffset
  %fat = amdgpu.fat_raw_buffer_cast %m resetOffset boundsCheck(false) validBytes(%size) : memref<32xf32> to !fat
  // CHECK-NEXT: amdgpu.raw_buffer_load {indexOffset = 3 : i32} %arg1[%arg2, %arg2] sgprOffset %arg2
  %v = amdgpu.raw_buffer_load {indexOffset = 3 : i32} %n[%i, %i] sgprOffset %i : memref<4x4xi32>, i32, i32 -> vector<2xi32>
  amdgpu.raw_buffer_store {boundsCheck = false} %x -> %m[%i] : f32 -> memref<32xf32>, i32
  amdgpu.raw_buffer_atomic_fadd %x -> %m[%i] : f32 -> memref<32xf32>, i32
  amdgpu.raw_buffer_atomic_fmax %x -> %m[%i] : f32 -> memref<32xf32>, i32
  amdgpu.raw_buffer_atomic_smax %i -> %n[%i, %i] : i32 -> memref<4x4xi32>, i32, i32
  amdgpu.raw_buffer_atomic_umin %i -> %n[%i, %i] : i32 -> memref<4x4xi32>, i32, i32
  %old = amdgpu.raw_buffer_atomic_cmpswap %x, %x -> %m[%i] : f32 -> memref<32xf32>, i32
  return
}

// CHECK-LABEL: @lanes(
func.func @lanes(%x: f32) {
  // CHECK-NEXT: row_shr(2 : i32) {bank_mask = 5 : i32} : f32
  %a = amdgpu.dpp %x %x row_shr(2 : i32) {bank_mask = 5 : i32} : f32
  %b = amdgpu.dpp %x %x quad_perm([3 : i32, 3 : i32, 0 : i32, 1 : i32]) : f32
  %c = amdgpu.swizzle_bitmode %x 31 0 4 : f32
  %d = amdgpu.permlane_swap %x 32 {fetch_inactive = true} : f32
  amdgpu.lds_barrier
  // CHECK: allow = <valu|ds_read>
  amdgpu.sched_barrier allow = <ds_read|valu>
  // CHECK-NEXT: load(2) ds(1)
  amdgpu.memory_counter_wait ds(1) load(2)
  return
}

// CHECK-LABEL: @products(
func.func @products(%h: vector<4xf16>, %w: vector<8xf16>, %c: vector<4xf32>, %d: vector<8xf32>, %picks: vector<4xi8>,
                    %small: vector<32xf4E2M1FN>, %scale: f8E8M0FNU, %long: vector<64xf8E5M2>, %scales: vector<4xf8E8M0FNU>) {
  // CHECK-NEXT: amdgpu.mfma 4x4x4 {{.*}} {abid = 1 : i32, blocks = 16 : i32, cbsz = 2 : i32} blgp = {{ *}}rotate_16_right
  %0 = amdgpu.mfma 4x4x4 %h * %h + %c {blocks = 16 : i32, cbsz = 2 : i32, abid = 1 : i32} blgp = rotate_16_right : vector<4xf16>, vector<4xf16>, vector<4xf32>
  %1 = amdgpu.wmma 16x16x16 %w * %w + %d : vector<8xf16>, vector<8xf16>, vector<8xf32>
  %2 = amdgpu.sparse_mfma 16x16x32 %h * %w + %c sparse(%picks : vector<4xi8>) : vector<4xf16>, vector<8xf16>, vector<4xf32>
  %3 = amdgpu.scaled_mfma 16x16x128 (%scale[0] * %small) * (%scale[1] * %small) + %c : f8E8M0FNU, vector<32xf4E2M1FN>, f8E8M0FNU, vector<32xf4E2M1FN>, vector<4xf32>
  %4 = amdgpu.scaled_wmma 16x16x128 (%scales * %long) * (%scales * %long) + %d {a_first_scale_lane = 16 : i32, b_first_scale_lane = 0 : i32}
      : vector<4xf8E8M0FNU>, vector<64xf8E5M2>, vector<4xf8E8M0FNU>, vector<64xf8E5M2>, vector<8xf32>
  return
}

// CHECK-LABEL: @small_floats(
func.func @small_floats(%w: !word, %x: f32, %i: i32, %pair: vector<2xf16>, %eight: vector<8xf4E2M1FN>, %scales: vector<4xf8E8M0FNU>) {
  %0 = amdgpu.ext_packed_fp8 %w[1] : !word to vector<2xf32>
  // CHECK: amdgpu.packed_trunc_2xfp8 %arg1, undef into undef[word 1]
  %1 = amdgpu.packed_trunc_2xfp8 %x, undef into undef[word 1] : f32 to !word
  %2 = amdgpu.packed_stoch_round_fp8 %x + %i into %w[3] : f32 to !word into !word
  %3 = amdgpu.scaled_ext_packed %eight[2], %x : vector<8xf4E2M1FN> to vector<2xbf16>
  %4 = amdgpu.packed_scaled_trunc %pair into %w[1], %x : vector<2xf16> to !word into !word
  %5 = amdgpu.scaled_ext_packed_matrix %eight scale(%scales) blockSize(32) firstScaleLane(16) firstScaleByte(2)
      : vector<8xf4E2M1FN>, vector<4xf8E8M0FNU> -> vector<8xf16>
  return
}

// CHECK-LABEL: @moves(
func.func @moves(%m: memref<128x8xf16>, %l: !lds, %i: index, %rows: vector<4xi32>) {
  amdgpu.gather_to_lds %m[%i, %i], %l[%i, %i] : vector<8xf16>, memref<128x8xf16>, !lds
  %t = amdgpu.transpose_load %l[%i, %i] : !lds -> vector<4xf16>
  %base = amdgpu.make_dma_base %m[%i, %i], %l[%i, %i] : memref<128x8xf16>, !lds -> !amdgpu.tdm_base<f16>
  // CHECK: globalSize [%arg2, 8] globalStride [8, 1] sharedSize [64, 8]
  %whole = amdgpu.make_dma_descriptor %base globalSize [%i, 8] globalStride [8, 1] sharedSize [64, 8] : !amdgpu.tdm_base<f16> -> !amdgpu.tdm_descriptor
  %some = amdgpu.make_gather_dma_base %m[%i, %i], %l[%i, %i] : memref<128x8xf16>, !lds -> !amdgpu.tdm_gather_base<f16, i32>
  %picked = amdgpu.make_gather_dma_descriptor %some[%rows] globalSize [128, 8] globalStride [8, 1] sharedSize [4, 8]
      : !amdgpu.tdm_gather_base<f16, i32>, vector<4xi32> -> !amdgpu.tdm_descriptor
  amdgpu.tensor_load_to_lds %picked : !amdgpu.tdm_descriptor
  amdgpu.tensor_store_from_lds %whole : !amdgpu.tdm_descriptor
  return
}
