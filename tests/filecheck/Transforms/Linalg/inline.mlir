// RUN: xgpu-opt %s --split-input-file --verify-diagnostics --xgpu-inline | filecheck %s

// CHECK-NOT: @negated
func.func private @negated(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.negf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// A function on scalars stays, since the host can call it.
// CHECK: func.func private @twice
func.func private @twice(%n: index) -> index {
  %m = arith.addi %n, %n : index
  return %m : index
}

// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: arith.negf
// CHECK-NEXT: call @twice
func.func @main(%x: tensor<4xf32>, %n: index) -> (tensor<4xf32>, index) {
  %y = call @negated(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %z = call @negated(%y) : (tensor<4xf32>) -> tensor<4xf32>
  %m = call @twice(%n) : (index) -> index
  return %z, %m : tensor<4xf32>, index
}

// -----

func.func private @elsewhere(tensor<4xf32>) -> tensor<4xf32>

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{cannot compile this call: @elsewhere has no body}}
  %y = call @elsewhere(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{cannot compile this call: @main is recursive}}
  %y = call @main(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
