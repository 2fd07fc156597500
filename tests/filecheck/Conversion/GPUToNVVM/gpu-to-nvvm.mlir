// RUN: xgpu-opt %s --convert-gpu-to-nvvm | filecheck %s

// CHECK-LABEL: func.func @host
// CHECK-NEXT: arith.constant 1 : index
// CHECK-NEXT: gpu.launch_func @kernels::@memory
module attributes {gpu.container_module} {
  func.func @host(%out: memref<4xf32>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@memory blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%out : memref<4xf32>)
    return
  }

  gpu.module @kernels {
    // CHECK-DAG: llvm.mlir.global internal @__wg_memory_0() {addr_space = 3 : i32, alignment = 32 : i64} : !llvm.array<24 x f16>
    // CHECK-DAG: llvm.mlir.global external @__dynamic_shmem__0() {addr_space = 3 : i32, alignment = 128 : i64} : !llvm.array<0 x i8>
    // CHECK-DAG: llvm.func @__nv_tanhf(f32) -> f32
    // CHECK-DAG: llvm.func @__nv_fmod(f64, f64) -> f64
    // CHECK-DAG: llvm.mlir.global internal constant @printfFormat_0("%f\0A\00")

    // CHECK-LABEL: llvm.func @memory
    // CHECK-SAME: (%arg0: !llvm.ptr, %arg1: !llvm.ptr {llvm.noalias}, %arg2: i64, %arg3: i64, %arg4: i64) attributes {gpu.kernel, nvvm.kernel}
    // CHECK: llvm.mlir.addressof @__wg_memory_0 : !llvm.ptr<3>
    // CHECK: llvm.alloca %{{.*}} x f32
    // CHECK: llvm.mlir.addressof @__dynamic_shmem__0 : !llvm.ptr<3>
    // CHECK: nvvm.barrier0
    gpu.func @memory(%out: memref<4xf32> {llvm.noalias})
        workgroup(%tile: memref<4x6xf16, #gpu.address_space<workgroup>>)
        private(%mine: memref<2xf32, #gpu.address_space<private>>) kernel {
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      gpu.barrier
      gpu.return
    }

    // CHECK-LABEL: llvm.func @ids
    // CHECK-SAME: nvvm.maxntid = array<i32: 64, 2, 1>
    // CHECK: %[[Y:.*]] = nvvm.read.ptx.sreg.tid.y range <i32, 0, 2> : i32
    // CHECK-NEXT: llvm.sext %[[Y]] : i32 to i64
    // CHECK: nvvm.read.ptx.sreg.ntid.x range <i32, 1, 65> : i32
    // CHECK: nvvm.read.ptx.sreg.ctaid.z : i32
    // CHECK: nvvm.read.ptx.sreg.nctaid.x range <i32, 1, 11> : i32
    // CHECK: nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
    gpu.func @ids() kernel attributes {known_block_size = array<i32: 64, 2, 1>} {
      %thread = gpu.thread_id y
      %threads = gpu.block_dim x
      %block = gpu.block_id z
      %blocks = gpu.grid_dim x upper_bound 10
      %lane = gpu.lane_id
      gpu.return
    }

    // CHECK-LABEL: llvm.func @cluster_ids
    // CHECK: nvvm.read.ptx.sreg.clusterid.x
    // CHECK: nvvm.read.ptx.sreg.nclusterid.y
    // CHECK: nvvm.read.ptx.sreg.cluster.ctaid.z
    // CHECK: nvvm.read.ptx.sreg.cluster.nctaid.x
    gpu.func @cluster_ids() kernel {
      %cluster = gpu.cluster_id x
      %clusters = gpu.cluster_dim y
      %block = gpu.cluster_block_id z
      %blocks = gpu.cluster_dim_blocks x
      gpu.return
    }

    // The clamp of `up` is the first lane, not the last.
    // CHECK-LABEL: llvm.func @shuffles_of_a_whole_warp
    // CHECK: %[[FIRST:.*]] = llvm.mlir.constant(0 : i32) : i32
    // CHECK-NEXT: nvvm.shfl.sync up %{{.*}}, %arg0, %{{.*}}, %[[FIRST]] {return_value_and_is_valid} : f32 -> !llvm.struct<(f32, i1)>
    // CHECK-COUNT-2: nvvm.shfl.sync bfly {{.*}} : i32 -> !llvm.struct<(i32, i1)>
    func.func @shuffles_of_a_whole_warp(%x: f32, %y: vector<3xf16>) {
      %by = arith.constant 2 : i32
      %width = arith.constant 32 : i32
      %a, %a_valid = gpu.shuffle up %x, %by, %width : f32
      %b, %b_valid = gpu.shuffle xor %y, %by, %width : vector<3xf16>
      return
    }

    // CHECK-LABEL: llvm.func @shuffle_of_any_width
    // CHECK: %[[LANE:.*]] = nvvm.read.ptx.sreg.laneid
    // CHECK: %[[BELOW:.*]] = llvm.sub %[[LANE]], %arg1 : i32
    // CHECK: %[[SOURCE:.*]] = llvm.select %[[VALID:.*]], %[[BELOW]], %[[LANE]] : i1, i32
    // CHECK: nvvm.shfl.sync idx %{{.*}}, %arg0, %[[SOURCE]], %{{.*}} : i32 -> i32
    // CHECK: llvm.return %[[VALID]] : i1
    func.func @shuffle_of_any_width(%x: i32, %by: i32, %width: i32) -> i1 {
      %y, %valid = gpu.shuffle up %x, %by, %width : i32
      return %valid : i1
    }

    // CHECK-LABEL: llvm.func @libdevice
    // CHECK: %[[WIDE:.*]] = llvm.fpext %arg0 : f16 to f32
    // CHECK-NEXT: %[[TANH:.*]] = llvm.call @__nv_tanhf(%[[WIDE]])
    // CHECK-NEXT: llvm.fptrunc %[[TANH]] : f32 to f16
    // CHECK-NEXT: llvm.call @__nv_fmod(%arg1, %arg1)
    // CHECK: llvm.fpext %arg0 : f16 to f64
    // CHECK: llvm.call @vprintf
    func.func @libdevice(%x: f16, %y: f64) {
      %a = math.tanh %x : f16
      %b = arith.remf %y, %y : f64
      gpu.printf "%f\n", %x : f16
      return
    }
  }
}
