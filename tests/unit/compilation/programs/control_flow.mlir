// The host runs the loops and the branches, and launches the ops inside them.
!t = tensor<6x10xf32>
!row = tensor<10xf32>

func.func @carried(%x: !t, %w: tensor<10x10xf32>) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x, %b = %x) -> (!t, !t) {
    %p = linalg.matmul ins(%a, %w : !t, tensor<10x10xf32>) outs(%b : !t) -> !t
    %q = math.tanh %p : !t
    scf.yield %q, %a : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

func.func @scan(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %zero = arith.constant dense<0.0> : !row
  %r:2 = scf.for %i = %c0 to %c6 step %c1 iter_args(%sum = %zero, %all = %x) -> (!row, !t) {
    %row = tensor.extract_slice %x[%i, 0] [1, 10] [1, 1] : !t to !row
    %next = arith.addf %sum, %row : !row
    %more = tensor.insert_slice %next into %all[%i, 0] [1, 10] [1, 1] : !row into !t
    scf.yield %next, %more : !row, !t
  }
  return %r#1 : !t
}

func.func @branch_on_data(%x: !t, %y: !t) -> !t {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %limit = arith.constant 0.0 : f32
  %sum = linalg.reduce { arith.addf } ins(%x : !t) outs(%zero : tensor<f32>) dimensions = [0, 1]
  %s = tensor.extract %sum[] : tensor<f32>
  %is_positive = arith.cmpf ogt, %s, %limit : f32
  %r = scf.if %is_positive -> !t {
    %p = arith.mulf %x, %y : !t
    scf.yield %p : !t
  } else {
    scf.yield %y : !t
  }
  return %r : !t
}

// As JAX writes a loop: the counter is a tensor.
func.func @counted_on_the_device(%x: !t) -> !t {
  %start = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %end = arith.constant dense<3> : tensor<i32>
  %r:2 = scf.while (%i = %start, %a = %x) : (tensor<i32>, !t) -> (tensor<i32>, !t) {
    %go = arith.cmpi slt, %i, %end : tensor<i32>
    %flag = tensor.extract %go[] : tensor<i1>
    scf.condition(%flag) %i, %a : tensor<i32>, !t
  } do {
  ^bb0(%i: tensor<i32>, %a: !t):
    %k = tensor.extract %i[] : tensor<i32>
    %at = arith.index_cast %k : i32 to index
    %row = tensor.extract_slice %x[%at, 0] [1, 10] [1, 1] : !t to !row
    %twice = arith.addf %row, %row : !row
    %b = tensor.insert_slice %twice into %a[%at, 0] [1, 10] [1, 1] : !row into !t
    %next = arith.addi %i, %one : tensor<i32>
    scf.yield %next, %b : tensor<i32>, !t
  }
  return %r#1 : !t
}

func.func @unmapped_forall(%x: !t) -> !t {
  %r = scf.forall (%i, %j) = (0, 0) to (6, 10) step (3, 5) shared_outs(%out = %x) -> !t {
    %part = tensor.extract_slice %out[%i, %j] [3, 5] [1, 1] : !t to tensor<3x5xf32>
    %square = arith.mulf %part, %part : tensor<3x5xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %out[%i, %j] [3, 5] [1, 1] : tensor<3x5xf32> into !t
    }
  }
  return %r : !t
}

func.func @parallel_loop(%a: memref<6x10xf32>, %b: memref<6x10xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %c10 = arith.constant 10 : index
  linalg.negf ins(%a : memref<6x10xf32>) outs(%b : memref<6x10xf32>)
  scf.parallel (%i, %j) = (%c1, %c2) to (%c6, %c10) step (%c2, %c1) {
    %v = memref.load %b[%i, %j] : memref<6x10xf32>
    memref.store %v, %a[%i, %j] : memref<6x10xf32>
  }
  return
}

func.func @loop_in_a_body(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%x : !t) {
  ^bb0(%own: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %sum = scf.for %k = %c0 to %j step %c1 iter_args(%s = %own) -> f32 {
      %v = tensor.extract %x[%i, %k] : !t
      %next = arith.addf %s, %v : f32
      scf.yield %next : f32
    }
    linalg.yield %sum : f32
  } -> !t
  return %r : !t
}

func.func private @halved(%x: f32) -> f32 {
  %half = arith.constant 0.5 : f32
  %y = arith.mulf %x, %half : f32
  return %y : f32
}

func.func private @layer(%x: !t) -> !t {
  %r = linalg.map ins(%x : !t) outs(%x : !t) (%v: f32, %old: f32) {
    %y = func.call @halved(%v) : (f32) -> f32
    linalg.yield %y : f32
  }
  return %r : !t
}

func.func @calls(%x: !t) -> !t {
  %a = call @layer(%x) : (!t) -> !t
  %b = call @layer(%a) : (!t) -> !t
  return %b : !t
}

func.func @blocks(%x: !t, %flag: i1) -> !t {
  %y = arith.negf %x : !t
  cf.cond_br %flag, ^done(%y : !t), ^more
^more:
  %z = arith.mulf %x, %y : !t
  cf.br ^done(%z : !t)
^done(%r: !t):
  return %r : !t
}

func.func @selected(%x: !t, %y: !t, %flag: i1) -> !t {
  %r = arith.select %flag, %x, %y : !t
  return %r : !t
}
