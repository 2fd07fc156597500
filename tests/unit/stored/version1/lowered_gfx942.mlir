module attributes {gpu.container_module} {
  gpu.module @matmul_module [#rocdl.target<chip = "gfx942">] attributes {llvm.data_layout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9", rocdl.wavefront_size = 64 : i32} {
    llvm.mlir.global internal @__wg_matmul_0() {addr_space = 3 : i32, alignment = 128 : i64} : !llvm.array<4352 x i8>
    llvm.func @matmul(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr) attributes {gpu.kernel, gpu.known_block_size = array<i32: 64, 1, 1>, rocdl.flat_work_group_size = "64,64", rocdl.kernel, rocdl.reqd_work_group_size = array<i32: 64, 1, 1>} {
      %0 = llvm.mlir.constant(64 : index) : i32
      %1 = llvm.mlir.constant(96 : index) : i32
      %2 = llvm.mlir.constant(4 : index) : i32
      %3 = llvm.mlir.constant(16 : index) : i32
      %4 = llvm.mlir.constant(0.000000e+00 : f32) : f32
      %5 = llvm.mlir.constant(0 : i32) : i32
      %6 = llvm.mlir.constant(8 : index) : i32
      %7 = llvm.mlir.constant(2 : index) : i32
      %8 = llvm.mlir.constant(32 : index) : i32
      %9 = llvm.mlir.constant(68 : index) : i32
      %10 = llvm.mlir.constant(-1 : i32) : i32
      %11 = llvm.mlir.constant(63 : i32) : i32
      %12 = llvm.mlir.constant(16 : i32) : i32
      %13 = llvm.mlir.constant(4 : i32) : i32
      %14 = llvm.mlir.constant(18 : index) : i32
      %15 = llvm.mlir.constant(72 : index) : i32
      %16 = llvm.mlir.constant(1 : i32) : i32
      %17 = llvm.mlir.constant(2 : i32) : i32
      %18 = llvm.mlir.constant(3 : i32) : i32
      %19 = llvm.mlir.poison : vector<4xf32>
      %20 = llvm.insertelement %4, %19[%5 : i32] : vector<4xf32>
      %21 = llvm.shufflevector %20, %20 [0, 0, 0, 0] : vector<4xf32>
      %22 = rocdl.workgroup.id.x : i32
      %23 = llvm.urem %22, %2 : i32
      %24 = llvm.udiv %22, %2 : i32
      %25 = llvm.mul %23, %3 overflow<nsw> : i32
      %26 = llvm.mul %24, %3 overflow<nsw> : i32
      %27 = rocdl.workitem.id.x range <i32, 0, 64> : i32
      %28 = llvm.mlir.addressof @__wg_matmul_0 : !llvm.ptr<3>
      %29 = llvm.getelementptr %28[2176] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
      %30 = llvm.urem %27, %6 : i32
      %31 = llvm.mul %30, %6 overflow<nsw> : i32
      %32 = llvm.udiv %27, %6 : i32
      %33 = llvm.add %25, %32 overflow<nsw> : i32
      %34 = llvm.mul %33, %0 overflow<nsw> : i32
      %35 = llvm.add %34, %31 overflow<nsw> : i32
      %36 = llvm.getelementptr %arg0[%35] : (!llvm.ptr, i32) -> !llvm.ptr, f16
      %37 = llvm.load %36 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %38 = llvm.getelementptr %36[512] : (!llvm.ptr) -> !llvm.ptr, f16
      %39 = llvm.load %38 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %40 = llvm.mul %32, %9 overflow<nsw> : i32
      %41 = llvm.add %40, %31 overflow<nsw> : i32
      %42 = llvm.getelementptr %28[%41] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      llvm.store %37, %42 {alignment = 8 : i64} : vector<8xf16>, !llvm.ptr<3>
      %43 = llvm.getelementptr %42[544] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %39, %43 {alignment = 8 : i64} : vector<8xf16>, !llvm.ptr<3>
      %44 = llvm.urem %27, %7 : i32
      %45 = llvm.mul %44, %6 overflow<nsw> : i32
      %46 = llvm.udiv %27, %7 : i32
      %47 = llvm.urem %46, %3 : i32
      %48 = llvm.mul %47, %7 overflow<nsw> : i32
      %49 = llvm.udiv %46, %3 : i32
      %50 = llvm.mul %49, %8 overflow<nsw> : i32
      %51 = llvm.add %48, %50 overflow<nsw> : i32
      %52 = llvm.add %26, %45 overflow<nsw> : i32
      %53 = llvm.mul %51, %1 overflow<nsw> : i32
      %54 = llvm.add %53, %52 overflow<nsw> : i32
      %55 = llvm.getelementptr %arg1[%54] : (!llvm.ptr, i32) -> !llvm.ptr, f16
      %56 = llvm.load %55 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %57 = llvm.getelementptr %55[96] : (!llvm.ptr) -> !llvm.ptr, f16
      %58 = llvm.load %57 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %59 = llvm.shufflevector %56, %58 [0, 8] : vector<8xf16>
      %60 = llvm.shufflevector %56, %58 [1, 9] : vector<8xf16>
      %61 = llvm.shufflevector %56, %58 [2, 10] : vector<8xf16>
      %62 = llvm.shufflevector %56, %58 [3, 11] : vector<8xf16>
      %63 = llvm.shufflevector %56, %58 [4, 12] : vector<8xf16>
      %64 = llvm.shufflevector %56, %58 [5, 13] : vector<8xf16>
      %65 = llvm.shufflevector %56, %58 [6, 14] : vector<8xf16>
      %66 = llvm.shufflevector %56, %58 [7, 15] : vector<8xf16>
      %67 = llvm.mul %45, %9 overflow<nsw> : i32
      %68 = llvm.add %67, %51 overflow<nsw> : i32
      %69 = llvm.getelementptr %29[%68] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      llvm.store %59, %69 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %70 = llvm.getelementptr %69[68] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %60, %70 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %71 = llvm.getelementptr %69[136] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %61, %71 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %72 = llvm.getelementptr %69[204] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %62, %72 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %73 = llvm.getelementptr %69[272] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %63, %73 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %74 = llvm.getelementptr %69[340] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %64, %74 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %75 = llvm.getelementptr %69[408] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %65, %75 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      %76 = llvm.getelementptr %69[476] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %66, %76 {alignment = 4 : i64} : vector<2xf16>, !llvm.ptr<3>
      rocdl.barrier
      %77 = rocdl.mbcnt.lo %10, %5 : (i32, i32) -> i32
      %78 = rocdl.mbcnt.hi %10, %77 : (i32, i32) -> i32
      %79 = llvm.and %78, %11 : i32
      %80 = llvm.urem %79, %12 : i32
      %81 = llvm.mul %80, %9 overflow<nsw> : i32
      %82 = llvm.udiv %79, %12 : i32
      %83 = llvm.urem %82, %13 : i32
      %84 = llvm.mul %83, %2 overflow<nsw> : i32
      %85 = llvm.add %81, %84 overflow<nsw> : i32
      %86 = llvm.getelementptr %28[%85] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %87 = llvm.load %86 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %88 = llvm.getelementptr %29[%85] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %89 = llvm.load %88 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %90 = llvm.mlir.constant(0 : i32) : i32
      %91 = rocdl.mfma.f32.16x16x16f16 %87, %89, %21, %90, %90, %90 : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
      %92 = llvm.getelementptr %86[16] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %93 = llvm.load %92 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %94 = llvm.getelementptr %88[16] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %95 = llvm.load %94 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %96 = llvm.mlir.constant(0 : i32) : i32
      %97 = rocdl.mfma.f32.16x16x16f16 %93, %95, %91, %96, %96, %96 : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
      %98 = llvm.getelementptr %86[32] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %99 = llvm.load %98 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %100 = llvm.getelementptr %88[32] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %101 = llvm.load %100 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %102 = llvm.mlir.constant(0 : i32) : i32
      %103 = rocdl.mfma.f32.16x16x16f16 %99, %101, %97, %102, %102, %102 : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
      %104 = llvm.getelementptr %86[48] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %105 = llvm.load %104 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %106 = llvm.getelementptr %88[48] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %107 = llvm.load %106 {alignment = 2 : i64} : !llvm.ptr<3> -> vector<4xf16>
      %108 = llvm.mlir.constant(0 : i32) : i32
      %109 = rocdl.mfma.f32.16x16x16f16 %105, %107, %103, %108, %108, %108 : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
      rocdl.barrier
      llvm.fence syncscope("wavefront") release
      llvm.call_intrinsic "llvm.amdgcn.wave.barrier"() : () -> ()
      llvm.fence syncscope("wavefront") acquire
      %110 = llvm.mul %83, %15 overflow<nsw> : i32
      %111 = llvm.add %80, %110 overflow<nsw> : i32
      %112 = llvm.getelementptr %28[%111] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
      %113 = llvm.getelementptr %112[18] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f32
      %114 = llvm.getelementptr %112[36] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f32
      %115 = llvm.getelementptr %112[54] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f32
      %116 = llvm.extractelement %109[%5 : i32] : vector<4xf32>
      llvm.store %116, %112 {alignment = 4 : i64} : f32, !llvm.ptr<3>
      %117 = llvm.extractelement %109[%16 : i32] : vector<4xf32>
      llvm.store %117, %113 {alignment = 4 : i64} : f32, !llvm.ptr<3>
      %118 = llvm.extractelement %109[%17 : i32] : vector<4xf32>
      llvm.store %118, %114 {alignment = 4 : i64} : f32, !llvm.ptr<3>
      %119 = llvm.extractelement %109[%18 : i32] : vector<4xf32>
      llvm.store %119, %115 {alignment = 4 : i64} : f32, !llvm.ptr<3>
      llvm.fence syncscope("wavefront") release
      llvm.call_intrinsic "llvm.amdgcn.wave.barrier"() : () -> ()
      llvm.fence syncscope("wavefront") acquire
      rocdl.barrier
      %120 = llvm.udiv %27, %2 : i32
      %121 = llvm.urem %27, %2 : i32
      %122 = llvm.mul %121, %2 overflow<nsw> : i32
      %123 = llvm.mul %120, %14 overflow<nsw> : i32
      %124 = llvm.add %123, %122 overflow<nsw> : i32
      %125 = llvm.getelementptr %28[%124] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
      %126 = llvm.load %125 {alignment = 8 : i64} : !llvm.ptr<3> -> vector<4xf32>
      %127 = llvm.add %25, %120 overflow<nsw> : i32
      %128 = llvm.add %26, %122 overflow<nsw> : i32
      %129 = llvm.mul %127, %1 overflow<nsw> : i32
      %130 = llvm.add %129, %128 overflow<nsw> : i32
      %131 = llvm.getelementptr %arg2[%130] : (!llvm.ptr, i32) -> !llvm.ptr, f32
      %132 = llvm.load %131 {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
      %133 = llvm.fadd %132, %126 : vector<4xf32>
      llvm.store %133, %131 {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr
      llvm.return
    }
  }
  func.func @matmul(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>) {
    %c24 = arith.constant 24 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    gpu.launch_func  @matmul_module::@matmul blocks in (%c24, %c1, %c1) threads in (%c64, %c1, %c1)  args(%arg0 : memref<64x64xf16>, %arg1 : memref<64x96xf16>, %arg2 : memref<64x96xf32>)
    return
  }
}
