// RUN: xgpu-opt %s --xgpu-buffers-to-tensors | filecheck %s

// CHECK-LABEL: func.func @temporary
// CHECK-SAME: (%[[A:.+]]: memref<8xf32>, %[[B:.+]]: memref<8xf32>)
// CHECK-NOT: memref.alloc
// CHECK: %[[X:.+]] = bufferization.to_tensor %[[A]]
// CHECK: %[[T:.+]] = linalg.exp ins(%[[X]] :
// CHECK: %[[R:.+]] = linalg.add ins(%[[T]], %[[X]] :
// CHECK-NEXT: bufferization.materialize_in_destination %[[R]] in writable %[[B]]
// CHECK-NEXT: return
func.func @temporary(%a: memref<8xf32>, %b: memref<8xf32>) {
  %t = memref.alloc() : memref<8xf32>
  linalg.exp ins(%a : memref<8xf32>) outs(%t : memref<8xf32>)
  linalg.add ins(%t, %a : memref<8xf32>, memref<8xf32>) outs(%b : memref<8xf32>)
  memref.dealloc %t : memref<8xf32>
  return
}

// A store ends what is known of the buffer.
// CHECK-LABEL: func.func @store_between
// CHECK: linalg.exp
// CHECK-NEXT: bufferization.materialize_in_destination
// CHECK-NEXT: memref.store
// CHECK-NEXT: %[[NEW:.+]] = bufferization.to_tensor
// CHECK-NEXT: linalg.abs ins(%[[NEW]] :
func.func @store_between(%a: memref<8xf32>, %x: f32, %i: index) {
  linalg.exp ins(%a : memref<8xf32>) outs(%a : memref<8xf32>)
  memref.store %x, %a[%i] : memref<8xf32>
  linalg.abs ins(%a : memref<8xf32>) outs(%a : memref<8xf32>)
  return
}
