// RUN: xgpu-opt %s --split-input-file --xgpu-linalg-to-gpu=chip=sm_80 | filecheck %s

#config = #iree_codegen.lowering_config<tile_sizes = [[32, 16, 16]]>
#info = #iree_codegen.translation_info<LLVMGPUMatmulTensorCoreMmaSync workgroup_size = [32, 2, 1], {pipeline_depth = 3}>

// CHECK-LABEL: gpu.func @remainder(
// CHECK: scf.for %{{.+}} = %c0 to %c64 step %c16
// CHECK-COUNT-2: tile.copy
// CHECK: vector.contract
// CHECK: } {xgpu.stages = 3 : i64}
// The last eight elements of K have a product of their own.
// CHECK-COUNT-2: tile.copy
// CHECK: vector.contract
func.func @remainder(%a: tensor<32x72xf16>, %b: tensor<72x16xf16>, %c: tensor<32x16xf32>) -> tensor<32x16xf32>
    attributes {translation_info = #info} {
  %r = linalg.matmul {lowering_config = #config} ins(%a, %b : tensor<32x72xf16>, tensor<72x16xf16>)
      outs(%c : tensor<32x16xf32>) -> tensor<32x16xf32>
  return %r : tensor<32x16xf32>
}

// -----

// An executable gives way to its kernel.
// CHECK-NOT: hal.
// CHECK-LABEL: gpu.func @main.dispatch.0(
// CHECK: vector.multi_reduction
// CHECK-LABEL: func.func @main.dispatch.0(
// CHECK-NOT: hal.
hal.executable @kernels {
  hal.executable.variant @ptx target(<"cuda", "cuda-nvptx-fb">) {
    builtin.module {
      func.func @main.dispatch.0() {
        %a = hal.interface.binding.subspan set(0) binding(0) type(storage_buffer) : memref<8x32xf32>
        %x = hal.interface.binding.subspan set(0) binding(1) type(storage_buffer) : memref<32xf32>
        %y = hal.interface.binding.subspan set(0) binding(2) type(storage_buffer) : memref<8xf32>
        linalg.matvec ins(%a, %x : memref<8x32xf32>, memref<32xf32>) outs(%y : memref<8xf32>)
        return
      }
    }
  }
}

// -----

// No tile rule covers an output on a diagonal, so each element gets a thread.
// CHECK-LABEL: func.func @diagonal
// CHECK: gpu.launch
// CHECK-NOT: linalg.
func.func @diagonal(%a: memref<9x9xf32>, %x: f32) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]} outs(%a : memref<9x9xf32>) {
  ^bb0(%old: f32):
    linalg.yield %x : f32
  }
  return
}
