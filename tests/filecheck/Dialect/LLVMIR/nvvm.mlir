// RUN: xgpu-opt %s | filecheck %s
// RUN: xdsl-opt %s --print-op-generic | xgpu-opt | filecheck %s
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s -o %t && xgpu-opt %s | mlir-opt-22 | diff - %t %}
// RUN: %if mlir-opt-22 %{ xgpu-opt %t --mlir-print-op-generic | mlir-opt-22 | diff - %t %}
// RUN: %if mlir-opt-22 %{ mlir-opt-22 %s --mlir-print-op-generic | xgpu-opt | mlir-opt-22 | diff - %t %}
// RUN: %if llvmlite %{ xgpu-opt %s | xdsl-opt -t 'ptx{chip="sm_90"}' -o %t.ptx && filecheck %s --check-prefix=PTX < %t.ptx %}
// RUN: %if llvmlite && ptxas %{ ptxas -arch=sm_90a --warning-as-error %t.ptx -o %t.cubin %}

// PTX: .version 8.6
// PTX: .target sm_90a

// CHECK-LABEL: @barriers(
// PTX-LABEL: .entry barriers(
llvm.func @barriers(%bar: !llvm.ptr<3>, %generic: !llvm.ptr, %n: i32, %p: i1) attributes {nvvm.kernel} {
  // CHECK-NEXT: nvvm.mbarrier.init %arg0, %arg2, predicate = %arg3 : !llvm.ptr<3>, i32, i1
  // PTX: @%p{{[0-9]+}} mbarrier.init.shared.b64 [%r{{[0-9]+}}], %r
  nvvm.mbarrier.init %bar, %n, predicate = %p : !llvm.ptr<3>, i32, i1
  // CHECK-NEXT: nvvm.fence.mbarrier.init
  // PTX: fence.mbarrier_init.release.cluster;
  nvvm.fence.mbarrier.init
  // CHECK-NEXT: %0 = nvvm.mbarrier.arrive %arg1 : !llvm.ptr -> i64
  // PTX: mbarrier.arrive.b64 %rd{{[0-9]+}}, [%rd
  %token = nvvm.mbarrier.arrive %generic : !llvm.ptr -> i64
  // CHECK-NEXT: nvvm.mbarrier.arrive.nocomplete %arg0, %arg2 : !llvm.ptr<3>, i32 -> i64
  // PTX: mbarrier.arrive.noComplete.shared.b64 %rd
  %other = nvvm.mbarrier.arrive.nocomplete %bar, %n : !llvm.ptr<3>, i32 -> i64
  // CHECK-NEXT: nvvm.mbarrier.arrive.expect_tx %arg0, %arg2, predicate = %arg3 : !llvm.ptr<3>, i32, i1
  // PTX: mbarrier.arrive.expect_tx.shared.b64 _, [%r
  nvvm.mbarrier.arrive.expect_tx %bar, %n, predicate = %p : !llvm.ptr<3>, i32, i1
  // CHECK-NEXT: %2 = nvvm.mapa %arg0, %arg2 : !llvm.ptr<3> -> !llvm.ptr<7>
  // PTX: mapa.shared::cluster.u32 [[REMOTE:%r[0-9]+]], %r
  %remote = nvvm.mapa %bar, %n : !llvm.ptr<3> -> !llvm.ptr<7>
  // CHECK-NEXT: nvvm.mbarrier.arrive %2 : !llvm.ptr<7>
  // PTX: mbarrier.arrive.shared::cluster.b64 _, [[[REMOTE]]];
  nvvm.mbarrier.arrive %remote : !llvm.ptr<7>
  // CHECK-NEXT: nvvm.mbarrier.arrive %2, %arg2 {relaxed = true, scope = #nvvm.mem_scope<cluster>} : !llvm.ptr<7>
  // PTX: mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [[[REMOTE]]], %r
  nvvm.mbarrier.arrive %remote, %n {scope = #nvvm.mem_scope<cluster>, relaxed = true} : !llvm.ptr<7>
  // CHECK-NEXT: nvvm.mbarrier.test.wait %arg0, %0 : !llvm.ptr<3>, i64 -> i1
  // PTX: mbarrier.test_wait.shared.b64 %p
  %ended = nvvm.mbarrier.test.wait %bar, %token : !llvm.ptr<3>, i64 -> i1
  // CHECK-NEXT: nvvm.mbarrier.try_wait %arg0, %arg2, %arg2 {scope = #nvvm.mem_scope<cluster>} : !llvm.ptr<3>, i32, i32 -> i1
  // PTX: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p
  %waited = nvvm.mbarrier.try_wait %bar, %n, %n {scope = #nvvm.mem_scope<cluster>} : !llvm.ptr<3>, i32, i32 -> i1
  // CHECK-NEXT: nvvm.mbarrier.try_wait.parity %arg0, %arg2, %arg2 : !llvm.ptr<3>, i32, i32
  // PTX: mbarrier.try_wait.parity.shared.b64 done,
  // PTX-NEXT: @!done bra wait;
  nvvm.mbarrier.try_wait.parity %bar, %n, %n : !llvm.ptr<3>, i32, i32
  // CHECK-NEXT: nvvm.mbarrier.inval %arg0 : !llvm.ptr<3>
  // PTX: mbarrier.inval.shared.b64
  nvvm.mbarrier.inval %bar : !llvm.ptr<3>
  llvm.return
}

// CHECK-LABEL: @copies(
// PTX-LABEL: .entry copies(
llvm.func @copies(%tile: !llvm.ptr<3>, %map: !llvm.ptr, %i: i32, %mask: i16, %hint: i64, %p: i1) attributes {nvvm.kernel} {
  // CHECK-NEXT: nvvm.prefetch tensormap, %arg1, predicate = %arg5 : !llvm.ptr, i1
  // PTX: prefetch.tensormap [%rd
  nvvm.prefetch tensormap, %map, predicate = %p : !llvm.ptr, i1
  // CHECK-NEXT: nvvm.fence.proxy.acquire <sys> %arg1, %arg2
  // PTX: fence.proxy.tensormap::generic.acquire.sys [%rd{{[0-9]+}}], 128;
  nvvm.fence.proxy.acquire <sys> %map, %i
  // CHECK-NEXT: nvvm.cp.async.bulk.tensor.shared.cluster.global %arg0, %arg1, %arg0, box[%arg2] {isCTAOnly = true} : !llvm.ptr<3>, !llvm.ptr
  // PTX: cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%r
  nvvm.cp.async.bulk.tensor.shared.cluster.global %tile, %map, %tile, box[%i] {isCTAOnly = true} : !llvm.ptr<3>, !llvm.ptr
  %in_cluster = llvm.addrspacecast %tile : !llvm.ptr<3> to !llvm.ptr<7>
  // CHECK: box[%arg2, %arg2] multicast_mask = %arg3 l2_cache_hint = %arg4 predicate = %arg5 :
  // PTX: cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.L2::cache_hint
  nvvm.cp.async.bulk.tensor.shared.cluster.global %in_cluster, %map, %tile, box[%i, %i] multicast_mask = %mask l2_cache_hint = %hint predicate = %p : !llvm.ptr<7>, !llvm.ptr
  // CHECK-NEXT: nvvm.stmatrix %arg0, %arg2, %arg2 {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<col>, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : !llvm.ptr<3>, i32, i32
  // PTX: stmatrix.sync.aligned.m8n8.x2.trans.shared.b16
  nvvm.stmatrix %tile, %i, %i {layout = #nvvm.mma_layout<col>, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>} : !llvm.ptr<3>, i32, i32
  // CHECK-NEXT: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
  // PTX: fence.proxy.async.shared::cta;
  nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
  // CHECK-NEXT: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
  // PTX: fence.proxy.async;
  nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
  // CHECK-NEXT: nvvm.cp.async.bulk.tensor.global.shared.cta %arg1, %arg0, box[%arg2, %arg2, %arg2], predicate = %arg5 : !llvm.ptr, <3>
  // PTX: cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%rd
  nvvm.cp.async.bulk.tensor.global.shared.cta %map, %tile, box[%i, %i, %i], predicate = %p : !llvm.ptr, !llvm.ptr<3>
  // CHECK-NEXT: nvvm.cp.async.bulk.commit.group
  // PTX: cp.async.bulk.commit_group;
  nvvm.cp.async.bulk.commit.group
  // CHECK-NEXT: nvvm.cp.async.bulk.wait_group 1 {read}
  // PTX: cp.async.bulk.wait_group.read 1;
  nvvm.cp.async.bulk.wait_group 1 {read}
  llvm.return
}

// CHECK-LABEL: @roles(
// PTX-LABEL: .entry roles(
// PTX: .minnctapersm 1
llvm.func @roles(%out: !llvm.ptr) attributes {nvvm.kernel, nvvm.reqntid = array<i32: 384>} {
  // CHECK-NEXT: nvvm.setmaxregister  decrease 40
  // PTX: setmaxnreg.dec.sync.aligned.u32 40;
  nvvm.setmaxregister decrease 40
  // CHECK-NEXT: %0 = nvvm.read.ptx.sreg.cluster.ctarank : i32
  // PTX: %cluster_ctarank
  %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
  %n = llvm.mlir.constant(128 : i32) : i32
  // CHECK: nvvm.barrier id = %0 number_of_threads = %1
  // PTX: bar.sync %r{{[0-9]+}}, 128;
  nvvm.barrier id = %rank number_of_threads = %n
  // CHECK-NEXT: nvvm.barrier.arrive id = %0 number_of_threads = %1
  // PTX: bar.arrive %r{{[0-9]+}}, 128;
  nvvm.barrier.arrive id = %rank number_of_threads = %n
  // CHECK-NEXT: nvvm.barrier
  // PTX: bar.sync 0;
  nvvm.barrier
  // CHECK-NEXT: nvvm.cluster.arrive.relaxed {aligned}
  // PTX: barrier.cluster.arrive.relaxed.aligned;
  nvvm.cluster.arrive.relaxed {aligned}
  // CHECK-NEXT: nvvm.cluster.wait
  // PTX: barrier.cluster.wait;
  nvvm.cluster.wait
  // CHECK-NEXT: nvvm.elect.sync -> i1
  // PTX: elect.sync _|%p{{[0-9]+}}, 0xffffffff;
  %leads = nvvm.elect.sync -> i1
  llvm.store %leads, %out : i1, !llvm.ptr
  llvm.return
}

!floats = !llvm.struct<(f32, f32, f32, f32)>
!integers = !llvm.struct<(i32, i32, i32, i32)>

// CHECK-LABEL: @products(
// PTX-LABEL: .entry products(
llvm.func @products(%a: i64, %b: i64, %out: !llvm.ptr) attributes {nvvm.kernel} {
  %f = llvm.mlir.undef : !floats
  %i = llvm.mlir.zero : !integers
  // CHECK: nvvm.wgmma.fence.aligned
  // PTX: wgmma.fence.sync.aligned;
  nvvm.wgmma.fence.aligned
  // CHECK-NEXT: nvvm.wgmma.mma_async %arg0, %arg1, %0, <m = 64, n = 8, k = 16>, D[<f32>, <zero>], A[<bf16>, <neg>, <row>], B[<bf16>, <one>, <row>] : !llvm.struct<(f32, f32, f32, f32)> ->
  // PTX: wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {{.*}}, 0, -1, 1, 0, 1;
  %g = nvvm.wgmma.mma_async %a, %b, %f, <m = 64, n = 8, k = 16>, D[<f32>, <zero>], A[<bf16>, <neg>, <row>], B[<bf16>, <one>, <row>] : !floats -> !floats
  // PTX: wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {{.*}}, 1, 1, 1;
  %h = nvvm.wgmma.mma_async %a, %b, %g, <m = 64, n = 8, k = 8>, D[<f32>, <one>], A[<tf32>, <one>, <row>], B[<tf32>, <one>, <col>] : !floats -> !floats
  // CHECK: D[<s32>, <one>, <satfinite>], A[<u8>, <one>, <row>], B[<s8>, <one>, <col>]
  // PTX: wgmma.mma_async.sync.aligned.m64n8k32.satfinite.s32.u8.s8 {{.*}}, 1;
  %j = nvvm.wgmma.mma_async %a, %b, %i, <m = 64, n = 8, k = 32>, D[<s32>, <one>, <satfinite>], A[<u8>, <one>, <row>], B[<s8>, <one>, <col>] : !integers -> !integers
  // CHECK-NEXT: nvvm.wgmma.commit.group.sync.aligned
  // PTX: wgmma.commit_group.sync.aligned;
  nvvm.wgmma.commit.group.sync.aligned
  // CHECK-NEXT: nvvm.wgmma.wait.group.sync.aligned 0
  // PTX: wgmma.wait_group.sync.aligned 0;
  nvvm.wgmma.wait.group.sync.aligned 0
  %x = llvm.extractvalue %h[0] : !floats
  // CHECK: nvvm.rcp.approx.ftz.f %{{.*}} : f32
  // PTX: rcp.approx.ftz.f32
  %y = nvvm.rcp.approx.ftz.f %x : f32
  llvm.store volatile %y, %out : f32, !llvm.ptr
  llvm.store volatile %j, %out : !integers, !llvm.ptr
  llvm.return
}
