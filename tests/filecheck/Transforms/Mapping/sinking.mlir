// RUN: xgpu-opt %s --xgpu-sink-into-launches --gpu-kernel-outlining --xgpu-fit-workgroup-memory --split-input-file --verify-diagnostics | filecheck %s

// The buffers are above 48 KiB together, so the launch asks for them.
// CHECK-LABEL: func.func @large
// CHECK-NOT: memref.
// CHECK: gpu.launch_func {{.*}} dynamic_shared_memory_size %c73728_i32 args(%arg1 : index, %arg0 : memref<64xf32>)
// CHECK-NOT: memref.dealloc
// CHECK: gpu.func @large_kernel(%arg0: index, %arg1: memref<64xf32>) kernel
// CHECK: gpu.dynamic_shared_memory
// CHECK-NOT: memref.alloc
// CHECK: arith.muli %arg0, %c8
// CHECK-NEXT: memref.subview %arg1
// CHECK-NOT: memref.alloc
func.func @large(%x: memref<64xf32>, %i: index) {
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  %tile = memref.alloc() : memref<8192xf32, 3>
  %start = arith.muli %i, %eight : index
  %part = memref.subview %x[%start] [8] [1] : memref<64xf32> to memref<8xf32, strided<[1], offset: ?>>
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one) threads(%t, %u, %v) in (%j = %eight, %k = %one, %l = %one)
      workgroup(%declared: memref<2048xf32, 3>) {
    %value = memref.load %part[%t] : memref<8xf32, strided<[1], offset: ?>>
    memref.store %value, %tile[%t] : memref<8192xf32, 3>
    memref.store %value, %declared[%t] : memref<2048xf32, 3>
    scf.for %n = %one to %i step %one {
      %inner = memref.alloc() : memref<8192xf32, 3>
      memref.store %value, %inner[%t] : memref<8192xf32, 3>
      memref.dealloc %inner : memref<8192xf32, 3>
    }
    memref.store %value, %tile[%t] : memref<8192xf32, 3>
    memref.store %value, %declared[%t] : memref<2048xf32, 3>
    gpu.terminator
  }
  memref.dealloc %tile : memref<8192xf32, 3>
  return
}

// -----

// CHECK: gpu.func @outlined(%arg0: index, %arg1: f32) kernel
// CHECK-NEXT: %[[TILE:.*]] = memref.alloc() : memref<8xf32, 3>
// CHECK-NEXT: %[[AT:.*]] = arith.constant 1 : index
// CHECK-NEXT: memref.store %arg1, %[[TILE]][%[[AT]]]
// CHECK: func.func @host
// CHECK-NEXT: arith.constant
// CHECK-NEXT: gpu.launch_func {{.*}} args(%c1 : index, %arg0 : f32)
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @outlined(%tile: memref<8xf32, 3>, %at: index, %x: f32) kernel {
      memref.store %x, %tile[%at] : memref<8xf32, 3>
      gpu.return
    }
  }
  func.func @host(%x: f32) {
    %one = arith.constant 1 : index
    %tile = memref.alloc() : memref<8xf32, 3>
    gpu.launch_func @kernels::@outlined blocks in (%one, %one, %one) threads in (%one, %one, %one) args(%tile : memref<8xf32, 3>, %one : index, %x : f32)
    return
  }
}

// -----

func.func @filled_by_the_host(%x: f32, %n: index) {
  // expected-note @+1 {{the buffer is made here}}
  %tile = memref.alloc() : memref<f32, 3>
  // expected-error @+1 {{uses workgroup or private memory outside a launch}}
  memref.store %x, %tile[] : memref<f32, 3>
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    %y = memref.load %tile[] : memref<f32, 3>
    gpu.terminator
  }
  return
}

// -----

func.func @too_large(%x: f32, %n: index) {
  // expected-error @+1 {{needs 262144 bytes of shared memory, and sm_80 has 166912}}
  %tile = memref.alloc() : memref<65536xf32, 3>
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    memref.store %x, %tile[%g] : memref<65536xf32, 3>
    gpu.terminator
  }
  return
}
