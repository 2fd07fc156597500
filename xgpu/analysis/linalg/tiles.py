"""How a tile of an op's loops lies in an operand."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.generics import Generic, Operand, Point, buffer_of
from xgpu.analysis.linalg.reads import Read
from xgpu.analysis.linalg.subscripts import Division, Subscript, Term, Variable, linearize
from xgpu.dialects.linalg import shape_of
from xgpu.xdsl_extras.strides import strides_and_offset

_LONGEST_STRIDE = 4


class Lane(NamedTuple):
    """The key of a variable: a position within the tile, along a loop."""

    loop: int


class Box(NamedTuple):
    origin: list[Subscript]
    """It does not depend on any `Lane`."""
    loops: list[int | None]
    """The one that runs along each dimension, if the box is longer than 1 there."""
    repeats: dict[int, int]
    """How often the tile has each element, along the loops where that is more than once."""


def lanes_in(subscript: Subscript) -> set[int]:
    return {each.key.loop for each in subscript.variables() if isinstance(each.key, Lane)}


def lane_part(subscript: Subscript) -> Subscript:
    """The terms that differ within a tile."""
    return Subscript({x: n for x, n in subscript.terms.items() if lanes_in(Subscript({x: 1}))})


def as_box(point: Point) -> Box | None:
    """If the tile is one, so that a transfer can move it."""
    box = Box([], [], {})
    for subscript in point:
        moving = lane_part(subscript)
        lane, times = stepping(moving) or (None, 1)
        loop = cast(Lane, lane.key).loop if lane else None
        if moving.terms and (not lane or loop in box.loops or (lane.greatest + 1) % times):
            return None
        box.origin.append(subscript - moving)
        box.loops.append(loop)
        box.repeats.update({loop: times} if loop is not None and times > 1 else {})
    return box


def stepping(subscript: Subscript) -> tuple[Variable, int] | None:
    """The `x` and `n`, if it is `x floordiv n`. The `n` may be 1."""
    match [*subscript.terms.items()], subscript.constant:
        case [(Variable() as variable, 1)], 0:
            return variable, 1
        case [(Division(dividend, times, False), 1)], 0 if dividend.variable:
            return dividend.variable, times
        case _:
            return None


def is_read_as_box(generic: Generic, operand: Operand, tile: Sequence[int]) -> bool:
    return box_of(generic, operand, tile) is not None


def box_of(generic: Generic, operand: Operand, tile: Sequence[int]) -> Box | None:
    """What any of the tiles reads, if that is one."""
    return as_box(operand.at(_any_tile(generic, tile)))


def matrix_of(buffer: SSAValue, point: Point) -> Box | None:
    """The tile as a box in the rows of a row-major buffer, whose inner sizes are static.

    A tap of a convolution that keeps its image's size is one: the same pixels, moved by a few rows.
    """
    _, *sizes = shape_of(buffer) or [None]
    if not sizes or None in sizes or not isinstance(cast(MemRefType, buffer.type).layout, NoneAttr):
        return None
    box = as_box([linearize(point[:-1], cast(list[int], sizes[:-1])), point[-1]])
    return (
        box if box and None not in box.loops and not box.repeats and point[-1].least >= 0 else None
    )


def is_read_as_matrix(generic: Generic, read: Read, tile: Sequence[int]) -> bool:
    places, buffer = _any_tile(generic, tile), buffer_of(read.value)
    point = [each.substituted(lambda x: places[cast(int, x.key)]) for each in read.point]
    return buffer is not None and matrix_of(buffer, point) is not None


def _any_tile(generic: Generic, tile: Sequence[int]) -> Point:
    counts = (
        extent and -(-extent // size) for extent, size in zip(generic.extents, tile, strict=True)
    )
    return [
        Subscript.below(loop, count) * size + Subscript.below(Lane(loop), size)
        for loop, (count, size) in enumerate(zip(counts, tile, strict=True))
    ]


def contiguous_loop(value: SSAValue, point: Point) -> int | None:
    """The one along which neighbours lie closest in memory."""
    layout = (buffer := buffer_of(value)) and strides_and_offset(cast(MemRefType, buffer.type))
    dims = [dim for dim in reversed(range(len(point))) if point[dim].terms]
    if not dims:
        return None
    dim = min(dims, key=lambda dim: (layout and layout[0][dim]) or float("inf"))
    return cast(int, next(Subscript({finest_term(point[dim]): 1}).variables()).key)


def finest_term(subscript: Subscript) -> Term:
    """That which takes the shortest steps. In a window, the pixel counts, whatever its stride."""

    def rank(term: Term) -> tuple[int, float]:
        return max(abs(subscript.terms[term]), _LONGEST_STRIDE), term.least - term.greatest

    return min(subscript.terms, key=rank)
