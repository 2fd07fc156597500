module {
  func.func @tensors(%arg0: tensor<8x?xf32>, %arg1: index, %arg2: f32) {
    %0 = tensor.empty(%arg1) : tensor<?x4xf32>
    %dim = tensor.dim %arg0, %arg1 : tensor<8x?xf32>
    %extracted = tensor.extract %arg0[%arg1, %arg1] : tensor<8x?xf32>
    %inserted = tensor.insert %arg2 into %arg0[%arg1, %arg1] : tensor<8x?xf32>
    %extracted_slice = tensor.extract_slice %arg0[0, %arg1] [4, 4] [1, 1] : tensor<8x?xf32> to tensor<4x4xf32>
    %inserted_slice = tensor.insert_slice %extracted_slice into %arg0[0, %arg1] [4, 4] [1, 1] : tensor<4x4xf32> into tensor<8x?xf32>
    %cast = tensor.cast %extracted_slice : tensor<4x4xf32> to tensor<?x?xf32>
    %collapsed = tensor.collapse_shape %extracted_slice [[0, 1]] : tensor<4x4xf32> into tensor<16xf32>
    %expanded = tensor.expand_shape %collapsed [[0, 1]] output_shape [2, 8] : tensor<16xf32> into tensor<2x8xf32>
    %from_elements = tensor.from_elements %arg2, %arg2 : tensor<2xf32>
    %splat = tensor.splat %arg2 : tensor<2xf32>
    %padded = tensor.pad %collapsed low[1] high[%arg1] {
    ^bb0(%arg3: index):
      tensor.yield %arg2 : f32
    } : tensor<16xf32> to tensor<?xf32>
    return
  }
}

// -----
module {
  func.func @named(%arg0: tensor<4x4xf32>, %arg1: memref<4x4xf32>, %arg2: f32) {
    %0 = linalg.fill ins(%arg2 : f32) outs(%arg0 : tensor<4x4xf32>) -> tensor<4x4xf32>
    %1 = linalg.matmul {my.flag} ins(%arg0, %arg0 : tensor<4x4xf32>, tensor<4x4xf32>) outs(%0 : tensor<4x4xf32>) -> tensor<4x4xf32>
    linalg.matmul ins(%arg1, %arg1 : memref<4x4xf32>, memref<4x4xf32>) outs(%arg1 : memref<4x4xf32>)
    linalg.add ins(%arg1, %arg1 : memref<4x4xf32>, memref<4x4xf32>) outs(%arg1 : memref<4x4xf32>)
    linalg.copy ins(%arg1 : memref<4x4xf32>) outs(%arg1 : memref<4x4xf32>)
    return
  }
}

// -----
#map = affine_map<(d0) -> (d0)>
module {
  func.func @generic(%arg0: tensor<4xf32>, %arg1: memref<4xf32>) {
    %0 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg0, %arg0 : tensor<4xf32>, tensor<4xf32>) outs(%arg0 : tensor<4xf32>) attrs =  {my.flag} {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %1 = linalg.index 0 : index
      %2 = arith.addf %in, %in_0 : f32
      linalg.yield %2 : f32
    } -> tensor<4xf32>
    linalg.generic {doc = "clears", indexing_maps = [#map], iterator_types = ["parallel"], library_call = "clear"} outs(%arg1 : memref<4xf32>) {
    ^bb0(%out: f32):
      linalg.yield %out : f32
    }
    return
  }
}

// -----
module {
  func.func @reshaping(%arg0: tensor<4x4xf32>, %arg1: tensor<4xf32>) {
    %transposed = linalg.transpose ins(%arg0 : tensor<4x4xf32>) outs(%arg0 : tensor<4x4xf32>) permutation = [1, 0] 
    %broadcasted = linalg.broadcast ins(%arg1 : tensor<4xf32>) outs(%arg0 : tensor<4x4xf32>) dimensions = [0] 
    %reduced = linalg.reduce ins(%arg0 : tensor<4x4xf32>) outs(%arg1 : tensor<4xf32>) dimensions = [1] 
      (%in: f32, %init: f32) {
        %0 = arith.addf %in, %init : f32
        %1 = arith.mulf %0, %init : f32
        linalg.yield %1 : f32
      }
    return
  }
}

// -----
module {
  func.func @short_bodies(%arg0: tensor<4x4xf32>, %arg1: tensor<4xf32>, %arg2: memref<4xi32>) {
    %reduced = linalg.reduce { arith.addf } ins(%arg0 : tensor<4x4xf32>) outs(%arg1 : tensor<4xf32>) dimensions = [1]  {my.flag}
    %mapped = linalg.map { arith.subf {fastmath = #arith.fastmath<fast>} } ins(%arg0, %arg0 : tensor<4x4xf32>, tensor<4x4xf32>) outs(%arg0 : tensor<4x4xf32>)
    linalg.map { arith.addi {overflowFlags = #arith.overflow<none>} } ins(%arg2, %arg2 : memref<4xi32>, memref<4xi32>) outs(%arg2 : memref<4xi32>)
    linalg.map ins(%arg2, %arg2 : memref<4xi32>, memref<4xi32>) outs(%arg2 : memref<4xi32>)
      (%in: i32, %in_0: i32, %init: i32) {
        %0 = arith.subi %in_0, %in : i32
        linalg.yield %0 : i32
      }
    return
  }
}

// -----
module {
  func.func @aggregates(%arg0: tensor<6x?xf32>, %arg1: tensor<?x2x4x3xf32>, %arg2: tensor<?x?x?xf32>, %arg3: f32, %arg4: index, %arg5: tensor<6x?xi32>, %arg6: tensor<6xf32>, %arg7: tensor<6xi32>, %arg8: tensor<5x1xindex>, %arg9: tensor<4x7xf32>, %arg10: memref<4x4xf32>, %arg11: tensor<*xf32>) {
    %0 = linalg.softmax {my.flag} dimension(1) ins(%arg0 : tensor<6x?xf32>) outs(%arg0 : tensor<6x?xf32>) -> tensor<6x?xf32>
    linalg.softmax dimension(1) ins(%arg10 : memref<4x4xf32>) outs(%arg10 : memref<4x4xf32>)
    %pack = linalg.pack %arg0 padding_value(%arg3 : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [4, 3] into %arg1 {my.flag} : tensor<6x?xf32> -> tensor<?x2x4x3xf32>
    %pack_0 = linalg.pack %arg0 inner_dims_pos = [1] inner_tiles = [%arg4] into %arg2 : tensor<6x?xf32> -> tensor<?x?x?xf32>
    %unpack = linalg.unpack %arg1 outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [4, 3] into %arg0 {my.flag} : tensor<?x2x4x3xf32> -> tensor<6x?xf32>
    %reduced:2 = linalg.reduce ins(%arg0, %arg5 : tensor<6x?xf32>, tensor<6x?xi32>) outs(%arg6, %arg7 : tensor<6xf32>, tensor<6xi32>) dimensions = [1] 
      (%in: f32, %in_2: i32, %init: f32, %init_3: i32) {
        linalg.yield %in, %in_2 : f32, i32
      }
    %generated = tensor.generate %arg4 {
    ^bb0(%arg12: index, %arg13: index):
      tensor.yield %arg3 : f32
    } {my.flag} : tensor<3x?xf32>
    %generated_1 = tensor.generate  {
    ^bb0(%arg12: index):
      tensor.yield %arg3 : f32
    } : tensor<3xf32>
    %1 = tensor.bitcast %arg0 {my.flag} : tensor<6x?xf32> to tensor<6x?xui32>
    %rank = tensor.rank %arg11 {my.flag} : tensor<*xf32>
    %gather = tensor.gather %arg9[%arg8] gather_dims([0]) unique {my.flag} : (tensor<4x7xf32>, tensor<5x1xindex>) -> tensor<5x1x7xf32>
    %scatter = tensor.scatter %gather into %arg9[%arg8] scatter_dims([0]) unique : (tensor<5x1x7xf32>, tensor<4x7xf32>, tensor<5x1xindex>) -> tensor<4x7xf32>
    return
  }
}

