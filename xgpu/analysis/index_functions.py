"""Integer ops and affine expressions as functions of `LaneValue`s."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AffineMapAttr, IndexType, IntegerType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)

from xgpu.analysis.lane_values import (
    VARYING,
    LaneValue,
    bitwise,
    constant,
    exactly,
    only_uniformity,
)
from xgpu.dialects.affine import DelinearizeIndexOp

LaneFunction = Callable[..., LaneValue]

_NARROWEST_INDEX = 32


def _not_negative(function: LaneFunction) -> LaneFunction:
    """For an op that takes its operands as unsigned, or that rounds towards zero."""

    def apply(*operands: LaneValue) -> LaneValue:
        is_exact = all(min(each.samples, default=0) >= 0 for each in operands)
        return (function if is_exact else only_uniformity)(*operands)

    return apply


def _power_of_two(exponent: LaneValue) -> LaneValue:
    return exactly(lambda x: 1 << x % 64, exponent)


def _ceil_divide(a: LaneValue, b: LaneValue) -> LaneValue:
    return (a + b - constant(1)) // b


def _select(condition: LaneValue, a: LaneValue, b: LaneValue) -> LaneValue:
    if any(each.modulus for each in (condition, a, b)):
        return VARYING if condition.varies else a | b
    return exactly(lambda c, x, y: x if c else y, condition, a, b)


def _comparison(holds: Callable[[int, int], bool]) -> LaneFunction:
    """True is -1, as an i1 is when it is read as signed."""
    return partial(exactly, lambda a, b: -holds(a, b))


_SIGNED: dict[str, LaneFunction] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": _ceil_divide,
    "arith.andi": partial(bitwise, operator.and_),
    "arith.ori": partial(bitwise, operator.or_),
    "arith.xori": partial(bitwise, operator.xor),
    "arith.shli": lambda a, b: a * _power_of_two(b),
    "arith.shrsi": lambda a, b: a // _power_of_two(b),
    "arith.minsi": partial(exactly, min),
    "arith.maxsi": partial(exactly, max),
    "arith.select": _select,
    **dict.fromkeys(["arith.index_cast", "arith.trunci", "arith.extsi"], lambda a: a),
}
_LIKE_SIGNED_ONES = {
    **dict.fromkeys(["arith.divui", "arith.divsi"], operator.floordiv),
    **dict.fromkeys(["arith.remui", "arith.remsi"], operator.mod),
    **dict.fromkeys(["arith.index_castui", "arith.extui"], _SIGNED["arith.extsi"]),
    **{f"arith.{x}ui": _SIGNED[f"arith.{x}si"] for x in ("ceildiv", "shr", "min", "max")},
}
_ARITHMETIC = _SIGNED | {name: _not_negative(each) for name, each in _LIKE_SIGNED_ONES.items()}

_ORDERS = [_comparison(each) for each in (operator.lt, operator.le, operator.gt, operator.ge)]
_EQUALITIES = [_comparison(each) for each in (operator.eq, operator.ne)]
_PREDICATES = (*_EQUALITIES, *_ORDERS, *map(_not_negative, _ORDERS))
"""In the order of arith.cmpi's."""

_AFFINE: dict[AffineBinaryOpKind, LaneFunction] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: _ceil_divide,
}
_CONSTRAINTS = {
    AffineConstraintKind.eq: operator.eq,
    AffineConstraintKind.ge: operator.ge,
    AffineConstraintKind.le: operator.le,
}
_OF_MAP = {"affine.apply": min, "affine.min": min, "affine.max": max}


def is_integer(value: SSAValue) -> bool:
    return isinstance(value.type, IntegerType | IndexType)


def is_arithmetic(op: Operation) -> bool:
    """Whether `evaluate` knows the op."""
    is_known = isinstance(op, arith.CmpiOp | DelinearizeIndexOp)
    return (is_known or op.name in _ARITHMETIC or op.name in _OF_MAP) and is_integer(op.results[0])


def evaluate(op: Operation, operands: Sequence[LaneValue]) -> Sequence[LaneValue]:
    if isinstance(op, arith.CmpiOp):
        results = [_PREDICATES[op.predicate.value.data](*operands)]
    elif isinstance(op, DelinearizeIndexOp):
        results = _digits(op, operands)
    elif op.name in _OF_MAP:
        attribute = cast(AffineMapAttr, op.properties["map"])
        results = [evaluate_map(attribute.data, _OF_MAP[op.name], operands)]
    else:
        results = [_ARITHMETIC[op.name](*operands)]
    type = op.results[0].type
    bits = type.bitwidth if isinstance(type, IntegerType) else _NARROWEST_INDEX
    return [each.held_in(min(bits, 64)) for each in results]


def evaluate_map(
    map: AffineMap, choose: Callable[..., int], operands: Sequence[LaneValue]
) -> LaneValue:
    """The least or the greatest of its results."""
    results = [_evaluate_expr(each, map.num_dims, operands) for each in map.results]
    return results[0] if len(results) == 1 else exactly(choose, *results)


def evaluate_set(set: AffineSet, operands: Sequence[LaneValue]) -> Iterator[LaneValue]:
    """Whether each of its constraints holds."""
    for each in set.constraints:
        sides = (_evaluate_expr(side, set.num_dims, operands) for side in (each.lhs, each.rhs))
        yield exactly(_CONSTRAINTS[each.kind], *sides)


def _evaluate_expr(expr: AffineExpr, dims: int, operands: Sequence[LaneValue]) -> LaneValue:
    if isinstance(expr, AffineBinaryOpExpr):
        sides = (_evaluate_expr(side, dims, operands) for side in (expr.lhs, expr.rhs))
        return _AFFINE[expr.kind](*sides).held_in(_NARROWEST_INDEX)
    if isinstance(expr, AffineConstantExpr):
        return constant(expr.value)
    position = cast(AffineDimExpr | AffineSymExpr, expr).position
    return operands[position + dims * isinstance(expr, AffineSymExpr)]


def _digits(op: DelinearizeIndexOp, operands: Sequence[LaneValue]) -> list[LaneValue]:
    bases = [base for base in op.inner_basis if isinstance(base, int)]
    if len(bases) < len(op.results) - 1:
        return [only_uniformity(*operands)] * len(op.results)
    index = operands[0]
    first, *rest = (index // constant(prod(bases[place:])) for place in range(len(op.results)))
    return [first, *(digit % constant(base) for digit, base in zip(rest, bases, strict=True))]
