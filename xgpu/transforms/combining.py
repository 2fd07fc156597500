"""The `arith` op, and the neutral element, of each kind of reduction."""

from collections.abc import Callable
from math import inf, nan
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.xdsl_extras.constants import wrapped_integer
from xgpu.xdsl_extras.shapes import element_type_of

_BinaryOp = Callable[[SSAValue, SSAValue], Operation]

INTEGER_OPS: dict[str, _BinaryOp] = {
    "add": arith.AddiOp,
    "mul": arith.MuliOp,
    "minui": arith.MinUIOp,
    "minsi": arith.MinSIOp,
    "maxui": arith.MaxUIOp,
    "maxsi": arith.MaxSIOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
}
FLOAT_OPS: dict[str, _BinaryOp] = {
    "add": arith.AddfOp,
    "mul": arith.MulfOp,
    "minnumf": arith.MinnumfOp,
    "maxnumf": arith.MaxnumfOp,
    "minimumf": arith.MinimumfOp,
    "maximumf": arith.MaximumfOp,
}


def combining_op(kind: str, a: SSAValue, b: SSAValue) -> Operation:
    is_float = isinstance(element_type_of(a.type), AnyFloat)
    return (FLOAT_OPS if is_float else INTEGER_OPS)[kind](a, b)


def neutral_element(kind: Kind, element: Attribute) -> IntegerAttr | FloatAttr | None:
    """None for the kinds that may count a value twice, since that value can then serve."""
    if kind not in (Kind.ADD, Kind.MUL, Kind.XOR):
        return None
    if isinstance(element, AnyFloat):
        return FloatAttr(1.0 if kind is Kind.MUL else -0.0, element)
    return IntegerAttr(int(kind is Kind.MUL), cast(IntegerType, element), truncate_bits=True)


def identity_of(kind: Kind, element: Attribute) -> IntegerAttr | FloatAttr:
    """What a reduction starts from. A sum of floats starts from 0, as matrix units do."""
    if isinstance(element, AnyFloat):
        floats = {Kind.ADD: 0.0, Kind.MUL: 1.0, Kind.MAXIMUMF: -inf, Kind.MINIMUMF: inf}
        return FloatAttr(floats.get(kind, nan), element)
    type = cast(IntegerType | IndexType, element)
    half = 2 ** (type.bitwidth - 1 if isinstance(type, IntegerType) else 63)
    integers = {Kind.MUL: 1, Kind.AND: -1, Kind.MINUI: -1, Kind.MINSI: half - 1, Kind.MAXSI: -half}
    return wrapped_integer(integers.get(kind, 0), type)
