// RUN: xdsl-opt %s -p xgpu-peel-loops | filecheck %s

gpu.module @kernels {
  // The grid proves the rows. The loop stops after three whole tiles.
  // CHECK-LABEL: @static(
  // CHECK: %[[SPLIT:.+]] = arith.constant 96 : index
  // CHECK: scf.for %{{.+}} = %c0 to %[[SPLIT]]
  // CHECK-NEXT: vector.transfer_read {{.*}} {in_bounds = [true, true]}
  // CHECK: scf.for %{{.+}} = %[[SPLIT]] to %c100
  // CHECK-NEXT: vector.transfer_read {{.*}} {in_bounds = [true, false]}
  // CHECK: } {xgpu.stages = 1 : i64, xgpu.rolled}
  gpu.func @static(%a: memref<8x100xf32>) kernel
      attributes {known_block_size = array<i32: 1, 1, 1>, known_grid_size = array<i32: 2, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    %c100 = arith.constant 100 : index
    %pad = arith.constant 0.0 : f32
    %block = gpu.block_id x
    %i = arith.muli %block, %c4 : index
    scf.for %j = %c0 to %c100 step %c32 {
      %x = vector.transfer_read %a[%i, %j], %pad : memref<8x100xf32>, vector<4x32xf32>
      %y = arith.negf %x : vector<4x32xf32>
      vector.transfer_write %y, %a[%i, %j] : vector<4x32xf32>, memref<8x100xf32>
    }
    gpu.return
  }

  // CHECK-LABEL: @dynamic(
  // CHECK: memref.dim %a
  // CHECK: scf.for
  // CHECK-NEXT: vector.create_mask %c32
  // CHECK-NEXT: vector.transfer_write {{.*}} {in_bounds = [true]}
  // CHECK: scf.for %{{.+}} to %n
  // CHECK-NEXT: %[[LEFT:.+]] = arith.subi %n
  // CHECK-NEXT: vector.create_mask %[[LEFT]]
  // CHECK-NOT: in_bounds = [true]
  gpu.func @dynamic(%a: memref<?xf32>, %n: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %ones = arith.constant dense<1.0> : vector<32xf32>
    scf.for %j = %c0 to %n step %c32 {
      %left = arith.subi %n, %j : index
      %mask = vector.create_mask %left : vector<32xi1>
      vector.transfer_write %ones, %a[%j], %mask : vector<32xf32>, memref<?xf32>
    }
    gpu.return
  }
}
