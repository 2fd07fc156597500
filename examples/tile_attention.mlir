// Attention as a tile kernel: each block takes 128 queries of one head, with an online softmax.
#nn = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
#nt = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
!heads = memref<2x256x128xf16>
!half = vector<128x128xf16>
!tile = vector<128x128xf32>
!rows = vector<128xf32>
func.func @attention(%Q: !heads, %K: !heads, %V: !heads, %O: !heads) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c128 = arith.constant 128 : index
  %length = arith.constant 256 : index
  gpu.launch blocks(%bx, %head, %bz) in (%gx = %c2, %gy = %c2, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %pad = arith.constant 0.0 : f16
    %zeros = arith.constant dense<0.0> : !tile
    %scale = arith.constant dense<0.1275> : !tile
    %no_sum = arith.constant dense<0.0> : !rows
    %least = arith.constant dense<-1.0e30> : !rows
    %i = arith.muli %bx, %c128 : index
    %q = vector.transfer_read %Q[%head, %i, %c0], %pad : !heads, !half
    %last:3 = scf.for %j = %c0 to %length step %c128
        iter_args(%o = %zeros, %max = %least, %sum = %no_sum) -> (!tile, !rows, !rows) {
      %k = vector.transfer_read %K[%head, %j, %c0], %pad : !heads, !half
      %v = vector.transfer_read %V[%head, %j, %c0], %pad : !heads, !half
      %dots = vector.contract #nt %q, %k, %zeros : !half, !half into !tile
      %scores = arith.mulf %dots, %scale : !tile
      %new_max = vector.multi_reduction <maxnumf>, %scores, %max [1] : !tile to !rows
      %maxes_t = vector.broadcast %new_max : !rows to !tile
      %maxes = vector.transpose %maxes_t, [1, 0] : !tile to !tile
      %shifted = arith.subf %scores, %maxes : !tile
      %e = math.exp2 %shifted : !tile
      %drop = arith.subf %max, %new_max : !rows
      %decay = math.exp2 %drop : !rows
      %kept = arith.mulf %sum, %decay : !rows
      %new_sum = vector.multi_reduction <add>, %e, %kept [1] : !tile to !rows
      %decays_t = vector.broadcast %decay : !rows to !tile
      %decays = vector.transpose %decays_t, [1, 0] : !tile to !tile
      %old = arith.mulf %o, %decays : !tile
      %p = arith.truncf %e : !tile to !half
      %new = vector.contract #nn %p, %v, %old : !half, !half into !tile
      scf.yield %new, %new_max, %new_sum : !tile, !rows, !rows
    }
    %sums_t = vector.broadcast %last#2 : !rows to !tile
    %sums = vector.transpose %sums_t, [1, 0] : !tile to !tile
    %mean = arith.divf %last#0, %sums : !tile
    %y = arith.truncf %mean : !tile to !half
    vector.transfer_write %y, %O[%head, %i, %c0] : !half, !heads
    gpu.terminator
  }
  return
}
