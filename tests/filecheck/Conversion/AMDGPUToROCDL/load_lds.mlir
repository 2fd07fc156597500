// RUN: xgpu-opt %s --convert-amdgpu-to-rocdl=chipset=gfx950 -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t | xgpu-opt -o /dev/null %}

!lds = memref<64x8xf16, #gpu.address_space<workgroup>>

// CHECK-LABEL: @rows(
func.func @rows(%m: memref<?x8xf16>, %l: !lds, %i: index) {
  // CHECK: rocdl.load.to.lds %{{.+}}, %{{.+}}, 16, 0, 0 : !llvm.ptr<1>
  amdgpu.gather_to_lds %m[%i, %i], %l[%i, %i] : vector<8xf16>, memref<?x8xf16>, !lds
  return
}
