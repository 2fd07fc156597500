// (x w) w for any multiple of 16 rows: two launches, with a temporary between them.
#matmul = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @main(%x: memref<?x64xf16>, %w: memref<64x64xf16>) -> memref<?x64xf16> {
  %hidden = call @layer(%x, %w) : (memref<?x64xf16>, memref<64x64xf16>) -> memref<?x64xf16>
  %y = call @layer(%hidden, %w) : (memref<?x64xf16>, memref<64x64xf16>) -> memref<?x64xf16>
  memref.dealloc %hidden : memref<?x64xf16>
  return %y : memref<?x64xf16>
}

// A workgroup is one warp, and computes 16 rows.
func.func private @layer(%x: memref<?x64xf16>, %w: memref<64x64xf16>) -> memref<?x64xf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %rows = memref.dim %x, %c0 : memref<?x64xf16>
  %rest = arith.remui %rows, %c16 : index
  %is_whole = arith.cmpi eq, %rest, %c0 : index
  cf.assert %is_whole, "the rows must be a multiple of 16"
  %tiles = arith.divui %rows, %c16 : index
  %y = memref.alloc(%rows) : memref<?x64xf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %tiles, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %pad = arith.constant 0.0 : f16
    %zeros = arith.constant dense<0.0> : vector<16x64xf16>
    %row = arith.muli %bx, %c16 : index
    %a = vector.transfer_read %x[%row, %c0], %pad {in_bounds = [true, true]} : memref<?x64xf16>, vector<16x64xf16>
    %b = vector.transfer_read %w[%c0, %c0], %pad {in_bounds = [true, true]} : memref<64x64xf16>, vector<64x64xf16>
    %c = vector.contract #matmul %a, %b, %zeros : vector<16x64xf16>, vector<64x64xf16> into vector<16x64xf16>
    vector.transfer_write %c, %y[%row, %c0] {in_bounds = [true, true]} : vector<16x64xf16>, memref<?x64xf16>
    gpu.terminator
  }
  return %y : memref<?x64xf16>
}
