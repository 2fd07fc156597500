// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p 'xgpu-configure{chip=sm_80}' | filecheck %s
// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p 'xgpu-configure{chip=gfx942}' | filecheck %s --check-prefix=AMD

// CHECK-LABEL: xgpu.dispatch = "large"
// CHECK: #tile.schedule<tile = [256, 128, 64], subgroups = [4, 2, 1], instruction = "mma.sync.m16n8k16.f16", stages = 3>
// AMD-LABEL: xgpu.dispatch = "large"
// AMD: #tile.schedule<{{.*}} subgroups = [2, 4, 1], instruction = "v_mfma_f32_32x32x8_f16"
func.func @large(%a: memref<4096x4096xf16>, %b: memref<4096x4096xf16>, %c: memref<4096x4096xf32>) {
  linalg.matmul ins(%a, %b : memref<4096x4096xf16>, memref<4096x4096xf16>) outs(%c : memref<4096x4096xf32>)
  return
}

// Only AMD has a matrix instruction for f32 as it is.
// CHECK-LABEL: xgpu.dispatch = "floats"
// CHECK: #tile.schedule<{{.*}} instruction = "fma"
// AMD-LABEL: xgpu.dispatch = "floats"
// AMD: #tile.schedule<{{.*}} instruction = "v_mfma_f32_32x32x2_f32"
func.func @floats(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}

// CHECK-LABEL: xgpu.dispatch = "ours"
// CHECK: #tile.schedule<tile = [32, 64, 16], subgroups = [1, 2, 1], instruction = "mma.sync.m16n8k16.f16">
func.func @ours(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>) {
  linalg.matmul {xgpu.schedule = #tile.schedule<tile = [32, 64, 16], subgroups = [1, 2, 1]>}
      ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
  return
}

// CHECK-LABEL: xgpu.dispatch = "irees"
// CHECK: #tile.schedule<tile = [8, 16, 4], subgroups = 1, instruction = "fma"
#mine = #iree_codegen.compilation_info<lowering_config = <tile_sizes = [[8, 16, 4]]>,
                                       translation_info = <LLVMGPUMatmulSimt workgroup_size = [8, 4, 1]>>
func.func @irees(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>) {
  linalg.matmul {compilation_info = #mine} ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
  return
}

// -----

// CHECK: error: expected both a translation_info and a lowering_config
func.func @half_configured(%a: memref<8x8xf16>, %c: memref<8x8xf32>)
    attributes {translation_info = #iree_codegen.translation_info<LLVMGPUMatmulSimt>} {
  linalg.matmul ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf32>)
  return
}

// -----

// CHECK: error: cannot carry out the schedule on sm_80: the op has 3 loops
func.func @too_short(%a: memref<8x8xf16>, %c: memref<8x8xf32>) {
  linalg.matmul {xgpu.schedule = #tile.schedule<tile = [8, 8]>}
      ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf32>)
  return
}
