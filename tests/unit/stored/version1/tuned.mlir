func.func @matmul(%a: memref<64x64xf16>, %b: memref<64x96xf16>, %c: memref<64x96xf32>) attributes {translation_info = #iree_codegen.translation_info<LLVMGPUMatmulTensorCoreMmaSync workgroup_size = [64, 2, 1] subgroup_size = 32, {instruction = "mma.sync.m16n8k16.f16", pipeline_depth = 1 : i64, store_stage = 1 : i64}>} {
  linalg.matmul {lowering_config = #iree_codegen.lowering_config<tile_sizes = [[64, 32, 64]]>} ins(%a, %b : memref<64x64xf16>, memref<64x96xf16>) outs(%c : memref<64x96xf32>)
  return
}
