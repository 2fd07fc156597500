// RUN: xgpu-opt %s --split-input-file --verify-diagnostics | xdsl-opt --split-input-file | filecheck %s

!strided = memref<4x8xf16, strided<[?, ?], offset: ?>>

// CHECK: bufferization.to_buffer %{{.*}} read_only : tensor<4x8xf16> to memref<4x8xf16, strided<[?, ?], offset: ?>>
// CHECK: bufferization.to_tensor %{{.*}} restrict : memref<4x8xf16, strided<[?, ?], offset: ?>> to tensor<4x8xf16>
func.func @any_layout(%tensor: tensor<4x8xf16>) -> tensor<4x8xf16> {
  %buffer = bufferization.to_buffer %tensor read_only : tensor<4x8xf16> to !strided
  %again = bufferization.to_tensor %buffer restrict : !strided to tensor<4x8xf16>
  return %again : tensor<4x8xf16>
}

// CHECK: bufferization.to_tensor %{{.*}} : memref<4xf16> to tensor<4xf16>
func.func @plain(%buffer: memref<4xf16>) -> tensor<4xf16> {
  %tensor = bufferization.to_tensor %buffer : memref<4xf16> to tensor<4xf16>
  return %tensor : tensor<4xf16>
}

// CHECK: bufferization.alloc_tensor() {memory_space = 3 : i64} : tensor<4xf16>
// CHECK: materialize_in_destination {{.*}} : (tensor<4xf16>, tensor<?xf16>) -> tensor<?xf16>
// CHECK: materialize_in_destination {{.*}} : (tensor<4xf16>, memref<4xf16, 3{{.*}}>) -> ()
func.func @destinations(%unknown: tensor<?xf16>, %shared: memref<4xf16, 3>) {
  %new = "bufferization.alloc_tensor"() <{memory_space = 3, operandSegmentSizes = array<i32: 0, 0, 0>}> : () -> tensor<4xf16>
  %0 = bufferization.materialize_in_destination %new in %unknown : (tensor<4xf16>, tensor<?xf16>) -> tensor<?xf16>
  bufferization.materialize_in_destination %new in writable %shared : (tensor<4xf16>, memref<4xf16, 3>) -> ()
  return
}

// -----

func.func @other_destination(%tensor: tensor<4xf16>, %buffer: memref<8xf16>) {
  // expected-error @+1 {{source/destination shapes are incompatible}}
  bufferization.materialize_in_destination %tensor in writable %buffer : (tensor<4xf16>, memref<8xf16>) -> ()
  return
}

// -----

func.func @not_writable(%tensor: tensor<4xf16>, %buffer: memref<4xf16>) {
  // expected-error @+1 {{'writable' must be specified if and only if the destination is of memref type}}
  bufferization.materialize_in_destination %tensor in %buffer : (tensor<4xf16>, memref<4xf16>) -> ()
  return
}

// -----

func.func @other_shape(%tensor: tensor<4xf16>) {
  // expected-error @+1 {{specified tensor and buffer types match}}
  %buffer = bufferization.to_buffer %tensor : tensor<4xf16> to memref<8xf16, 3>
  return
}
