module attributes {gpu.container_module} {
  gpu.module @matmul_module [#nvvm.target<chip = "sm_80">] {
    llvm.mlir.global internal @__wg_matmul_0() {addr_space = 3 : i32, alignment = 128 : i64} : !llvm.array<5376 x i8>
    llvm.func @matmul(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr) attributes {gpu.kernel, gpu.known_block_size = array<i32: 32, 1, 1>, nvvm.kernel, nvvm.maxntid = array<i32: 32, 1, 1>} {
      %0 = llvm.mlir.constant(0 : index) : i32
      %1 = llvm.mlir.constant(64 : index) : i32
      %2 = llvm.mlir.constant(96 : index) : i32
      %3 = llvm.mlir.constant(15 : index) : i32
      %4 = llvm.mlir.constant(4 : index) : i32
      %5 = llvm.mlir.constant(8 : index) : i32
      %6 = llvm.mlir.constant(16 : index) : i32
      %7 = llvm.mlir.constant(32 : index) : i32
      %8 = llvm.mlir.constant(2 : index) : i32
      %9 = llvm.mlir.constant(dense<0.000000e+00> : vector<2xf32>) : vector<2xf32>
      %10 = llvm.mlir.constant(72 : index) : i32
      %11 = llvm.mlir.constant(24 : index) : i32
      %12 = llvm.mlir.constant(0 : i32) : i32
      %13 = llvm.mlir.constant(1 : i32) : i32
      %14 = llvm.mlir.constant(20 : index) : i32
      %15 = nvvm.read.ptx.sreg.ctaid.x : i32
      %16 = llvm.urem %15, %4 : i32
      %17 = llvm.udiv %15, %4 : i32
      %18 = llvm.mul %16, %6 overflow<nsw> : i32
      %19 = llvm.mul %17, %6 overflow<nsw> : i32
      %20 = nvvm.read.ptx.sreg.tid.x range <i32, 0, 32> : i32
      %21 = llvm.mlir.addressof @__wg_matmul_0 : !llvm.ptr<3>
      %22 = llvm.getelementptr %21[2304] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
      %23 = llvm.urem %20, %5 : i32
      %24 = llvm.mul %23, %5 overflow<nsw> : i32
      %25 = llvm.udiv %20, %5 : i32
      %26 = llvm.add %18, %25 overflow<nsw> : i32
      %27 = llvm.mul %26, %1 overflow<nsw> : i32
      %28 = llvm.add %27, %24 overflow<nsw> : i32
      %29 = llvm.getelementptr %arg0[%28] : (!llvm.ptr, i32) -> !llvm.ptr, f16
      %30 = llvm.load %29 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %31 = llvm.getelementptr %29[256] : (!llvm.ptr) -> !llvm.ptr, f16
      %32 = llvm.load %31 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %33 = llvm.getelementptr %29[512] : (!llvm.ptr) -> !llvm.ptr, f16
      %34 = llvm.load %33 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %35 = llvm.getelementptr %29[768] : (!llvm.ptr) -> !llvm.ptr, f16
      %36 = llvm.load %35 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %37 = llvm.mul %25, %10 overflow<nsw> : i32
      %38 = llvm.add %37, %24 overflow<nsw> : i32
      %39 = llvm.getelementptr %21[%38] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      llvm.store %30, %39 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %40 = llvm.getelementptr %39[288] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %32, %40 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %41 = llvm.getelementptr %39[576] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %34, %41 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %42 = llvm.getelementptr %39[864] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %36, %42 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %43 = llvm.urem %20, %8 : i32
      %44 = llvm.mul %43, %5 overflow<nsw> : i32
      %45 = llvm.udiv %20, %8 : i32
      %46 = llvm.urem %45, %4 : i32
      %47 = llvm.mul %46, %8 overflow<nsw> : i32
      %48 = llvm.udiv %45, %4 : i32
      %49 = llvm.urem %48, %8 : i32
      %50 = llvm.add %47, %49 overflow<nsw> : i32
      %51 = llvm.udiv %48, %8 : i32
      %52 = llvm.mul %51, %5 overflow<nsw> : i32
      %53 = llvm.add %50, %52 overflow<nsw> : i32
      %54 = llvm.add %19, %44 overflow<nsw> : i32
      %55 = llvm.mul %53, %2 overflow<nsw> : i32
      %56 = llvm.add %55, %54 overflow<nsw> : i32
      %57 = llvm.getelementptr %arg1[%56] : (!llvm.ptr, i32) -> !llvm.ptr, f16
      %58 = llvm.load %57 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %59 = llvm.getelementptr %57[1536] : (!llvm.ptr) -> !llvm.ptr, f16
      %60 = llvm.load %59 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %61 = llvm.getelementptr %57[3072] : (!llvm.ptr) -> !llvm.ptr, f16
      %62 = llvm.load %61 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %63 = llvm.getelementptr %57[4608] : (!llvm.ptr) -> !llvm.ptr, f16
      %64 = llvm.load %63 {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
      %65 = llvm.mul %53, %11 overflow<nsw> : i32
      %66 = llvm.add %65, %44 overflow<nsw> : i32
      %67 = llvm.getelementptr %22[%66] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      llvm.store %58, %67 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %68 = llvm.getelementptr %67[384] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %60, %68 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %69 = llvm.getelementptr %67[768] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %62, %69 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      %70 = llvm.getelementptr %67[1152] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      llvm.store %64, %70 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<3>
      nvvm.barrier0
      %71 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %72 = llvm.and %71, %3 : i32
      %73 = llvm.ashr %71, %4 : i32
      %74 = llvm.mul %73, %5 : i32
      %75 = llvm.mul %72, %10 overflow<nsw> : i32
      %76 = llvm.add %75, %74 overflow<nsw> : i32
      %77 = llvm.getelementptr %21[%76] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %78 = nvvm.ldmatrix %77 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<row>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %79 = llvm.extractvalue %78[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %80 = llvm.extractvalue %78[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %81 = llvm.extractvalue %78[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %82 = llvm.extractvalue %78[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %83 = llvm.bitcast %79 : i32 to vector<2xf16>
      %84 = llvm.bitcast %80 : i32 to vector<2xf16>
      %85 = llvm.bitcast %81 : i32 to vector<2xf16>
      %86 = llvm.bitcast %82 : i32 to vector<2xf16>
      %87 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %88 = llvm.and %87, %3 : i32
      %89 = llvm.ashr %87, %4 : i32
      %90 = llvm.mul %89, %5 : i32
      %91 = llvm.mul %88, %11 overflow<nsw> : i32
      %92 = llvm.add %91, %90 overflow<nsw> : i32
      %93 = llvm.getelementptr %22[%92] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %94 = nvvm.ldmatrix %93 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<col>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %95 = llvm.extractvalue %94[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %96 = llvm.extractvalue %94[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %97 = llvm.extractvalue %94[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %98 = llvm.extractvalue %94[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %99 = llvm.bitcast %95 : i32 to vector<2xf16>
      %100 = llvm.bitcast %96 : i32 to vector<2xf16>
      %101 = llvm.bitcast %97 : i32 to vector<2xf16>
      %102 = llvm.bitcast %98 : i32 to vector<2xf16>
      %103 = llvm.extractelement %9[%12 : i32] : vector<2xf32>
      %104 = llvm.extractelement %9[%13 : i32] : vector<2xf32>
      %105 = nvvm.mma.sync A[%83, %84, %85, %86]  B[%99, %100]  C[%103, %104, %103, %104]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %106 = llvm.extractvalue %105[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %107 = llvm.extractvalue %105[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %108 = llvm.extractvalue %105[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %109 = llvm.extractvalue %105[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %110 = nvvm.mma.sync A[%83, %84, %85, %86]  B[%101, %102]  C[%103, %104, %103, %104]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %111 = llvm.extractvalue %110[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %112 = llvm.extractvalue %110[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %113 = llvm.extractvalue %110[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %114 = llvm.extractvalue %110[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %115 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %116 = llvm.and %115, %3 : i32
      %117 = llvm.ashr %115, %4 : i32
      %118 = llvm.mul %117, %5 : i32
      %119 = llvm.mul %116, %10 overflow<nsw> : i32
      %120 = llvm.add %119, %118 overflow<nsw> : i32
      %121 = llvm.getelementptr %21[%120] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %122 = llvm.getelementptr %121[16] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %123 = nvvm.ldmatrix %122 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<row>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %124 = llvm.extractvalue %123[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %125 = llvm.extractvalue %123[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %126 = llvm.extractvalue %123[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %127 = llvm.extractvalue %123[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %128 = llvm.bitcast %124 : i32 to vector<2xf16>
      %129 = llvm.bitcast %125 : i32 to vector<2xf16>
      %130 = llvm.bitcast %126 : i32 to vector<2xf16>
      %131 = llvm.bitcast %127 : i32 to vector<2xf16>
      %132 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %133 = llvm.and %132, %3 : i32
      %134 = llvm.ashr %132, %4 : i32
      %135 = llvm.mul %134, %5 : i32
      %136 = llvm.mul %133, %11 overflow<nsw> : i32
      %137 = llvm.add %136, %135 overflow<nsw> : i32
      %138 = llvm.getelementptr %22[%137] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %139 = llvm.getelementptr %138[384] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %140 = nvvm.ldmatrix %139 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<col>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %141 = llvm.extractvalue %140[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %142 = llvm.extractvalue %140[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %143 = llvm.extractvalue %140[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %144 = llvm.extractvalue %140[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %145 = llvm.bitcast %141 : i32 to vector<2xf16>
      %146 = llvm.bitcast %142 : i32 to vector<2xf16>
      %147 = llvm.bitcast %143 : i32 to vector<2xf16>
      %148 = llvm.bitcast %144 : i32 to vector<2xf16>
      %149 = nvvm.mma.sync A[%128, %129, %130, %131]  B[%145, %146]  C[%106, %107, %108, %109]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %150 = llvm.extractvalue %149[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %151 = llvm.extractvalue %149[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %152 = llvm.extractvalue %149[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %153 = llvm.extractvalue %149[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %154 = nvvm.mma.sync A[%128, %129, %130, %131]  B[%147, %148]  C[%111, %112, %113, %114]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %155 = llvm.extractvalue %154[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %156 = llvm.extractvalue %154[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %157 = llvm.extractvalue %154[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %158 = llvm.extractvalue %154[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %159 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %160 = llvm.and %159, %3 : i32
      %161 = llvm.ashr %159, %4 : i32
      %162 = llvm.mul %161, %5 : i32
      %163 = llvm.mul %160, %10 overflow<nsw> : i32
      %164 = llvm.add %163, %162 overflow<nsw> : i32
      %165 = llvm.getelementptr %21[%164] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %166 = llvm.getelementptr %165[32] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %167 = nvvm.ldmatrix %166 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<row>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %168 = llvm.extractvalue %167[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %169 = llvm.extractvalue %167[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %170 = llvm.extractvalue %167[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %171 = llvm.extractvalue %167[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %172 = llvm.bitcast %168 : i32 to vector<2xf16>
      %173 = llvm.bitcast %169 : i32 to vector<2xf16>
      %174 = llvm.bitcast %170 : i32 to vector<2xf16>
      %175 = llvm.bitcast %171 : i32 to vector<2xf16>
      %176 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %177 = llvm.and %176, %3 : i32
      %178 = llvm.ashr %176, %4 : i32
      %179 = llvm.mul %178, %5 : i32
      %180 = llvm.mul %177, %11 overflow<nsw> : i32
      %181 = llvm.add %180, %179 overflow<nsw> : i32
      %182 = llvm.getelementptr %22[%181] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %183 = llvm.getelementptr %182[768] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %184 = nvvm.ldmatrix %183 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<col>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %185 = llvm.extractvalue %184[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %186 = llvm.extractvalue %184[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %187 = llvm.extractvalue %184[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %188 = llvm.extractvalue %184[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %189 = llvm.bitcast %185 : i32 to vector<2xf16>
      %190 = llvm.bitcast %186 : i32 to vector<2xf16>
      %191 = llvm.bitcast %187 : i32 to vector<2xf16>
      %192 = llvm.bitcast %188 : i32 to vector<2xf16>
      %193 = nvvm.mma.sync A[%172, %173, %174, %175]  B[%189, %190]  C[%150, %151, %152, %153]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %194 = llvm.extractvalue %193[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %195 = llvm.extractvalue %193[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %196 = llvm.extractvalue %193[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %197 = llvm.extractvalue %193[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %198 = nvvm.mma.sync A[%172, %173, %174, %175]  B[%191, %192]  C[%155, %156, %157, %158]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %199 = llvm.extractvalue %198[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %200 = llvm.extractvalue %198[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %201 = llvm.extractvalue %198[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %202 = llvm.extractvalue %198[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %203 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %204 = llvm.and %203, %3 : i32
      %205 = llvm.ashr %203, %4 : i32
      %206 = llvm.mul %205, %5 : i32
      %207 = llvm.mul %204, %10 overflow<nsw> : i32
      %208 = llvm.add %207, %206 overflow<nsw> : i32
      %209 = llvm.getelementptr %21[%208] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %210 = llvm.getelementptr %209[48] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %211 = nvvm.ldmatrix %210 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<row>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %212 = llvm.extractvalue %211[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %213 = llvm.extractvalue %211[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %214 = llvm.extractvalue %211[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %215 = llvm.extractvalue %211[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %216 = llvm.bitcast %212 : i32 to vector<2xf16>
      %217 = llvm.bitcast %213 : i32 to vector<2xf16>
      %218 = llvm.bitcast %214 : i32 to vector<2xf16>
      %219 = llvm.bitcast %215 : i32 to vector<2xf16>
      %220 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %221 = llvm.and %220, %3 : i32
      %222 = llvm.ashr %220, %4 : i32
      %223 = llvm.mul %222, %5 : i32
      %224 = llvm.mul %221, %11 overflow<nsw> : i32
      %225 = llvm.add %224, %223 overflow<nsw> : i32
      %226 = llvm.getelementptr %22[%225] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
      %227 = llvm.getelementptr %226[1152] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f16
      %228 = nvvm.ldmatrix %227 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<col>, num = 4 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
      %229 = llvm.extractvalue %228[0] : !llvm.struct<(i32, i32, i32, i32)> 
      %230 = llvm.extractvalue %228[1] : !llvm.struct<(i32, i32, i32, i32)> 
      %231 = llvm.extractvalue %228[2] : !llvm.struct<(i32, i32, i32, i32)> 
      %232 = llvm.extractvalue %228[3] : !llvm.struct<(i32, i32, i32, i32)> 
      %233 = llvm.bitcast %229 : i32 to vector<2xf16>
      %234 = llvm.bitcast %230 : i32 to vector<2xf16>
      %235 = llvm.bitcast %231 : i32 to vector<2xf16>
      %236 = llvm.bitcast %232 : i32 to vector<2xf16>
      %237 = nvvm.mma.sync A[%216, %217, %218, %219]  B[%233, %234]  C[%194, %195, %196, %197]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %238 = llvm.extractvalue %237[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %239 = llvm.extractvalue %237[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %240 = llvm.extractvalue %237[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %241 = llvm.extractvalue %237[3] : !llvm.struct<(f32, f32, f32, f32)> 
      %242 = nvvm.mma.sync A[%216, %217, %218, %219]  B[%235, %236]  C[%199, %200, %201, %202]  {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
      %243 = llvm.extractvalue %242[0] : !llvm.struct<(f32, f32, f32, f32)> 
      %244 = llvm.extractvalue %242[1] : !llvm.struct<(f32, f32, f32, f32)> 
      %245 = llvm.extractvalue %242[2] : !llvm.struct<(f32, f32, f32, f32)> 
      %246 = llvm.extractvalue %242[3] : !llvm.struct<(f32, f32, f32, f32)> 
      nvvm.barrier0
      %247 = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
      %248 = llvm.ashr %247, %8 : i32
      %249 = llvm.mul %247, %8 : i32
      %250 = llvm.mul %248, %5 : i32
      %251 = llvm.sub %249, %250 : i32
      %252 = llvm.mul %248, %14 overflow<nsw> : i32
      %253 = llvm.add %252, %251 overflow<nsw> : i32
      %254 = llvm.getelementptr %21[%253] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
      %255 = llvm.mlir.poison : vector<2xf32>
      %256 = llvm.insertelement %238, %255[%12 : i32] : vector<2xf32>
      %257 = llvm.insertelement %239, %256[%13 : i32] : vector<2xf32>
      llvm.store %257, %254 {alignment = 4 : i64} : vector<2xf32>, !llvm.ptr<3>
      %258 = llvm.getelementptr %254[160] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f32
      %259 = llvm.insertelement %240, %255[%12 : i32] : vector<2xf32>
      %260 = llvm.insertelement %241, %259[%13 : i32] : vector<2xf32>
      llvm.store %260, %258 {alignment = 4 : i64} : vector<2xf32>, !llvm.ptr<3>
      %261 = llvm.getelementptr %254[8] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f32
      %262 = llvm.insertelement %243, %255[%12 : i32] : vector<2xf32>
      %263 = llvm.insertelement %244, %262[%13 : i32] : vector<2xf32>
      llvm.store %263, %261 {alignment = 4 : i64} : vector<2xf32>, !llvm.ptr<3>
      %264 = llvm.getelementptr %254[168] : (!llvm.ptr<3>) -> !llvm.ptr<3>, f32
      %265 = llvm.insertelement %245, %255[%12 : i32] : vector<2xf32>
      %266 = llvm.insertelement %246, %265[%13 : i32] : vector<2xf32>
      llvm.store %266, %264 {alignment = 4 : i64} : vector<2xf32>, !llvm.ptr<3>
      nvvm.barrier0
      llvm.br ^bb1(%0 : i32)
    ^bb1(%267: i32):  // 2 preds: ^bb0, ^bb2
      %268 = llvm.icmp "slt" %267, %1 : i32
      llvm.cond_br %268, ^bb2, ^bb3
    ^bb2:  // pred: ^bb1
      %269 = llvm.add %20, %267 overflow<nsw> : i32
      %270 = llvm.udiv %269, %4 : i32
      %271 = llvm.urem %269, %4 : i32
      %272 = llvm.mul %271, %4 overflow<nsw> : i32
      %273 = llvm.mul %270, %14 overflow<nsw> : i32
      %274 = llvm.add %273, %272 overflow<nsw> : i32
      %275 = llvm.getelementptr %21[%274] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
      %276 = llvm.load %275 {alignment = 16 : i64} : !llvm.ptr<3> -> vector<4xf32>
      %277 = llvm.add %18, %270 overflow<nsw> : i32
      %278 = llvm.add %19, %272 overflow<nsw> : i32
      %279 = llvm.mul %277, %2 overflow<nsw> : i32
      %280 = llvm.add %279, %278 overflow<nsw> : i32
      %281 = llvm.getelementptr %arg2[%280] : (!llvm.ptr, i32) -> !llvm.ptr, f32
      %282 = llvm.load %281 {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
      %283 = llvm.fadd %282, %276 : vector<4xf32>
      llvm.store %283, %281 {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr
      %284 = llvm.add %267, %7 overflow<nsw> : i32
      llvm.br ^bb1(%284 : i32)
    ^bb3:  // pred: ^bb1
      llvm.return
    }
  }
  func.func @matmul(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>) {
    %c24 = arith.constant 24 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    gpu.launch_func  @matmul_module::@matmul blocks in (%c24, %c1, %c1) threads in (%c32, %c1, %c1)  args(%arg0 : memref<64x64xf16>, %arg1 : memref<64x96xf16>, %arg2 : memref<64x96xf32>)
    return
  }
}
