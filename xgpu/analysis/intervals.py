"""The least and the greatest value that an index can take, as far as tiling shows them."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IndexType, MemRefType
from xdsl.ir import OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from xgpu.xdsl_extras.constants import integer_constant

_MAX_DEPTH = 12
_CHOICES = {"affine.min": min, "affine.max": max, "arith.minsi": min, "arith.maxsi": max}


class _Interval(NamedTuple):
    least: float = -inf
    greatest: float = inf


def upper_bound(value: SSAValue | int) -> int | None:
    """A number that the index never exceeds, such as the 16 in `min(n - i, 16)`."""
    bound = value if isinstance(value, int) else _Intervals().of(value, 0).greatest
    return int(bound) if abs(bound) < 2**31 else None


class _Intervals:
    def __init__(self):
        self._known: dict[SSAValue, _Interval] = {}

    def of(self, value: SSAValue, depth: int) -> _Interval:
        if (constant := integer_constant(value)) is not None:
            return _Interval(constant, constant)
        if depth > _MAX_DEPTH or not isinstance(value, OpResult) or value.type != IndexType():
            return _Interval()
        if value not in self._known:
            self._known[value] = self._derive(value, depth + 1)
        return self._known[value]

    def _derive(self, value: OpResult, depth: int) -> _Interval:
        op = value.op
        if op.name == "memref.dim":
            return self._of_extent(*op.operands, depth=depth)
        if op.name != "affine.apply" and op.name not in _CHOICES:
            return _Interval()
        parts = [self.of(operand, depth) for operand in op.operands]
        if isinstance(attr := op.properties.get("map"), AffineMapAttr):
            parts = [_evaluate(expr, parts, attr.data.num_dims) for expr in attr.data.results]
        return _Interval(*map(_CHOICES.get(op.name, min), zip(*parts, strict=True)))

    def _of_extent(self, buffer: SSAValue, index: SSAValue, *, depth: int) -> _Interval:
        shape = buffer.type.get_shape() if isinstance(buffer.type, MemRefType) else ()
        if (dim := integer_constant(index)) not in range(len(shape)):
            return _Interval(0)
        if shape[cast(int, dim)] != DYNAMIC_INDEX:
            return _Interval(*[shape[cast(int, dim)]] * 2)
        if not isinstance(view := buffer.owner, memref.SubviewOp):
            return _Interval(0)
        return self.of(view.sizes[shape[:dim].count(DYNAMIC_INDEX)], depth)


def _evaluate(expr: AffineExpr, operands: Sequence[_Interval], dims: int) -> _Interval:
    match expr:
        case AffineConstantExpr():
            return _Interval(expr.value, expr.value)
        case AffineDimExpr():
            return operands[expr.position]
        case AffineSymExpr():
            return operands[dims + expr.position]
        case _:
            assert isinstance(expr, AffineBinaryOpExpr)
    left, right = _evaluate(expr.lhs, operands, dims), _evaluate(expr.rhs, operands, dims)
    if expr.kind is Kind.Add:
        return _Interval(left.least + right.least, left.greatest + right.greatest)
    if (number := right.least) != right.greatest or not number:
        return _Interval()
    if expr.kind is Kind.Mul:
        return _Interval(*sorted(end * number for end in left))
    if number < 0:
        return _Interval()
    if expr.kind is Kind.Mod:
        return _Interval(0, number - 1)
    shift = number - 1 if expr.kind is Kind.CeilDiv else 0
    return _Interval(*(end if abs(end) == inf else (end + shift) // number for end in left))
