"""Layouts for tiles that only meet memory: neighbouring lanes touch neighbouring runs."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import gcd, prod

from xgpu.hardware.layouts import Digit, Layout, count, merged

_SECTOR_BYTES = 32
_LANES_IN_A_LINE = 8
"""So many runs of 16 bytes fill a cache line."""


@lru_cache(maxsize=1024)
def coalesced_layout(shape: tuple[int, ...], run: Digit, lanes: int, subgroups: int) -> Layout:
    """A run for each thread, along a dimension that is contiguous in memory.

    It takes as much of the shape as the threads hold at once. Where no size divides, it reaches
    past the end, and threads that are left over hold copies.
    """
    order = sorted(range(len(shape)), key=lambda dim: (dim != run.dim, -dim))
    reach = [run.size if dim == run.dim else 1 for dim in range(len(shape))]

    def digit(factor: int) -> Digit:
        left = {dim: -(-shape[dim] // reach[dim]) for dim in order if shape[dim] > reach[dim]}
        if not left:
            return Digit(factor)
        even = (dim for dim, runs in left.items() if runs % factor == 0)
        is_short = (
            run.dim in left and reach[run.dim] < run.size * _LANES_IN_A_LINE <= shape[run.dim]
        )
        dim = order[0] if is_short else next(even, max(left, key=left.__getitem__))
        reach[dim] *= factor
        return Digit(factor, dim, reach[dim] // factor)

    levels = (merged(map(digit, _prime_factors(number))) for number in (lanes, subgroups))
    return Layout(len(shape), (run,) if shape else (), *levels)


def layout_in_lines(shape: tuple[int, ...], run: Digit, lanes: int, subgroups: int) -> Layout:
    """Coalesced, but its threads span one cache line along the run, if they all fit beside it."""
    line = run.size * _LANES_IN_A_LINE
    short = tuple(line if dim == run.dim and x % line == 0 else x for dim, x in enumerate(shape))
    fills_threads = prod(short) % (run.size * lanes * subgroups) == 0
    return coalesced_layout(short if fills_threads else shape, run, lanes, subgroups)


def widest_run(shape: Sequence[int], dim: int, element_bytes: int) -> Digit:
    """As many elements as one access of 16 bytes moves, or fewer that divide the dimension."""
    return Digit(gcd(shape[dim], max(16 // element_bytes, 1)), dim, 1) if shape else Digit(1)


def wastes_sectors(layout: Layout, coalesced: Layout, element_bytes: int) -> bool:
    """Whether its accesses leave half of each sector unused."""
    dim = coalesced.run.dim
    sector = min(_SECTOR_BYTES // element_bytes, _stretch(coalesced, dim))
    return 2 * _stretch(layout, dim) <= sector


def is_far_worse(layout: Layout, coalesced: Layout, element_bytes: int) -> bool:
    """Whether its accesses waste sectors, or take eight times as many."""
    run = layout.run.size if layout.run.dim == coalesced.run.dim else 1
    return wastes_sectors(layout, coalesced, element_bytes) or 8 * run <= coalesced.run.size


def copies_in(layout: Layout) -> int:
    """How many threads hold each element."""
    return count(digit for digit in layout.threads if digit.dim is None)


def _stretch(layout: Layout, dim: int | None) -> int:
    """How many neighbours along the dimension one access of a subgroup reaches."""
    reach = layout.run.size if layout.run.dim == dim else 1
    for digit in sorted(layout.lanes, key=lambda each: each.stride):
        reach *= digit.size if digit[1:] == (dim, reach) else 1
    return reach


def _prime_factors(number: int) -> Iterator[int]:
    for factor in range(2, number + 1):
        while number % factor == 0:
            yield factor
            number //= factor
