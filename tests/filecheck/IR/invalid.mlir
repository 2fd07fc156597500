// RUN: xgpu-opt %s --split-input-file --allow-unregistered-dialect --verify-diagnostics

func.func @use_before_definition() {
  // expected-error@+1 {{operand #0 does not dominate this use}}
  %a = arith.addi %b, %b : i32
  // expected-note@+1 {{operand defined here}}
  %b = arith.constant 1 : i32
  return
}

// -----

func.func @own_result(%c: i1) {
  // expected-note@+1 {{operand defined here}}
  %a = scf.if %c -> (i1) {
    // expected-error@+1 {{operand #0 does not dominate this use}}
    scf.yield %a : i1
  } else {
    scf.yield %c : i1
  }
  return
}

// -----

func.func @one_arm_only(%c: i1) -> i32 {
  cf.cond_br %c, ^then, ^join
^then:
  // expected-note@+1 {{operand defined here}}
  %a = arith.constant 1 : i32
  cf.br ^join
^join:
  // expected-error@+1 {{operand #0 does not dominate this use}}
  return %a : i32
}

// -----

func.func @defined_in_a_later_region(%c: i1) {
  // expected-error@+1 {{operand #1 does not dominate this use}}
  %a = arith.andi %c, %inner : i1
  scf.if %c {
    // expected-note@+1 {{operand defined here}}
    %inner = arith.constant true
  }
  return
}

// -----

// A definition may come later in the text, and order does not matter where control never goes.
func.func @valid_orders() -> i32 {
  cf.br ^define
^use:
  return %a : i32
^define:
  %a = arith.constant 1 : i32
  cf.br ^use
^dead:
  %b = arith.addi %b, %a : i32
  return %b : i32
}

// The body of a module, or of an unknown op, is a graph.
%x = arith.addi %y, %y : i32
%y = arith.constant 1 : i32
"some.graph"() ({
  %p = "some.node"(%p, %x) : (i32, i32) -> i32
}) : () -> ()

// -----

%outer = arith.constant 1 : i32
// expected-note@+1 {{required by region isolation constraints}}
func.func @isolated() -> i32 {
  // expected-error@+1 {{'func.return' op using value defined outside the region}}
  return %outer : i32
}

// -----

func.func @no_terminator() {
  // expected-error@+1 {{'arith.constant' op ends a block with no terminator}}
  %a = arith.constant 1 : i32
}

// -----

// expected-error@+1 {{'func.func' op has an empty block: expect at least a terminator}}
func.func @empty(%a: i32) {
}

// -----

func.func @terminator_in_the_middle() {
  // expected-error@+1 {{'func.return' op must be the last operation in its parent block}}
  return
  return
}

// -----

func.func @branch_types(%a: i32) {
  // expected-error@+1 {{'cf.br' op passes (i32) to a successor that takes (f32)}}
  cf.br ^next(%a : i32)
^next(%b: f32):
  return
}

// -----

func.func @missing_callee() {
  // expected-error@+1 {{'func.call' op 'nowhere' does not reference a valid function}}
  call @nowhere() : () -> ()
  return
}

// -----

func.func @wrong_call(%a: i32) {
  // expected-error@+1 {{'func.call' op type mismatch: @wrong_call has type (i32) -> (), not () -> ()}}
  call @wrong_call() : () -> ()
  return
}

// -----

func.func @second_op_with_other_types(%a: i32, %b: i64) {
  %0 = "arith.addi"(%a, %a) : (i32, i32) -> i32
  // expected-error@+1 {{'arith.addi' op}}
  %1 = "arith.addi"(%a, %b) : (i32, i64) -> i32
  return
}

// -----

%outside = llvm.mlir.poison : i32
// expected-note@+1 {{required by region isolation constraints}}
llvm.func @isolated() -> i32 {
  // expected-error@+1 {{'llvm.return' op using value defined outside the region}}
  llvm.return %outside : i32
}

// -----

// expected-error@+1 {{'llvm.func' op gpu.known_block_size must contain exactly 3 elements}}
llvm.func @two_sizes() attributes {gpu.known_block_size = array<i32: 32, 2>}

// -----

// expected-error@+1 {{'func.func' op gpu.known_grid_size must be a dense i32 array}}
func.func private @wide_sizes() attributes {gpu.known_grid_size = array<i64: 1, 2, 3>}

// -----

func.func @loops_to_its_entry() {
^entry:
  // expected-error@+1 {{entry block of region may not have predecessors}}
  cf.br ^entry
}

// -----

"my.region"() ({
^entry:
  // expected-error@+1 {{entry block of region may not have predecessors}}
  "my.branch"() [^exit, ^entry] : () -> ()
^exit:
  "my.end"() : () -> ()
}) : () -> ()
