// RUN: xgpu-opt %s --xgpu-pack-workgroup-memory=chip=sm_80 --split-input-file --verify-diagnostics | filecheck %s

gpu.module @kernels {
  // The third buffer starts after the last use of the first, while the second is still live.
  // CHECK-LABEL: gpu.func @by_last_use(
  // CHECK: %[[POOL:.+]] = memref.alloc() {alignment = 128 : i64} : memref<2108xi8, 3>
  // CHECK-NEXT: memref.view %[[POOL]][%c0][] : {{.*}} to memref<16x64xf16, 3>
  // CHECK: memref.view %[[POOL]][%c2048][] : {{.*}} to memref<15xf32, 3>
  // CHECK-COUNT-2: memref.load
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: memref.view %[[POOL]][%c0][] : {{.*}} to memref<8xf32, 3>
  // CHECK-NOT: gpu.barrier
  // CHECK-NOT: memref.dealloc
  gpu.func @by_last_use(%x: f32, %at: index) kernel {
    %tile = memref.alloc() : memref<16x64xf16, 3>
    %row = memref.subview %tile[1, 0] [1, 64] [1, 1] : memref<16x64xf16, 3> to memref<64xf16, strided<[1], offset: 64>, 3>
    %kept = memref.alloc() : memref<15xf32, 3>
    %first = memref.load %tile[%at, %at] : memref<16x64xf16, 3>
    memref.store %x, %kept[%at] : memref<15xf32, 3>
    memref.store %first, %row[%at] : memref<64xf16, strided<[1], offset: 64>, 3>
    %last = memref.load %row[%at] : memref<64xf16, strided<[1], offset: 64>, 3>
    %later = memref.alloc() : memref<8xf32, 3>
    memref.store %x, %later[%at] : memref<8xf32, 3>
    memref.store %x, %kept[%at] : memref<15xf32, 3>
    memref.dealloc %tile : memref<16x64xf16, 3>
    gpu.return
  }

  // What a loop allocates is dead between iterations, and what it only uses is not.
  // CHECK-LABEL: gpu.func @loop(
  // CHECK: memref<256xi8, 3>
  // CHECK: scf.for
  // CHECK: memref.view %{{.*}}[%c128][]
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: memref.store
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: memref.view %{{.*}}[%c128][]
  // CHECK-NEXT: memref.store
  gpu.func @loop(%x: f32, %n: index) kernel {
    %outer = memref.alloc() : memref<32xf32, 3>
    scf.for %i = %n to %n step %n {
      memref.store %x, %outer[%i] : memref<32xf32, 3>
      %a = memref.alloc() : memref<32xf32, 3>
      memref.store %x, %a[%i] : memref<32xf32, 3>
      gpu.barrier
      %b = memref.alloc() : memref<32xf32, 3>
      memref.store %x, %b[%i] : memref<32xf32, 3>
    }
    gpu.return
  }

  // Not all threads may come into the branch, so no barrier can go there.
  // CHECK-LABEL: gpu.func @branch(
  // CHECK: memref<256xi8, 3>
  // CHECK-NOT: gpu.barrier
  gpu.func @branch(%x: f32, %at: index, %flag: i1) kernel {
    scf.if %flag {
      %a = memref.alloc() : memref<32xf32, 3>
      memref.store %x, %a[%at] : memref<32xf32, 3>
      %b = memref.alloc() : memref<32xf32, 3>
      memref.store %x, %b[%at] : memref<32xf32, 3>
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @escapes(
  // CHECK: memref<256xi8, 3>
  gpu.func @escapes(%x: f32, %at: index, %flag: i1) kernel {
    %a = memref.alloc() : memref<32xf32, 3>
    %either = arith.select %flag, %a, %a : memref<32xf32, 3>
    %b = memref.alloc() : memref<32xf32, 3>
    memref.store %x, %b[%at] : memref<32xf32, 3>
    memref.store %x, %either[%at] : memref<32xf32, 3>
    gpu.return
  }

  // A copy is under way until a wait for all groups.
  // CHECK-LABEL: gpu.func @async(
  // CHECK: memref.view %{{.*}}[%c0][]
  // CHECK: memref.view %{{.*}}[%c128][]
  // CHECK: gpu.barrier
  // CHECK-NEXT: memref.view %{{.*}}[%c0][]
  gpu.func @async(%source: memref<32xf32>, %x: f32, %at: index) kernel {
    %a = memref.alloc() : memref<32xf32, 3>
    %copy = nvgpu.device_async_copy %source[%at], %a[%at], 4 : memref<32xf32> to memref<32xf32, 3>
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group {numGroups = 1 : i32}
    %b = memref.alloc() : memref<32xf32, 3>
    memref.store %x, %b[%at] : memref<32xf32, 3>
    nvgpu.device_async_wait %group
    %c = memref.alloc() : memref<32xf32, 3>
    memref.store %x, %c[%at] : memref<32xf32, 3>
    gpu.return
  }
}

// -----

// With its attribution, the launch is above the limit for static memory.
// CHECK-LABEL: func.func @large(
// CHECK: gpu.launch {{.*}} dynamic_shared_memory_size %c32768_i32
// CHECK: gpu.dynamic_shared_memory
func.func @large(%n: index) {
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n)
      workgroup(%declared: memref<8192xf32, 3>) {
    %tile = memref.alloc() : memref<64x128xf32, #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}

// -----

gpu.module @kernels {
  gpu.func @too_large() kernel {
    // expected-error @+1 {{the kernel needs 262144 bytes of shared memory, and sm_80 has 166912; it would fit if this buffer were 256x128}}
    %tile = memref.alloc() : memref<512x128xf32, 3>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @both_too_large() kernel {
    // expected-error @+1 {{it would fit if this buffer were 128x128, and another 128x128}}
    %a = memref.alloc() : memref<512x128xf32, 3>
    %b = memref.alloc() : memref<128x512xf32, 3>
    %c0 = arith.constant 0 : index
    %x = memref.load %b[%c0, %c0] : memref<128x512xf32, 3>
    memref.store %x, %a[%c0, %c0] : memref<512x128xf32, 3>
    %y = memref.load %a[%c0, %c0] : memref<512x128xf32, 3>
    memref.store %y, %b[%c0, %c0] : memref<128x512xf32, 3>
    gpu.return
  }
}
