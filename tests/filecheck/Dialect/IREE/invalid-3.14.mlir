// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
func.func @no_such_binding() {
  // expected-error @+1 {{binding ordinal 1 out of bounds}}
  %0 = hal.interface.binding.subspan layout(#layout) binding(1) : memref<8xf32>
  return
}

// -----

func.func @no_such_constant() {
  // expected-error @+1 {{push constant ordinal out of bounds}}
  %0 = hal.interface.constant.load layout(<constants = 1, bindings = []>) ordinal(1) : i32
  return
}

// -----

// expected-error @+1 {{expected the flags to be of: None, ReadOnly, Indirect}}
#binding = #hal.pipeline.binding<storage_buffer, "ReadOnly|Loud">

// -----

// expected-error @+1 {{missing required parameter: wgp}}
#target = #iree_gpu.target<arch = "gfx942">

// -----

func.func @assumption(%n: index) {
  // expected-error @+1 {{expected only umin, umax and udiv}}
  %0 = util.assume.int %n<smin = 1> : index
  return
}

// -----

func.func @shapes(%buffer: memref<4xf32>) {
  // expected-error @+1 {{buffer and tensor shapes must be compatible}}
  %0 = iree_codegen.load_from_buffer %buffer : memref<4xf32> -> tensor<5xf32>
  return
}

// -----

util.global private @word = 1 : i32
util.func @load() {
  // expected-error @+1 {{global type mismatch}}
  %0 = util.global.load @word : i64
  util.return
}

// -----

util.func @call(%x: i32) {
  // expected-error @+1 {{type mismatch}}
  util.call @call() : () -> ()
  util.return
}
