// RUN: xgpu-opt %s --split-input-file --verify-diagnostics --xgpu-decompose --xgpu-form-dispatches --xgpu-bufferize | filecheck %s

// CHECK-LABEL: func.func @returned
// CHECK-SAME: (%{{.+}}: memref<?xf32>) -> memref<?xf32>
// CHECK: %[[RESULT:.+]] = memref.alloc(%{{.+}}) : memref<?xf32>
// CHECK: bufferization.materialize_in_destination %{{.+}} in writable %[[RESULT]]
// CHECK: return %[[RESULT]]
func.func @returned(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: func.func @in_place
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: in writable %arg0
// CHECK-NEXT: scf.yield
// CHECK-NEXT: } {xgpu.dispatch}
// CHECK-NEXT: return
func.func @in_place(%a: memref<8x8xf32>) {
  %x = bufferization.to_tensor %a restrict : memref<8x8xf32> to tensor<8x8xf32>
  %y = math.exp %x : tensor<8x8xf32>
  bufferization.materialize_in_destination %y in writable %a : (tensor<8x8xf32>, memref<8x8xf32>) -> ()
  return
}

// One workgroup would overwrite what another has yet to read.
// CHECK-LABEL: func.func @not_in_place
// CHECK: %[[NEW:.+]] = memref.alloc()
// CHECK: in writable %[[NEW]]
// CHECK: memref.copy %[[NEW]], %arg0
func.func @not_in_place(%a: memref<8x8xf32>) {
  %x = bufferization.to_tensor %a restrict : memref<8x8xf32> to tensor<8x8xf32>
  %y = linalg.transpose ins(%x : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) permutation = [1, 0]
  bufferization.materialize_in_destination %y in writable %a : (tensor<8x8xf32>, memref<8x8xf32>) -> ()
  return
}

// -----

// expected-error @+1 {{cannot compile a 'tensor<*xf32>': its rank is not known}}
func.func @unranked(%x: tensor<*xf32>) -> tensor<?xf32> {
  %y = tensor.cast %x : tensor<*xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}
