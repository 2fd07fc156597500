// RUN: xgpu-opt %s --split-input-file --verify-diagnostics --convert-gpu-to-nvvm='chipset=sm_75 index-bitwidth=32 use-bare-ptr-memref-call-conv'

gpu.module @no_pattern {
  func.func @f(%x: f32) {
    // expected-error @+1 {{failed to legalize operation 'vector.print': it has no lowering to LLVM}}
    vector.print %x : f32
    return
  }
}

// -----

gpu.module @tensor {
  // expected-error @+1 {{failed to legalize operation 'func.func': 'tensor<4xf32>' must be bufferized first}}
  func.func private @f(tensor<4xf32>)
}

// -----

gpu.module @bare_pointer {
  // expected-error @+1 {{failed to legalize operation 'gpu.func': use-bare-ptr-memref-call-conv needs memrefs of static shape}}
  gpu.func @k(%x: memref<?xf32>) kernel {
    gpu.return
  }
}

// -----

gpu.module @past_the_index {
  // expected-error @+1 {{the last element of 'memref<65536x65536xi8>' does not fit in an index of 32 bits}}
  func.func private @f(memref<65536x65536xi8>)
}

// -----

gpu.module @heap {
  func.func @f() {
    // expected-error @+1 {{failed to legalize operation 'memref.alloc': kernels have no heap}}
    %buffer = memref.alloc() : memref<4xf32>
    return
  }
}

// -----

gpu.module @huge_vector {
  func.func @f(%x: f32) {
    // expected-error @+1 {{a vector must have 1 to 65536 elements}}
    %v = vector.broadcast %x : f32 to vector<4096x4096xf32>
    return
  }
}

// -----

gpu.module @no_such_shape {
  func.func @f(%x: f16) {
    // expected-error @+1 {{failed to legalize operation 'gpu.subgroup_mma_constant_matrix': no wmma instruction has an operand of type}}
    %c = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<16x8xf16, "COp">
    return
  }
}

// -----

gpu.module @misaligned_rows_of_vectors {
  func.func @f(%in: memref<16x5xvector<4xf16>>, %i: index) {
    // expected-error @+1 {{wmma needs a leadDimension that is a multiple of 16 bytes}}
    %a = gpu.subgroup_mma_load_matrix %in[%i, %i] {leadDimension = 20 : index} : memref<16x5xvector<4xf16>> -> !gpu.mma_matrix<16x16xf16, "AOp">
    return
  }
}

// -----

gpu.module @mixed_signs {
  func.func @f(%a: !gpu.mma_matrix<16x16xui8, "AOp">, %b: !gpu.mma_matrix<16x16xsi8, "BOp">, %c: !gpu.mma_matrix<16x16xi32, "COp">) {
    // expected-error @+1 {{wmma cannot multiply u8 by s8 into s32}}
    %d = gpu.subgroup_mma_compute %a, %b, %c : !gpu.mma_matrix<16x16xui8, "AOp">, !gpu.mma_matrix<16x16xsi8, "BOp"> -> !gpu.mma_matrix<16x16xi32, "COp">
    return
  }
}

// -----

!A = !gpu.mma_matrix<16x16xf16, "AOp">
!B = !gpu.mma_matrix<16x16xf16, "BOp">
!C = !gpu.mma_matrix<16x16xf16, "COp">
gpu.module @two_layouts {
  func.func @f(%in: memref<16x16xf16>, %i: index, %which: i1, %b: !B, %c: !C) {
    %rows = gpu.subgroup_mma_load_matrix %in[%i, %i] {leadDimension = 16 : index} : memref<16x16xf16> -> !A
    %columns = gpu.subgroup_mma_load_matrix %in[%i, %i] {leadDimension = 16 : index, transpose} : memref<16x16xf16> -> !A
    %a = arith.select %which, %rows, %columns : !A
    // expected-error @+1 {{its operand A comes from both a transposed and a plain load}}
    %d = gpu.subgroup_mma_compute %a, %b, %c : !A, !B -> !C
    return
  }
}

// -----

gpu.module @too_new {
  func.func @f(%a: vector<4x2xf16>, %b: vector<2x2xf16>) {
    // expected-error @+1 {{sm_75 lacks mma.m16n8k16.row.col.f16.f16, which needs sm_80 or later}}
    %d = nvgpu.mma.sync(%a, %b, %b) {mmaShape = [16, 8, 16]} : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>
    return
  }
}

// -----

gpu.module @reinterprets {
  func.func @f(%m: memref<8xf32>, %v: vector<4xf16>, %i: index) {
    // expected-error @+1 {{its vector and its buffer have different element types}}
    vector.transfer_write %v, %m[%i] : vector<4xf16>, memref<8xf32>
    return
  }
}

// -----

gpu.module @atomic_on_a_bit {
  func.func @f(%flags: memref<i1>, %flag: i1) {
    // expected-error @+1 {{an atomic instruction takes 8, 16, 32 or 64 bits}}
    %old = memref.atomic_rmw ori %flag, %flags[] : (i1, memref<i1>) -> i1
    return
  }
}
