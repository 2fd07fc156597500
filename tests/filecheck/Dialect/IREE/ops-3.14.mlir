// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | xgpu-opt | filecheck %s

// CHECK-DAG: #pipeline_layout = #hal.pipeline.layout<constants = 2, bindings = [#hal.pipeline.binding<storage_buffer, "ReadOnly|Indirect">, #hal.pipeline.binding<storage_buffer>], flags = Indirect>
#layout = #hal.pipeline.layout<constants = 2, bindings = [
  #hal.pipeline.binding<storage_buffer, "ReadOnly|Indirect">, #hal.pipeline.binding<storage_buffer>], flags = Indirect>

// CHECK-DAG: iree.encoding.resolver = #iree_gpu.gpu_encoding_resolver<>, iree_codegen.target_info = #iree_gpu.target<arch = "gfx942", features = "", wgp = <compute = fp32|fp16, storage = b32, subgroup = none, mma = [<MFMA_F32_16x16x16_F16>], subgroup_size_choices = [64],
#gpu = #iree_gpu.target<arch = "gfx942", features = "", wgp = <
  compute = fp32 | fp16, storage = b32, subgroup = none, mma = [<MFMA_F32_16x16x16_F16>],
  subgroup_size_choices = [64], max_workgroup_sizes = [1024, 1024, 1024],
  max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536,
  max_workgroup_counts = [65535, 65535, 65535]>>

// CHECK-DAG: #translation = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64, {gpu_pipeline_options = #iree_gpu.pipeline_options<prefetch_num_stages = 2>}>
#how = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse>
  workgroup_size = [64, 1, 1] subgroup_size = 64,
  {gpu_pipeline_options = #iree_gpu.pipeline_options<prefetch_num_stages = 2>}>

!rows = !iree_tensor_ext.dispatch.tensor<readonly:tensor<?x8xf32>>
!out = memref<?x8xf32, #hal.descriptor_type<storage_buffer>>

hal.executable private @copy {
  hal.executable.variant public @amd target(<"rocm", "rocm-hsaco-fb", {
      iree_codegen.target_info = #gpu, iree.encoding.resolver = #iree_gpu.gpu_encoding_resolver<>}>) {
    // CHECK: hal.executable.export public @rows ordinal(0) layout(#pipeline_layout) count(%arg0: !hal.device, %arg1: index) -> (index, index, index) {
    // CHECK-NEXT: iree_tensor_ext.dispatch.workgroup_count_from_slice(%arg1)
    // CHECK-NEXT: workgroup_count_split_reduction_modifier workgroups(%{{.+}}, %{{.+}}, %{{.+}}) workload(%arg1)
    // CHECK: } <workgroup_size = [64 : index, 1 : index, 1 : index], subgroup_size = 64> attributes {note}
    hal.executable.export public @rows ordinal(0) layout(#layout)
        count(%device: !hal.device, %n: index) -> (index, index, index) {
      %x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice(%n)
      %all:3 = iree_tensor_ext.dispatch.workgroup_count_split_reduction_modifier workgroups(%x, %y, %z) workload(%n)
      hal.return %all#0, %all#1, %all#2 : index, index, index
    } <workgroup_size = [64 : index, 1 : index, 1 : index], subgroup_size = 64> attributes {note}
    builtin.module {
      // CHECK-LABEL: func.func @rows
      func.func @rows() attributes {translation_info = #how} {
        // CHECK-NEXT: hal.interface.constant.load layout(#pipeline_layout) ordinal(1) : i32
        %word = hal.interface.constant.load layout(#layout) ordinal(1) : i32
        %size = arith.index_castui %word : i32 to index
        // CHECK: %[[KNOWN:.+]]:2 = util.assume.int %1[<umin = 8, udiv = 8>, <umax = 0>], %0<> : index, i32
        %known:2 = util.assume.int %size[<umin = 8, udiv = 8>, <umax = 0>], %word<> : index, i32
        // CHECK-NEXT: %[[N:.+]] = iree_tensor_ext.dispatch.workload.ordinal %[[KNOWN]]#0, 0 : index
        %n = iree_tensor_ext.dispatch.workload.ordinal %known#0, 0 : index
        // CHECK-NEXT: hal.interface.workgroup.id[0] upper_bound 7 : index
        %id = hal.interface.workgroup.id[0] upper_bound 7 : index
        // CHECK-NEXT: subspan layout(#pipeline_layout) binding(0) alignment(64) flags("ReadOnly|Indirect") : !iree_tensor_ext.dispatch.tensor<readonly:tensor<?x8xf32>>{%[[N]]}
        %in = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) flags("ReadOnly|Indirect") : !rows{%n}
        // CHECK-NEXT: subspan layout(#pipeline_layout) binding(1) : memref<?x8xf32, #hal.descriptor_type<storage_buffer>>{%[[N]]}
        %out = hal.interface.binding.subspan layout(#layout) binding(1) : !out{%n}
        // CHECK-NEXT: iree_tensor_ext.dispatch.tensor.load %{{.+}}, offsets = [0, 0], sizes = [%[[N]], 8], strides = [1, 1]
        %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0, 0], sizes = [%n, 8], strides = [1, 1] : !rows{%n} -> tensor<?x8xf32>
        // CHECK-NEXT: iree_tensor_ext.bitcast %{{.+}} : tensor<?x8xf32>{%[[N]]} -> tensor<?x16xi16>{%[[N]]}
        %halves = iree_tensor_ext.bitcast %x : tensor<?x8xf32>{%n} -> tensor<?x16xi16>{%n}
        // CHECK-NEXT: iree_codegen.load_from_buffer %{{.+}} : memref<?x8xf32, #hal.descriptor_type<storage_buffer>> -> tensor<?x8xf32>
        %old = iree_codegen.load_from_buffer %out : !out -> tensor<?x8xf32>
        // CHECK-NEXT: lowering_config = #iree_gpu.lowering_config<{mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_BF16>, promote_operands = [0], promotion_types = [#iree_gpu.derived_thread_config], workgroup = [4, 8]}>
        %y = linalg.copy {lowering_config = #iree_gpu.lowering_config<{
            workgroup = [4, 8], mma_kind = #iree_gpu.mma_layout<NV_MMA_SYNC_F32_16x8x16_BF16>,
            promote_operands = [0], promotion_types = [#iree_gpu.derived_thread_config]}>}
            ins(%x : tensor<?x8xf32>) outs(%old : tensor<?x8xf32>) -> tensor<?x8xf32>
        // CHECK-NEXT: iree_codegen.store_to_buffer %{{.+}}, %{{.+}} : tensor<?x8xf32> into memref<?x8xf32,
        iree_codegen.store_to_buffer %y, %out : tensor<?x8xf32> into !out
        return
      }
      // CHECK: iree_codegen.dispatch_config @rows workgroup_size = [64, 1, 1] subgroup_size = 64 {
      iree_codegen.dispatch_config @rows workgroup_size = [64, 1, 1] subgroup_size = 64 {
      ^bb0(%device: !hal.device, %n: index):
        // CHECK: iree_codegen.yield %arg1, %arg1, %arg1 : index, index, index
        iree_codegen.yield %n, %n, %n : index, index, index
      }
    }
  }
}

// CHECK: util.global private @scale = dense<2.000000e+00> : tensor<4xf32>
util.global private @scale = dense<2.0> : tensor<4xf32>
// CHECK-NEXT: util.global public mutable @state {noinline} : tensor<?xi8>
util.global mutable @state {noinline} : tensor<?xi8>

// CHECK-NEXT: util.func private @outside(i32) -> i32 attributes {inlining_policy = #util.inline.never}
util.func private @outside(%x: i32) -> i32 attributes {inlining_policy = #util.inline.never}

// CHECK-NEXT: util.func public @main(%arg0: i32 {iree.abi.name = "x"}) -> (i32, tensor<4xf32>) {
util.func public @main(%x: i32 {iree.abi.name = "x"}) -> (i32, tensor<4xf32>) {
  // CHECK-NEXT: util.call @outside(%arg0) : (i32) -> i32
  %y = util.call @outside(%x) : (i32) -> i32
  // CHECK-NEXT: util.global.load immutable @scale : tensor<4xf32>
  %scale = util.global.load immutable @scale : tensor<4xf32>
  // CHECK-NEXT: util.optimization_barrier %0, %{{.+}} : i32, tensor<4xf32>
  %kept:2 = util.optimization_barrier %y, %scale : i32, tensor<4xf32>
  // CHECK-NEXT: util.return
  util.return %kept#0, %kept#1 : i32, tensor<4xf32>
}
