"""Which elements of a tile a mask, or the end of a vector or buffer, leaves out."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.vector import ConstantMaskOp
from xgpu.hardware.layouts import Layout, Point
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.splats import splat_value

_MAX_OPS = 32
"""How many ops a mask is followed through. The limit keeps the time linear."""


class SizeOf(NamedTuple):
    """A dynamic dimension of a buffer."""

    buffer: SSAValue
    dim: int


class Limit(NamedTuple):
    """Holds where `start + offset`, plus an element's place along `dim`, is below `size`."""

    layout: Layout
    dim: int | None
    """With None it holds for all elements or for none."""
    offset: int
    size: SSAValue | SizeOf | int
    start: SSAValue | None = None
    is_bound: bool = False
    """A bound also fails below zero."""
    is_inverted: bool = False
    """Whether it holds from `size` on instead."""


def overhang(layout: Layout, origin: Point, shape: Sequence[int]) -> tuple[Limit, ...]:
    """The bounds of a shape that a layout, from `origin` on, may cross."""
    return tuple(
        Limit(layout, dim, start, size, is_bound=True)
        for dim, (start, extent, size) in enumerate(zip(origin, layout.shape, shape, strict=True))
        if start < 0 or start + extent > size
    )


def limits_of(mask: SSAValue, origin: Point, layout: Layout) -> tuple[Limit, ...] | None:
    """The limits within which a part of the mask is true, or None if it is not such a box.

    Those that the whole part is known to keep are left out.
    """
    limits: list[Limit] = []
    pending = [(mask, origin, layout)]
    for value, origin, layout in pending:  # The list grows as it is read.
        op = value.owner
        if len(pending) > _MAX_OPS:
            return None
        if isinstance(op, vector.CreateMaskOp):
            limits += _box(layout, origin, [_constant_or(each) for each in op.operands])
        elif isinstance(op, ConstantMaskOp):
            limits += _box(layout, origin, op.mask_dim_sizes.get_values())
        elif isinstance(op, arith.ConstantOp) and (flag := splat_value(op.value)) is not None:
            limits.append(Limit(layout, None, 0, int(flag.value.data != 0)))
        elif isinstance(op, arith.AndIOp):
            pending += [(each, origin, layout) for each in op.operands]
        elif isinstance(op, arith.XOrIOp) and (cut := _inverted_cut(op)):
            dim, size = cut
            limits.append(Limit(layout, dim, origin[dim], size, is_inverted=True))
        elif isinstance(op, Operation) and (view := view_of(op)):
            pending.append(
                (view.source, view.pull(origin), layout.remap(view.dims, len(view.origin)))
            )
        else:
            return None
    return tuple(each for each in limits if not _always_holds(each))


def _box(layout: Layout, origin: Point, sizes: Sequence[SSAValue | int]) -> list[Limit]:
    if not origin:
        return [Limit(layout, None, 0, sizes[0])]
    return [Limit(layout, dim, origin[dim], size) for dim, size in enumerate(sizes)]


def _inverted_cut(op: arith.XOrIOp) -> tuple[int, SSAValue | int] | None:
    """The dimension and the size, if the op inverts a `vector.create_mask` that cuts only one."""
    mask, ones = op.lhs.owner, op.rhs.owner
    flag = splat_value(ones.value) if isinstance(ones, arith.ConstantOp) else None
    if not (isinstance(mask, vector.CreateMaskOp) and flag is not None and flag.value.data):
        return None
    cuts = cuts_of(mask)
    return cuts[0] if len(cuts) == 1 and shape_of(op.result) else None


def cuts_of(mask: vector.CreateMaskOp) -> list[tuple[int, SSAValue | int]]:
    """Each dimension that it may not fill, with its size there."""
    sizes, shape = map(_constant_or, mask.operands), shape_of(mask.results[0]) or (1,)
    return [(x, n) for x, n in enumerate(sizes) if not (isinstance(n, int) and n >= shape[x])]


def _constant_or(value: SSAValue) -> SSAValue | int:
    return value if (number := integer_constant(value)) is None else number


def _always_holds(limit: Limit) -> bool:
    extent = 1 if limit.dim is None else limit.layout.shape[limit.dim]
    if not isinstance(limit.size, int):
        return False
    return limit.offset >= limit.size if limit.is_inverted else limit.offset + extent <= limit.size
