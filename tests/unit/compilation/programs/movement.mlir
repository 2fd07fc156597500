// Ops that move elements, and results that need no arithmetic.
!t = tensor<7x10xf32>
!d = tensor<?x10xf32>

func.func @pad(%x: !d, %fill: f32) -> tensor<?x13xf32> {
  %r = tensor.pad %x low[2, 0] high[1, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : f32
  } : !d to tensor<?x13xf32>
  return %r : tensor<?x13xf32>
}

func.func @concat(%x: !d, %y: !t, %none: tensor<0x10xf32>) -> !d {
  %r = tensor.concat dim(0) %y, %none, %x, %y : (!t, tensor<0x10xf32>, !d, !t) -> !d
  return %r : !d
}

func.func @long_concat(%x: tensor<3xi8>, %y: tensor<2xi8>) -> tensor<23xi8> {
  %r = tensor.concat dim(0) %x, %y, %x, %y, %x, %y, %x, %y, %x : (tensor<3xi8>, tensor<2xi8>, tensor<3xi8>,
      tensor<2xi8>, tensor<3xi8>, tensor<2xi8>, tensor<3xi8>, tensor<2xi8>, tensor<3xi8>) -> tensor<23xi8>
  return %r : tensor<23xi8>
}

func.func @pack_and_unpack(%x: !t, %fill: f32) -> (tensor<3x2x4x4xf32>, !t) {
  %e = tensor.empty() : tensor<3x2x4x4xf32>
  %p = linalg.pack %x padding_value(%fill : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
      inner_tiles = [4, 4] into %e : !t -> tensor<3x2x4x4xf32>
  %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 4]
      into %x : tensor<3x2x4x4xf32> -> !t
  return %p, %u : tensor<3x2x4x4xf32>, !t
}

func.func @gather_and_scatter(%x: !t) -> !t {
  %from = arith.constant dense<[[6], [0], [6]]> : tensor<3x1xi32>
  %to = arith.constant dense<[[1], [5], [2]]> : tensor<3x1xindex>
  %rows = tensor.gather %x[%from] gather_dims([0]) : (!t, tensor<3x1xi32>) -> tensor<3x10xf32>
  %r = tensor.scatter %rows into %x[%to] scatter_dims([0]) unique : (tensor<3x10xf32>, !t, tensor<3x1xindex>) -> !t
  return %r : !t
}

func.func @dynamic_reshapes(%x: tensor<?x?x4xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %y = arith.negf %x : tensor<?x?x4xf32>
  %flat = tensor.collapse_shape %y [[0, 1, 2]] : tensor<?x?x4xf32> into tensor<?xf32>
  %n = tensor.dim %flat, %c0 : tensor<?xf32>
  %half = arith.divui %n, %c2 : index
  %shape = tensor.from_elements %half, %c2 : tensor<2xindex>
  %pairs = tensor.reshape %flat(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x2xf32>
  %r = math.absf %pairs : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

func.func @slices(%x: !t) -> (!t, tensor<3x4xf32>) {
  %part = tensor.extract_slice %x[1, 1] [3, 4] [2, 2] : !t to tensor<3x4xf32>
  %r = tensor.insert_slice %part into %x[2, 3] [3, 4] [1, 2] : tensor<3x4xf32> into !t
  return %r, %part : !t, tensor<3x4xf32>
}

func.func @one_element(%x: !t) -> (!t, f32) {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %y = arith.negf %x : !t
  %v = tensor.extract %y[%c5, %c1] : !t
  %r = tensor.insert %v into %x[%c1, %c5] : !t
  return %r, %v : !t, f32
}

func.func @passed_through(%x: !t) -> (!t, !t, tensor<2xi32>, tensor<70xf32>) {
  %k = arith.constant dense<[3, 4]> : tensor<2xi32>
  %flat = tensor.collapse_shape %x [[0, 1]] : !t into tensor<70xf32>
  return %x, %x, %k, %flat : !t, !t, tensor<2xi32>, tensor<70xf32>
}

func.func @generated(%x: f32) -> (tensor<5x3xindex>, tensor<4xf32>, tensor<2xf32>) {
  %iota = tensor.generate {
  ^bb0(%i: index, %j: index):
    %p = arith.muli %i, %j : index
    tensor.yield %p : index
  } : tensor<5x3xindex>
  %one = arith.constant 1.0 : f32
  %s = tensor.splat %x : tensor<4xf32>
  %l = tensor.from_elements %x, %one : tensor<2xf32>
  return %iota, %s, %l : tensor<5x3xindex>, tensor<4xf32>, tensor<2xf32>
}

func.func @nothing(%a: tensor<4x0xf32>, %b: tensor<0x5xf32>, %c: tensor<4x5xf32>) -> (tensor<4x5xf32>, tensor<4x0xf32>) {
  %p = linalg.matmul ins(%a, %b : tensor<4x0xf32>, tensor<0x5xf32>) outs(%c : tensor<4x5xf32>) -> tensor<4x5xf32>
  %n = arith.negf %a : tensor<4x0xf32>
  return %p, %n : tensor<4x5xf32>, tensor<4x0xf32>
}
