// RUN: xdsl-opt %s -p 'xgpu-set-layouts{chip=sm_80}' -t upstream | filecheck %s
// RUN: xdsl-opt %s -p 'xgpu-set-layouts{chip=sm_80},xgpu-set-layouts{chip=sm_80}' -t upstream | filecheck %s
// RUN: xdsl-opt %s -p 'xgpu-set-layouts{chip=sm_80 only-coalescing=true}' -t upstream | filecheck %s --check-prefix=ONLY

#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#columns = #tile.layout<(m, n), lanes = [32 : m]>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @sums(
  // CHECK-SAME: xgpu.subgroups = 4
  // CHECK: vector.load
  // CHECK-NEXT: %[[TILE:.+]] = tile.to_layout %{{.+}}, #tile.layout<(d0, d1), registers = [4 : d1], lanes = [32 : 4 * d1], subgroups = [4 : d0]>
  // CHECK-NEXT: vector.multi_reduction <add>, %[[TILE]]
  // CHECK-NEXT: tile.to_layout %{{.+}}, #tile.layout<(d0), lanes = [32 : 0], subgroups = [4 : d0]>
  // CHECK-NEXT: vector.store
  // ONLY-LABEL: gpu.func @sums(
  // ONLY-NOT: tile.to_layout
  gpu.func @sums(%x: memref<8x128xf32>, %y: memref<8xf32>, %at: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %zero = arith.constant dense<0.0> : vector<8xf32>
    %tile = vector.load %x[%at, %at] : memref<8x128xf32>, vector<8x128xf32>
    %sums = vector.multi_reduction <add>, %tile, %zero [1] : vector<8x128xf32> to vector<8xf32>
    vector.store %sums, %y[%at] : memref<8xf32>, vector<8xf32>
    gpu.return
  }

  // The read goes along the rows, and then the tile changes to the layout that suits the write.
  // ONLY-LABEL: gpu.func @transpose(
  // ONLY: vector.load
  // ONLY-NEXT: tile.to_layout %{{.+}}, #tile.layout<(d0, d1), registers = [4 : d1], lanes = [8 : 4 * d1, 4 : d0]
  // ONLY-NEXT: tile.to_layout %{{.+}}, #tile.layout<(d0, d1), registers = [4 : d0], lanes = [8 : 4 * d0, 4 : d1]
  // ONLY-NEXT: vector.transpose
  // ONLY-NEXT: vector.store
  gpu.func @transpose(%x: memref<32x32xf32>, %y: memref<32x32xf32>, %at: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %tile = vector.load %x[%at, %at] : memref<32x32xf32>, vector<32x32xf32>
    %turned = vector.transpose %tile, [1, 0] : vector<32x32xf32> to vector<32x32xf32>
    vector.store %turned, %y[%at, %at] : memref<32x32xf32>, vector<32x32xf32>
    gpu.return
  }

  // An accumulator fills whole sectors with f32, but only half of each with f16.
  // CHECK-LABEL: gpu.func @product(
  // CHECK: vector.contract
  // CHECK-NEXT: tile.to_layout %{{.+}}, #tile.layout<(d0, d1), registers = [2 : d1, 2 : 8 * d0{{.*}}], lanes = [4 : 2 * d1, 8 : d0]
  // ONLY-LABEL: gpu.func @product(
  // ONLY: vector.contract
  // ONLY-NEXT: vector.store
  // ONLY-NEXT: arith.truncf
  // ONLY-NEXT: tile.to_layout %{{.+}}, #tile.layout<(d0, d1), registers = [8 : d1], lanes = [4 : 8 * d1, 8 : d0]
  // ONLY-NEXT: vector.store
  gpu.func @product(%x: memref<32x32xf16, 3>, %y: memref<32x32xf32>, %z: memref<32x32xf16>, %at: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %zero = arith.constant dense<0.0> : vector<32x32xf32>
    %a = vector.load %x[%at, %at] : memref<32x32xf16, 3>, vector<32x32xf16>
    %c = vector.contract {indexing_maps = #maps, iterator_types = ["parallel", "parallel", "reduction"]} %a, %a, %zero
        : vector<32x32xf16>, vector<32x32xf16> into vector<32x32xf32>
    vector.store %c, %y[%at, %at] : memref<32x32xf32>, vector<32x32xf32>
    %half = arith.truncf %c : vector<32x32xf32> to vector<32x32xf16>
    vector.store %half, %z[%at, %at] : memref<32x32xf16>, vector<32x32xf16>
    gpu.return
  }

  // The user's layout holds, for the transfers too, though it scatters them.
  // ONLY-LABEL: gpu.func @anchored(
  // ONLY: vector.load
  // ONLY-NEXT: math.exp
  // ONLY-NEXT: tile.to_layout
  // ONLY-NEXT: arith.negf
  // ONLY-NEXT: vector.store
  gpu.func @anchored(%x: memref<32x32xf32>, %at: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %tile = vector.load %x[%at, %at] : memref<32x32xf32>, vector<32x32xf32>
    %e = math.exp %tile : vector<32x32xf32>
    %held = tile.to_layout %e, #columns : vector<32x32xf32>
    %negated = arith.negf %held : vector<32x32xf32>
    vector.store %negated, %x[%at, %at] : memref<32x32xf32>, vector<32x32xf32>
    gpu.return
  }
}
