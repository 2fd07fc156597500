"""Finds where a box of a vector comes from, in a chain of ops that insert boxes into it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from xdsl.dialects import vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.views import View, shape_of
from xgpu.dialects.vector import InsertStridedSliceOp


class Insertion(NamedTuple):
    """An op that replaces a box of `dest` by `part`, which lies along the trailing dimensions."""

    op: Operation
    part: SSAValue
    dest: SSAValue
    offsets: Sequence[int]

    @property
    def sizes(self) -> tuple[int, ...]:
        shape = shape_of(self.part)
        return (*[1] * (len(self.offsets) - len(shape)), *shape)

    @property
    def grid(self) -> tuple[tuple[int, int], ...]:
        """The start and step, in each dimension, of a grid of which the box is one cell."""
        return tuple((at % size, size) for at, size in zip(self.offsets, self.sizes, strict=True))

    @property
    def view(self) -> View:
        """The result as a view of the part, which is right inside the box."""
        rank = len(shape_of(self.part))
        leading = len(self.offsets) - rank
        return View(
            self.part, [*[None] * leading, *range(rank)], [-x for x in self.offsets[leading:]]
        )


def insertion_of(op: Operation | Block) -> Insertion | None:
    if isinstance(op, InsertStridedSliceOp):
        return Insertion(op, op.value_to_store, op.dest, op.offset_values)
    if not isinstance(op, vector.InsertOp) or not isinstance(op.source.type, VectorType):
        return None
    position, shape = op.static_position.get_values(), shape_of(op.source)
    # A dynamic position is negative too.
    if min(position, default=0) < 0 or shape != shape_of(op.dest)[len(position) :]:
        return None
    return Insertion(op, op.source, op.dest, (*position, *[0] * len(shape)))


class _Chain(NamedTuple):
    """Insertions on one grid, each into the result of the one before."""

    links: list[Insertion]
    writers: dict[tuple[int, ...], list[int]]
    """For each cell, the places in the chain that write it."""


class Insertions:
    """Indexes each chain once, so that a box is found without walking along it."""

    def __init__(self) -> None:
        self._places: dict[Operation, tuple[_Chain, int]] = {}

    def source_of(
        self, insertion: Insertion, origin: Sequence[int], shape: Sequence[int]
    ) -> View | None:
        """The one vector that a box of the result comes from, or None if it has several."""
        if insertion.op not in self._places:
            self._index(insertion)
        chain, place = self._places[insertion.op]
        last = [start + size - 1 for start, size in zip(origin, shape, strict=True)]
        corners = (_cell(insertion, corner) for corner in (origin, last))
        found = set[int | None]()
        for cell in product(*(range(a, b + 1) for a, b in zip(*corners, strict=True))):
            writers = chain.writers.get(cell, ())
            count = bisect_right(writers, place)
            found.add(writers[count - 1] if count else None)
            if len(found) > 1:
                return None
        if (writer := found.pop()) is None:
            return View(chain.links[0].dest, range(len(origin)), (0,) * len(origin))
        return chain.links[writer].view

    def _index(self, member: Insertion) -> None:
        def is_link(other: Insertion) -> bool:
            return other.op not in self._places and other.grid == member.grid

        links = [member]
        while (before := insertion_of(links[-1].dest.owner)) and is_link(before):
            links.append(before)
        links.reverse()
        while True:
            users = (use.operation for use in links[-1].op.results[0].uses if use.index == 1)
            if not (after := next(filter(is_link, filter(None, map(insertion_of, users))), None)):
                break
            links.append(after)
        chain = _Chain(links, defaultdict(list))
        for place, link in enumerate(links):
            chain.writers[_cell(link, link.offsets)].append(place)
            self._places[link.op] = chain, place


def _cell(insertion: Insertion, position: Sequence[int]) -> tuple[int, ...]:
    steps = zip(position, insertion.grid, strict=True)
    return tuple((at - start) // size for at, (start, size) in steps)
