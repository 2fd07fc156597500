// RUN: xgpu-opt %s --split-input-file --xgpu-import-iree-dispatches --verify-diagnostics | filecheck %s

#layout = #hal.pipeline.layout<constants = 3, bindings = [<storage_buffer, ReadOnly>, <storage_buffer>]>
!in = !iree_tensor_ext.dispatch.tensor<readonly:tensor<?xf32>>
!out = memref<?xf32, strided<[1], offset: ?>, #hal.descriptor_type<storage_buffer>>
!rows = memref<?x4xf32, strided<[4, 1], offset: ?>, #hal.descriptor_type<storage_buffer>>

// The size and the offset are no arguments, and the offset's divisor is the buffer's alignment.
// CHECK-LABEL: func.func @views(
// CHECK-SAME: %[[IN:.+]]: memref<?xf32> {xgpu.name = "binding 0"},
// CHECK-SAME: %[[OUT:.+]]: memref<?xf32> {llvm.align = 8 : i64, xgpu.name = "binding 1"},
// CHECK-SAME: %[[SCALE:.+]]: memref<4xf32> {xgpu.name = "dense_resource<scale>"},
// CHECK-SAME: %{{.+}}: i32 {xgpu.name = "push constant 2"})
// CHECK: %[[N:.+]] = memref.dim %[[IN]]
// CHECK: arith.remui %[[N]], %c4
// CHECK: cf.assert %{{.+}}, "dimension 0 of binding 0 must be a multiple of 4"
// CHECK: bufferization.to_tensor %[[IN]]
// CHECK: %[[ROWS:.+]] = memref.expand_shape %[[OUT]] {{.+}} : memref<?xf32> into memref<?x4xf32>
// CHECK: %[[ROW:.+]] = memref.subview %[[ROWS]]{{.+}} to memref<4xf32, strided<[1], offset: ?>>
// CHECK: bufferization.materialize_in_destination %{{.+}} in writable %[[ROW]]
// CHECK-NOT: hal.
func.func @views() {
  %c4 = arith.constant 4 : index
  // expected-warning @+1 {{dense_resource<scale> has no data here, so it becomes argument 2}}
  %scale = arith.constant dense_resource<scale> : tensor<4xf32>
  %0 = hal.interface.constant.load layout(#layout) ordinal(0) : i32
  %1 = hal.interface.constant.load layout(#layout) ordinal(1) : i32
  %2 = hal.interface.constant.load layout(#layout) ordinal(2) : i32
  %size = arith.index_castui %0 : i32 to index
  %start = arith.index_castui %1 : i32 to index
  %row = arith.index_castui %2 : i32 to index
  %n, %offset = util.assume.int %size[<udiv = 8>, <udiv = 12>], %start<udiv = 8> : index, index
  %in = hal.interface.binding.subspan layout(#layout) binding(0) : !in{%n}
  %out = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) offset(%offset) : !out{%n}
  %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [%n], strides = [1] : !in{%n} -> tensor<?xf32>
  %first = tensor.extract_slice %x[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  %y = arith.mulf %first, %scale : tensor<4xf32>
  %count = arith.divui %n, %c4 : index
  %aligned = memref.assume_alignment %out, 8 : !out
  %rows = memref.expand_shape %aligned [[0, 1]] output_shape [%count, 4] : !out into !rows
  %view = memref.subview %rows[%row, 0] [1, 4] [1, 1] : !rows
      to memref<4xf32, strided<[1], offset: ?>, #hal.descriptor_type<storage_buffer>>
  iree_codegen.store_to_buffer %y, %view : tensor<4xf32>
      into memref<4xf32, strided<[1], offset: ?>, #hal.descriptor_type<storage_buffer>>
  return
}

// -----

// CHECK-NOT: util.
// CHECK-LABEL: func.func private @weights() -> tensor<2xi8> {
// CHECK-NEXT: %[[W:.+]] = arith.constant dense<[1, 2]> : tensor<2xi8>
// CHECK-NEXT: return %[[W]]
// CHECK-LABEL: func.func public @main
// CHECK-NEXT: %[[X:.+]] = call @weights()
// CHECK-NEXT: return %[[X]]
util.global private @w = dense<[1, 2]> : tensor<2xi8>
util.func private @weights() -> tensor<2xi8> attributes {inlining_policy = #util.inline.never} {
  %w = util.global.load @w : tensor<2xi8>
  util.return %w : tensor<2xi8>
}
util.func public @main() -> tensor<2xi8> {
  %x = util.call @weights() : () -> tensor<2xi8>
  %y = util.optimization_barrier %x : tensor<2xi8>
  util.return %y : tensor<2xi8>
}

// -----

util.global private @unset : tensor<2xi8>
util.func @main() -> tensor<2xi8> {
  // expected-error @+1 {{cannot compile this load: @unset has no constant value}}
  %w = util.global.load @unset : tensor<2xi8>
  util.return %w : tensor<2xi8>
}
