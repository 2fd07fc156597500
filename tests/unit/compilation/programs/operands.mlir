// Kinds of product that people have asked other compilers for.

// Tiling and reshaping passes leave affine.apply on linalg.index in a causal mask.
func.func @affine_in_epilogue(%x: tensor<24x32xf16>, %w: tensor<32x40xf16>) -> tensor<24x40xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<24x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  %y_empty = tensor.empty() : tensor<24x40xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%sum : tensor<24x40xf32>) outs(%y_empty : tensor<24x40xf32>) {
  ^bb0(%s: f32, %out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %position = affine.apply affine_map<()[s] -> (s + 16)>()[%i]
    %seen = arith.cmpi sle, %j, %position : index
    %low = arith.constant -1.0e4 : f32
    %v = arith.select %seen, %s, %low : f32
    linalg.yield %v : f32
  } -> tensor<24x40xf32>
  return %y : tensor<24x40xf32>
}

// A matmul that is bf16 throughout is the usual form of a bf16 model.
func.func @bf16_result(%x: tensor<24x32xbf16>, %w: tensor<32x40xbf16>) -> tensor<24x40xbf16> {
  %zero = arith.constant 0.0 : bf16
  %empty = tensor.empty() : tensor<24x40xbf16>
  %init = linalg.fill ins(%zero : bf16) outs(%empty : tensor<24x40xbf16>) -> tensor<24x40xbf16>
  %sum = linalg.matmul ins(%x, %w : tensor<24x32xbf16>, tensor<32x40xbf16>)
      outs(%init : tensor<24x40xbf16>) -> tensor<24x40xbf16>
  return %sum : tensor<24x40xbf16>
}

// A linear layer on a batch broadcasts its weight into a batch_matmul.
func.func @broadcast_operand(%x: tensor<2x16x32xf16>, %w: tensor<32x40xf16>) -> tensor<2x16x40xf32> {
  %wide = tensor.empty() : tensor<2x32x40xf16>
  %each = linalg.broadcast ins(%w : tensor<32x40xf16>) outs(%wide : tensor<2x32x40xf16>) dimensions = [0]
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2x16x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x16x40xf32>) -> tensor<2x16x40xf32>
  %sum = linalg.batch_matmul ins(%x, %each : tensor<2x16x32xf16>, tensor<2x32x40xf16>)
      outs(%init : tensor<2x16x40xf32>) -> tensor<2x16x40xf32>
  return %sum : tensor<2x16x40xf32>
}

// Weights that are stored as i8 and scaled on their way into the product are how quantized models run.
func.func @computed_operand(%x: tensor<24x32xf16>, %q: tensor<32x40xi8>, %scale: tensor<40xf16>) -> tensor<24x40xf32> {
  %w_empty = tensor.empty() : tensor<32x40xf16>
  %w = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%q, %scale : tensor<32x40xi8>, tensor<40xf16>) outs(%w_empty : tensor<32x40xf16>) {
  ^bb0(%byte: i8, %s: f16, %out: f16):
    %f = arith.sitofp %byte : i8 to f16
    %v = arith.mulf %f, %s : f16
    linalg.yield %v : f16
  } -> tensor<32x40xf16>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<24x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  return %sum : tensor<24x40xf32>
}

// An exported model holds its weights in the module, as a constant global.
memref.global "private" constant @weights : memref<3x4xf32> =
    dense<[[0.5, -1.0, 2.0, 0.0], [1.0, 3.0, -2.0, 1.5], [-0.5, 0.25, 1.0, -3.0]]>

func.func @constant_operand(%x: memref<24x3xf32>, %y: memref<24x4xf32>) {
  %w = memref.get_global @weights : memref<3x4xf32>
  linalg.matmul ins(%x, %w : memref<24x3xf32>, memref<3x4xf32>) outs(%y : memref<24x4xf32>)
  return
}

// An f64 matmul is an ordinary contraction.
func.func @double_precision(%x: tensor<20x18xf64>, %w: tensor<18x26xf64>) -> tensor<20x26xf64> {
  %zero = arith.constant 0.0 : f64
  %empty = tensor.empty() : tensor<20x26xf64>
  %init = linalg.fill ins(%zero : f64) outs(%empty : tensor<20x26xf64>) -> tensor<20x26xf64>
  %sum = linalg.matmul ins(%x, %w : tensor<20x18xf64>, tensor<18x26xf64>)
      outs(%init : tensor<20x26xf64>) -> tensor<20x26xf64>
  return %sum : tensor<20x26xf64>
}

// This is what mlir-opt's default one-shot-bufferize makes of a matmul on tensors.
func.func @dynamic_strides(%x: memref<24x32xf16, strided<[?, ?], offset: ?>>,
    %w: memref<32x40xf16, strided<[?, ?], offset: ?>>,
    %y: memref<24x40xf32, strided<[?, ?], offset: ?>>) {
  linalg.matmul ins(%x, %w : memref<24x32xf16, strided<[?, ?], offset: ?>>, memref<32x40xf16, strided<[?, ?], offset: ?>>)
      outs(%y : memref<24x40xf32, strided<[?, ?], offset: ?>>)
  return
}

// An fp8 matmul summed in f32 must compile.
func.func @eight_bit_floats(%x: tensor<20x32xf8E4M3FNUZ>, %w: tensor<32x24xf8E4M3FNUZ>) -> tensor<20x24xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<20x24xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<20x24xf32>) -> tensor<20x24xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<20x32xf8E4M3FNUZ>, tensor<32x24xf8E4M3FNUZ>)
      outs(%init : tensor<20x24xf32>) -> tensor<20x24xf32>
  return %sum : tensor<20x24xf32>
}

// linalg.matmul casts each operand to the result's type, so f32 activations times bf16 weights is valid.
func.func @operands_of_two_types(%x: tensor<24x32xf32>, %w: tensor<32x40xbf16>) -> tensor<24x40xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<24x32xf32>, tensor<32x40xbf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  return %sum : tensor<24x40xf32>
}

// A row that is picked from a table by an index and then projected is a matmul on part of a buffer.
func.func @gathered_operand(%table: tensor<50x32xf16>, %row: index, %w: tensor<32x40xf16>) -> tensor<1x40xf32> {
  %x_empty = tensor.empty() : tensor<1x32xf16>
  %x = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      outs(%x_empty : tensor<1x32xf16>) {
  ^bb0(%out: f16):
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%row, %j] : tensor<50x32xf16>
    linalg.yield %v : f16
  } -> tensor<1x32xf16>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x40xf32>) -> tensor<1x40xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<1x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<1x40xf32>) -> tensor<1x40xf32>
  return %sum : tensor<1x40xf32>
}

// GELU written with erfc is an elementwise math op after a matmul.
func.func @library_math_epilogue(%x: tensor<24x32xf16>, %w: tensor<32x40xf16>) -> tensor<24x40xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<24x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  %y_empty = tensor.empty() : tensor<24x40xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%sum : tensor<24x40xf32>) outs(%y_empty : tensor<24x40xf32>) {
  ^bb0(%s: f32, %out: f32):
    %k = arith.constant -0.707106769 : f32
    %half = arith.constant 0.5 : f32
    %arg = arith.mulf %s, %k : f32
    %tail = math.erfc %arg : f32
    %p = arith.mulf %s, %half : f32
    %v = arith.mulf %p, %tail : f32
    linalg.yield %v : f32
  } -> tensor<24x40xf32>
  return %y : tensor<24x40xf32>
}

// linalg.softmax is an upstream op.
func.func @linalg_softmax(%2: tensor<4x32x48xf16>) -> (tensor<4x32x48xf16>) {
  %c0 = arith.constant 0 : index
  %3 = tensor.empty() : tensor<4x32x48xf16>
  %4 = tensor.empty() : tensor<4x32x48xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<4x32x48xf16>) outs(%4 : tensor<4x32x48xf32>) {
  ^bb0(%in: f16, %out: f32):
    %8 = arith.extf %in : f16 to f32
    linalg.yield %8 : f32
  } -> tensor<4x32x48xf32>
  %6 = linalg.softmax dimension(2) ins(%5 : tensor<4x32x48xf32>) outs(%4 : tensor<4x32x48xf32>) -> tensor<4x32x48xf32>
  %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6 : tensor<4x32x48xf32>) outs(%3 : tensor<4x32x48xf16>) {
  ^bb0(%in: f32, %out: f16):
    %8 = arith.truncf %in : f32 to f16
    linalg.yield %8 : f16
  } -> tensor<4x32x48xf16>
  return %7 : tensor<4x32x48xf16>
}

// Front ends flatten the leading dimensions before a matmul and restore them after it.
func.func @reshape_around_matmul(%x: tensor<2x12x32xf16>, %w: tensor<32x40xf16>) -> tensor<2x12x40xf32> {
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<2x12x32xf16> into tensor<24x32xf16>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%rows, %w : tensor<24x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  %y = tensor.expand_shape %sum [[0, 1], [2]] output_shape [2, 12, 40] : tensor<24x40xf32> into tensor<2x12x40xf32>
  return %y : tensor<2x12x40xf32>
}

// torch-mlir guards a matmul of dynamic sizes with a cf.assert that the inner sizes agree.
func.func @shape_assertion(%x: tensor<?x?xf16>, %w: tensor<?x?xf16>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : tensor<?x?xf16>
  %n = tensor.dim %w, %c1 : tensor<?x?xf16>
  %kx = tensor.dim %x, %c1 : tensor<?x?xf16>
  %kw = tensor.dim %w, %c0 : tensor<?x?xf16>
  %same = arith.cmpi eq, %kx, %kw : index
  cf.assert %same, "inner sizes differ"
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<?x?xf16>, tensor<?x?xf16>)
      outs(%init : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %sum : tensor<?x?xf32>
}

// One third of a packed weight is a buffer with a static stride and offset.
func.func @sliced_operand(%x: tensor<24x32xf16>, %packed: tensor<32x120xf16>) -> tensor<24x40xf32> {
  %w = tensor.extract_slice %packed[0, 40] [32, 40] [1, 1] : tensor<32x120xf16> to tensor<32x40xf16>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%x, %w : tensor<24x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  return %sum : tensor<24x40xf32>
}

// Graph compilers take memrefs, compute on tensors, and write the result back with the bufferization dialect.
func.func @tensors_on_buffers(%x: memref<24x32xf16>, %w: memref<32x40xf16>, %y: memref<24x40xf32>) {
  %xt = bufferization.to_tensor %x restrict : memref<24x32xf16> to tensor<24x32xf16>
  %wt = bufferization.to_tensor %w restrict : memref<32x40xf16> to tensor<32x40xf16>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x40xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x40xf32>) -> tensor<24x40xf32>
  %sum = linalg.matmul ins(%xt, %wt : tensor<24x32xf16>, tensor<32x40xf16>)
      outs(%init : tensor<24x40xf32>) -> tensor<24x40xf32>
  bufferization.materialize_in_destination %sum in restrict writable %y : (tensor<24x40xf32>, memref<24x40xf32>) -> ()
  return
}

// linalg.quantized_matmul is MLIR's named op for an i8 matmul with zero points.
func.func @zero_points(%x: tensor<24x32xi8>, %w: tensor<32x40xi8>) -> tensor<24x40xi32> {
  %x0 = arith.constant -5 : i32
  %w0 = arith.constant 3 : i32
  %zero = arith.constant 0 : i32
  %empty = tensor.empty() : tensor<24x40xi32>
  %init = linalg.fill ins(%zero : i32) outs(%empty : tensor<24x40xi32>) -> tensor<24x40xi32>
  %sum = linalg.quantized_matmul ins(%x, %w, %x0, %w0 : tensor<24x32xi8>, tensor<32x40xi8>, i32, i32)
      outs(%init : tensor<24x40xi32>) -> tensor<24x40xi32>
  return %sum : tensor<24x40xi32>
}
