// RUN: xgpu-opt %s --convert-gpu-to-rocdl -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t -o /dev/null %}
// RUN: xgpu-opt %s --convert-gpu-to-rocdl='index-bitwidth=32' | filecheck %s --check-prefix=NARROW

// CHECK: gpu.module @ids attributes {llvm.data_layout = "e-p:64:64-p1:64:64-{{.*}}-A5-G1-ni:7:8:9"
gpu.module @ids {
  // CHECK-LABEL: llvm.func @where
  // NARROW-LABEL: llvm.func @where() -> i32
  // NARROW-NOT: llvm.sext
  // NARROW: llvm.return
  func.func @where() -> index {
    // CHECK: %[[THREAD:.*]] = rocdl.workitem.id.y : i32
    // CHECK-NEXT: llvm.sext %[[THREAD]] : i32 to i64
    %thread = gpu.thread_id y
    // CHECK: rocdl.workgroup.id.z : i32
    %block = gpu.block_id z
    // CHECK: rocdl.workgroup.dim.x range <i32, 1, 2147483647> : i32
    %threads = gpu.block_dim x upper_bound 2147483647
    // CHECK: rocdl.grid.dim.y : i32
    %blocks = gpu.grid_dim y
    // CHECK: %[[LOW:.*]] = rocdl.mbcnt.lo %[[ALL:[0-9]+]], %{{.*}} : (i32, i32) -> i32
    // CHECK-NEXT: rocdl.mbcnt.hi %[[ALL]], %[[LOW]]
    %lane = gpu.lane_id
    // CHECK: rocdl.wavefrontsize : i32
    %size = gpu.subgroup_size : index
    // CHECK: rocdl.wavefrontsize range <i32, 64, 65> : i32
    %bounded = gpu.subgroup_size upper_bound 128 : index
    // CHECK: llvm.add %{{.*}}, %{{.*}} : i64
    %sum = arith.addi %thread, %lane : index
    return %sum : index
  }

  // CHECK-LABEL: llvm.func @bounded
  // CHECK-SAME: gpu.kernel
  // CHECK-SAME: rocdl.flat_work_group_size = "192,192", rocdl.kernel, rocdl.reqd_work_group_size = array<i32: 32, 3, 2>
  gpu.func @bounded() kernel
      attributes {known_block_size = array<i32: 32, 3, 2>, known_grid_size = array<i32: 7, 9, 1>} {
    // CHECK: rocdl.workitem.id.y range <i32, 0, 3> : i32
    %thread = gpu.thread_id y
    // CHECK: rocdl.workgroup.id.x range <i32, 0, 7> : i32
    %block = gpu.block_id x
    // CHECK: rocdl.barrier
    gpu.barrier
    gpu.return
  }
}

// CHECK-LABEL: gpu.module @own_layout attributes {llvm.data_layout = "e-A5"} {
gpu.module @own_layout attributes {llvm.data_layout = "e-A5"} {
}

// CHECK-LABEL: gpu.module @math
// CHECK: llvm.func @__ocml_exp_f16(f16) -> f16
// CHECK: llvm.func @__ocml_atan2_f64(f64, f64) -> f64
gpu.module @math {
  // CHECK-LABEL: llvm.func @scalars
  func.func @scalars(%h: f16, %s: f32, %d: f64, %b: bf16) -> bf16 {
    // CHECK-NEXT: llvm.intr.sqrt(%arg0) : (f16) -> f16
    %0 = math.sqrt %h : f16
    // CHECK-NEXT: llvm.intr.fabs(%arg2) : (f64) -> f64
    %1 = math.absf %d : f64
    // CHECK-NEXT: llvm.call @__ocml_exp_f16(%arg0)
    %2 = math.exp %h : f16
    // CHECK-NEXT: llvm.intr.exp(%arg1) : (f32) -> f32
    %3 = math.exp %s : f32
    // CHECK-NEXT: llvm.intr.log(%arg1) : (f32) -> f32
    %4 = math.log %s : f32
    // CHECK-NEXT: llvm.call @__ocml_log_f64(%arg2)
    %5 = math.log %d : f64
    // CHECK-NEXT: llvm.call @__ocml_atan2_f64(%arg2, %arg2)
    %6 = math.atan2 %d, %d : f64
    // CHECK-NEXT: llvm.call @__ocml_pow_f32(%arg1, %arg1)
    %7 = math.powf %s, %s : f32
    // CHECK-NEXT: llvm.call @__ocml_fmod_f16(%arg0, %arg0)
    %8 = arith.remf %h, %h : f16
    // CHECK-NEXT: llvm.call @__ocml_floor_f32(%arg1)
    %9 = math.floor %s : f32
    // The library has nothing for bf16.
    // CHECK-NEXT: %[[WIDE:.*]] = llvm.fpext %arg3 : bf16 to f32
    // CHECK-NEXT: %[[ERF:.*]] = llvm.call @__ocml_erf_f32(%[[WIDE]])
    // CHECK-NEXT: llvm.fptrunc %[[ERF]] : f32 to bf16
    %10 = math.erf %b : bf16
    return %10 : bf16
  }

  // CHECK-LABEL: llvm.func @each_element
  // CHECK-COUNT-3: llvm.call @__ocml_tanh_f32
  // CHECK-NOT: llvm.call
  // CHECK: llvm.return
  func.func @each_element(%x: vector<3xf32>) -> vector<3xf32> {
    %y = math.tanh %x : vector<3xf32>
    return %y : vector<3xf32>
  }
}

// CHECK-LABEL: gpu.module @lanes
// CHECK-SAME: rocdl.wavefront_size = 64 : i32
gpu.module @lanes {
  // The unsigned comparison also refuses a source below lane 0.
  // CHECK-LABEL: llvm.func @shuffle_up
  // CHECK: %[[LANE:.*]] = rocdl.mbcnt.hi
  // CHECK: %[[SOURCE:.*]] = llvm.sub %[[LANE]], %arg1
  // CHECK: llvm.icmp "slt" %[[SOURCE]], %arg2
  // CHECK: llvm.icmp "ult" %[[SOURCE]]
  // CHECK: llvm.icmp "slt" %[[LANE]], %arg2
  // CHECK: %[[READ:.*]] = llvm.select %{{.*}}, %[[SOURCE]], %[[LANE]]
  // CHECK: %[[BYTES:.*]] = llvm.shl %[[READ]]
  // CHECK: %[[BITS:.*]] = llvm.bitcast %arg0 : f32 to i32
  // CHECK: %[[GOT:.*]] = rocdl.ds_bpermute %[[BYTES]], %[[BITS]] : (i32, i32) -> i32
  // CHECK: llvm.bitcast %[[GOT]] : i32 to f32
  func.func @shuffle_up(%x: f32, %by: i32, %width: i32) -> (f32, i1) {
    %y, %valid = gpu.shuffle up %x, %by, %width : f32
    return %y, %valid : f32, i1
  }

  // CHECK-LABEL: llvm.func @two_words
  // CHECK-COUNT-2: rocdl.ds_bpermute
  // CHECK-NOT: rocdl.ds_bpermute
  // CHECK: llvm.return
  func.func @two_words(%x: vector<4xf16>, %by: i32, %width: i32) -> vector<4xf16> {
    %y, %valid = gpu.shuffle xor %x, %by, %width : vector<4xf16>
    return %y : vector<4xf16>
  }

  // CHECK-LABEL: llvm.func @whole_block
  // CHECK: rocdl.ds_bpermute
  // CHECK: llvm.fmul
  // CHECK: rocdl.barrier
  // CHECK: llvm.or
  gpu.func @whole_block(%x: f32, %n: i32) kernel {
    %product = gpu.all_reduce mul %x uniform {} : (f32) -> f32
    %bits = gpu.all_reduce %n uniform {
    ^bb0(%a: i32, %b: i32):
      %either = arith.ori %a, %b : i32
      gpu.yield %either : i32
    } : (i32) -> i32
    gpu.return
  }
}

gpu.module @subgroup_barrier {
  // CHECK-LABEL: llvm.func @whole_subgroup
  func.func @whole_subgroup() {
    %all = arith.constant -1 : i32
    // CHECK: llvm.fence syncscope("wavefront") release
    // CHECK-NEXT: llvm.call_intrinsic "llvm.amdgcn.wave.barrier"
    // CHECK-NEXT: llvm.fence syncscope("wavefront") acquire
    nvvm.bar.warp.sync %all : i32
    return
  }
}
