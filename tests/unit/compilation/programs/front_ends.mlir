// Spellings of JAX and PyTorch, and sizes that the types do not show.
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
!t = tensor<6x10xf32>
!d = tensor<?x?xf32>

func.func @scalars_in_tensors(%x: !t, %init: tensor<6xf32>) -> tensor<6xf32> {
  %r = linalg.reduce ins(%x : !t) outs(%init : tensor<6xf32>) dimensions = [1] (%a: f32, %b: f32) {
    %wrapped = tensor.from_elements %a : tensor<f32>
    %two = arith.constant dense<2.0> : tensor<f32>
    %c = tensor.extract %wrapped[] : tensor<f32>
    %d = tensor.extract %two[] : tensor<f32>
    %e = arith.mulf %c, %d : f32
    %f = arith.maximumf %e, %b : f32
    linalg.yield %f : f32
  }
  return %r : tensor<6xf32>
}

func.func @outputs_of_two_shapes(%x: !t, %sums: tensor<6xf32>, %last: tensor<10xf32>)
    -> (tensor<6xf32>, tensor<10xf32>) {
  %r:2 = linalg.generic {indexing_maps = [#id, #row, #column], iterator_types = ["parallel", "reduction"]}
      ins(%x : !t) outs(%sums, %last : tensor<6xf32>, tensor<10xf32>) {
  ^bb0(%a: f32, %sum: f32, %old: f32):
    %next = arith.addf %a, %sum : f32
    linalg.yield %next, %a : f32, f32
  } -> (tensor<6xf32>, tensor<10xf32>)
  return %r#0, %r#1 : tensor<6xf32>, tensor<10xf32>
}

func.func @softmax_of_one_then_maximum(%x: tensor<6x10x1xf32>, %init: tensor<6x1xf32>) -> tensor<6x1xf32> {
  %y = linalg.softmax dimension(2) ins(%x : tensor<6x10x1xf32>) outs(%x : tensor<6x10x1xf32>) -> tensor<6x10x1xf32>
  %r = linalg.reduce { arith.maximumf } ins(%y : tensor<6x10x1xf32>) outs(%init : tensor<6x1xf32>) dimensions = [1]
  return %r : tensor<6x1xf32>
}

func.func @hidden_sizes(%none: tensor<0x7xf32>, %one: tensor<1x7xf32>, %start: tensor<7xf32>) -> (!d, !d, tensor<?xf32>) {
  %init = tensor.cast %start : tensor<7xf32> to tensor<?xf32>
  %a = tensor.cast %none : tensor<0x7xf32> to !d
  %b = tensor.cast %one : tensor<1x7xf32> to !d
  %c = linalg.negf ins(%a : !d) outs(%a : !d) -> !d
  %d = linalg.softmax dimension(1) ins(%b : !d) outs(%b : !d) -> !d
  %e = linalg.reduce { arith.addf } ins(%c : !d) outs(%init : tensor<?xf32>) dimensions = [0]
  return %c, %d, %e : !d, !d, tensor<?xf32>
}

func.func @unsigned(%x: tensor<6x10xui8>) -> tensor<6x10xui8> {
  %a = builtin.unrealized_conversion_cast %x : tensor<6x10xui8> to tensor<6x10xi8>
  %b = arith.constant dense<200> : tensor<6x10xi8>
  %c = arith.addi %a, %b : tensor<6x10xi8>
  %d = builtin.unrealized_conversion_cast %c : tensor<6x10xi8> to tensor<6x10xui8>
  return %d : tensor<6x10xui8>
}
