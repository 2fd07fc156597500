// RUN: xgpu-opt %s --xgpu-async-copies --xgpu-prefetch --verify-diagnostics | filecheck %s

// Tile/pipeline.mlir has the loops that are pipelined. Those in a kernel of many threads are not.
// CHECK-LABEL: gpu.func @many_threads(
// CHECK: memref.alloc() : memref<128xf32
// CHECK: scf.for
// CHECK-NEXT: vector.load
// CHECK-NEXT: vector.store
// CHECK-NEXT: gpu.barrier
// CHECK-NOT: xgpu.stages
gpu.module @kernels {
  gpu.func @many_threads(%in: memref<?x128xf32>, %rows: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %column = gpu.thread_id x
    %tile = memref.alloc() : memref<128xf32, 3>
    // expected-remark @+1 {{the loop is not pipelined: it is not an scf.for on indices in a tile kernel}}
    scf.for %row = %c0 to %rows step %c1 {
      %part = vector.load %in[%row, %column] : memref<?x128xf32>, vector<1xf32>
      vector.store %part, %tile[%column] : memref<128xf32, 3>, vector<1xf32>
      gpu.barrier
    } {xgpu.stages = 3}
    gpu.return
  }
}
