// RUN: xgpu-opt %s --convert-vector-to-gpu='chip=sm_80 strict=true' | filecheck %s

// A product takes the chip's instruction, padded if need be, or else plain multiply-adds.
#nn = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                        affine_map<(m, n, k) -> (m, n)>],
       iterator_types = ["parallel", "parallel", "reduction"]}
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @chained
  gpu.func @chained(%x: memref<16x16xf16>, %y: memref<16x16xf16>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK-COUNT-2: nvgpu.mma.sync
    // CHECK-NOT: {{gpu.shuffle|memref.alloc}}
    // CHECK-COUNT-2: nvgpu.mma.sync
    %zero = arith.constant dense<0.0> : vector<16x16xf16>
    %a = vector.load %x[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
    %square = vector.contract #nn %a, %a, %zero : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    %cube = vector.contract #nn %square, %a, %zero : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf16>
    vector.store %cube, %y[%c0, %c0] : memref<16x16xf16>, vector<16x16xf16>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @padded
  gpu.func @padded(%x: memref<5x5xi8>, %y: memref<5x5xi32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: nvgpu.mma.sync{{.*}}mmaShape = [16, 8, 16]
    %zero = arith.constant dense<0> : vector<5x5xi32>
    %a = vector.load %x[%c0, %c0] : memref<5x5xi8>, vector<5x5xi8>
    %c = vector.contract #nn %a, %a, %zero : vector<5x5xi8>, vector<5x5xi8> into vector<5x5xi32>
    vector.store %c, %y[%c0, %c0] : memref<5x5xi32>, vector<5x5xi32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @no_instruction
  gpu.func @no_instruction(%x: memref<4x4xi32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // CHECK: vector.contract {{.*}}xgpu.instruction = "fma"
    %a = vector.load %x[%c0, %c0] : memref<4x4xi32>, vector<4x4xi32>
    %c = vector.contract #nn %a, %a, %a : vector<4x4xi32>, vector<4x4xi32> into vector<4x4xi32>
    vector.store %c, %x[%c0, %c0] : memref<4x4xi32>, vector<4x4xi32>
    gpu.return
  }
}
