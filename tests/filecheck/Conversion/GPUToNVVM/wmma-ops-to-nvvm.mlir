// RUN: xgpu-opt %s --convert-gpu-to-nvvm | filecheck %s
// RUN: xgpu-opt %s --convert-gpu-to-nvvm=index-bitwidth=32 | filecheck %s --check-prefix=NARROW

!A = !gpu.mma_matrix<16x16xf16, "AOp">
!B = !gpu.mma_matrix<16x16xf16, "BOp">
!C = !gpu.mma_matrix<16x16xf32, "COp">
!H = !gpu.mma_matrix<16x16xf16, "COp">
!Tile = memref<64x48xf16, 3>

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @load_transposed
  // CHECK:      %[[ROW:.*]] = llvm.mul %arg7, %{{.*}} : i64
  // CHECK-NEXT: %[[AT:.*]] = llvm.add %[[ROW]], %{{.*}} : i64
  // CHECK-NEXT: %[[PTR:.*]] = llvm.getelementptr %{{.*}}[%[[AT]]] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, f16
  // CHECK-NEXT: %[[STRIDE:.*]] = llvm.mlir.constant(48 : index) : i32
  // CHECK-NEXT: nvvm.wmma.load %[[PTR]], %[[STRIDE]] {eltype = #nvvm.mma_type<f16>, frag = #nvvm.mma_frag<b>, k = 16 : i32, layout = #nvvm.mma_layout<col>, m = 16 : i32, n = 16 : i32}
  // NARROW-LABEL: llvm.func @load_transposed
  // NARROW: llvm.getelementptr {{.*}} : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
  func.func @load_transposed(%tile: !Tile, %i: index, %j: index) -> !B {
    %c16 = arith.constant 16 : index
    %column = arith.muli %j, %c16 : index
    %b = gpu.subgroup_mma_load_matrix %tile[%i, %column] {leadDimension = 48 : index, transpose} : !Tile -> !B
    return %b : !B
  }

  // CHECK-LABEL: llvm.func @unsigned_bytes
  // CHECK: nvvm.wmma.load {{.*}}mma_type<u8>, frag = #nvvm.mma_frag<a>, k = 16 : i32, {{.*}} m = 8 : i32, n = 32 : i32} : (!llvm.ptr) -> !llvm.struct<(i32)>
  // CHECK: nvvm.wmma.mma {{.*}} {eltypeA = #nvvm.mma_type<u8>, eltypeB = #nvvm.mma_type<s32>, {{.*}} m = 8 : i32, n = 32 : i32}
  func.func @unsigned_bytes(%in: memref<8x16xi8>, %i: index, %b: !gpu.mma_matrix<16x32xui8, "BOp">, %c: !gpu.mma_matrix<8x32xi32, "COp">) {
    %a = gpu.subgroup_mma_load_matrix %in[%i, %i] {leadDimension = 16 : index} : memref<8x16xi8> -> !gpu.mma_matrix<8x16xui8, "AOp">
    %d = gpu.subgroup_mma_compute %a, %b, %c : !gpu.mma_matrix<8x16xui8, "AOp">, !gpu.mma_matrix<16x32xui8, "BOp"> -> !gpu.mma_matrix<8x32xi32, "COp">
    return
  }

  // CHECK-LABEL: llvm.func @store_a_splat
  // CHECK-COUNT-8: llvm.insertvalue %arg7,
  // CHECK: nvvm.wmma.store {{.*}} {eltype = #nvvm.mma_type<f32>, k = 16 : i32, layout = #nvvm.mma_layout<row>, m = 16 : i32, n = 16 : i32} : !llvm.ptr, f32, f32, f32, f32, f32, f32, f32, f32
  func.func @store_a_splat(%out: memref<16x16xf32>, %x: f32, %i: index) {
    %c = gpu.subgroup_mma_constant_matrix %x : !C
    gpu.subgroup_mma_store_matrix %c, %out[%i, %i] {leadDimension = 16 : index} : !C, memref<16x16xf32>
    return
  }

  // With no load in sight, the op's own attributes give the layouts.
  // CHECK-LABEL: llvm.func @layouts_of_arguments
  // CHECK: nvvm.wmma.mma {{.*}} layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>
  func.func @layouts_of_arguments(%a: !A, %b: !B, %c: !C) -> !C {
    %d = gpu.subgroup_mma_compute %a, %b, %c {b_transpose} : !A, !B -> !C
    return %d : !C
  }

  // CHECK-LABEL: llvm.func @layouts_follow_the_loads
  // CHECK: ^bb1(%{{.*}}: i64, %{{.*}}: !llvm.struct<(vector<2xf16>, {{.*}}: !llvm.struct<(f32,
  // CHECK: nvvm.wmma.mma {{.*}} layoutA = #nvvm.mma_layout<col>, layoutB = #nvvm.mma_layout<col>
  // CHECK: llvm.br ^bb1
  func.func @layouts_follow_the_loads(%tile: !Tile, %i: index, %n: index, %start: !C) -> !C {
    %c0 = arith.constant 0 : index
    %first = gpu.subgroup_mma_load_matrix %tile[%i, %c0] {leadDimension = 48 : index, transpose} : !Tile -> !A
    %r:2 = scf.for %k = %i to %n step %n iter_args(%a = %first, %c = %start) -> (!A, !C) {
      %b = func.call @load_transposed(%tile, %k, %i) : (!Tile, index, index) -> !B
      %d = gpu.subgroup_mma_compute %a, %b, %c : !A, !B -> !C
      %next = gpu.subgroup_mma_elementwise negatef %a : (!A) -> !A
      scf.yield %next, %d : !A, !C
    }
    return %r#1 : !C
  }

  // CHECK-LABEL: llvm.func @elementwise
  // CHECK-COUNT-4: llvm.fsub {{.*}} : vector<2xf16>
  // CHECK: %[[LESS:.*]] = llvm.fcmp "olt" %[[X:.*]], %[[Y:.*]] : vector<2xf16>
  // CHECK-NEXT: %[[MIN:.*]] = llvm.select %[[LESS]], %[[X]], %[[Y]]
  // CHECK-NEXT: %[[UNORDERED:.*]] = llvm.fcmp "uno" %[[X]], %[[Y]]
  // CHECK-NEXT: %[[NAN:.*]] = llvm.mlir.constant(0x7E00 : f16) : vector<2xf16>
  // CHECK-NEXT: llvm.select %[[UNORDERED]], %[[NAN]], %[[MIN]]
  // CHECK: nvvm.wmma.store {{.*}}mma_type<f16>
  // CHECK: llvm.fpext {{.*}} : vector<8xf16> to vector<8xf32>
  // CHECK: nvvm.wmma.load {{.*}}mma_type<f32>
  func.func @elementwise(%x: !H, %y: !H) -> !C {
    %difference = gpu.subgroup_mma_elementwise subf %x, %y : (!H, !H) -> !H
    %least = gpu.subgroup_mma_elementwise minf %difference, %y : (!H, !H) -> !H
    %wide = gpu.subgroup_mma_elementwise extf %least : (!H) -> !C
    return %wide : !C
  }
}
