// Programs on memrefs, whose writes must keep their order.
#id = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>
#row = affine_map<(i, j) -> (i)>
!m = memref<12x12xf32>

func.func @in_place(%a: !m, %b: !m) {
  linalg.add ins(%a, %b : !m, !m) outs(%a : !m)
  linalg.abs ins(%a : !m) outs(%a : !m)
  return
}

func.func @swapped_through_a_temporary(%a: !m, %b: !m) {
  %t = memref.alloc() : !m
  memref.copy %a, %t : !m to !m
  memref.copy %b, %a : !m to !m
  linalg.copy ins(%t : !m) outs(%b : !m)
  memref.dealloc %t : !m
  return
}

func.func @transposed_onto_itself(%a: !m) {
  %t = memref.alloc() : !m
  linalg.transpose ins(%a : !m) outs(%t : !m) permutation = [1, 0]
  linalg.add ins(%t, %a : !m, !m) outs(%a : !m)
  return
}

func.func @result_overwrites_an_operand(%a: !m, %b: !m) {
  %zero = arith.constant 0.0 : f32
  %t = memref.alloc() : !m
  linalg.fill ins(%zero : f32) outs(%t : !m)
  linalg.matmul ins(%a, %b : !m, !m) outs(%t : !m)
  linalg.copy ins(%t : !m) outs(%a : !m)
  return
}

func.func @two_products_into_one_buffer(%a: !m, %b: !m, %c: !m) {
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  linalg.matmul ins(%b, %a : !m, !m) outs(%c : !m)
  linalg.negf ins(%b : !m) outs(%a : !m)
  return
}

func.func @views_that_overlap(%a: memref<20x12xf32>, %b: !m) {
  %top = memref.subview %a[0, 0] [12, 12] [1, 1] : memref<20x12xf32> to memref<12x12xf32, strided<[12, 1]>>
  %low = memref.subview %a[8, 0] [12, 12] [1, 1] : memref<20x12xf32> to memref<12x12xf32, strided<[12, 1], offset: 96>>
  linalg.add ins(%low, %b : memref<12x12xf32, strided<[12, 1], offset: 96>>, !m) outs(%b : !m)
  linalg.copy ins(%b : !m) outs(%top : memref<12x12xf32, strided<[12, 1]>>)
  linalg.negf ins(%low : memref<12x12xf32, strided<[12, 1], offset: 96>>) outs(%b : !m)
  return
}

func.func @reshaped_temporary(%a: !m, %out: memref<144xf32>) {
  %t = memref.alloc() : !m
  linalg.mul ins(%a, %a : !m, !m) outs(%t : !m)
  %flat = memref.collapse_shape %t [[0, 1]] : !m into memref<144xf32>
  linalg.add ins(%flat, %out : memref<144xf32>, memref<144xf32>) outs(%out : memref<144xf32>)
  return
}

func.func @loaded_scalar(%a: !m, %scale: memref<f32>) {
  %s = memref.load %scale[] : memref<f32>
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%a : !m) {
  ^bb0(%x: f32):
    %y = arith.mulf %x, %s : f32
    linalg.yield %y : f32
  }
  linalg.reduce { arith.addf } ins(%a : !m) outs(%scale : memref<f32>) dimensions = [0, 1]
  return
}

func.func @stored_between_ops(%a: !m, %b: !m, %x: f32) {
  %c3 = arith.constant 3 : index
  linalg.negf ins(%a : !m) outs(%b : !m)
  memref.store %x, %b[%c3, %c3] : !m
  linalg.add ins(%b, %b : !m, !m) outs(%a : !m)
  return
}

func.func @returned_buffer(%a: memref<?x12xf32>) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %n = memref.dim %a, %c0 : memref<?x12xf32>
  %sums = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%one : f32) outs(%sums : memref<?xf32>)
  linalg.reduce { arith.addf } ins(%a : memref<?x12xf32>) outs(%sums : memref<?xf32>) dimensions = [1]
  return %sums : memref<?xf32>
}

func.func @diagonal(%a: !m, %d: memref<12xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%d : memref<12xf32>) outs(%a : !m) {
  ^bb0(%x: f32, %old: f32):
    %y = arith.addf %x, %old : f32
    linalg.yield %y : f32
  }
  return
}

memref.global "private" constant @table : memref<4xf32> = dense<[0.5, -1.0, 2.0, 3.0]>

func.func @table_lookup(%a: !m) {
  %table = memref.get_global @table : memref<4xf32>
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%a : !m) {
  ^bb0(%x: f32):
    %c4 = arith.constant 4 : index
    %i = linalg.index 0 : index
    %k = arith.remui %i, %c4 : index
    %t = memref.load %table[%k] : memref<4xf32>
    %y = arith.mulf %x, %t : f32
    linalg.yield %y : f32
  }
  return
}

func.func @tensor_outlives_its_buffer(%a: !m, %b: !m) -> tensor<12x12xf32> {
  %old = bufferization.to_tensor %a restrict : !m to tensor<12x12xf32>
  %e = tensor.empty() : tensor<12x12xf32>
  %new = linalg.transpose ins(%old : tensor<12x12xf32>) outs(%e : tensor<12x12xf32>) permutation = [1, 0]
  bufferization.materialize_in_destination %new in writable %b : (tensor<12x12xf32>, !m) -> ()
  %sum = arith.addf %old, %new : tensor<12x12xf32>
  return %sum : tensor<12x12xf32>
}
