"""Where the rows of a workgroup buffer lie, and what that costs the accesses to it.

Workgroup memory has 32 banks of 4 bytes. A *phase* of an access serves as many lanes as could fill
the banks once, and takes a pass for each word that it wants from the busiest bank.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from math import gcd
from typing import NamedTuple

_BANKS, _WORD = 32, 4
LINE = _BANKS * _WORD
"""The bytes after which the banks repeat."""
_WIDEST = 16

_CDNA_READ_ORDER = [
    first + lane
    for first in (0, 20, 4, 16, 8, 28, 12, 24, 32, 52, 36, 48, 40, 60, 44, 56)
    for lane in range(4)
]
"""The order in which `ds_read_b128` serves the 64 lanes, eight at a time."""


class Swizzle(NamedTuple):
    """Reorders the units within a row: unit `u` of row `r` lies at `u ^ (r // rows % phases)`."""

    unit: int
    """In bytes."""
    rows: int
    """With 0 the phase changes with each line of a row, for lanes that skip along one."""
    phases: int

    def flips(self, row: int, column: int) -> int:
        return (row // self.rows if self.rows else column // LINE) % self.phases * self.unit


class Storage(NamedTuple):
    """All in bytes."""

    row: int
    padding: int = 0
    swizzle: Swizzle | None = None

    @property
    def alignment(self) -> int:
        """The widest aligned access that it leaves whole and aligned."""
        return gcd(_WIDEST, self.padding, self.swizzle.unit if self.swizzle else 0)

    def address(self, row: int, column: int) -> int:
        flips = self.swizzle.flips(row, column) if self.swizzle else 0
        return row * (self.row + self.padding) + (column ^ flips)


class LaneAccess(NamedTuple):
    """One instruction of a subgroup."""

    starts: tuple[tuple[int, int], ...]
    """The row of each lane, and the byte in that row."""
    width: int
    is_read: bool
    can_split: bool


def passes(storage: Storage, accesses: Mapping[LaneAccess, int]) -> int | None:
    """For accesses that each run so many times. None if the storage cannot serve one of them."""
    total = 0
    for (starts, width, is_read, can_split), times in accesses.items():
        part = gcd(width, storage.alignment)
        if part < width and not can_split:
            return None
        if is_read and part == _WIDEST and len(starts) == len(_CDNA_READ_ORDER):
            starts = [starts[lane] for lane in _CDNA_READ_ORDER]
        slot = max(part, _WORD)
        slots, lanes = [storage.address(*start) // slot for start in starts], LINE // slot
        phases = (set(slots[first : first + lanes]) for first in range(0, len(slots), lanes))
        each = sum(max(Counter(x % lanes for x in phase).values()) for phase in phases)
        # Each further instruction takes a turn of its own.
        total += times * (width // part * (each + 1))
    return total


def fewest_passes(accesses: Mapping[LaneAccess, int]) -> int:
    """What `passes` gives if no access is split and no lanes meet."""
    total = 0
    for (starts, width, _, _), times in accesses.items():
        part = gcd(width, _WIDEST)
        total += times * (width // part * (-(-len(starts) * max(part, _WORD) // LINE) + 1))
    return total


def storages(row: int, element: int) -> Iterator[Storage]:
    """Those worth trying: the plain one, the padded ones from the least, and the swizzled ones."""
    least = max(element, _WORD)
    yield from (Storage(row, padding) for padding in range(0, LINE, least))
    units, periods = (16, 32, 64, 8, 4), (1, 2, 4, 8, 16, 0)
    for unit, phases, rows in product(units, (2, 4, 8, 16, 32), periods):
        if unit >= least and unit * phases <= LINE and row % (unit * phases) == 0:
            yield Storage(row, swizzle=Swizzle(unit, rows, phases))
