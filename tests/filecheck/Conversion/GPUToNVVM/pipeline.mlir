// RUN: xgpu-opt %s --gpu-lower-to-nvvm-pipeline='cubin-chip=sm_90 index-bitwidth=32 kernel-bare-ptr-calling-convention' -o %t
// RUN: filecheck %s < %t
// RUN: %if llvmlite %{ xdsl-opt -t ptx < %t | filecheck %s --check-prefix=PTX %}

// CHECK: gpu.module @kernels [#nvvm.target<chip = "sm_90">]
// PTX: .target sm_90
// PTX: .extern .shared .align 128 .b8 __dynamic_shmem__0[];
gpu.module @kernels {
  // One pointer for each buffer, the scalar, then the three dynamic extents.
  // CHECK: llvm.func @stage(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: f32, %arg3: i32, %arg4: i32, %arg5: i32)
  // CHECK-NOT: llvm.insertvalue
  // CHECK-NOT: llvm.sext
  // PTX-NOT: .maxntid
  // PTX: .reqntid 128, 1, 1
  // PTX-NOT: .maxntid
  // PTX: ld.global.v4.b32 {{.*}}[[AT:%rd[0-9]+]]];
  // PTX: ld.global.v4.b32 {{.*}}[[AT]]+2048];
  // PTX: st.shared.v4.b32
  // PTX: bar.sync
  // PTX-NOT: call
  gpu.func @stage(%in: memref<?x?xf32>, %out: memref<?xf32>, %scale: f32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c512 = arith.constant 512 : index
    %thread = gpu.thread_id x
    %row = gpu.block_id x
    %near = arith.muli %thread, %c4 : index
    %far = arith.addi %near, %c512 : index
    %a = vector.load %in[%row, %near] {alignment = 16} : memref<?x?xf32>, vector<4xf32>
    %b = vector.load %in[%row, %far] {alignment = 16} : memref<?x?xf32>, vector<4xf32>
    %sum = arith.addf %a, %b : vector<4xf32>
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %tile = memref.view %bytes[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to memref<512xf32, #gpu.address_space<workgroup>>
    vector.store %sum, %tile[%near] {alignment = 16} : memref<512xf32, #gpu.address_space<workgroup>>, vector<4xf32>
    gpu.barrier
    %x = memref.load %tile[%thread] : memref<512xf32, #gpu.address_space<workgroup>>
    %y = math.exp %x : f32
    memref.store %y, %out[%thread] : memref<?xf32>
    gpu.return
  }
}
