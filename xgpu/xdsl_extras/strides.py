"""The strides of a memref. xDSL's own answer ignores dynamic sizes and affine layouts."""

from collections.abc import Sequence
from math import prod
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, MemRefType, NoneAttr
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)

__all__ = ["has_unit_minor_stride", "strides_and_offset"]

StridesAndOffset = tuple[tuple[int | None, ...], int | None]


def strides_and_offset(memref_type: MemRefType) -> StridesAndOffset | None:
    """The strides and offset in elements, each None if dynamic; None if it is not strided."""
    layout, shape = memref_type.layout, memref_type.get_shape()
    if isinstance(layout, NoneAttr):
        return _row_major_strides(shape), 0
    if not isinstance(layout, AffineMapAttr):
        strides = layout.get_strides()
        return None if strides is None else (tuple(strides), layout.get_offset())
    if layout.data.results == AffineMap.identity(len(shape)).results:
        return _row_major_strides(shape), 0
    if len(layout.data.results) != 1:
        return None
    return _linear_form(layout.data.results[0], len(shape))


def has_unit_minor_stride(memref_type: MemRefType) -> bool:
    """Whether the last dimension, if there is one, is known to be contiguous."""
    layout = strides_and_offset(memref_type)
    return layout is not None and layout[0][-1:] in ((), (1,))


def _row_major_strides(shape: tuple[int, ...]) -> tuple[int | None, ...]:
    strides: list[int | None] = []
    stride: int | None = 1
    for size in reversed(shape):
        strides.append(stride)
        stride = None if stride is None or size == DYNAMIC_INDEX else stride * size
    return tuple(reversed(strides))


def _linear_form(expr: AffineExpr, rank: int) -> StridesAndOffset | None:
    """The coefficient of each dimension in the expression, and its constant term."""
    if isinstance(expr, AffineDimExpr):
        return tuple(int(dim == expr.position) for dim in range(rank)), 0
    if not isinstance(expr, AffineBinaryOpExpr):
        return (0,) * rank, expr.value if isinstance(expr, AffineConstantExpr) else None
    lhs, rhs = _linear_form(expr.lhs, rank), _linear_form(expr.rhs, rank)
    if lhs is None or rhs is None:
        return None
    if expr.kind is AffineBinaryOpKind.Add:
        return tuple(map(_add, lhs[0], rhs[0])), _add(lhs[1], rhs[1])
    no_dims = (0,) * rank
    if expr.kind is AffineBinaryOpKind.Mul and no_dims in (lhs[0], rhs[0]):
        (strides, offset), (_, factor) = (lhs, rhs) if rhs[0] == no_dims else (rhs, lhs)
        return tuple(_multiply(stride, factor) for stride in strides), _multiply(offset, factor)
    return (no_dims, None) if lhs[0] == rhs[0] == no_dims else None


def _add(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


def _multiply(a: int | None, b: int | None) -> int | None:
    if a == 0 or b == 0:
        return 0
    return None if a is None or b is None else a * b


def row_major_strides(sizes: Sequence[Any]) -> tuple[Any, ...]:
    """The sizes are integers or, in the simulator, arrays of them."""
    return tuple(prod(sizes[dim + 1 :]) for dim in range(len(sizes)))
