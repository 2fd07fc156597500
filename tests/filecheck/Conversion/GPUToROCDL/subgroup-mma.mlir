// RUN: xgpu-opt %s --gpu-lower-to-rocdl-pipeline='chip=gfx942 index-bitwidth=32' -o %t
// RUN: filecheck %s --check-prefixes=CHECK,MFMA < %t
// RUN: %if llvmlite %{ xdsl-opt < %t -t amdgcn | filecheck %s --check-prefix=ASM %}
// RUN: xgpu-opt %s --gpu-lower-to-rocdl-pipeline='chip=gfx1100' | filecheck %s --check-prefixes=CHECK,WMMA

!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf16, "COp">
!tile = memref<128x16xf16, #gpu.address_space<workgroup>>

// MFMA: gpu.module @kernels [#rocdl.target<chip = "gfx942">]
// WMMA: gpu.module @kernels [#rocdl.target<chip = "gfx1100">]
gpu.module @kernels {
  // K is contiguous in both operands, so each is one load.
  // MFMA-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> vector<4xf16>
  // WMMA-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> vector<16xf16>
  // CHECK-NOT: llvm.load
  // CHECK: %[[WIDE:.*]] = llvm.fpext
  // MFMA: %[[SUM:.*]] = rocdl.mfma.f32.16x16x16f16 %{{.*}}, %{{.*}}, %[[WIDE]],
  // WMMA: %[[SUM:.*]] = rocdl.wmma.f32.16x16x16.f16 %{{.*}}, %{{.*}}, %[[WIDE]] :
  // CHECK: llvm.fptrunc %[[SUM]]
  // MFMA-COUNT-4: llvm.store {{.*}} : f16, !llvm.ptr
  // WMMA-COUNT-8: llvm.store {{.*}} : f16, !llvm.ptr

  // The barrier waits for the write to workgroup memory, and the two loads share an address.
  // ASM: ds_write_b16
  // ASM-NEXT: s_waitcnt lgkmcnt(0)
  // ASM-NEXT: s_barrier
  // ASM: ds_read2{{(st64)?}}_b64
  // ASM-NOT: ds_read
  // ASM: v_mfma_f32_16x16x16_f16
  gpu.func @k(%out: memref<16x16xf16>, %x: f16) workgroup(%tile: !tile) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %thread = gpu.thread_id x
    %c = gpu.subgroup_mma_constant_matrix %x : !c
    memref.store %x, %tile[%thread, %c0] : !tile
    gpu.barrier
    %a = gpu.subgroup_mma_load_matrix %tile[%c0, %c0] {leadDimension = 16 : index} : !tile -> !a
    %b = gpu.subgroup_mma_load_matrix %tile[%c16, %c0] {leadDimension = 16 : index, transpose} : !tile -> !b
    %d = gpu.subgroup_mma_compute %a, %b, %c {b_transpose} : !a, !b -> !c
    gpu.subgroup_mma_store_matrix %d, %out[%c0, %c0] {leadDimension = 16 : index} : !c, memref<16x16xf16>
    gpu.return
  }
}
