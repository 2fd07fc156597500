// C = A B as a tile kernel: each block has one thread, which computes a whole tile of C.
#matmul = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
func.func @matmul(%A: memref<4096x4096xf16>, %B: memref<4096x4096xf16>, %C: memref<4096x4096xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tile_m = arith.constant 256 : index
  %tile_n = arith.constant 128 : index
  %tile_k = arith.constant 64 : index
  %m = memref.dim %A, %c0 : memref<4096x4096xf16>
  %k = memref.dim %A, %c1 : memref<4096x4096xf16>
  %n = memref.dim %B, %c1 : memref<4096x4096xf16>
  %rows = arith.ceildivui %m, %tile_m : index
  %columns = arith.ceildivui %n, %tile_n : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %rows, %gy = %columns, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %pad = arith.constant 0.0 : f16
    %zero = arith.constant dense<0.0> : vector<256x128xf32>
    %i = arith.muli %bx, %tile_m : index
    %j = arith.muli %by, %tile_n : index
    %sum = scf.for %l = %c0 to %k step %tile_k iter_args(%acc = %zero) -> (vector<256x128xf32>) {
      %a = vector.transfer_read %A[%i, %l], %pad : memref<4096x4096xf16>, vector<256x64xf16>
      %b = vector.transfer_read %B[%l, %j], %pad : memref<4096x4096xf16>, vector<64x128xf16>
      %next = vector.contract #matmul %a, %b, %acc : vector<256x64xf16>, vector<64x128xf16> into vector<256x128xf32>
      scf.yield %next : vector<256x128xf32>
    }
    vector.transfer_write %sum, %C[%i, %j] : vector<256x128xf32>, memref<4096x4096xf32>
    gpu.terminator
  }
  return
}
