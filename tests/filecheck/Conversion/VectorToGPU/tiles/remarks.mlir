// RUN: xgpu-opt %s --convert-vector-to-gpu=chip=sm_80 --verify-diagnostics
// RUN: xgpu-opt %s --convert-vector-to-gpu 2>&1 >%t | filecheck %s

// CHECK-COUNT-2: remark: {{.*}} is a tile kernel; give the pass a chip=
// CHECK-NOT: remark:
func.func @stay_on_one_thread(%x: memref<64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %on_host = vector.load %x[%c0] : memref<64xf32>, vector<64xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    // expected-remark @below {{takes a vector from the host; read it inside the launch}}
    %twice = arith.addf %on_host, %on_host : vector<64xf32>
    vector.store %twice, %x[%c0] : memref<64xf32>, vector<64xf32>
    gpu.terminator
  }
  // expected-remark @below {{has private memory that the threads of a workgroup cannot share}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) private(%own: memref<64xf32, 5>) {
    %view = memref.cast %own : memref<64xf32, 5> to memref<?xf32, 5>
    %v = vector.load %x[%c0] : memref<64xf32>, vector<64xf32>
    vector.store %v, %view[%c0] : memref<?xf32, 5>, vector<64xf32>
    gpu.terminator
  }
  return
}
