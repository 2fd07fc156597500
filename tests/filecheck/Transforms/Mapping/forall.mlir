// RUN: xgpu-opt %s --xgpu-map-forall=chip=gfx942 --split-input-file --verify-diagnostics | filecheck %s

// A warp is one of the chip's subgroups, and the largest loop gives the block.
// CHECK-LABEL: func.func @levels
// CHECK: gpu.launch blocks({{.*}}) in (%{{.*}} = %c5, %{{.*}} = %c1, %{{.*}} = %c3) threads({{.*}}) in (%{{.*}} = %c128, %{{.*}} = %c2, %{{.*}} = %c1)
// CHECK: %[[TILE:.*]] = memref.alloc() : memref<40xf32, #gpu.address_space<workgroup>>
// CHECK: %[[BUSY:.*]] = arith.cmpi slt, %{{.*}}, %c40
// CHECK: scf.if %[[BUSY]] {
// CHECK-NEXT: memref.store %arg1, %[[TILE]]
// CHECK: gpu.barrier
// CHECK: arith.divui %{{.*}}, %c64
// CHECK: memref.load %[[TILE]]
// CHECK: gpu.barrier
// CHECK: arith.cmpi slt, %{{.*}}, %c1
// CHECK-NEXT: scf.if
// CHECK-NEXT: memref.atomic_rmw
// CHECK: {xgpu.subgroup_size = 64 : i32}
func.func @levels(%out: memref<3x5x2x2xf32>, %x: f32) {
  scf.forall (%i, %j) in (3, 5) {
    %tile = memref.alloc() : memref<40xf32>
    scf.forall (%t) in (40) {
      memref.store %x, %tile[%t] : memref<40xf32>
    } {mapping = [#gpu.thread<linear_dim_0>]}
    scf.forall (%u, %v) in (2, 2) {
      %y = memref.load %tile[%u] : memref<40xf32>
      memref.store %y, %out[%i, %j, %u, %v] : memref<3x5x2x2xf32>
    } {mapping = [#gpu.warp<y>, #gpu.warp<x>]}
    %zero = arith.constant 0 : index
    %old = memref.atomic_rmw addf %x, %out[%i, %j, %zero, %zero] : (f32, memref<3x5x2x2xf32>) -> f32
  } {mapping = [#gpu.block<z>, #gpu.block<x>]}
  return
}

// -----

// An empty grid is not launched, and a loop that no block can hold takes several trips.
// CHECK-LABEL: func.func @sizes
// CHECK: %[[COUNT:.*]] = arith.divui %{{.*}}, %c4
// CHECK: arith.cmpi slt, %c0, %[[COUNT]]
// CHECK-NEXT: scf.if
// CHECK-NEXT: gpu.launch blocks({{.*}}) in (%{{.*}} = %[[COUNT]], {{.*}} threads({{.*}}) in (%{{.*}} = %c1024,
// CHECK: scf.for %{{.*}} = %thread_id_x to %c3000 step %c1024
func.func @sizes(%out: memref<?x3000xf32>, %x: f32, %n: index) {
  scf.forall (%i) = (1) to (%n) step (4) {
    scf.forall (%t) in (3000) {
      memref.store %x, %out[%i, %t] : memref<?x3000xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

// Only the blocks were mapped, so the launch gets its threads now.
// CHECK-LABEL: func.func @grows
// CHECK: threads({{.*}}) in (%{{.*}} = %c128,
func.func @grows(%out: memref<100xf32>, %x: f32) {
  %one = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one) threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
    scf.forall (%t) in (100) {
      memref.store %x, %out[%t] : memref<100xf32>
    } {mapping = [#gpu.thread<x>]}
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: gpu.func @any_grid
// CHECK: gpu.grid_dim
// CHECK: scf.for %{{.*}} to %c9 step
// CHECK: gpu.block_dim
// CHECK: scf.for %{{.*}} to %c100 step
gpu.module @kernels {
  gpu.func @any_grid(%out: memref<9x100xf32>, %x: f32) kernel {
    scf.forall (%b) in (9) {
      scf.forall (%t) in (100) {
        memref.store %x, %out[%b, %t] : memref<9x100xf32>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    gpu.return
  }
}

// -----

func.func @mixed() {
  // expected-error @+1 {{is mapped to processors of more than one kind}}
  scf.forall (%i, %j) in (2, 2) {
  } {mapping = [#gpu.block<x>, #gpu.thread<x>]}
  return
}

// -----

func.func @result(%sum: memref<i32>, %x: i32) {
  scf.forall (%i) in (2) {
    // expected-error @+1 {{is to run once, so the other threads would lack its result}}
    %old = memref.atomic_rmw addi %x, %sum[] : (i32, memref<i32>) -> i32
    gpu.printf "", %old : i32
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

func.func @thread_id(%out: memref<64xi32>, %x: i32) {
  scf.forall (%i) in (2) {
    // expected-error @+1 {{tells threads apart in code that is to take effect once}}
    %t = gpu.thread_id x
    %old = memref.atomic_rmw addi %x, %out[%t] : (i32, memref<64xi32>) -> i32
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

func.func @barrier() {
  scf.forall (%t) in (100) {
    // expected-error @+1 {{needs every thread once, but its loop does not fit the block}}
    gpu.barrier
  } {mapping = [#gpu.thread<x>]}
  return
}

// -----

func.func @private(%out: memref<8xf32>, %x: f32) {
  %own = memref.alloca() : memref<8xf32, #gpu.address_space<private>>
  scf.forall (%b) in (1) {
    scf.forall (%t) in (8) {
      memref.store %x, %own[%t] : memref<8xf32, #gpu.address_space<private>>
    } {mapping = [#gpu.thread<x>]}
    // expected-error @+1 {{uses a private buffer that a loop over threads writes}}
    memref.copy %own, %out : memref<8xf32, #gpu.address_space<private>> to memref<8xf32>
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

func.func @unbounded(%n: index) {
  scf.forall (%b) in (1) {
    // expected-error @+1 {{needs workgroup memory, which takes a plain layout and a size with a known limit}}
    %tile = memref.alloc(%n) : memref<?xf32>
  } {mapping = [#gpu.block<x>]}
  return
}

// -----

gpu.module @kernels {
  gpu.func @divergent(%limit: index) kernel {
    %id = gpu.thread_id x
    %is_low = arith.cmpi ult, %id, %limit : index
    scf.if %is_low {
      // expected-error @+1 {{is mapped to threads that may not all reach it together}}
      scf.forall (%t) in (8) {
      } {mapping = [#gpu.thread<x>]}
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @half_a_wave() kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    // expected-error @+1 {{needs a block that is known to be a multiple of 64 threads}}
    scf.forall (%w) in (1) {
    } {mapping = [#gpu.warp<x>]}
    gpu.return
  }
}

// -----

func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}

func.func private @log(f32)

// Every thread makes a call that only computes, and one thread makes any other.
// CHECK-LABEL: func.func @calls
// CHECK: gpu.launch
// CHECK-NOT: scf.if
// CHECK: func.call @square
// CHECK: scf.if
// CHECK-NEXT: func.call @log
func.func @calls(%x: f32) {
  scf.forall (%b) in (2) {
    %y = func.call @square(%x) : (f32) -> f32
    func.call @log(%y) : (f32) -> ()
  } {mapping = [#gpu.block<x>]}
  return
}
