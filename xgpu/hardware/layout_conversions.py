"""The cheapest way from one layout of a tile to another.

The source is dense and covers the tile. The target has as many lanes and subgroups, and may be a
part of the tile that starts at `origin`.
"""

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import product

from xgpu.hardware.layouts import Digits, Layout, Point, count, merged, number_at, position, shifted


class Conversion(IntEnum):
    """How far elements must travel."""

    NONE = 0
    REGISTERS = 1
    """Each thread has its elements already, and all threads have them in the same registers."""
    SHUFFLES = 2
    """Each subgroup has its elements already."""
    MEMORY = 3


@lru_cache(maxsize=4096)
def cheapest_conversion(source: Layout, target: Layout, origin: Point | None = None) -> Conversion:
    origin = origin or (0,) * source.rank
    if merged(source.threads) == merged(target.threads):
        if not any(origin) and merged(source.registers) == merged(target.registers):
            return Conversion.NONE
        if all(
            x == source.element(number_at(source.registers, x)) for x in _starts(target, origin)
        ):
            return Conversion.REGISTERS
    within = target.registers + target.lanes
    for subgroup in range(count(target.subgroups)):
        start = shifted(origin, position(target.subgroups, subgroup, source.rank))
        own = position(source.subgroups, subgroup, source.rank)
        wanted = _numbers_at(source.subgroups, within, start)
        if wanted != {number_at(source.subgroups, own)}:
            return Conversion.MEMORY
    return Conversion.SHUFFLES


@lru_cache(maxsize=4096)
def source_registers(source: Layout, target: Layout, origin: Point) -> list[list[int]]:
    """For each register of the target, those of the source that it comes from in some thread."""
    starts = _starts(target, origin)
    return [sorted(_numbers_at(source.registers, target.threads, start)) for start in starts]


def _starts(layout: Layout, origin: Point) -> Iterator[Point]:
    """The elements of the first thread."""
    return (shifted(origin, layout.element(each)) for each in range(count(layout.registers)))


def _numbers_at(level: Digits, moves: Digits, start: Point) -> set[int]:
    """The numbers, on one level of a dense layout, that hold the elements which `moves` reach."""
    # Each dimension adds its own share to a number, so the shares can be found apart.
    shares: list[set[int]] = []
    for dim, first in enumerate(start):
        reached = {first}
        for size, along, stride in moves:
            if along == dim:
                reached = {at + step * stride for at in reached for step in range(size)}
        points = ([at * (other == dim) for other in range(len(start))] for at in reached)
        shares.append({number_at(level, point) for point in points})
    return set(map(sum, product(*shares)))
