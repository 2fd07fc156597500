// RUN: xgpu-opt %s --split-input-file --verify-diagnostics --xgpu-linalg-to-gpu=chip=sm_80 | filecheck %s

#config = #iree_codegen.lowering_config<tile_sizes = [[32, 16, 16]]>
#info = #iree_codegen.translation_info<LLVMGPUMatmulTensorCoreMmaSync workgroup_size = [32, 2, 1], {pipeline_depth = 3}>

// The result becomes a third buffer.
// CHECK-LABEL: gpu.func @edges(
// CHECK-SAME: %[[A:.+]]: memref<?x72xf16>, %[[B:.+]]: memref<72x16xf16>, %[[C:.+]]: memref<?x16xf32>, %[[R:.+]]: memref<?x16xf32>) kernel
// CHECK-SAME: known_block_size = array<i32: 32, 2, 1>
// Whole steps have no guard. A row past the end is the last row again.
// CHECK: %[[ROW:.+]] = arith.minsi
// CHECK: scf.for %{{.+}} = %c0 to %c64 step %c16
// CHECK: vector.load %[[A]][%[[ROW]], %{{.+}}] {alignment = 16 : i64} : memref<?x72xf16>, vector<8xf16>
// CHECK-NOT: arith.select
// CHECK: gpu.barrier
// CHECK: vector.contract {{.*}} {xgpu.instruction = "mma.sync.m16n8k16.f16"} : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
// CHECK-NEXT: gpu.barrier
// CHECK: } {xgpu.stages = 3 : i64}
// The last eight elements of K are filled up with zeros.
// CHECK: %[[PART:.+]] = vector.load %[[A]]
// CHECK: arith.select %{{.+}}, %[[PART]], %cst
// CHECK: vector.contract
// CHECK: vector.transfer_write {{.*}} memref<32x16xf32, #gpu.address_space<workgroup>>
// CHECK: scf.if
// CHECK: vector.load %[[C]]
// CHECK: arith.addf
// CHECK: vector.store %{{.+}}, %[[R]]
// CHECK-LABEL: func.func @edges(
// CHECK: scf.if
// CHECK: gpu.launch_func @edges_module::@edges
func.func @edges(%a: tensor<?x72xf16>, %b: tensor<72x16xf16>, %c: tensor<?x16xf32>) -> tensor<?x16xf32>
    attributes {translation_info = #info} {
  %r = linalg.matmul {lowering_config = #config} ins(%a, %b : tensor<?x72xf16>, tensor<72x16xf16>)
      outs(%c : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %r : tensor<?x16xf32>
}

// -----

#config = #iree_codegen.lowering_config<tile_sizes = [[16, 16, 16]]>
#info = #iree_codegen.translation_info<LLVMGPUMatmulTensorCoreMmaSync workgroup_size = [32, 1, 1]>

// CHECK-LABEL: gpu.func @odd_rows(
// CHECK-SAME: %[[A:.+]]: memref<16x65xf16>, %{{.+}}: memref<65x24xf16>
// The second tile along N starts at 8, not at 16.
// CHECK: arith.minsi %{{.+}}, %c8
// CHECK: %[[FLAT:.+]] = memref.collapse_shape %[[A]]
// The main loop leaves the last whole step, whose loads would pass the end of A.
// CHECK: scf.for %{{.+}} = %c0 to %c48 step %c16
// CHECK-COUNT-3: vector.load %[[FLAT]][%{{.+}}] {alignment = 8 : i64} : memref<1040xf16>, vector<4xf16>
// CHECK-COUNT-4: arith.shrui
// CHECK: vector.store {{.*}} vector<8xf16>
// CHECK: } {xgpu.stages = 2 : i64}
// CHECK: scf.for %{{.+}} = %c48 to %c65 step %c16
// CHECK: vector.load %[[A]]{{.*}} vector<1xf16>
func.func @odd_rows(%a: memref<16x65xf16>, %b: memref<65x24xf16>, %c: memref<16x24xf32>)
    attributes {translation_info = #info} {
  linalg.matmul {lowering_config = #config} ins(%a, %b : memref<16x65xf16>, memref<65x24xf16>)
      outs(%c : memref<16x24xf32>)
  return
}

// -----

#config = #iree_codegen.lowering_config<tile_sizes = [[1], [0, 16]]>
#info = #iree_codegen.translation_info<LLVMGPUWarpReduction workgroup_size = [4, 1, 1]>

// An executable gives way to its kernel.
// CHECK-NOT: hal.
// CHECK-LABEL: gpu.func @main.dispatch.0(
// CHECK: vector.contract {{.*}} : vector<1x4xf32>, vector<4xf32> into vector<1xf32>
// CHECK-LABEL: func.func @main.dispatch.0(
// CHECK-NOT: hal.
hal.executable @kernels {
  hal.executable.variant @ptx target(<"cuda", "cuda-nvptx-fb">) {
    builtin.module {
      func.func @main.dispatch.0() attributes {translation_info = #info} {
        %a = hal.interface.binding.subspan set(0) binding(0) type(storage_buffer) : memref<8x32xf32>
        %x = hal.interface.binding.subspan set(0) binding(1) type(storage_buffer) : memref<32xf32>
        %y = hal.interface.binding.subspan set(0) binding(2) type(storage_buffer) : memref<8xf32>
        linalg.matvec {lowering_config = #config} ins(%a, %x : memref<8x32xf32>, memref<32xf32>) outs(%y : memref<8xf32>)
        return
      }
    }
  }
}

// -----

#config = #iree_codegen.lowering_config<tile_sizes = [[0]]>
#info = #iree_codegen.translation_info<LLVMGPUDistribute workgroup_size = [1]>

func.func @dot(%x: tensor<8xf32>, %y: tensor<f32>) -> tensor<f32> attributes {translation_info = #info} {
  %r = linalg.dot {lowering_config = #config} ins(%x, %x : tensor<8xf32>, tensor<8xf32>) outs(%y : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}

func.func @caller(%x: tensor<8xf32>, %y: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{cannot keep this call: @dot becomes a kernel launch}}
  %r = func.call @dot(%x, %y) : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
