// RUN: xgpu-opt %s --convert-nvgpu-to-nvvm -o %t
// RUN: filecheck %s < %t
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %t -o /dev/null %}
// RUN: xgpu-opt %t --convert-gpu-to-nvvm=index-bitwidth=32 | filecheck %s --check-prefix=REST

// REST: llvm.func @halves
// REST-NOT: unrealized_conversion_cast
!Tile = memref<64x32xf16, #gpu.address_space<workgroup>>
!Ring = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 3>
!Line = memref<64xi32, 3>
!Box = memref<2x1x3x8x16xi8, 3>
!Panel = memref<64x64xbf16, 3>
!LineMap = !nvgpu.tensormap.descriptor<tensor = !Line, swizzle = none, l2promo = none, oob = zero, interleave = none>
!BoxMap = !nvgpu.tensormap.descriptor<tensor = !Box, swizzle = none, l2promo = l2promo_64b, oob = zero, interleave = none>
!PanelMap = !nvgpu.tensormap.descriptor<tensor = !Panel, swizzle = swizzle_128b, l2promo = none, oob = nan, interleave = none>
!A = !nvgpu.warpgroup.descriptor<tensor = memref<128x32xbf16, 3>>
!B = !nvgpu.warpgroup.descriptor<tensor = memref<32x8xbf16, 3>>
!C = !nvgpu.warpgroup.accumulator<fragmented = vector<128x8xf32>>
gpu.module @kernels {
  // CHECK: llvm.mlir.global internal @[[RING:__mbarrier.*]]() {addr_space = 3 : i32, alignment = 8 : i64} : !llvm.array<3 x i64>

  // CHECK-LABEL: func.func @halves
  // CHECK: builtin.unrealized_conversion_cast %arg0 : vector<4x2xf16> to !llvm.array<4 x vector<2xf16>>
  // CHECK: nvvm.mma.sync A[{{.*}}] B[{{.*}}] C[{{.*}}] {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
  // CHECK: %[[D:.*]] = builtin.unrealized_conversion_cast %{{.*}} : !llvm.array<2 x vector<2xf32>> to vector<2x2xf32>
  // CHECK: arith.addf %[[D]], %arg2
  func.func @halves(%a: vector<4x2xf16>, %b: vector<2x2xf16>, %c: vector<2x2xf32>) -> vector<2x2xf32> {
    %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 16]} : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
    %e = arith.addf %d, %c : vector<2x2xf32>
    return %e : vector<2x2xf32>
  }

  // CHECK-LABEL: func.func @bytes_wrap
  // CHECK-COUNT-6: llvm.bitcast %{{.*}} : vector<4xi8> to i32
  // CHECK: nvvm.mma.sync {{.*}} {intOverflowBehavior = #nvvm.mma_int_overflow<wrapped>, {{.*}} multiplicandBPtxType = #nvvm.mma_type<s8>
  // CHECK: nvvm.mma.sync
  func.func @bytes_wrap(%a: vector<4x4xi8>, %b: vector<2x4xi8>, %c: vector<2x2xi32>) -> vector<2x2xi32> {
    %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 32]} : (vector<4x4xi8>, vector<2x4xi8>, vector<2x2xi32>) -> vector<2x2xi32>
    %e = nvgpu.mma.sync(%a, %b, %d) {mmaShape = [16, 8, 32]} : (vector<4x4xi8>, vector<2x4xi8>, vector<2x2xi32>) -> vector<2x2xi32>
    return %e : vector<2x2xi32>
  }

  // CHECK-LABEL: func.func @other_floats
  // CHECK: nvvm.mma.sync {{.*}} multiplicandAPtxType = #nvvm.mma_type<bf16>, {{.*}} : (i32, i32, f32)
  // CHECK: nvvm.mma.sync {{.*}} multiplicandAPtxType = #nvvm.mma_type<tf32>, {{.*}} : (i32, i32, f32)
  // CHECK: nvvm.mma.sync {{.*}} : (f64, f64, f64) -> !llvm.struct<(f64, f64)>
  func.func @other_floats(%a: vector<2x2xbf16>, %b: vector<1x2xbf16>, %x: vector<2x1xf32>, %y: vector<1x1xf32>, %c: vector<2x2xf32>, %p: vector<1x1xf64>, %q: vector<1x2xf64>) {
    %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 8]} : (vector<2x2xbf16>, vector<1x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
    %e = nvgpu.mma.sync(%x, %y, %c) {mmaShape = [16, 8, 4], tf32Enabled} : (vector<2x1xf32>, vector<1x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>
    %f = nvgpu.mma.sync(%p, %p, %q) {mmaShape = [8, 8, 4]} : (vector<1x1xf64>, vector<1x1xf64>, vector<1x2xf64>) -> vector<1x2xf64>
    return
  }

  // CHECK-LABEL: func.func @ldmatrix
  // CHECK: nvvm.ldmatrix {{.*}} layout = #nvvm.mma_layout<col>, num = 4 : i32, {{.*}} -> !llvm.struct<(i32, i32, i32, i32)>
  // CHECK-COUNT-4: llvm.bitcast %{{.*}} : i32 to vector<2xf16>
  // CHECK: nvvm.ldmatrix {{.*}} layout = #nvvm.mma_layout<row>, num = 1 : i32, {{.*}} : (!llvm.ptr<3>) -> i32
  func.func @ldmatrix(%tile: !Tile, %i: index) {
    %four = nvgpu.ldmatrix %tile[%i, %i] {numTiles = 4 : i32, transpose = true} : !Tile -> vector<4x2xf16>
    %one = nvgpu.ldmatrix %tile[%i, %i] {numTiles = 1 : i32, transpose = false} : !Tile -> vector<1x2xf16>
    return
  }

  // CHECK-LABEL: func.func @copies
  // CHECK: %[[GLOBAL:.*]] = llvm.addrspacecast %{{.*}} : !llvm.ptr to !llvm.ptr<1>
  // CHECK-NEXT: nvvm.cp.async.shared.global %{{.*}}, %[[GLOBAL]], 8, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
  // CHECK: %[[TWO:.*]] = llvm.mlir.constant(2 : i32) : i32
  // CHECK-NEXT: %[[BYTES:.*]] = llvm.mul %{{.*}}, %[[TWO]] : i32
  // CHECK: nvvm.cp.async.shared.global %{{.*}}, %{{.*}}, 16, cache = cg, %[[BYTES]] : !llvm.ptr<3>, !llvm.ptr<1>, i32
  // CHECK: nvvm.cp.async.commit.group
  // CHECK: nvvm.cp.async.wait.group 2
  // CHECK: nvvm.cp.async.wait.group 0
  func.func @copies(%in: memref<?x?xf16>, %tile: !Tile, %i: index, %left: index) {
    %whole = nvgpu.device_async_copy %in[%i, %i], %tile[%i, %i], 4 : memref<?x?xf16> to !Tile
    %edge = nvgpu.device_async_copy %in[%i, %i], %tile[%i, %i], 8, %left {bypassL1} : memref<?x?xf16> to !Tile
    %group = nvgpu.device_async_create_group %whole, %edge
    nvgpu.device_async_wait %group {numGroups = 2 : i32}
    nvgpu.device_async_wait %group
    return
  }

  // CHECK-LABEL: func.func @sparse
  // CHECK: llvm.inline_asm has_side_effects asm_dialect = att "mma.sp.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16 {$0,$1},{$2,$3,$4,$5},{$6,$7,$8,$9},{$10,$11},$12,0x0;", "=r,=r,r,r,r,r,r,r,r,r,r,r,r"
  // CHECK: "mma.sp.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {$0,$1,$2,$3},{$4,$5},{$6,$7},{$8,$9,$10,$11},$12,0x1;", "=f,=f,=f,=f,r,r,r,r,f,f,f,f,r"
  // CHECK: "mma.sp.sync.aligned.m16n8k64.row.col.s32.s8.s8.s32 {$0,$1,$2,$3},{$4,$5,$6,$7},{$8,$9,$10,$11},{$12,$13,$14,$15},$16,0x0;"
  func.func @sparse(%h: vector<4x2xf16>, %g: vector<2x2xf16>, %b: vector<2x2xbf16>, %f: vector<2x2xf32>, %q: vector<4x4xi8>, %n: vector<2x2xi32>, %where: vector<2xi16>) {
    %0 = nvgpu.mma.sp.sync (%h, %h, %g) metadata (%where) {mmaShape = [16, 8, 32]} : (vector<4x2xf16>, vector<4x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>
    %1 = nvgpu.mma.sp.sync (%b, %b, %f) metadata (%where) {mmaShape = [16, 8, 16], sparsitySelector = 1 : i32} : (vector<2x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
    %2 = nvgpu.mma.sp.sync (%q, %q, %n) metadata (%where) {mmaShape = [16, 8, 64]} : (vector<4x4xi8>, vector<4x4xi8>, vector<2x2xi32>) -> vector<2x2xi32>
    return
  }

  // CHECK-LABEL: func.func @arrivals
  // CHECK: llvm.mlir.addressof @[[RING]] : !llvm.ptr<3>
  // CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}} -> !llvm.ptr<3>, i64
  // CHECK: nvvm.mbarrier.init %[[BARRIER]], %{{[0-9]+}} : !llvm.ptr<3>, i32
  // CHECK: %[[TOKEN:.*]] = nvvm.mbarrier.arrive %{{.*}} : !llvm.ptr<3> -> i64
  // CHECK: nvvm.mbarrier.arrive.nocomplete %{{.*}}, %{{.*}} : !llvm.ptr<3>, i32 -> i64
  // CHECK: nvvm.mbarrier.test.wait %{{.*}}, %{{.*}} : !llvm.ptr<3>, i64 -> i1
  // CHECK: llvm.ptrtoint %{{.*}} : !llvm.ptr<3> to i32
  func.func @arrivals(%stage: index, %count: index) -> (i1, i32) {
    %ring = nvgpu.mbarrier.create -> !Ring
    nvgpu.mbarrier.init %ring[%stage], %count : !Ring
    %token = nvgpu.mbarrier.arrive %ring[%stage] : !Ring -> !nvgpu.mbarrier.token
    %other = nvgpu.mbarrier.arrive.nocomplete %ring[%stage], %count : !Ring -> !nvgpu.mbarrier.token
    %done = nvgpu.mbarrier.test.wait %ring[%stage], %token : !Ring, !nvgpu.mbarrier.token
    %address = nvgpu.mbarrier.get %ring[%stage] : !Ring -> i32
    return %done, %address : i1, i32
  }

  // CHECK-LABEL: func.func @bytes_and_parity
  // CHECK: nvvm.mbarrier.init %{{.*}}, %{{.*}}, predicate = %arg3
  // CHECK: nvvm.mbarrier.arrive.expect_tx %{{[0-9]+}}, %{{[0-9]+}} : !llvm.ptr<3>, i32
  // CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %{{.*}}, predicate = %arg3
  // CHECK: %[[PARITY:.*]] = llvm.zext %arg4 : i1 to i32
  // CHECK: nvvm.mbarrier.try_wait.parity %{{.*}}, %[[PARITY]], %{{.*}} : !llvm.ptr<3>, i32, i32
  func.func @bytes_and_parity(%ring: !Ring, %stage: index, %n: index, %leads: i1, %odd: i1) {
    nvgpu.mbarrier.init %ring[%stage], %n, predicate = %leads : !Ring
    nvgpu.mbarrier.arrive.expect_tx %ring[%stage], %n : !Ring
    nvgpu.mbarrier.arrive.expect_tx %ring[%stage], %n, predicate = %leads : !Ring
    nvgpu.mbarrier.try_wait.parity %ring[%stage], %odd, %n : !Ring
    return
  }

  // CHECK-LABEL: func.func @tensor_loads
  // CHECK: %[[LINE:.*]] = llvm.addrspacecast %{{.*}} : !llvm.ptr<3> to !llvm.ptr<7>
  // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %[[LINE]], %{{.*}}, %{{.*}}, box[%{{[0-9]+}}] : !llvm.ptr<7>, !llvm.ptr
  // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} box[{{(%[0-9]+, ){4}%[0-9]+}}] predicate = %arg7 :
  // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} box[%{{[0-9]+}}] multicast_mask = %arg6 :
  func.func @tensor_loads(%lines: !LineMap, %boxes: !BoxMap, %line: !Line, %box: !Box, %ring: !Ring, %i: index, %peers: i16, %leads: i1) {
    nvgpu.tma.async.load %lines[%i], %ring[%i] to %line : !LineMap, !Ring -> !Line
    nvgpu.tma.async.load %boxes[%i, %i, %i, %i, %i], %ring[%i] to %box, predicate = %leads : !BoxMap, !Ring -> !Box
    nvgpu.tma.async.load %lines[%i], %ring[%i] to %line multicast_mask = %peers : !LineMap, !Ring -> !Line
    return
  }

  // CHECK-LABEL: func.func @tensor_stores
  // CHECK: nvvm.prefetch tensormap, %{{[0-9]+}} : !llvm.ptr
  // CHECK: nvvm.prefetch tensormap, %{{.*}}, predicate = %arg5
  // CHECK: %[[SIZE:.*]] = llvm.mlir.constant(128 : i32) : i32
  // CHECK: nvvm.fence.proxy.acquire <sys> %{{.*}}, %[[SIZE]]
  // CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta {{.*}} box[%{{[0-9]+}}] : !llvm.ptr, <3>
  // CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta {{.*}} box[{{(%[0-9]+, ){4}%[0-9]+}}], predicate = %arg5
  func.func @tensor_stores(%lines: !LineMap, %boxes: !BoxMap, %line: !Line, %box: !Box, %i: index, %leads: i1) {
    nvgpu.tma.prefetch.descriptor %lines : !LineMap
    nvgpu.tma.prefetch.descriptor %boxes, predicate = %leads : !BoxMap
    nvgpu.tma.fence.descriptor %lines : !LineMap
    nvgpu.tma.async.store %line to %lines[%i] : !Line -> !LineMap
    nvgpu.tma.async.store %box to %boxes[%i, %i, %i, %i, %i], predicate = %leads : !Box -> !BoxMap
    return
  }

  // The fields are a swizzle of 128 bytes, 1 << 62, and 1024 bytes for eight rows, 64 << 32.
  // CHECK-LABEL: func.func @descriptor
  // CHECK: %[[UNITS:.*]] = llvm.lshr
  // CHECK: llvm.mlir.constant(16383 : i32)
  // CHECK: llvm.and %[[UNITS]]
  // CHECK: llvm.mlir.constant(4611686293305294848 : i64)
  func.func @descriptor(%panel: !Panel, %map: !PanelMap) -> !nvgpu.warpgroup.descriptor<tensor = !Panel> {
    %d = nvgpu.warpgroup.generate.descriptor %panel, %map : !Panel, !PanelMap -> <tensor = !Panel>
    return %d : !nvgpu.warpgroup.descriptor<tensor = !Panel>
  }

  // Two blocks of 64 rows take two steps along K each. A thread has four elements of a block.
  // CHECK-LABEL: func.func @warpgroup_product
  // CHECK: llvm.mlir.constant(0.000000e+00 : f32)
  // CHECK: nvvm.wgmma.fence.aligned
  // CHECK-COUNT-4: nvvm.wgmma.mma_async {{.*}} <m = 64, n = 8, k = 16>, D[<f32>, <one>{{.*}}], A[<bf16>, <one>, <row>], B[<bf16>, <one>, <row>]
  // CHECK-NEXT: nvvm.wgmma.commit.group.sync.aligned
  // CHECK-NEXT: nvvm.wgmma.wait.group.sync.aligned 1
  // CHECK: nvvm.wgmma.wait.group.sync.aligned 0
  // CHECK-COUNT-8: llvm.store %{{.*}} : f32, !llvm.ptr
  // CHECK-NOT: llvm.store
  func.func @warpgroup_product(%a: !A, %b: !B, %out: memref<128x8xf32>) {
    %zero = nvgpu.warpgroup.mma.init.accumulator -> !C
    %sum = nvgpu.warpgroup.mma %a, %b, %zero {transposeB} : !A, !B, !C -> !C
    nvgpu.warpgroup.mma.store %sum, %out : !C to memref<128x8xf32>
    return
  }

  // CHECK-LABEL: func.func @reciprocals
  // CHECK-COUNT-6: nvvm.rcp.approx.ftz.f
  func.func @reciprocals(%x: vector<2x3xf32>) -> vector<2x3xf32> {
    %y = nvgpu.rcp %x {rounding = approx, ftz} : vector<2x3xf32>
    return %y : vector<2x3xf32>
  }
}

// The host function makes the map when it runs.
// CHECK-LABEL: func.func @host
// CHECK: nvgpu.tma.create.descriptor
func.func @host(%tensor: memref<*xi32>, %n: index) -> !LineMap {
  %map = nvgpu.tma.create.descriptor %tensor box[%n] : memref<*xi32> -> !LineMap
  return %map : !LineMap
}
