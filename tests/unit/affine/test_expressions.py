import re
import subprocess

import pytest
from affine_strategies import expressions, points, value_at
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects import affine
from xdsl.ir.affine import AffineDimExpr
from xdsl.utils.exceptions import ParseError

import xgpu
from xgpu.dialects.affine import composed_apply
from xgpu.xdsl_extras.affine.expressions import substitute
from xgpu.xdsl_extras.affine.simplify import simplify
from xgpu.xdsl_extras.affine.text import format_expr, format_map
from xgpu.xdsl_extras.parser.affine import AffineSyntax
from xgpu.xdsl_extras.parser.frontend import parse_module

CONTEXT = xgpu.context()
HEADER = "(d0, d1)[s0, s1]"


def parse(text, mlir_forms=True):
    parser = AffineSyntax(CONTEXT, f"{HEADER} -> ({text})")
    parser.mlir_affine_forms = mlir_forms
    return parser.parse_affine_map().results[0]


@given(st.lists(expressions(), min_size=4, max_size=4), st.lists(points, min_size=4, max_size=4))
def test_every_form_of_an_expression_has_its_value(exprs, samples):
    for expr in exprs:
        forms = [substitute(expr), simplify(expr), parse(expr), parse(expr, mlir_forms=False)]
        forms += [parse(format_expr(form)) for form in forms]
        for point in samples:
            assert {value_at(form, point) for form in forms} == {value_at(expr, point)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(s0 mod 4) * 4 + 39", "s0 * 4 - (s0 floordiv 4) * 16 + 39"),
        ("s0 mod 16 + 1", "s0 mod 16 + 1"),
        ("(d0 floordiv 8) * 8 + d0 mod 8", "d0"),
        ("(d0 * 6 + d1 * 2) ceildiv 4", "(d0 * 3 + d1) ceildiv 2"),
        ("s0 + (d1 + d0) * 2 - d1", "d0 * 2 + d1 + s0"),
        ("d0 * s0 + d1 - d0 * s0", "d1"),
        ("d0 floordiv 0 + 1 mod 0", "d0 floordiv 0 + 1 mod 0"),
    ],
)
def test_normal_form(text, expected):
    assert format_expr(simplify(parse(text))) == expected


@pytest.mark.requires("mlir-opt-22")
@settings(max_examples=4)
@given(st.lists(expressions(pure=True), min_size=40, max_size=40))
def test_forms_are_those_of_mlir(exprs):
    source = "".join(f'"a.b"() {{m = affine_map<{HEADER} -> ({e})>}} : () -> ()\n' for e in exprs)
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--mlir-print-local-scope"]

    def mlir_forms(*passes):
        text = f"func.func @f() {{\n{source}return\n}}"
        output = subprocess.check_output([*command, *passes], input=text, text=True)
        return re.findall(r"-> \((.*)\)>", output)

    assert [format_expr(parse(e)) for e in exprs] == mlir_forms()
    assert [format_expr(simplify(parse(e))) for e in exprs] == mlir_forms(
        "--affine-simplify-structures"
    )


def test_an_endless_expression_is_refused():
    with pytest.raises(ParseError, match="more than 1000 operators"):
        parse(" + ".join(f"d0 mod {n}" for n in range(2, 5000)))


def test_composed_apply_folds_merges_and_promotes_operands():
    module = parse_module(
        CONTEXT,
        """func.func @f(%n: index, %unused: index) {
          affine.for %i = 0 to 4 {
            %three = arith.constant 3 : index
            %twice = affine.apply affine_map<(d0) -> (d0 * 2)>(%i)
          }
          return
        }""",
    )
    loop = next(op for op in module.walk() if isinstance(op, affine.ForOp))
    (n, unused), (i,) = loop.parent.args, loop.body.block.args
    three, twice = (result for op in loop.body.ops for result in op.results)
    d = [AffineDimExpr(position) for position in range(6)]
    op = composed_apply(d[1] + d[2] + d[3] + d[4] + d[5], [unused, n, three, twice, i, n])
    assert format_map(op.map.data) == "(d0)[s0] -> (d0 * 3 + s0 * 2 + 3)"
    assert tuple(op.operands) == (i, n)
