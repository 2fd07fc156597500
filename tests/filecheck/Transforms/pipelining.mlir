// RUN: xdsl-opt %s -p xgpu-async-copies -t upstream 2>%t | filecheck %s --check-prefix=ASYNC
// RUN: filecheck %s --check-prefix=REMARK < %t
// RUN: xdsl-opt %s -p xgpu-prefetch -t upstream | filecheck %s --check-prefix=PREFETCH

!tile = memref<128xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // ASYNC-LABEL: gpu.func @sum(
  // ASYNC: %[[TILE:.+]] = memref.alloc() : memref<3x128xf32
  // ASYNC-COUNT-2: nvgpu.device_async_copy
  // ASYNC: nvgpu.device_async_wait %{{.+}} {numGroups = 1 : i32}
  // ASYNC-NEXT: gpu.barrier
  // ASYNC: scf.for {{.*}} iter_args(%[[CURRENT:[a-z0-9]+]] = %c0, %[[FREE:[a-z0-9]+]] = %c2,
  // ASYNC: scf.if
  // ASYNC: nvgpu.device_async_copy %{{.+}}, %[[TILE]][%[[FREE]], %{{.+}}], 4 {bypassL1, xgpu.aligned}
  // ASYNC: nvgpu.device_async_wait %{{.+}} {numGroups = 1 : i32}
  // ASYNC-NEXT: gpu.barrier
  // ASYNC: vector.load %[[TILE]]
  // ASYNC-NEXT: arith.addf
  // ASYNC-NEXT: scf.yield
  // ASYNC-NEXT: }
  // ASYNC-NEXT: gpu.barrier

  // PREFETCH-LABEL: gpu.func @sum(
  // PREFETCH: %[[FIRST:.+]] = scf.if
  // PREFETCH-NEXT: vector.load %arg0[%c0,
  // PREFETCH: scf.for {{.*}}, %[[LOADED:[a-z0-9]+]] = %[[FIRST]])
  // PREFETCH-NEXT: vector.store %[[LOADED]]
  // PREFETCH-NEXT: gpu.barrier
  // PREFETCH: %[[NEXT:.+]] = scf.if
  // PREFETCH: vector.load %arg0
  // PREFETCH: arith.addf
  // PREFETCH-NEXT: gpu.barrier
  // PREFETCH-NEXT: scf.yield %{{.+}}, %[[NEXT]]
  // PREFETCH-NOT: xgpu.stages
  gpu.func @sum(%in: memref<?x128xf32>, %rows: index, %out: memref<128xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %zeros = arith.constant dense<0.0> : vector<4xf32>
    %thread = gpu.thread_id x
    %column = arith.muli %thread, %c4 : index
    %tile = memref.alloc() : !tile
    %sums = scf.for %row = %c0 to %rows step %c1 iter_args(%sum = %zeros) -> vector<4xf32> {
      %part = vector.load %in[%row, %column] {alignment = 16} : memref<?x128xf32>, vector<4xf32>
      vector.store %part, %tile[%column] {alignment = 16} : !tile, vector<4xf32>
      gpu.barrier
      %first = vector.load %tile[%c0] : !tile, vector<4xf32>
      %next = arith.addf %sum, %first : vector<4xf32>
      gpu.barrier
      scf.yield %next : vector<4xf32>
    } {xgpu.stages = 3}
    vector.store %sums, %out[%column] : memref<128xf32>, vector<4xf32>
    gpu.return
  }

  // ASYNC-LABEL: gpu.func @unaligned(
  // ASYNC-NOT: nvgpu
  // ASYNC: {xgpu.stages = 2 : i64}
  gpu.func @unaligned(%in: memref<?xf32>, %count: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %tile = memref.alloc() : !tile
    scf.for %start = %c0 to %count step %c1 {
      %part = vector.load %in[%start] {alignment = 4} : memref<?xf32>, vector<4xf32>
      vector.store %part, %tile[%c0] {alignment = 16} : !tile, vector<4xf32>
      gpu.barrier
      gpu.barrier
    } {xgpu.stages = 2}
    gpu.return
  }

  // A load must not start before the store of the iteration before.
  // REMARK: remark: the loop is not pipelined: 'vector.store' may write memory
  // PREFETCH-LABEL: gpu.func @writes(
  // PREFETCH-NOT: iter_args
  gpu.func @writes(%in: memref<4xf32>, %count: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %tile = memref.alloc() : !tile
    scf.for %turn = %c0 to %count step %c1 {
      %part = vector.load %in[%c0] {alignment = 16} : memref<4xf32>, vector<4xf32>
      vector.store %part, %tile[%c0] {alignment = 16} : !tile, vector<4xf32>
      gpu.barrier
      %doubled = arith.addf %part, %part : vector<4xf32>
      vector.store %doubled, %in[%c0] : memref<4xf32>, vector<4xf32>
      gpu.barrier
    } {xgpu.stages = 2}
    gpu.return
  }
}
