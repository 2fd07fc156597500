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
    UNIFORM,
    LaneValue,
    bitwise,
    constant,
    exactly,
    in_doubt,
    only_uniformity,
)
from xgpu.dialects.affine import DelinearizeIndexOp

LaneFunction = Callable[..., LaneValue]

_INDEX_WIDTHS = (32, 64)
"""The lowering chooses one, and what is proven must hold for both."""

_ONE = constant(1)


def _towards_zero(function: LaneFunction) -> LaneFunction:
    """It rounds down, like `function`, only where nothing is negative."""

    def apply(a: LaneValue, b: LaneValue) -> LaneValue:
        if min(a.low, b.low) >= 0:
            return function(a, b)
        result = only_uniformity(a, b)
        if result.varies and not result.doubt and not function(a, b).varies:
            return in_doubt("the sign of what is divided; divide as unsigned, or state its bounds")
        return result

    return apply


def _power_of_two(exponent: LaneValue) -> LaneValue:
    return exactly(lambda x: 1 << x % 64, exponent)


def _shift_right(a: LaneValue, b: LaneValue) -> LaneValue:
    return a // _power_of_two(b)


def _ceil_divide(a: LaneValue, b: LaneValue) -> LaneValue:
    return (a + b - _ONE) // b if b.low >= 0 else only_uniformity(a, b)


def _choose(function: Callable[..., int], *operands: LaneValue) -> LaneValue:
    """For `min` and `max`."""
    bounds = (function(getattr(each, side) for each in operands) for side in ("low", "high"))
    return exactly(function, *operands).within(*bounds)


def _select(condition: LaneValue, a: LaneValue, b: LaneValue) -> LaneValue:
    if any(each.modulus for each in (condition, a, b)):
        return only_uniformity(condition) if condition.varies else a | b
    return exactly(lambda c, x, y: x if c & 1 else y, condition, a, b)


def _equality(holds: Callable[[int, int], bool]) -> LaneFunction:
    return partial(exactly, lambda a, b: -holds(a, b))


_OF_BITS: dict[str, LaneFunction] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.andi": partial(bitwise, operator.and_),
    "arith.ori": partial(bitwise, operator.or_),
    "arith.xori": partial(bitwise, operator.xor),
    "arith.select": _select,
    "arith.trunci": lambda a: a,
}
_OF_NUMBERS: dict[str, LaneFunction] = {
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.divsi": _towards_zero(operator.floordiv),
    "arith.remsi": _towards_zero(operator.mod),
    "arith.floordivsi": operator.floordiv,
    **dict.fromkeys(["arith.ceildivsi", "arith.ceildivui"], _ceil_divide),
    **dict.fromkeys(["arith.shrsi", "arith.shrui"], _shift_right),
    **dict.fromkeys(["arith.minsi", "arith.minui"], partial(_choose, min)),
    **dict.fromkeys(["arith.maxsi", "arith.maxui"], partial(_choose, max)),
    **dict.fromkeys(["arith.extsi", "arith.extui"], lambda a: a),
    **dict.fromkeys(["arith.index_cast", "arith.index_castui"], lambda a: a),
}
"""Those whose names end in `ui` read their operands as unsigned."""

_ORDERS: Sequence[LaneFunction] = (
    lambda a, b: (a - b).is_negative(),
    lambda a, b: (a - b - _ONE).is_negative(),
    lambda a, b: (b - a).is_negative(),
    lambda a, b: (b - a - _ONE).is_negative(),
)
_SIGNED_PREDICATES = (_equality(operator.eq), _equality(operator.ne), *_ORDERS)
_PREDICATES = (*_SIGNED_PREDICATES, *_ORDERS)
"""In the order of arith.cmpi's."""

_AFFINE: dict[AffineBinaryOpKind, LaneFunction] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: lambda a, b: _index(a) % _index(b),
    AffineBinaryOpKind.FloorDiv: lambda a, b: _index(a) // _index(b),
    AffineBinaryOpKind.CeilDiv: lambda a, b: _ceil_divide(_index(a), _index(b)),
}
_CONSTRAINTS = {
    AffineConstraintKind.eq: _equality(operator.eq),
    AffineConstraintKind.le: _ORDERS[1],
    AffineConstraintKind.ge: _ORDERS[3],
}
_OF_MAP = {"affine.apply": min, "affine.min": min, "affine.max": max}
_KNOWN = {*_OF_BITS, *_OF_NUMBERS, *_OF_MAP, "arith.shli", "arith.cmpi", DelinearizeIndexOp.name}


def is_integer(value: SSAValue) -> bool:
    """Of a width that is followed."""
    type = value.type
    return isinstance(type, IndexType) or (
        isinstance(type, IntegerType) and 0 < type.bitwidth <= 64
    )


def is_arithmetic(op: Operation) -> bool:
    """Whether `evaluate` knows the op."""
    return op.name in _KNOWN and all(map(is_integer, (*op.operands[:1], op.results[0])))


def as_number(known: LaneValue, value: SSAValue, signed: bool = True) -> LaneValue:
    """What an op reads in the value's bits."""
    type = value.type
    return known.held_in(
        [type.bitwidth] if isinstance(type, IntegerType) else _INDEX_WIDTHS, signed
    )


def evaluate(op: Operation, operands: Sequence[LaneValue]) -> Sequence[LaneValue]:
    def numbers(signed: bool) -> list[LaneValue]:
        return [as_number(*pair, signed) for pair in zip(operands, op.operands, strict=True)]

    if op.name in _OF_BITS:
        return [_OF_BITS[op.name](*operands)]
    if op.name in _OF_NUMBERS:
        return [_OF_NUMBERS[op.name](*numbers(signed=not op.name.endswith("ui")))]
    if op.name in _OF_MAP:
        attribute = cast(AffineMapAttr, op.properties["map"])
        return [evaluate_map(attribute.data, _OF_MAP[op.name], operands)]
    if isinstance(op, arith.CmpiOp):
        predicate = op.predicate.value.data
        return [_PREDICATES[predicate](*numbers(signed=predicate < len(_SIGNED_PREDICATES)))]
    if isinstance(op, DelinearizeIndexOp):
        return _digits(op, numbers(signed=True))
    return [operands[0] * _power_of_two(as_number(operands[1], op.operands[1], signed=False))]


def evaluate_map(
    map: AffineMap, choose: Callable[..., int], operands: Sequence[LaneValue]
) -> LaneValue:
    """The least or the greatest of its results."""
    results = [_evaluate_expr(each, map.num_dims, operands) for each in map.results]
    return results[0] if len(results) == 1 else _choose(choose, *[_index(x) for x in results])


def evaluate_set(set: AffineSet, operands: Sequence[LaneValue]) -> Iterator[LaneValue]:
    """Whether each of its constraints holds."""
    for each in set.constraints:
        lhs, rhs = (_evaluate_expr(side, set.num_dims, operands) for side in (each.lhs, each.rhs))
        yield _CONSTRAINTS[each.kind](_index(lhs - rhs), constant(0))


def counter(
    start: LaneValue, end: LaneValue, step: LaneValue, value: SSAValue, signed: bool
) -> LaneValue:
    """A loop's induction variable, which is `value`."""
    start, end, step = (as_number(each, value, signed) for each in (start, end, step))
    anywhere = start + UNIFORM * step
    beyond = UNIFORM.within(start.low, end.high - 1 + step.high)
    never_wraps = step.low >= 0 and as_number(beyond, value, signed) is beyond
    return anywhere.within(start.low, end.high - 1) if never_wraps else anywhere


def _index(value: LaneValue) -> LaneValue:
    return value.held_in(_INDEX_WIDTHS)


def _evaluate_expr(expr: AffineExpr, dims: int, operands: Sequence[LaneValue]) -> LaneValue:
    if isinstance(expr, AffineBinaryOpExpr):
        sides = (_evaluate_expr(side, dims, operands) for side in (expr.lhs, expr.rhs))
        return _AFFINE[expr.kind](*sides)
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
