"""Which tile each workgroup takes. The grid has one dimension, as the others stop at 65535."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from xgpu.analysis.fusion import FusedContraction
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point
from xgpu.transforms.kernel_builder import KernelBuilder, Number, ceil_div

_BAND = 8
"""Workgroups run down this many rows of tiles before the next column, to share inputs in L2."""


def tile_counts(
    fused: FusedContraction, extents: Sequence[Number], tile: Sequence[int]
) -> dict[int, Number]:
    return {loop: ceil_div(extents[loop], tile[loop]) for loop in fused.parallel}


def digits(number: Number, bases: Mapping[int, Number]) -> dict[int, Number]:
    """Splits a number that is below the product of the bases. The last digit runs fastest."""
    result: dict[int, Number] = dict.fromkeys(bases, 0)
    first, *rest = [key for key, base in bases.items() if base != 1] or [None]
    for key in reversed(rest):
        assert key is not None
        number, result[key] = number // bases[key], number % bases[key]
    return result if first is None else result | {first: number}


def tile_origin(
    b: KernelBuilder,
    fused: FusedContraction,
    position: Number,
    counts: Mapping[int, Number],
    tile: Sequence[int],
) -> Point:
    m, n = fused.m, fused.n
    if m is None or n is None or 1 in (counts[m], counts[n]):
        places = digits(position, counts)
    else:
        batches = {loop: count for loop, count in counts.items() if loop not in (m, n)}
        places = digits(position, batches | {m: counts[m] * counts[n]})
        places[m], places[n] = _in_bands(b, places[m], counts[m], counts[n])
    return {loop: place * tile[loop] for loop, place in places.items()}


def slid_inside(buffers: Buffers, origin: Point, tile: Sequence[int]) -> tuple[Buffers, Point]:
    """Moves a tile back from an edge that it would cross, so that its loads need no clamping.

    That takes an extent that is known to hold a whole tile.
    """
    slid = {
        loop: buffers.b.minimum(origin[loop], extent - tile[loop])
        for loop, extent in enumerate(buffers.fused.extents)
        if loop in buffers.ragged and extent is not None and extent > tile[loop]
    }
    own = {loop: origin[loop] for loop in slid}
    return replace(buffers, ragged=buffers.ragged - slid.keys(), shared_until=own), origin | slid


def _in_bands(
    b: KernelBuilder, position: Number, rows: Number, columns: Number
) -> tuple[Number, Number]:
    if isinstance(rows, int) and rows <= _BAND:
        return position % rows, position // rows
    band = b.minimum(rows, _BAND) * columns
    top, inside = position // band * _BAND, position % band
    is_whole = isinstance(rows, int) and rows % _BAND == 0
    height = _BAND if is_whole else b.minimum(rows - top, _BAND)
    return top + inside % height, inside // height
