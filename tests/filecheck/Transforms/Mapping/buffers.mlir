// RUN: xdsl-opt %s -p xgpu-simplify-buffers,xgpu-place-buffers -t upstream | filecheck %s

!part = memref<4xf32, strided<[1], offset: ?>>

// CHECK-LABEL: func.func @leftovers
// CHECK-NEXT: %[[FIRST:.*]] = memref.subview %arg0[%arg1]
// CHECK-NEXT: scf.for %{{[^ ]*}} = %arg1 to %arg2 step %arg2 {
// CHECK-NEXT: memref.store %arg3, %[[FIRST]]
// CHECK-NEXT: }
// CHECK-NEXT: %[[OTHER:.*]] = memref.subview %arg0[%arg2]
// CHECK-NEXT: memref.copy %[[FIRST]], %[[OTHER]]
// CHECK-NEXT: %[[CLONE:.*]] = memref.alloc() : memref<16xf32>
// CHECK-NEXT: memref.copy %arg0, %[[CLONE]]
// CHECK-NEXT: memref.store %arg3, %[[CLONE]]
func.func @leftovers(%x: memref<16xf32>, %i: index, %j: index, %value: f32) {
  %first = memref.subview %x[%i] [4] [1] : memref<16xf32> to !part
  %last = scf.for %k = %i to %j step %j iter_args(%carried = %first) -> !part {
    memref.store %value, %carried[%k] : !part
    scf.yield %carried : !part
  }
  %same = memref.subview %x[%i] [4] [1] : memref<16xf32> to !part
  memref.copy %last, %same : !part to !part
  %other = memref.subview %x[%j] [4] [1] : memref<16xf32> to !part
  memref.copy %last, %other : !part to !part
  %clone = bufferization.clone %x : memref<16xf32> to memref<16xf32>
  %vague = memref.cast %clone : memref<16xf32> to memref<?xf32>
  memref.store %value, %vague[%i] : memref<?xf32>
  return
}

#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#c = affine_map<(m, n, k) -> (m, n)>

gpu.module @kernels {
  // Each of the two subgroups gets a tile. The lanes write different things to the second buffer.
  // CHECK-LABEL: gpu.func @temporaries
  // CHECK: %[[POOL:.*]] = memref.alloc() {alignment = 32 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
  // CHECK: memref.view %[[POOL]]{{.*}} to memref<16x16xf16, #gpu.address_space<workgroup>>
  // CHECK: memref.alloca() : memref<16x16xf16>
  // CHECK: %[[STACK:.*]] = memref.alloca() {alignment = 32 : i64} : memref<64xi8>
  // CHECK-NEXT: memref.view %[[STACK]]{{.*}} to memref<?xf32>
  // CHECK-NOT: memref.dealloc
  gpu.func @temporaries(%in: memref<16x16xf16>, %n: index, %x: f16) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %zero = arith.constant 0 : index
    %lane = gpu.lane_id
    %alike = memref.alloc() : memref<16x16xf16>
    %own = memref.alloc() : memref<16x16xf16>
    %size = affine.min affine_map<(n) -> (n, 10)>(%n)
    %bounded = memref.alloc(%size) : memref<?xf32>
    memref.copy %in, %alike : memref<16x16xf16> to memref<16x16xf16>
    memref.store %x, %own[%zero, %lane] : memref<16x16xf16>
    %a = vector.transfer_read %alike[%zero, %zero], %x : memref<16x16xf16>, vector<16x16xf16>
    %b = vector.transfer_read %own[%zero, %zero], %x : memref<16x16xf16>, vector<16x16xf16>
    %c = vector.contract {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %a : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    memref.dealloc %own : memref<16x16xf16>
    memref.dealloc %alike : memref<16x16xf16>
    gpu.return
  }
}
