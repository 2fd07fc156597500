// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx942 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}
// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx1100 | filecheck %s --check-prefix=RDNA3
// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx1201 | filecheck %s --check-prefix=RDNA4

// CHECK-LABEL: @load(
func.func @load(%m: memref<6x10xf16>, %i: i32) -> vector<4xf16> {
  // CHECK: %[[BYTES:.+]] = llvm.mlir.constant(120 : i64)
  // CHECK: %[[FLAGS:.+]] = llvm.mlir.constant(159744 : i32)
  // RDNA3: llvm.mlir.constant(822243328 : i32)
  // CHECK: %[[BUFFER:.+]] = rocdl.make.buffer.rsrc %{{.+}}, %[[BYTES]], %[[FLAGS]] : !llvm.ptr to !llvm.ptr<8>
  // CHECK: rocdl.raw.ptr.buffer.load %[[BUFFER]], {{.*}} : vector<2xi32>
  %x = amdgpu.raw_buffer_load %m[%i, %i] : memref<6x10xf16>, i32, i32 -> vector<4xf16>
  return %x : vector<4xf16>
}

// CHECK-LABEL: @writes(
func.func @writes(%m: memref<?xf32>, %i: i32, %x: f32) -> f32 {
  // RDNA3: llvm.mlir.constant(553807872 : i32)
  // CHECK: rocdl.raw.ptr.buffer.store {{.*}} : i32
  amdgpu.raw_buffer_store {boundsCheck = false} %x -> %m[%i] : f32 -> memref<?xf32>, i32
  // CHECK: rocdl.raw.ptr.buffer.atomic.fadd %arg2, {{.*}} : f32
  amdgpu.raw_buffer_atomic_fadd %x -> %m[%i] : f32 -> memref<?xf32>, i32
  // CHECK: rocdl.raw.ptr.buffer.atomic.cmpswap {{.*}} : i32
  %old = amdgpu.raw_buffer_atomic_cmpswap %x, %x -> %m[%i] : f32 -> memref<?xf32>, i32
  return %old : f32
}

// CHECK-LABEL: @fat_buffer(
func.func @fat_buffer(%m: memref<9xi32>) -> memref<9xi32, #amdgpu.address_space<fat_raw_buffer>> {
  // CHECK: llvm.mlir.constant(36 : i64)
  // CHECK: rocdl.make.buffer.rsrc {{.*}} to !llvm.ptr<7>
  %fat = amdgpu.fat_raw_buffer_cast %m : memref<9xi32> to memref<9xi32, #amdgpu.address_space<fat_raw_buffer>>
  return %fat : memref<9xi32, #amdgpu.address_space<fat_raw_buffer>>
}

// CHECK-LABEL: @waits(
func.func @waits() {
  // CHECK-NEXT: rocdl.barrier
  amdgpu.lds_barrier
  // CHECK-NEXT: rocdl.sched.barrier 10
  amdgpu.sched_barrier allow = <valu|mfma_wmma>
  // CHECK-NEXT: rocdl.s.waitcnt 17012
  // RDNA3: rocdl.s.waitcnt 20519
  // RDNA4: rocdl.s.wait.loadcnt 20
  // RDNA4-NEXT: rocdl.s.wait.dscnt 2
  amdgpu.memory_counter_wait load(20) ds(2)
  return
}
