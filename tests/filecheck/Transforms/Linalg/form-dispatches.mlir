// RUN: xgpu-opt %s --xgpu-decompose --xgpu-fuse-producers --xgpu-form-dispatches | filecheck %s

// CHECK-LABEL: func.func @rows
// CHECK: scf.execute_region
// CHECK-NOT: scf.execute_region
// CHECK: arith.divf
// CHECK: } {xgpu.dispatch}
// CHECK-NEXT: return
func.func @rows(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x64xf32>) outs(%x : tensor<4x64xf32>) -> tensor<4x64xf32>
  return %y : tensor<4x64xf32>
}

// CHECK-LABEL: func.func @two_layers
// CHECK: %[[HIDDEN:.+]] = scf.execute_region
// CHECK: "reduction"
// CHECK: math.tanh
// CHECK: } {xgpu.dispatch}
// CHECK: scf.execute_region
// CHECK: "reduction"]} ins(%[[HIDDEN]],
func.func @two_layers(%x: tensor<8x8xf32>, %w: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %a = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  %b = math.tanh %a : tensor<8x8xf32>
  %c = linalg.matmul ins(%b, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %c : tensor<8x8xf32>
}
