// RUN: xgpu-opt %s | filecheck %s
// RUN: xgpu-opt %s --convert-gpu-to-nvvm | filecheck %s --check-prefix=LLVM

gpu.module @casts {
  func.func @widen(%small: i8) -> (index, index) {
    // CHECK: index.casts %{{.*}} : i8 to index
    // LLVM: llvm.sext %{{.*}} : i8 to i64
    %signed = index.casts %small : i8 to index
    // CHECK: index.castu %{{.*}} : i8 to index
    // LLVM: llvm.zext %{{.*}} : i8 to i64
    %unsigned = index.castu %small : i8 to index
    return %signed, %unsigned : index, index
  }
}
