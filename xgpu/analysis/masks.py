"""Which elements of a tile a mask, or the end of a buffer, leaves out."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window, view_of
from xgpu.dialects.vector import ConstantMaskOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.splats import splat_value

_MAX_OPS = 32
"""How many ops a mask is followed through. The limit keeps the time linear."""


class Limit(NamedTuple):
    """Holds for the elements of a matrix whose row or column, plus `offset`, is below `size`."""

    axis: int | None
    """0 for rows and 1 for columns. With None it holds for all elements or for none."""
    offset: int
    size: SSAValue | int


class Guard(NamedTuple):
    """What decides which elements of a tile a transfer touches."""

    bounded: Sequence[int]
    """The dimensions of the buffer that the tile may leave."""
    limits: Sequence[Limit] = ()
    mask: tuple[SSAValue, Window] | None = None
    """A mask that is not a box, and the tile's place in it."""


def guard_of(transfer: Transfer, window: Window, shape: tuple[int, int]) -> Guard | None:
    """None if the transfer touches all of this window of its vector."""
    bounded = transfer.dims_out_of_bounds()
    if (view := transfer.mask_view) is None:
        return Guard(bounded) if bounded else None
    place = view.pull(window)
    if (limits := limits_of(view.source, place, shape)) is None:
        return Guard(bounded, mask=(view.source, place))
    return Guard(bounded, limits) if bounded or limits else None


def limits_of(mask: SSAValue, window: Window, shape: tuple[int, int]) -> tuple[Limit, ...] | None:
    """The limits within which a window of the mask is true, or None if it is not such a box.

    Those that the whole window is known to keep are left out.
    """
    limits: list[Limit] = []
    pending = [(mask, window)]
    for value, window in pending:  # The list grows as it is read.
        op = value.owner
        if len(pending) > _MAX_OPS:
            return None
        if isinstance(op, vector.CreateMaskOp):
            limits += _box(window, [_constant_or(each) for each in op.operands])
        elif isinstance(op, ConstantMaskOp):
            limits += _box(window, list(op.mask_dim_sizes.get_values()))
        elif isinstance(op, arith.ConstantOp) and (flag := splat_value(op.value)) is not None:
            limits.append(Limit(None, 0, int(flag.value.data != 0)))
        elif isinstance(op, arith.AndIOp):
            pending += [(each, window) for each in op.operands]
        elif isinstance(op, Operation) and (view := view_of(op)):
            pending.append((view.source, view.pull(window)))
        else:
            return None
    return tuple(each for each in limits if not _always_holds(each, shape))


def _box(window: Window, sizes: list[SSAValue | int]) -> list[Limit]:
    return [
        Limit(window.axis_along(dim), offset, size)
        for dim, (offset, size) in enumerate(zip(window.origin or (0,), sizes, strict=True))
    ]


def _constant_or(value: SSAValue) -> SSAValue | int:
    return value if (number := integer_constant(value)) is None else number


def _always_holds(limit: Limit, shape: tuple[int, int]) -> bool:
    extent = 1 if limit.axis is None else shape[limit.axis]
    return isinstance(limit.size, int) and limit.offset + extent <= limit.size
