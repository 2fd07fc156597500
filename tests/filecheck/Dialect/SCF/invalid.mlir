// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

func.func @if_without_else(%go: i1, %x: f32) {
  // expected-error @+1 {{must have an else block if defining values}}
  %0 = scf.if %go -> f32 {
    scf.yield %x : f32
  }
  return
}

// -----

func.func @if_yields_other_type(%go: i1, %x: f32, %n: i32) {
  // expected-error @+1 {{along control flow edge from}}
  %0 = scf.if %go -> f32 {
    scf.yield %x : f32
  } else {
    scf.yield %n : i32
  }
  return
}

// -----

func.func @for_yields_other_type(%i: index, %x: f32) {
  // expected-error @+1 {{0-th region iter_arg and 0-th yielded value have different type: 'f32' != 'index'}}
  %0 = scf.for %j = %i to %i step %i iter_args(%y = %x) -> f32 {
    scf.yield %j : index
  }
  return
}

// -----

func.func @for_lacks_type(%i: index, %x: f32) {
  // expected-error @+1 {{mismatch in number of loop-carried values and defined values}}
  %0 = scf.for %j = %i to %i step %i iter_args(%y = %x, %z = %x) -> f32 {
    scf.yield %y : f32
  }
  return
}

// -----

func.func @while_without_condition() {
  // expected-error @+1 {{expects the 'before' region to terminate with 'scf.condition'}}
  scf.while : () -> () {
    scf.yield
  } do {
    scf.yield
  }
  return
}

// -----

func.func @region_with_argument() {
  // expected-error @+1 {{region cannot have any arguments}}
  "scf.execute_region"() ({
  ^bb0(%x: f32):
    scf.yield
  }) : () -> ()
  return
}

// -----

func.func @arithmetic_in_parallel(%x: f32) {
  scf.forall (%i) in (4) {
    // expected-error @+1 {{expected only}}
    scf.forall.in_parallel {
      %0 = arith.addf %x, %x : f32
    }
  }
  return
}

// -----

func.func @write_to_unshared_tensor(%part: tensor<1xf32>, %t: tensor<4xf32>) {
  %0 = scf.forall (%i) in (4) shared_outs(%out = %t) -> (tensor<4xf32>) {
    scf.forall.in_parallel {
      // expected-error @+1 {{may only insert into an output block argument}}
      tensor.parallel_insert_slice %part into %t[%i] [1] [1] : tensor<1xf32> into tensor<4xf32>
    }
  }
  return
}

// -----

func.func @three_weights(%c: i1) {
  // expected-error @+1 {{expects number of branch weights to match number of successors: 3 vs 2}}
  cf.cond_br %c weights([1, 2, 3]), ^end, ^end
^end:
  return
}
