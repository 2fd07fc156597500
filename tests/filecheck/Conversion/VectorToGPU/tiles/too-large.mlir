// RUN: xgpu-opt %s --convert-vector-to-gpu=chip=gfx942 --split-input-file --verify-diagnostics

gpu.module @kernels {
  gpu.func @for_a_workgroup(%x: memref<512x512xf32>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    // expected-error @below {{takes 1024 KiB, and a workgroup on gfx942 has 256 KiB of registers and 64 KiB of memory; vector<256x256xf32> would fit}}
    %v = vector.load %x[%c0, %c0] : memref<512x512xf32>, vector<512x512xf32>
    vector.store %v, %x[%c0, %c0] : memref<512x512xf32>, vector<512x512xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @for_its_memory(%x: memref<256x128xf32>, %y: memref<128xf32>, %i: index)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %v = vector.load %x[%c0, %c0] : memref<256x128xf32>, vector<256x128xf32>
    // expected-error @below {{'vector.extract' needs all of it in workgroup memory, of which gfx942 has 64 KiB; vector<128x128xf32> would fit}}
    %row = vector.extract %v[%i] : vector<128xf32> from vector<256x128xf32>
    vector.store %row, %y[%c0] : memref<128xf32>, vector<128xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @for_one_thread(%x: memref<8192xi32>, %y: memref<16384xi16>)
      kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %v = vector.load %x[%c0] : memref<8192xi32>, vector<8192xi32>
    // expected-remark @below {{has no rule, so each thread would hold 8192 elements; the limit is 4096}}
    %w = vector.bitcast %v : vector<8192xi32> to vector<16384xi16>
    vector.store %w, %y[%c0] : memref<16384xi16>, vector<16384xi16>
    gpu.return
  }
}
