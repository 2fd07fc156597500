// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{use-nvgpu=true}' 2>&1 | filecheck %s --check-prefix=EXACT
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{use-nvgpu=true allow-tf32=true}' | filecheck %s --check-prefix=TF32
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{allow-tf32=true}' | filecheck %s --check-prefix=WMMA
// RUN: xdsl-opt %s -p 'convert-vector-to-gpu{chip=sm_75 remarks=false}' 2>&1 | filecheck %s --check-prefix=QUIET
// RUN: not xdsl-opt %s -p 'convert-vector-to-gpu{chip=sm_75 strict=true}' 2>&1 | filecheck %s --check-prefix=STRICT
// RUN: not xdsl-opt %s -p 'convert-vector-to-gpu{chip=sm_12}' 2>&1 | filecheck %s --check-prefix=CHIP
// RUN: not xgpu-opt %s --convert-vector-to-gpu='chip=gfx942 use-nvgpu=true' 2>&1 | filecheck %s --check-prefix=AMD

// EXACT-NOT: remark
// EXACT-COUNT-4: nvgpu.mma.sync{{.*}} {mmaShape = [16 : i64, 8 : i64, 8 : i64]}

// TF32-COUNT-4: nvgpu.mma.sync{{.*}} tf32Enabled}
// WMMA: gpu.subgroup_mma_compute {{.*}} {xgpu.allow_tf32}

// QUIET-NOT: remark
// QUIET: vector.contract

// STRICT-NOT: Traceback
// STRICT: options.mlir:31:8: error: not converted: 'vector.contract' computes f32 x f32 into f32
// STRICT-NOT: func.func

// CHIP: options.mlir:{{.*}}error: unknown chip 'sm_12'; xgpu knows sm_75, sm_80
// AMD: error: {{.*}}use-nvgpu needs an NVIDIA chip, not gfx942

#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}
func.func @square(%x: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %t = vector.load %x[%c0, %c0] : memref<16x16xf32>, vector<16x16xf32>
  %d = vector.contract #nn %t, %t, %t : vector<16x16xf32>, vector<16x16xf32> into vector<16x16xf32>
  vector.store %d, %x[%c0, %c0] : memref<16x16xf32>, vector<16x16xf32>
  return
}
