// Convolutions, quantised weights and long reductions, in spellings other than the benchmarks'.

#mk = affine_map<(m, n, k) -> (m, k)>
#kn = affine_map<(m, n, k) -> (k, n)>
#mn = affine_map<(m, n, k) -> (m, n)>

// It adds to what the result holds, and its last tile of pixels overlaps the one before.
func.func @convolution_in_place(%x: memref<?x7x7x8xf16>, %w: memref<3x3x8x24xf16>, %y: memref<?x5x5x24xf32>) {
  linalg.conv_2d_nhwc_hwcf ins(%x, %w : memref<?x7x7x8xf16>, memref<3x3x8x24xf16>) outs(%y : memref<?x5x5x24xf32>)
  return
}

func.func @transposed_convolution(%x: tensor<2x4x3x3xbf16>, %w: tensor<20x4x3x3xbf16>) -> tensor<2x20x7x7xf32> {
  %gaps = arith.constant dense<0.0> : tensor<2x4x9x9xbf16>
  %spread = tensor.insert_slice %x into %gaps[0, 0, 1, 2] [2, 4, 3, 3] [1, 1, 3, 2] : tensor<2x4x3x3xbf16> into tensor<2x4x9x9xbf16>
  %zero = arith.constant dense<0.0> : tensor<2x20x7x7xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%spread, %w : tensor<2x4x9x9xbf16>, tensor<20x4x3x3xbf16>) outs(%zero : tensor<2x20x7x7xf32>) -> tensor<2x20x7x7xf32>
  return %y : tensor<2x20x7x7xf32>
}

// It is padded with its zero point.
func.func @quantised_convolution(%x: tensor<1x5x5x16xi8>, %w: tensor<3x3x16x20xi8>, %zero_point: i8) -> tensor<1x5x5x20xi32> {
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero_point : i8
  } : tensor<1x5x5x16xi8> to tensor<1x7x7x16xi8>
  %p = arith.extsi %zero_point : i8 to i32
  %q = arith.constant -3 : i32
  %zero = arith.constant dense<0> : tensor<1x5x5x20xi32>
  %y = linalg.conv_2d_nhwc_hwcf_q ins(%padded, %w, %p, %q : tensor<1x7x7x16xi8>, tensor<3x3x16x20xi8>, i32, i32) outs(%zero : tensor<1x5x5x20xi32>) -> tensor<1x5x5x20xi32>
  return %y : tensor<1x5x5x20xi32>
}

// Eight weights along K share a word, and a group of 48 is no whole number of K tiles.
func.func @weights_in_words(%a: tensor<9x96xf16>, %packed: tensor<12x40xi32>, %scales: tensor<2x40xf16>) -> tensor<9x40xf32> {
  %zero = arith.constant dense<0.0> : tensor<9x40xf32>
  %y = linalg.generic {indexing_maps = [#mk, affine_map<(m, n, k) -> (k floordiv 8, n)>, affine_map<(m, n, k) -> (k floordiv 48, n)>, #mn], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %packed, %scales : tensor<9x96xf16>, tensor<12x40xi32>, tensor<2x40xf16>) outs(%zero : tensor<9x40xf32>) {
  ^bb0(%x: f16, %word: i32, %scale: f16, %sum: f32):
    %k = linalg.index 2 : index
    %first = affine.apply affine_map<(k) -> (k mod 8 * 4)>(%k)
    %shift = arith.index_cast %first : index to i32
    %shifted = arith.shrui %word, %shift : i32
    %code = arith.trunci %shifted : i32 to i4
    %number = arith.sitofp %code : i4 to f16
    %weight = arith.mulf %number, %scale : f16
    %lhs = arith.extf %x : f16 to f32
    %rhs = arith.extf %weight : f16 to f32
    %term = arith.mulf %lhs, %rhs : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<9x40xf32>
  return %y : tensor<9x40xf32>
}

// Unsigned bytes, with a zero point for each column.
func.func @zero_points(%a: tensor<?x?xi8>, %b: tensor<?x24xi8>, %points: tensor<24xi32>) -> tensor<?x24xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %m = tensor.dim %a, %c0 : tensor<?x?xi8>
  %empty = tensor.empty(%m) : tensor<?x24xi32>
  %start = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x24xi32>) -> tensor<?x24xi32>
  %y = linalg.generic {indexing_maps = [#mk, #kn, affine_map<(m, n, k) -> (n)>, #mn], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %points : tensor<?x?xi8>, tensor<?x24xi8>, tensor<24xi32>) outs(%start : tensor<?x24xi32>) {
  ^bb0(%x: i8, %w: i8, %point: i32, %sum: i32):
    %lhs = arith.extui %x : i8 to i32
    %wide = arith.extui %w : i8 to i32
    %rhs = arith.subi %wide, %point : i32
    %term = arith.muli %lhs, %rhs : i32
    %next = arith.addi %sum, %term : i32
    linalg.yield %next : i32
  } -> tensor<?x24xi32>
  return %y : tensor<?x24xi32>
}

func.func @bytes_into_bytes(%a: tensor<17x70xi8>, %b: tensor<70x9xi8>) -> tensor<17x9xi8> {
  %start = arith.constant dense<-100> : tensor<17x9xi8>
  %y = linalg.matmul ins(%a, %b : tensor<17x70xi8>, tensor<70x9xi8>) outs(%start : tensor<17x9xi8>) -> tensor<17x9xi8>
  return %y : tensor<17x9xi8>
}
