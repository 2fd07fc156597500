// A tile kernel. It multiplies X by W, and subtracts from each row its largest score.
func.func @scores(%X: memref<100x32xf16>, %W: memref<32x16xf16>, %Y: memref<100x16xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %pad = arith.constant 0.0 : f16
    %zero = arith.constant dense<0.0> : vector<32x16xf32>
    %least = arith.constant dense<0xFF800000> : vector<32xf32>
    %row = arith.muli %bx, %c32 : index
    %x = vector.transfer_read %X[%row, %c0], %pad : memref<100x32xf16>, vector<32x32xf16>
    %w = vector.transfer_read %W[%c0, %c0], %pad : memref<32x16xf16>, vector<32x16xf16>
    %s = vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>
    } %x, %w, %zero : vector<32x32xf16>, vector<32x16xf16> into vector<32x16xf32>
    %max = vector.multi_reduction <maximumf>, %s, %least [1] : vector<32x16xf32> to vector<32xf32>
    %column = vector.shape_cast %max : vector<32xf32> to vector<32x1xf32>
    %maxes = vector.broadcast %column : vector<32x1xf32> to vector<32x16xf32>
    %y = arith.subf %s, %maxes : vector<32x16xf32>
    vector.transfer_write %y, %Y[%row, %c0] : vector<32x16xf32>, memref<100x16xf32>
    gpu.terminator
  }
  return
}
