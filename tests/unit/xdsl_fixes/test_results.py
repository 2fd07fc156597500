"""xDSL's passes keep the results of programs that they would get wrong without xgpu."""

import numpy as np
import pytest

import xgpu
from xgpu.simulator import run
from xgpu.tools.pipeline import parse_pipeline

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 3, 4, 8, 22))
BYTES = "".join(f"%b{n} = arith.constant {n} : i8\n" for n in (0, 1, 2, 4, 100, 127, 200, 255))

INCREMENT = """
  %old = memref.load %m[{0}] : memref<32xindex>
  %new = arith.addi %old, %c1 : index
  memref.store %new, %m[{0}] : memref<32xindex>
"""
COUNT = INCREMENT.format("%c0")


def transformed(pipeline, body):
    text = f"""
    func.func @f(%m: memref<32xindex>, %zero: index, %minus: index) {{
      {CONSTANTS}{BYTES}{body}
      return
    }}"""
    before, after = xgpu.parse(text), xgpu.parse(text)
    parse_pipeline(pipeline).apply(xgpu.context(), after)
    return before, after


def stored(value):
    return f"\nmemref.store {value}, %m[%c1] : memref<32xindex>\n"


def guarded(op):
    return f"""
    %t = tensor.from_elements %c1, %c2 : tensor<2xindex>
    %safe = arith.cmpi sgt, %minus, %c0 : index
    %r = scf.if %safe -> index {{ %q = {op}  scf.yield %q : index }}
      else {{ scf.yield %c3 : index }}
    {stored("%r")}
    scf.for %i = %c0 to %zero step %c1 {{ %q = {op} {stored("%q")} }}"""


def switch(index, label):
    return f"""
    %wide = arith.constant {2**32 + 1} : index
    %sum = arith.addi %wide, %zero : index
    %r = scf.index_switch {index} -> index
      case {label} {{ scf.yield %c4 : index }}
      default {{ scf.yield %c8 : index }} {stored("%r")}"""


CASES = {
    "mod of a negative value": (
        "lower-affine",
        "%r = affine.apply affine_map<(i) -> (i mod 5)>(%minus)" + stored("%r"),
    ),
    "mod below a loop's start": (
        "lower-affine",
        "affine.for %i = 0 to 4 { affine.store %i, %m[(%i - 2) mod 4] : memref<32xindex> }",
    ),
    "symbols in a subscript": (
        "lower-affine",
        "affine.store %c8, %m[symbol(%zero) + 1] : memref<32xindex>",
    ),
    "several bounds": (
        "lower-affine",
        f"affine.for %i = max affine_map<() -> (1, 2)>() to %c8 {{ {COUNT} }}",
    ),
    "affine.if": (
        "lower-affine",
        f"affine.if affine_set<(i) : (-i >= 0)>(%minus) {{ {COUNT} }}",
    ),
    "an unsigned bound": (
        "convert-scf-to-cf",
        f"scf.for unsigned %i = %b100 to %b200 step %b1 : i8 {{ {COUNT} }}",
    ),
    "an unsigned counter that would wrap": (
        "convert-scf-to-cf",
        f"scf.for unsigned %i = %b200 to %b255 step %b100 : i8 {{ {COUNT} }}",
    ),
    "a signed counter that would wrap": (
        "convert-scf-to-cf",
        f"scf.for %i = %b100 to %b127 step %b4 : i8 {{ {COUNT} }}",
    ),
    "a loop in a region of one block": (
        "convert-scf-to-cf",
        f"affine.for %j = 0 to 2 {{ scf.for %i = %c0 to %c2 step %c1 {{ {COUNT} }} }}",
    ),
    "a switch on a wide index": ("convert-scf-to-cf", switch("%sum", 1)),
    "a switch with a wide label": ("convert-scf-to-cf", switch("%zero", 2**32)),
    "a switch that takes a wide label": ("convert-scf-to-cf", switch("%sum", 2**32 + 1)),
    "a wide switch that must stay": (
        "convert-scf-to-cf",
        f"affine.for %j = 0 to 2 {{ {switch('%sum', 2**32 + 1)} }}",
    ),
    "a range that would wrap": (
        "scf-for-loop-range-folding",
        f"""scf.for %i = %b0 to %b100 step %b4 : i8 {{
          %j = arith.addi %i, %b100 : i8
          %k = arith.index_cast %j : i8 to index {stored("%k")} }}""",
    ),
    "narrow counters": (
        "scf-for-loop-flatten",
        f"""scf.for %i = %b0 to %b100 step %b1 : i8 {{
          scf.for %j = %b0 to %b2 step %b1 : i8 {{ {COUNT} }} }}""",
    ),
    "an outer carried value": (
        "scf-for-loop-flatten",
        f"""%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %c1) -> index {{
          %s = scf.for %j = %c0 to %c2 step %c1 iter_args(%b = %a) -> index {{
            %t = arith.addi %a, %b : index
            scf.yield %t : index }}
          scf.yield %s : index }} {stored("%r")}""",
    ),
    "a parallel loop's step": (
        "scf-parallel-loop-tiling{parallel-loop-tile-sizes=4}",
        f"scf.parallel (%i) = (%c0) to (%c22) step (%c3) {{ {INCREMENT.format('%i')} }}",
    ),
    "a parallel loop's reduction": (
        "scf-parallel-loop-tiling{parallel-loop-tile-sizes=4}",
        f"""%r = scf.parallel (%i) = (%c0) to (%c22) step (%c1) init (%c0) -> index {{
          scf.reduce(%i : index) {{
          ^bb0(%a: index, %b: index):
            %s = arith.addi %a, %b : index
            scf.reduce.return %s : index }} }} {stored("%r")}""",
    ),
    "another store to the buffer": (
        "loop-hoist-memref",
        f"""scf.for %i = %c0 to %c4 step %c1 {{ {INCREMENT.format("%c3")}
          memref.store %c22, %m[%i] : memref<32xindex> }}""",
    ),
    "a read through a view": (
        "loop-hoist-memref",
        f"""%view = memref.cast %m : memref<32xindex> to memref<?xindex>
        %copy = memref.alloca() : memref<index>
        scf.for %i = %c0 to %c4 step %c1 {{ {COUNT}
          %seen = memref.load %view[%c0] : memref<?xindex>
          memref.store %seen, %copy[] : memref<index> }}
        %r = memref.load %copy[] : memref<index> {stored("%r")}""",
    ),
    "a carried value": (
        "loop-hoist-memref",
        f"""%r = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %c1) -> index {{ {COUNT}
          scf.yield %i : index }} {stored("%r")}""",
    ),
    "a loop that never runs": (
        "loop-hoist-memref",
        f"scf.for %i = %c0 to %zero step %c1 {{ {INCREMENT.format('%minus')} }}",
    ),
    "a product of two dimensions": (
        "linalg-fuse-multiply-add",
        f"""%t = tensor.splat %c3 : tensor<2x2xindex>
        %p = linalg.mul ins(%t, %t : tensor<2x2xindex>, tensor<2x2xindex>)
            outs(%t : tensor<2x2xindex>) -> tensor<2x2xindex>
        %s = linalg.add ins(%p, %t : tensor<2x2xindex>, tensor<2x2xindex>)
            outs(%t : tensor<2x2xindex>) -> tensor<2x2xindex>
        %r = tensor.extract %s[%c0, %c1] : tensor<2x2xindex> {stored("%r")}""",
    ),
    "a view of a view of a map": (
        "canonicalize",
        f"""%all = memref.alloca() : memref<8xindex, affine_map<(i) -> (i * 2)>>
        %a = memref.subview %all[1] [4] [1] : memref<8xindex, affine_map<(i) -> (i * 2)>>
            to memref<4xindex, strided<[2], offset: 2>>
        %b = memref.subview %a[1] [2] [1] : memref<4xindex, strided<[2], offset: 2>>
            to memref<2xindex, strided<[2], offset: 4>>
        memref.store %c8, %b[%c0] : memref<2xindex, strided<[2], offset: 4>>
        %r = memref.load %a[%c1] : memref<4xindex, strided<[2], offset: 2>> {stored("%r")}""",
    ),
    **{
        f"{name} of {op.split()[0]}": (name, guarded(op))
        for name in ("control-flow-hoist", "licm")
        for op in [
            "arith.remsi %c8, %zero : index",
            "arith.floordivsi %c8, %zero : index",
            "affine.apply affine_map<()[s] -> (8 floordiv s)>()[%zero]",
            "tensor.extract %t[%minus] : tensor<2xindex>",
        ]
    },
}


@pytest.mark.parametrize(("pipeline", "body"), CASES.values(), ids=CASES)
def test_results_are_kept(pipeline, body):
    inputs = [np.arange(32), 0, -7]
    before, after = (run(each, inputs, max_steps=10_000) for each in transformed(pipeline, body))
    assert after.arguments[0].tolist() == before.arguments[0].tolist()


def test_lower_affine_leaves_no_affine_op():
    body = "%r = affine.min affine_map<(i) -> (i, 4)>(%zero)" + stored("%r")
    assert "affine" not in str(transformed("lower-affine", body)[1])


def test_lower_affine_gives_xdsls_result_where_that_is_right():
    body = "affine.for %i = 0 to 9 { affine.store %i, %m[(%i + 2) mod 4] : memref<32xindex> }"
    assert "arith.remsi" in str(transformed("lower-affine", body)[1])


def test_a_switch_whose_index_fits_is_lowered_as_xdsl_does():
    assert "index to i32" in str(transformed("convert-scf-to-cf", switch("%c1", 1))[1])


def test_a_cast_of_two_values_to_one_is_left():
    body = "%r = builtin.unrealized_conversion_cast %c1, %c2 : index, index to index" + stored("%r")
    assert "conversion_cast" in str(transformed("reconcile-unrealized-casts", body)[1])


def test_what_is_safe_is_still_hoisted():
    body = f"scf.for %i = %c0 to %c4 step %c1 {{ %q = arith.remsi %c8, %minus : index {COUNT} }}"
    text = str(transformed("licm,loop-hoist-memref", body)[1])
    assert text.index("arith.remsi") < text.index("memref.load") < text.index("scf.for")
