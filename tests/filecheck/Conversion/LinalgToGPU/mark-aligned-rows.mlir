// RUN: xgpu-opt %s --xgpu-mark-aligned-rows | filecheck %s

!rows = memref<?x?xf16>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // CHECK-LABEL: gpu.func @copy
    gpu.func @copy(%asserted: !rows, %equal: !rows, %by_four: !rows, %too_late: !rows) kernel {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f16
      // CHECK: vector.transfer_read %arg0{{.+}} {xgpu.aligned_rows} :
      %x = vector.transfer_read %asserted[%c0, %c0], %zero : !rows, vector<8x8xf16>
      // CHECK-NEXT: vector.transfer_write %{{.+}}, %arg1{{.+}} {xgpu.aligned_rows} :
      vector.transfer_write %x, %equal[%c0, %c0] : vector<8x8xf16>, !rows
      // CHECK-NOT: aligned_rows
      vector.transfer_write %x, %by_four[%c0, %c0] : vector<8x8xf16>, !rows
      vector.transfer_write %x, %too_late[%c0, %c0] : vector<8x8xf16>, !rows
      gpu.return
    }
  }

  func.func @host(%a: !rows, %b: !rows, %c: !rows, %d: !rows) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c24 = arith.constant 24 : index
    %an = memref.dim %a, %c1 : !rows
    %bn = memref.dim %b, %c1 : !rows
    %cn = memref.dim %c, %c1 : !rows
    %dn = memref.dim %d, %c1 : !rows
    %same = arith.cmpi eq, %bn, %an : index
    cf.assert %same, "equal"
    %a_rest = arith.remui %an, %c24 : index
    %a_divides = arith.cmpi eq, %a_rest, %c0 : index
    cf.assert %a_divides, "a multiple of 24"
    %c_rest = arith.remui %cn, %c4 : index
    %c_divides = arith.cmpi eq, %c_rest, %c0 : index
    cf.assert %c_divides, "a multiple of 4"
    gpu.launch_func @kernels::@copy blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%a : !rows, %b : !rows, %c : !rows, %d : !rows)
    %late = arith.cmpi eq, %dn, %an : index
    cf.assert %late, "equal"
    return
  }
}
