"""The host's arithmetic, against the simulator's."""

from itertools import product

import numpy as np
import pytest
from xdsl.dialects.builtin import bf16, f32, f64

import xgpu
from xgpu import simulator
from xgpu.host.scalars import SCALAR_OPS, as_type, evaluate, to_bytes
from xgpu.runtime.buffers import dtype_of

INTEGERS, FLOATS = [-128, -7, -1, 2, 5, 127], [-np.inf, -2.5, -0.0, 0.0, 0.1, 60000.0, np.nan]
CASTS = {
    **dict.fromkeys(["extsi", "extui"], ("i8", "i32")),
    **dict.fromkeys(["index_cast", "index_castui"], ("i8", "index")),
    **dict.fromkeys(["sitofp", "uitofp"], ("i8", "f16")),
    **dict.fromkeys(["fptosi", "fptoui"], ("f16", "i32")),
    "trunci": ("i8", "i1"),
    "extf": ("f16", "f64"),
    "truncf": ("f32", "bf16"),
    "bitcast": ("i16", "f16"),
}
PREDICATES = {
    "cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}


def forms():
    """The op's text, its operands' type and its result's, and the numbers to try."""
    for op in SCALAR_OPS:
        dialect, name = op.split(".")
        type = "f16" if name.endswith("f") or (dialect == "math" and name != "absi") else "i8"
        source, target = CASTS.get(name, (type, type))
        numbers = INTEGERS if source.startswith("i") else FLOATS
        if name.startswith(("fpto", "sh")) or name in ("remf", "powf"):
            numbers = [1, 3, 7]  # Outside their domains, these are poison or are refused.
        if name.endswith("numf"):
            numbers = [each for each in numbers if each]  # Either of two zeros is right.
        if name in CASTS:
            yield f"{op} %x : {source} to {target}", source, target, numbers
        elif name in PREDICATES:
            for predicate in PREDICATES[name].split():
                yield f"{op} {predicate}, %x, %y : {type}", type, "i1", numbers
        elif name in ("negf", "absi", "absf", "ceil", "floor"):
            yield f"{op} %x : {type}", type, type, numbers
        elif dialect == "math" and name != "powf":
            yield f"{op} %x : {type}", type, type, [0.25, 3.0]
        else:
            yield f"{op} %x, %y : {type}", type, type, numbers


@pytest.mark.parametrize(("text", "source", "target", "numbers"), list(forms()))
def test_an_op_agrees_with_the_simulator(text, source, target, numbers):
    module = xgpu.parse(
        f"func.func @f(%x: {source}, %y: {source}) -> {target} {{"
        f" %r = {text} return %r : {target} }}"
    )
    op = next(op for op in module.walk() if op.name in SCALAR_OPS)
    for pair in product(numbers, numbers if len(op.operands) == 2 else numbers[:1]):
        (expected,) = simulator.run(module, pair).results
        operands = [as_type(x, type) for x, type in zip(pair, op.operand_types, strict=False)]
        data = to_bytes(evaluate(op, operands), op.result_types[0])
        found = np.frombuffer(data, dtype_of(op.result_types[0]))[0]
        assert str(found) == str(expected[()]), pair


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("type", "precision"), [(bf16, 8), (f32, 24), (f64, 53)])
def test_a_wide_integer_is_rounded_once(type, precision, sign):
    unit = 2 ** (61 - precision)
    for excess, rounded in [(unit // 2 - 1, 0), (unit // 2, 0), (unit // 2 + 1, unit)]:
        assert as_type(sign * (2**60 + excess), type) == sign * (2**60 + rounded)
