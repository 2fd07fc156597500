"""Sets of accesses, and whether the lanes of a subgroup must meet between two such sets."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from xdsl.ir import SSAValue

from xgpu.analysis.aliasing import ANYWHERE, Memory
from xgpu.analysis.places import Box, Place

_MAX_ACCESSES = 64
"""A larger set forgets its places, and then its buffers. That keeps the time linear."""


class Access(NamedTuple):
    memory: Memory
    writes: bool
    is_tile: bool
    """Whether the lanes share it, where the source has each of them do all of it."""
    place: Place | None = None
    is_fetched: bool = False
    """Whether a lane may read an element for another, as ldmatrix does."""


class Accesses:
    """Accesses that differ only in constant offsets are held as one, with the box around them."""

    def __init__(self, accesses: Iterable[tuple[Access, Box]] = ()):
        self.boxes: dict[Access, Box] = {}
        for access, box in accesses:
            self.add(access, box)

    def __bool__(self) -> bool:
        return bool(self.boxes)

    def add(self, access: Access, box: Box) -> None:
        if (old := self.boxes.get(access)) is not None:
            box = tuple((min(a, c), max(b, d)) for (a, b), (c, d) in zip(old, box, strict=True))
        self.boxes[access] = box
        if len(self.boxes) > _MAX_ACCESSES:
            self.boxes = {Access(*each[:3]): () for each in self.boxes}
        if len(self.boxes) > _MAX_ACCESSES:
            self.boxes = {Access(ANYWHERE, *each[1:3]): () for each in self.boxes}

    def update(self, other: "Accesses") -> None:
        for access, box in other.boxes.items():
            self.add(access, box)

    def forgetting(self, changes: Callable[[SSAValue], bool]) -> "Accesses":
        """As seen once some values have been computed anew."""
        kept = Accesses()
        for access, box in self.boxes.items():
            place = access.place and access.place.forgetting(changes)
            kept.add(access._replace(place=place), box if place else ())
        return kept

    def race_with(self, later: "Accesses") -> bool:
        return any(
            _may_race(*first, *second)
            for first in self.boxes.items()
            for second in later.boxes.items()
        )


def _may_race(first: Access, box: Box, second: Access, second_box: Box) -> bool:
    if not ((first.writes or second.writes) and (first.is_tile or second.is_tile)):
        return False
    if not first.memory.may_overlap(second.memory):
        return False
    if first.place is None or second.place is None:
        return True
    if not second.is_fetched and first.place.has_same_owners(box, second.place, second_box):
        return False
    return not first.place.is_apart(box, second.place, second_box)
