// RUN: xdsl-opt %examples/tile_matmul.mlir -p 'xgpu-use-tma,xgpu-use-wgmma,xgpu-async-copies,convert-vector-to-gpu{chip=sm_90}' | filecheck %s
// RUN: xdsl-opt %examples/tile_matmul.mlir -p 'xgpu-use-tma,xgpu-use-wgmma,convert-vector-to-gpu{chip=sm_90 remarks=true}' 2>&1 | filecheck %s --check-prefix=EARLY

// CHECK-COUNT-3: nvgpu.tma.create.descriptor {{.*}} swizzle = swizzle_128b
// CHECK: %[[THREADS:.+]] = arith.constant 384 : index
// CHECK-NEXT: gpu.launch clusters({{.*}} (%sx = %[[THREADS]],
// CHECK-COUNT-8: nvgpu.mbarrier.init
// CHECK: nvvm.cluster.wait
// CHECK: nvvm.setmaxregister increase 232
// CHECK: nvgpu.mbarrier.try_wait.parity
// CHECK: nvvm.wgmma.fence.aligned
// CHECK-COUNT-8: hopper.wgmma
// CHECK-NEXT: nvvm.wgmma.commit.group.sync.aligned
// CHECK-NEXT: nvvm.wgmma.wait.group.sync.aligned 1
// CHECK: hopper.mbarrier.arrive {{.*}} block
// CHECK: nvvm.fence.proxy
// CHECK: nvgpu.tma.async.store
// CHECK: nvvm.setmaxregister decrease 40
// CHECK: nvgpu.mbarrier.arrive.expect_tx
// CHECK: nvgpu.tma.async.load {{.*}} multicast_mask

// EARLY: has loads for TMA, and no producer; run xgpu-specialize first
