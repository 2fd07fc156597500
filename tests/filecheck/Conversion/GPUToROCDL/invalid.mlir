// RUN: xgpu-opt %s --split-input-file --verify-diagnostics --convert-gpu-to-rocdl='chipset=gfx942 index-bitwidth=32'

gpu.module @shape_of_another_chip {
  func.func @f(%m: memref<16x16xi8>, %i: index) {
    // expected-error @+1 {{no instruction of gfx942 has an operand of type '!gpu.mma_matrix<16x16xsi8, "AOp">'; it has 16x32 and 32x16}}
    %a = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 16 : index} : memref<16x16xi8> -> !gpu.mma_matrix<16x16xsi8, "AOp">
    return
  }
}

// -----

gpu.module @unsigned_bytes {
  // expected-error @+1 {{no instruction of gfx942 has an operand of type '!gpu.mma_matrix<16x32xui8, "AOp">'}}
  func.func private @f(!gpu.mma_matrix<16x32xui8, "AOp">)
}

// -----

!a = !gpu.mma_matrix<16x4xf32, "AOp">
!b = !gpu.mma_matrix<4x16xf32, "BOp">
!c = !gpu.mma_matrix<16x16xf16, "COp">
gpu.module @narrow_accumulator {
  func.func @f(%a: !a, %b: !b, %c: !c) {
    // expected-error @+1 {{gfx942 has no 16x16x4 instruction for f32 x f32 into f16}}
    %d = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
    return
  }
}

// -----

gpu.module @too_far {
  func.func @f(%m: memref<?x?xf32>, %i: index) {
    // expected-error @+1 {{the extent of the matrix does not fit in an index of 32 bits}}
    %c = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 1073741824 : index} : memref<?x?xf32> -> !gpu.mma_matrix<16x16xf32, "COp">
    return
  }
}

// -----

gpu.module @other_width {
  func.func @f(%m: memref<16x16xf16>, %i: index) {
    // expected-error @+1 {{the memref and the matrix must have elements of one width}}
    %c = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 16 : index} : memref<16x16xf16> -> !gpu.mma_matrix<16x16xf32, "COp">
    return
  }
}

// -----

!private = memref<16x16xf32, #gpu.address_space<private>>
gpu.module @private_memory {
  func.func @f(%m: !private, %i: index) {
    // expected-error @+1 {{the lanes of a subgroup do not share private memory}}
    %c = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 16 : index} : !private -> !gpu.mma_matrix<16x16xf32, "COp">
    return
  }
}

// -----

gpu.module @instruction_of_another_chip {
  func.func @f(%x: i32, %c: vector<4xi32>) {
    %z = arith.constant 0 : i32
    // expected-error @+1 {{gfx942 lacks v_mfma_i32_16x16x16_i8, which needs gfx90a}}
    %d = rocdl.mfma.i32.16x16x16i8 %x, %x, %c, %z, %z, %z : (i32, i32, vector<4xi32>, i32, i32, i32) -> vector<4xi32>
    return
  }
}

// -----

gpu.module @other_vendor {
  func.func @f() {
    // expected-error @+1 {{failed to legalize operation 'nvgpu.device_async_create_group'}}
    %token = nvgpu.device_async_create_group
    return
  }
}

// -----

gpu.module @other_vendors_instruction {
  func.func @f() {
    // expected-error @+1 {{failed to legalize operation 'nvvm.barrier0': it is an op of another vendor}}
    nvvm.barrier0
    return
  }
}

// -----

gpu.module @printing {
  func.func @f() {
    // expected-error @+1 {{failed to legalize operation 'gpu.printf': printing on AMD GPUs needs ROCm's device library}}
    gpu.printf "hello"
    return
  }
}

// -----

gpu.module @false_bound {
  func.func @f() {
    // expected-error @+1 {{a wavefront has 64 lanes, more than the upper bound}}
    %size = gpu.subgroup_size upper_bound 32 : index
    return
  }
}

// -----

gpu.module @some_lanes {
  func.func @f(%mask: i32) {
    // expected-error @+1 {{AMD has a barrier only for a whole wavefront}}
    nvvm.bar.warp.sync %mask : i32
    return
  }
}

// -----

gpu.module @size_of_dynamic_memory {
  func.func @f(%i: index) -> index {
    %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    // expected-error @+1 {{dynamic shared memory has no known size}}
    %size = memref.dim %all, %i : memref<?xi8, #gpu.address_space<workgroup>>
    return %size : index
  }
}

// -----

!tile = memref<8xf32, #gpu.address_space<workgroup>>
gpu.module @two_tiles_from_one_allocation {
  gpu.func @k(%i: index) workgroup(%first: !tile) kernel {
    %last = scf.for %j = %i to %i step %i iter_args(%previous = %first) -> !tile {
      // expected-error @+1 {{it gives the same workgroup memory each time}}
      %next = memref.alloc() : !tile
      scf.yield %next : !tile
    }
    gpu.return
  }
}
