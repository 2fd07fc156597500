// RUN: xgpu-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a layout must leave no gap and hold no element twice}}
#layout = #tile.layout<(i), lanes = [4 : 2 * i]>

// -----

// expected-error @+1 {{a layout must leave no gap and hold no element twice}}
#layout = #tile.layout<(i), registers = [4 : i], lanes = [4 : 2 * i]>

// -----

// expected-error @+1 {{only lanes and subgroups can hold copies}}
#layout = #tile.layout<(i), registers = [2 : 0]>

// -----

// expected-error @+1 {{a layout may have at most 1024 threads}}
#layout = #tile.layout<(i), lanes = [64 : i], subgroups = [17 : 0]>

// -----

// expected-error @+1 {{a layout may have at most 65536 registers}}
#layout = #tile.layout<(i, j), registers = [67108864 : i, 67108864 : j]>

// -----

// expected-error @+1 {{a number in a layout may be at most 67108864}}
#layout = #tile.layout<(i), lanes = [100000000000000000000000000000000 : i]>

// -----

// expected-error @+1 {{a number in a layout may be at most 67108864}}
#layout = #tile.layout<(i), lanes = [1 : 0xFFFFFFFFFFFFFFFFFFFFFFFF * i]>

// -----

// expected-error @+1 {{expected a digit that counts to 1 at least}}
#layout = #tile.layout<(i), lanes = [0 : i]>

// -----

// expected-error @+1 {{expected a digit that counts to 1 at least}}
#layout = #tile.layout<(i), lanes = [-4 : i]>

// -----

// expected-error @+1 {{xpected '*'}}
#layout = #tile.layout<(i), lanes = [4 : 2 i]>

// -----

// expected-error @+1 {{'j' is not one of the layout's dimensions}}
#layout = #tile.layout<(i), lanes = [4 : j]>

// -----

// expected-error @+1 {{the dimension 'i' is named twice}}
#layout = #tile.layout<(i, i)>

// -----

// expected-error @+1 {{expected each of registers, lanes, subgroups at most once}}
#layout = #tile.layout<(i), warps = [4 : i]>

// -----

// expected-error @+1 {{expected each of registers, lanes, subgroups at most once}}
#layout = #tile.layout<(i), lanes = [4 : i], lanes = [4 : i]>

// -----

func.func @rank(%x: vector<4x8xf32>) {
  // expected-error @+1 {{expected a layout of rank 2}}
  %0 = tile.to_layout %x, #tile.layout<(i)> : vector<4x8xf32>
  return
}

// -----

func.func @scalar(%x: f32) {
  // expected-error @+1 {{vector}}
  %0 = tile.to_layout %x, #tile.layout<()> : f32
  return
}

// -----

func.func @other_type(%x: vector<4xf32>) {
  // expected-error @+1 {{vector<4xf16>}}
  %0 = "tile.to_layout"(%x) <{layout = #tile.layout<(i)>}> : (vector<4xf32>) -> vector<4xf16>
  return
}

// -----

func.func @no_layout(%x: vector<4xf32>) {
  // expected-error @+1 {{tile.layout}}
  %0 = "tile.to_layout"(%x) <{layout = 1}> : (vector<4xf32>) -> vector<4xf32>
  return
}
