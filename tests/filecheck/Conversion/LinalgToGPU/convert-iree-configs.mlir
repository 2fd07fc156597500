// RUN: xgpu-opt %s --xgpu-convert-iree-configs=chip=sm_80 | filecheck %s
// RUN: xgpu-opt %s --xgpu-convert-iree-configs=chip=gfx942 | filecheck %s --check-prefix=AMD

!a = memref<128x64xf16>
!b = memref<64x128xf16>
!c = memref<128x128xf32>
#mma_sync = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_F16>

// Its subgroup's tile and its K tile count instructions.
// CHECK-LABEL: @tile_and_fuse({{.+}}) {
// CHECK-NEXT: #tile.schedule<tile = [64, 32, 32], subgroups = [2, 1, 1], instruction = "mma.sync.m16n8k16.f16", stages = 3>
// AMD-LABEL: @tile_and_fuse({{.+}}) {
// AMD-NEXT: linalg.matmul ins
func.func @tile_and_fuse(%a: !a, %b: !b, %c: !c) attributes {
    translation_info = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse>
      workgroup_size = [64, 1, 1], {gpu_pipeline_options = #iree_gpu.pipeline_options<prefetch_num_stages = 3>}>} {
  linalg.matmul {lowering_config = #iree_gpu.lowering_config<{
      mma_kind = #mma_sync, workgroup = [64, 32, 0], subgroup = [2, 4, 0], reduction = [0, 0, 2]}>}
      ins(%a, %b : !a, !b) outs(%c : !c)
  return
}

// CHECK-LABEL: @vector_distribute
// CHECK-NEXT: linalg.matmul ins
// AMD-LABEL: @vector_distribute
// AMD-NEXT: #tile.schedule<tile = [32, 64, 16], subgroups = [1, 2, 1], instruction = "v_mfma_f32_32x32x8_f16">
func.func @vector_distribute(%a: !a, %b: !b, %c: !c) {
  linalg.matmul {compilation_info = #iree_codegen.compilation_info<
      lowering_config = #iree_gpu.lowering_config<{
        mma_kind = #iree_gpu.mma_layout<MFMA_F32_32x32x8_F16>, workgroup = [32, 64, 0],
        reduction = [0, 0, 16], subgroup_basis = [[1, 2, 1], [0, 1, 2]]}>,
      translation_info = <pipeline = LLVMGPUVectorDistribute workgroup_size = [128, 1, 1]>>}
      ins(%a, %b : !a, !b) outs(%c : !c)
  return
}

// CHECK-LABEL: @without_an_intrinsic
// CHECK-NEXT: linalg.matmul ins
func.func @without_an_intrinsic(%a: !a, %b: !b, %c: !c) {
  linalg.matmul {lowering_config = #iree_gpu.lowering_config<{workgroup = [8, 8, 0], thread = [1, 1, 0]}>}
      ins(%a, %b : !a, !b) outs(%c : !c)
  return
}
