builtin.module attributes {gpu.container_module} {
  gpu.module @matmul_module {
    gpu.func @matmul(%a: memref<64x64xf16>, %b: memref<64x96xf16>, %c: memref<64x96xf32>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %0 = arith.constant 4 : index
      %1 = arith.constant 16 : index
      %2 = arith.constant dense<0.000000e+00> : vector<16x16xf32>
      %3 = arith.constant 8 : index
      %4 = arith.constant 12 : index
      %5 = arith.constant 2 : index
      %6 = arith.constant 32 : index
      %7 = arith.constant 48 : index
      %8 = arith.constant 0.000000e+00 : f16
      %9 = arith.constant 0 : index
      %10 = arith.constant 64 : index
      %11 = gpu.block_id x
      %12 = arith.remui %11, %0 : index
      %13 = arith.divui %11, %0 : index
      %14 = arith.muli %12, %1 overflow<nsw> : index
      %15 = arith.muli %13, %1 overflow<nsw> : index
      %16 = gpu.thread_id x
      %17 = memref.alloc() {alignment = 16 : i64} : memref<16x64xf16, #gpu.address_space<workgroup>>
      %18 = memref.alloc() {alignment = 16 : i64} : memref<64x16xf16, #gpu.address_space<workgroup>>
      %19 = arith.remui %16, %3 : index
      %20 = arith.muli %19, %3 overflow<nsw> : index
      %21 = arith.divui %16, %3 : index
      %22 = arith.addi %14, %21 overflow<nsw> : index
      %23 = vector.load %a[%22, %20] {alignment = 16 : i64} : memref<64x64xf16>, vector<8xf16>
      %24 = arith.addi %22, %0 overflow<nsw> : index
      %25 = vector.load %a[%24, %20] {alignment = 16 : i64} : memref<64x64xf16>, vector<8xf16>
      %26 = arith.addi %22, %3 overflow<nsw> : index
      %27 = vector.load %a[%26, %20] {alignment = 16 : i64} : memref<64x64xf16>, vector<8xf16>
      %28 = arith.addi %22, %4 overflow<nsw> : index
      %29 = vector.load %a[%28, %20] {alignment = 16 : i64} : memref<64x64xf16>, vector<8xf16>
      vector.store %23, %17[%21, %20] {alignment = 16 : i64} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      %30 = arith.addi %21, %0 overflow<nsw> : index
      vector.store %25, %17[%30, %20] {alignment = 16 : i64} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      %31 = arith.addi %21, %3 overflow<nsw> : index
      vector.store %27, %17[%31, %20] {alignment = 16 : i64} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      %32 = arith.addi %21, %4 overflow<nsw> : index
      vector.store %29, %17[%32, %20] {alignment = 16 : i64} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      %33 = arith.remui %16, %5 : index
      %34 = arith.muli %33, %3 overflow<nsw> : index
      %35 = arith.divui %16, %5 : index
      %36 = arith.remui %35, %0 : index
      %37 = arith.muli %36, %5 overflow<nsw> : index
      %38 = arith.divui %35, %0 : index
      %39 = arith.remui %38, %5 : index
      %40 = arith.addi %37, %39 overflow<nsw> : index
      %41 = arith.divui %38, %5 : index
      %42 = arith.muli %41, %3 overflow<nsw> : index
      %43 = arith.addi %40, %42 overflow<nsw> : index
      %44 = arith.addi %15, %34 overflow<nsw> : index
      %45 = vector.load %b[%43, %44] {alignment = 16 : i64} : memref<64x96xf16>, vector<8xf16>
      %46 = arith.addi %43, %1 overflow<nsw> : index
      %47 = vector.load %b[%46, %44] {alignment = 16 : i64} : memref<64x96xf16>, vector<8xf16>
      %48 = arith.addi %43, %6 overflow<nsw> : index
      %49 = vector.load %b[%48, %44] {alignment = 16 : i64} : memref<64x96xf16>, vector<8xf16>
      %50 = arith.addi %43, %7 overflow<nsw> : index
      %51 = vector.load %b[%50, %44] {alignment = 16 : i64} : memref<64x96xf16>, vector<8xf16>
      vector.store %45, %18[%43, %34] {alignment = 16 : i64} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      vector.store %47, %18[%46, %34] {alignment = 16 : i64} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      vector.store %49, %18[%48, %34] {alignment = 16 : i64} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      vector.store %51, %18[%50, %34] {alignment = 16 : i64} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<8xf16>
      gpu.barrier
      %52 = vector.transfer_read %17[%9, %9], %8 {in_bounds = [true, true]} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %53 = vector.transfer_read %18[%9, %9], %8 {in_bounds = [true, true]} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %54 = vector.contract {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %52, %53, %2 {xgpu.instruction = "mma.sync.m16n8k16.f16"} : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
      %55 = vector.transfer_read %17[%9, %1], %8 {in_bounds = [true, true]} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %56 = vector.transfer_read %18[%1, %9], %8 {in_bounds = [true, true]} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %57 = vector.contract {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %55, %56, %54 {xgpu.instruction = "mma.sync.m16n8k16.f16"} : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
      %58 = vector.transfer_read %17[%9, %6], %8 {in_bounds = [true, true]} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %59 = vector.transfer_read %18[%6, %9], %8 {in_bounds = [true, true]} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %60 = vector.contract {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %58, %59, %57 {xgpu.instruction = "mma.sync.m16n8k16.f16"} : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
      %61 = vector.transfer_read %17[%9, %7], %8 {in_bounds = [true, true]} : memref<16x64xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %62 = vector.transfer_read %18[%7, %9], %8 {in_bounds = [true, true]} : memref<64x16xf16, #gpu.address_space<workgroup>>, vector<16x16xf16>
      %63 = vector.contract {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %61, %62, %60 {xgpu.instruction = "mma.sync.m16n8k16.f16"} : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
      gpu.barrier
      memref.dealloc %18 : memref<64x16xf16, #gpu.address_space<workgroup>>
      memref.dealloc %17 : memref<16x64xf16, #gpu.address_space<workgroup>>
      %64 = memref.alloc() {alignment = 16 : i64} : memref<16x16xf32, #gpu.address_space<workgroup>>
      vector.transfer_write %63, %64[%9, %9] {in_bounds = [true, true]} : vector<16x16xf32>, memref<16x16xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      scf.for %65 = %9 to %10 step %6 {
        %66 = arith.addi %16, %65 overflow<nsw> : index
        %67 = arith.divui %66, %0 : index
        %68 = arith.remui %66, %0 : index
        %69 = arith.muli %68, %0 overflow<nsw> : index
        %70 = vector.load %64[%67, %69] {alignment = 16 : i64} : memref<16x16xf32, #gpu.address_space<workgroup>>, vector<4xf32>
        %71 = arith.addi %14, %67 overflow<nsw> : index
        %72 = arith.addi %15, %69 overflow<nsw> : index
        %73 = vector.load %c[%71, %72] {alignment = 16 : i64} : memref<64x96xf32>, vector<4xf32>
        %74 = arith.addf %73, %70 : vector<4xf32>
        vector.store %74, %c[%71, %72] {alignment = 16 : i64} : memref<64x96xf32>, vector<4xf32>
      }
      memref.dealloc %64 : memref<16x16xf32, #gpu.address_space<workgroup>>
      gpu.return
    }
  }
  func.func @matmul(%a: memref<64x64xf16>, %b: memref<64x96xf16>, %c: memref<64x96xf32>) {
    %0 = arith.constant 24 : index
    %1 = arith.constant 1 : index
    %2 = arith.constant 32 : index
    gpu.launch_func @matmul_module::@matmul blocks in (%0, %1, %1) threads in (%2, %1, %1) args(%a : memref<64x64xf16>, %b : memref<64x96xf16>, %c : memref<64x96xf32>)
    func.return
  }
}

