// RUN: xdsl-opt %s -p 'xgpu-pad-workgroup-memory{chip=sm_80}' -t upstream | filecheck %s --check-prefixes=CHECK,NVIDIA
// RUN: xdsl-opt %s -p 'xgpu-pad-workgroup-memory{chip=gfx942}' -t upstream | filecheck %s --check-prefixes=CHECK,AMD

gpu.module @kernels {
  // Nothing is known of the lanes, so the padding is the one for the chip's matrix instructions.
  // CHECK-LABEL: gpu.func @unknown_lanes(
  // NVIDIA: memref.alloc() : memref<16x72xf16, 3>
  // AMD: memref.alloc() : memref<16x68xf16, 3>
  // AMD: vector.store {{.*}} {alignment = 8 : i64} : memref<16x68xf16, 3>
  // Its size is asked for.
  // CHECK: memref.alloc() : memref<3x5xf32, 3>
  gpu.func @unknown_lanes(%values: vector<8xf16>, %at: index) kernel {
    %tile = memref.alloc() : memref<16x64xf16, 3>
    vector.store %values, %tile[%at, %at] {alignment = 16} : memref<16x64xf16, 3>, vector<8xf16>
    %measured = memref.alloc() : memref<3x5xf32, 3>
    %size = memref.dim %measured, %at : memref<3x5xf32, 3>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @rows_and_columns(
  // CHECK: memref.alloc() : memref<64x64xf32, 3>
  // CHECK: memref.alloc() : memref<64x65xf32, 3>
  gpu.func @rows_and_columns(%x: f32, %at: index) kernel {
    %t = gpu.thread_id x
    %by_rows = memref.alloc() : memref<64x64xf32, 3>
    memref.store %x, %by_rows[%at, %t] : memref<64x64xf32, 3>
    scf.for %i = %at to %at step %at {
      %by_both = memref.alloc() : memref<64x64xf32, 3>
      memref.store %x, %by_both[%i, %t] : memref<64x64xf32, 3>
      %y = memref.load %by_both[%t, %i] : memref<64x64xf32, 3>
    }
    gpu.return
  }

  // gfx942 has no room for padding. The 32 columns of the offset stay outside the XOR.
  // CHECK-LABEL: gpu.func @full(
  // NVIDIA: memref.alloc() : memref<128x129xf32, 3>
  // AMD: memref.alloc() {xgpu.swizzled = {phases = 32 : i64, rows = 1 : i64, unit = 4 : i64}} : memref<128x128xf32, 3>
  // AMD: %[[BASE:.+]] = arith.xori
  // AMD: scf.for
  // AMD-NEXT: memref.load %{{.*}}[%{{.*}}, %[[BASE]]]
  // AMD-NEXT: %[[COLUMN:.+]] = arith.addi %[[BASE]], %c32
  // AMD-NEXT: memref.load %{{.*}}[%{{.*}}, %[[COLUMN]]]
  gpu.func @full(%n: index) kernel {
    %c1 = arith.constant 1 : index
    %c33 = arith.constant 33 : index
    %t = gpu.thread_id x
    %tile = memref.alloc() : memref<128x128xf32, 3>
    scf.for %i = %n to %n step %n {
      %x = memref.load %tile[%t, %c1] : memref<128x128xf32, 3>
      %y = memref.load %tile[%t, %c33] : memref<128x128xf32, 3>
    }
    gpu.return
  }
}
