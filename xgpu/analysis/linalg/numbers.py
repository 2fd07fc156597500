"""The values of scalar ops whose operands are constants. An `i1` is 0 or 1."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType, i1
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from xgpu.analysis.linalg.generics import is_scalar_arithmetic

_MOST_DEPTH = 16

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    **{"eq": operator.eq, "ne": operator.ne, "lt": operator.lt},
    **{"le": operator.le, "gt": operator.gt, "ge": operator.ge},
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arith.addf", "arith.addi"), operator.add),
    **dict.fromkeys(("arith.subf", "arith.subi"), operator.sub),
    **dict.fromkeys(("arith.mulf", "arith.muli"), operator.mul),
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.trunci"), operator.pos),
    **{"arith.andi": operator.and_, "arith.ori": operator.or_, "arith.xori": operator.xor},
    **{"arith.divf": operator.truediv, "arith.negf": operator.neg, "math.powf": math.pow},
    **{"math.sqrt": math.sqrt, "math.rsqrt": lambda x: 1 / math.sqrt(x)},
}
_SIGNED_CASTS = ("arith.extsi", "arith.sitofp", "arith.index_cast")
_UNSIGNED_CASTS = ("arith.extui", "arith.uitofp")


def number_of(value: SSAValue, depth: int = _MOST_DEPTH) -> float | None:
    """If it is computed from constants alone."""
    if not (depth and isinstance(value, OpResult) and is_scalar_arithmetic(value.op)):
        return None
    return folded(value.op, [number_of(each, depth - 1) for each in value.op.operands])


def folded(op: Operation, operands: Sequence[float | None]) -> float | None:
    """None is a number that is not known."""
    if len(op.results) != 1:
        return None
    type = op.results[0].type
    if isinstance(op, arith.ConstantOp):
        is_number = isinstance(op.value, IntegerAttr | FloatAttr)
        return _held(cast(FloatAttr, op.value).value.data, type) if is_number else None
    if isinstance(op, arith.SelectOp):
        return None if operands[0] is None else operands[1 if operands[0] else 2]
    decisive = int(op.name == "arith.ori")
    if type == i1 and op.name in ("arith.andi", "arith.ori") and decisive in operands:
        return decisive
    known = [each for each in operands if each is not None]
    if len(known) < len(operands) or any(map(math.isnan, known)):
        return None
    try:
        result = _computed(op, known)
        return None if result is None else _held(result, type)
    except (ArithmeticError, ValueError):
        return None


def predicate_of(op: Operation | object) -> str | None:
    """Of a comparison, such as `sle` or `oeq`."""
    if isinstance(op, arith.CmpiOp):
        return arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
    if isinstance(op, arith.CmpfOp):
        return arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
    return None


def _computed(op: Operation, operands: Sequence[float]) -> float | None:
    if predicate := predicate_of(op):
        is_unsigned = isinstance(op, arith.CmpiOp) and predicate[0] == "u"
        compare = _COMPARISONS.get(predicate[-2:])
        is_signed_bit = predicate[0] == "s" and op.operands[0].type == i1
        if compare is None or is_signed_bit or (is_unsigned and min(operands) < 0):
            return None
        return int(compare(*operands))
    if op.name in _SIGNED_CASTS:
        return -operands[0] if op.operands[0].type == i1 else operands[0]
    if op.name in _UNSIGNED_CASTS:
        return operands[0] if operands[0] >= 0 else None
    return _FUNCTIONS[op.name](*operands) if op.name in _FUNCTIONS else None


def _held(number: float, type: Attribute) -> float:
    if isinstance(type, AnyFloat):
        return FloatAttr(float(number), type).value.data
    if type == i1:
        return int(number) & 1
    half = 2 ** (type.bitwidth - 1 if isinstance(type, IntegerType) else 63)
    return (int(number) + half) % (2 * half) - half
