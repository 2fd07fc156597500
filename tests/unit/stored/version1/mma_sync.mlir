#map = affine_map<()[s0] -> (s0 mod 16)>
#map1 = affine_map<()[s0] -> ((s0 floordiv 16) * 8)>
#map2 = affine_map<()[s0] -> ((s0 floordiv 16) * 8 + 16)>
#map3 = affine_map<()[s0] -> (s0 mod 16 + 16)>
#map4 = affine_map<()[s0] -> ((s0 floordiv 16) * 8 + 32)>
#map5 = affine_map<()[s0] -> (s0 mod 16 + 32)>
#map6 = affine_map<()[s0] -> ((s0 floordiv 16) * 8 + 48)>
#map7 = affine_map<()[s0] -> (s0 mod 16 + 48)>
#map8 = affine_map<()[s0] -> (s0 floordiv 4)>
#map9 = affine_map<()[s0] -> (s0 * 2 - (s0 floordiv 4) * 8)>
#map10 = affine_map<()[s0] -> (s0 floordiv 4 + 8)>
#map11 = affine_map<()[s0] -> (s0 * 2 - (s0 floordiv 4) * 8 + 8)>
"builtin.module"() ({
  "gpu.module"() <{sym_name = "matmul_module"}> ({
    "gpu.func"() <{function_type = (memref<64x64xf16>, memref<64x96xf16>, memref<64x96xf32>) -> (), known_block_size = array<i32: 32, 1, 1>}> ({
    ^bb0(%arg3: memref<64x64xf16>, %arg4: memref<64x96xf16>, %arg5: memref<64x96xf32>):
      %3 = "arith.constant"() <{value = 4 : index}> : () -> index
      %4 = "arith.constant"() <{value = 16 : index}> : () -> index
      %5 = "arith.constant"() <{value = dense<0.000000e+00> : vector<2x2xf32>}> : () -> vector<2x2xf32>
      %6 = "arith.constant"() <{value = 8 : index}> : () -> index
      %7 = "arith.constant"() <{value = 12 : index}> : () -> index
      %8 = "arith.constant"() <{value = 2 : index}> : () -> index
      %9 = "arith.constant"() <{value = 32 : index}> : () -> index
      %10 = "arith.constant"() <{value = 48 : index}> : () -> index
      %11 = "arith.constant"() <{value = 0 : index}> : () -> index
      %12 = "arith.constant"() <{value = 64 : index}> : () -> index
      %13 = "arith.constant"() <{value = 2304 : index}> : () -> index
      %14 = "gpu.block_id"() <{dimension = #gpu<dim x>}> : () -> index
      %15 = "arith.remui"(%14, %3) : (index, index) -> index
      %16 = "arith.divui"(%14, %3) : (index, index) -> index
      %17 = "arith.muli"(%15, %4) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %18 = "arith.muli"(%16, %4) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %19 = "gpu.thread_id"() <{dimension = #gpu<dim x>}> : () -> index
      %20 = "memref.alloc"() <{alignment = 128 : i64, operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<5376xi8, #gpu.address_space<workgroup>>
      %21 = "memref.view"(%20, %11) : (memref<5376xi8, #gpu.address_space<workgroup>>, index) -> memref<16x72xf16, #gpu.address_space<workgroup>>
      %22 = "memref.view"(%20, %13) : (memref<5376xi8, #gpu.address_space<workgroup>>, index) -> memref<64x24xf16, #gpu.address_space<workgroup>>
      %23 = "arith.remui"(%19, %6) : (index, index) -> index
      %24 = "arith.muli"(%23, %6) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %25 = "arith.divui"(%19, %6) : (index, index) -> index
      %26 = "arith.addi"(%17, %25) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %27 = "vector.load"(%arg3, %26, %24) <{alignment = 16 : i64}> : (memref<64x64xf16>, index, index) -> vector<8xf16>
      %28 = "arith.addi"(%26, %3) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %29 = "vector.load"(%arg3, %28, %24) <{alignment = 16 : i64}> : (memref<64x64xf16>, index, index) -> vector<8xf16>
      %30 = "arith.addi"(%26, %6) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %31 = "vector.load"(%arg3, %30, %24) <{alignment = 16 : i64}> : (memref<64x64xf16>, index, index) -> vector<8xf16>
      %32 = "arith.addi"(%26, %7) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %33 = "vector.load"(%arg3, %32, %24) <{alignment = 16 : i64}> : (memref<64x64xf16>, index, index) -> vector<8xf16>
      "vector.store"(%27, %21, %25, %24) <{alignment = 16 : i64}> : (vector<8xf16>, memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      %34 = "arith.addi"(%25, %3) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      "vector.store"(%29, %21, %34, %24) <{alignment = 16 : i64}> : (vector<8xf16>, memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      %35 = "arith.addi"(%25, %6) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      "vector.store"(%31, %21, %35, %24) <{alignment = 16 : i64}> : (vector<8xf16>, memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      %36 = "arith.addi"(%25, %7) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      "vector.store"(%33, %21, %36, %24) <{alignment = 16 : i64}> : (vector<8xf16>, memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      %37 = "arith.remui"(%19, %8) : (index, index) -> index
      %38 = "arith.muli"(%37, %6) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %39 = "arith.divui"(%19, %8) : (index, index) -> index
      %40 = "arith.remui"(%39, %3) : (index, index) -> index
      %41 = "arith.muli"(%40, %8) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %42 = "arith.divui"(%39, %3) : (index, index) -> index
      %43 = "arith.remui"(%42, %8) : (index, index) -> index
      %44 = "arith.addi"(%41, %43) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %45 = "arith.divui"(%42, %8) : (index, index) -> index
      %46 = "arith.muli"(%45, %6) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %47 = "arith.addi"(%44, %46) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %48 = "arith.addi"(%18, %38) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %49 = "vector.load"(%arg4, %47, %48) <{alignment = 16 : i64}> : (memref<64x96xf16>, index, index) -> vector<8xf16>
      %50 = "arith.addi"(%47, %4) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %51 = "vector.load"(%arg4, %50, %48) <{alignment = 16 : i64}> : (memref<64x96xf16>, index, index) -> vector<8xf16>
      %52 = "arith.addi"(%47, %9) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %53 = "vector.load"(%arg4, %52, %48) <{alignment = 16 : i64}> : (memref<64x96xf16>, index, index) -> vector<8xf16>
      %54 = "arith.addi"(%47, %10) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
      %55 = "vector.load"(%arg4, %54, %48) <{alignment = 16 : i64}> : (memref<64x96xf16>, index, index) -> vector<8xf16>
      "vector.store"(%49, %22, %47, %38) <{alignment = 16 : i64}> : (vector<8xf16>, memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      "vector.store"(%51, %22, %50, %38) <{alignment = 16 : i64}> : (vector<8xf16>, memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      "vector.store"(%53, %22, %52, %38) <{alignment = 16 : i64}> : (vector<8xf16>, memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      "vector.store"(%55, %22, %54, %38) <{alignment = 16 : i64}> : (vector<8xf16>, memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> ()
      "gpu.barrier"() : () -> ()
      %56 = "gpu.lane_id"() : () -> index
      %57 = "affine.apply"(%56) <{map = #map}> : (index) -> index
      %58 = "affine.apply"(%56) <{map = #map1}> : (index) -> index
      %59 = "nvgpu.ldmatrix"(%21, %57, %58) <{numTiles = 4 : i32, transpose = false}> : (memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %60 = "gpu.lane_id"() : () -> index
      %61 = "affine.apply"(%60) <{map = #map}> : (index) -> index
      %62 = "affine.apply"(%60) <{map = #map1}> : (index) -> index
      %63 = "nvgpu.ldmatrix"(%22, %61, %62) <{numTiles = 4 : i32, transpose = true}> : (memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %64 = "vector.extract_strided_slice"(%63) <{offsets = [0, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %65 = "vector.extract_strided_slice"(%63) <{offsets = [2, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %66 = "nvgpu.mma.sync"(%59, %64, %5) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %67 = "nvgpu.mma.sync"(%59, %65, %5) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %68 = "gpu.lane_id"() : () -> index
      %69 = "affine.apply"(%68) <{map = #map}> : (index) -> index
      %70 = "affine.apply"(%68) <{map = #map2}> : (index) -> index
      %71 = "nvgpu.ldmatrix"(%21, %69, %70) <{numTiles = 4 : i32, transpose = false}> : (memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %72 = "gpu.lane_id"() : () -> index
      %73 = "affine.apply"(%72) <{map = #map3}> : (index) -> index
      %74 = "affine.apply"(%72) <{map = #map1}> : (index) -> index
      %75 = "nvgpu.ldmatrix"(%22, %73, %74) <{numTiles = 4 : i32, transpose = true}> : (memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %76 = "vector.extract_strided_slice"(%75) <{offsets = [0, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %77 = "vector.extract_strided_slice"(%75) <{offsets = [2, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %78 = "nvgpu.mma.sync"(%71, %76, %66) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %79 = "nvgpu.mma.sync"(%71, %77, %67) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %80 = "gpu.lane_id"() : () -> index
      %81 = "affine.apply"(%80) <{map = #map}> : (index) -> index
      %82 = "affine.apply"(%80) <{map = #map4}> : (index) -> index
      %83 = "nvgpu.ldmatrix"(%21, %81, %82) <{numTiles = 4 : i32, transpose = false}> : (memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %84 = "gpu.lane_id"() : () -> index
      %85 = "affine.apply"(%84) <{map = #map5}> : (index) -> index
      %86 = "affine.apply"(%84) <{map = #map1}> : (index) -> index
      %87 = "nvgpu.ldmatrix"(%22, %85, %86) <{numTiles = 4 : i32, transpose = true}> : (memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %88 = "vector.extract_strided_slice"(%87) <{offsets = [0, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %89 = "vector.extract_strided_slice"(%87) <{offsets = [2, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %90 = "nvgpu.mma.sync"(%83, %88, %78) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %91 = "nvgpu.mma.sync"(%83, %89, %79) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %92 = "gpu.lane_id"() : () -> index
      %93 = "affine.apply"(%92) <{map = #map}> : (index) -> index
      %94 = "affine.apply"(%92) <{map = #map6}> : (index) -> index
      %95 = "nvgpu.ldmatrix"(%21, %93, %94) <{numTiles = 4 : i32, transpose = false}> : (memref<16x72xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %96 = "gpu.lane_id"() : () -> index
      %97 = "affine.apply"(%96) <{map = #map7}> : (index) -> index
      %98 = "affine.apply"(%96) <{map = #map1}> : (index) -> index
      %99 = "nvgpu.ldmatrix"(%22, %97, %98) <{numTiles = 4 : i32, transpose = true}> : (memref<64x24xf16, #gpu.address_space<workgroup>>, index, index) -> vector<4x2xf16>
      %100 = "vector.extract_strided_slice"(%99) <{offsets = [0, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %101 = "vector.extract_strided_slice"(%99) <{offsets = [2, 0], sizes = [2, 2], strides = [1, 1]}> : (vector<4x2xf16>) -> vector<2x2xf16>
      %102 = "nvgpu.mma.sync"(%95, %100, %90) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %103 = "nvgpu.mma.sync"(%95, %101, %91) <{mmaShape = [16, 8, 16]}> : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      "gpu.barrier"() : () -> ()
      %104 = "memref.view"(%20, %11) : (memref<5376xi8, #gpu.address_space<workgroup>>, index) -> memref<16x20xf32, #gpu.address_space<workgroup>>
      %105 = "gpu.lane_id"() : () -> index
      %106 = "vector.extract"(%102) <{static_position = array<i64: 0>}> : (vector<2x2xf32>) -> vector<2xf32>
      %107 = "affine.apply"(%105) <{map = #map8}> : (index) -> index
      %108 = "affine.apply"(%105) <{map = #map9}> : (index) -> index
      "vector.store"(%106, %104, %107, %108) : (vector<2xf32>, memref<16x20xf32, #gpu.address_space<workgroup>>, index, index) -> ()
      %109 = "vector.extract"(%102) <{static_position = array<i64: 1>}> : (vector<2x2xf32>) -> vector<2xf32>
      %110 = "affine.apply"(%105) <{map = #map10}> : (index) -> index
      "vector.store"(%109, %104, %110, %108) : (vector<2xf32>, memref<16x20xf32, #gpu.address_space<workgroup>>, index, index) -> ()
      %111 = "vector.extract"(%103) <{static_position = array<i64: 0>}> : (vector<2x2xf32>) -> vector<2xf32>
      %112 = "affine.apply"(%105) <{map = #map11}> : (index) -> index
      "vector.store"(%111, %104, %107, %112) : (vector<2xf32>, memref<16x20xf32, #gpu.address_space<workgroup>>, index, index) -> ()
      %113 = "vector.extract"(%103) <{static_position = array<i64: 1>}> : (vector<2x2xf32>) -> vector<2xf32>
      "vector.store"(%113, %104, %110, %112) : (vector<2xf32>, memref<16x20xf32, #gpu.address_space<workgroup>>, index, index) -> ()
      "gpu.barrier"() : () -> ()
      "scf.for"(%11, %12, %9) ({
      ^bb0(%arg6: index):
        %114 = "arith.addi"(%19, %arg6) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
        %115 = "arith.divui"(%114, %3) : (index, index) -> index
        %116 = "arith.remui"(%114, %3) : (index, index) -> index
        %117 = "arith.muli"(%116, %3) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
        %118 = "vector.load"(%104, %115, %117) <{alignment = 16 : i64}> : (memref<16x20xf32, #gpu.address_space<workgroup>>, index, index) -> vector<4xf32>
        %119 = "arith.addi"(%17, %115) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
        %120 = "arith.addi"(%18, %117) <{overflowFlags = #arith.overflow<nsw>}> : (index, index) -> index
        %121 = "vector.load"(%arg5, %119, %120) <{alignment = 16 : i64}> : (memref<64x96xf32>, index, index) -> vector<4xf32>
        %122 = "arith.addf"(%121, %118) <{fastmath = #arith.fastmath<none>}> : (vector<4xf32>, vector<4xf32>) -> vector<4xf32>
        "vector.store"(%122, %arg5, %119, %120) <{alignment = 16 : i64}> : (vector<4xf32>, memref<64x96xf32>, index, index) -> ()
        "scf.yield"() : () -> ()
      }) : (index, index, index) -> ()
      "gpu.return"() : () -> ()
    }) {gpu.kernel, sym_name = "matmul", workgroup_attributions = 0 : i64} : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<64x64xf16>, memref<64x96xf16>, memref<64x96xf32>) -> (), sym_name = "matmul"}> ({
  ^bb0(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>):
    %0 = "arith.constant"() <{value = 24 : index}> : () -> index
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %2 = "arith.constant"() <{value = 32 : index}> : () -> index
    "gpu.launch_func"(%0, %1, %1, %2, %1, %1, %arg0, %arg1, %arg2) <{kernel = @matmul_module::@matmul, operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 3, 0>}> : (index, index, index, index, index, index, memref<64x64xf16>, memref<64x96xf16>, memref<64x96xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) {gpu.container_module} : () -> ()

