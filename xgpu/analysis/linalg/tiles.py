"""How a tile of an op's loops lies in an operand."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType

from xgpu.analysis.linalg.generics import Generic, Operand, Point, buffer_of
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.xdsl_extras.strides import strides_and_offset


class Lane(NamedTuple):
    """The key of a variable: a position within the tile, along a loop."""

    loop: int


class Box(NamedTuple):
    origin: list[Subscript]
    """It does not depend on any `Lane`."""
    loops: list[int | None]
    """The one that runs along each dimension, if the box is longer than 1 there."""


def lanes_in(subscript: Subscript) -> set[int]:
    return {each.key.loop for each in subscript.variables() if isinstance(each.key, Lane)}


def as_box(point: Point) -> Box | None:
    """If the tile is one, so that a transfer can move it."""
    box = Box([], [])
    for subscript in point:
        moving = {x: n for x, n in subscript.terms.items() if lanes_in(Subscript({x: 1}))}
        lane = Subscript(moving).variable
        loop = cast(Lane, lane.key).loop if lane else None
        if moving and (loop is None or loop in box.loops):
            return None
        box.origin.append(subscript - Subscript(moving))
        box.loops.append(loop)
    return box


def is_read_as_box(generic: Generic, operand: Operand, tile: Sequence[int]) -> bool:
    counts = (
        extent and -(-extent // size) for extent, size in zip(generic.extents, tile, strict=True)
    )
    point = [
        Subscript.below(loop, count) * size + Subscript.below(Lane(loop), size)
        for loop, (count, size) in enumerate(zip(counts, tile, strict=True))
    ]
    return as_box(operand.at(point)) is not None


def contiguous_loop(generic: Generic, operand: Operand) -> int | None:
    """The one along which neighbours lie closest in memory."""
    buffer, point = buffer_of(operand.value), operand.at(generic.point)
    layout = buffer and strides_and_offset(cast(MemRefType, buffer.type))
    dims = [dim for dim in reversed(range(len(point))) if point[dim].terms]
    if not dims:
        return None
    dim = min(dims, key=lambda dim: (layout and layout[0][dim]) or float("inf"))
    term = min(point[dim].terms.items(), key=lambda pair: abs(pair[1]))[0]
    return cast(int, next(Subscript({term: 1}).variables()).key)
