"""The parser skips text that it has met before, which must never show."""

import pytest
from parsing import error_of, load

from xgpu.xdsl_extras.positions import locate, span_of
from xgpu.xdsl_extras.printer import to_mlir


def test_text_that_starts_alike_is_not_confused():
    module = load("""
        #m = affine_map<(d0) -> (d0)>
        "test.op"() {t = memref<4xf32, affine_map<(d0) -> (d0)>>, s = "}", u = 1} : () -> ()
        "test.op"() {t = memref<4xf32, affine_map<(d0) -> (d0 + 1)>>, s = "}", u = 2} : () -> ()
        "test.op"() {s = "}", u = 1} : () -> (vector <4xf32>, !llvm.ptr)
        "test.op"() {s = "}", u = 2} : () -> (vector <8xf32>, !llvm.ptr // a comment
          <3>)
    """)
    a, b, c, d = module.ops
    assert a.attributes["t"] != b.attributes["t"]
    assert c.attributes["u"] != d.attributes["u"]
    assert [str(type) for type in d.result_types] == ["vector<8xf32>", "!llvm.ptr<3>"]


def test_an_alias_is_not_taken_for_one_that_its_name_starts_with():
    text = to_mlir(load("!a = i32\n!a-b = f32\nfunc.func private @f(!a, !a-b)"))
    assert "@f(i32, f32)" in text


def test_ops_do_not_share_a_repeated_dictionary():
    a, b = load('"test.op"() {a} : () -> ()\n' * 2).ops
    del a.attributes["a"]
    assert "a" in b.attributes


REPEATS = """
func.func @f(%a: i32, %b: i32, %w: i64, %m: memref<4x4xf32>, %i: index, %j: index) {
  %p:2 = arith.mului_extended %a, %b : i32
  %0 = arith.subi %a, %b : i32
  %1 = arith.subi %b, %a : i32
  %2 = arith.subi %p#1, %p#0 : i32
  %3 = arith.subi %a, %a : i32
  %4 = arith.subi %a, %b : i32
    loc("continued":1:1)
  %5 = affine.load %m[%i, %j] : memref<4x4xf32>
  %6 = affine.load %m[%j, %i] : memref<4x4xf32>
  %7 = affine.load %m[%i, %i] : memref<4x4xf32>
  %8 = affine.load %m[%j, %i] : memref<4x4xf32>
  "test.op"(%a) {note = "%a"} : (i32) -> ()
  "test.op"(%a) {note = "%a"} : (i32) -> ()
  "test.op"(%b) {note = "%b"} : (i32) -> ()
  "test.op"() {note = "%a"} : () -> ()
  "test.op"() {note = "%a"} : () -> ()
  "test.op"() {note = "%b"} : () -> ()
  return
}
"""


def test_repeated_lines_give_what_parsing_each_would():
    repeated, parsed = load(REPEATS), load(REPEATS.replace("\n", " "))
    assert repeated.is_structurally_equivalent(parsed)
    assert [op.location for op in repeated.walk()] == [op.location for op in parsed.walk()]
    third = [op for op in repeated.walk() if op.name == "arith.subi"][2]
    assert (third.result.name_hint, str(locate(span_of(third)))) == (None, "k.mlir:6:8")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("%2 = arith.subi %w, %b : i32", "6:19: error: operand is used with type i32"),
        ("%2 = arith.subi %p#2, %b : i32", "6:19: error: SSA value tuple index out of bounds"),
        ("%1 = arith.subi %a, %b : i32", "6:3: error: SSA value %1 is already defined"),
    ],
)
def test_a_repeated_line_is_still_checked(line, expected):
    assert expected in error_of(REPEATS.replace("%2 = arith.subi %p#1, %p#0 : i32", line))
