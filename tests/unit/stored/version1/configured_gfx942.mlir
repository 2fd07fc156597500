#config = #iree_codegen.lowering_config<tile_sizes = [[16, 16, 64]]>
#translation = #iree_codegen.translation_info<LLVMGPUVectorDistribute workgroup_size = [64, 1, 1] subgroup_size = 64, {instruction = "v_mfma_f32_16x16x16_f16", pipeline_depth = 1 : i64, store_stage = 1 : i64}>
module {
  func.func @matmul(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>) attributes {translation_info = #translation} {
    linalg.matmul {lowering_config = #config} ins(%arg0, %arg1 : memref<64x64xf16>, memref<64x96xf16>) outs(%arg2 : memref<64x96xf32>)
    return
  }
}

