"""Splits K among loops: fast ones for whole steps, and a guarded one for what they leave."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import gcd

from xdsl.ir import SSAValue

from xgpu.analysis.fusion import Access
from xgpu.conversions.linalg_to_gpu.buffers import Buffers
from xgpu.conversions.linalg_to_gpu.copies import Tile
from xgpu.conversions.linalg_to_gpu.unaligned import UnalignedBuffers
from xgpu.conversions.linalg_to_gpu.workgroup import Phase, Workgroup
from xgpu.transforms.kernel_builder import Number

Run = tuple[Access, int, int]
"""A factor, a loop, and how many neighbours along it a thread would load at once."""


def direct_phases(buffers: Buffers, step: int, runs: Iterable[Run]) -> list[Phase]:
    """Where a dynamic extent turns out to misalign the rows, the guarded loop takes all of K."""
    is_aligned, aligned = _hoping(buffers, runs)
    split = _whole_steps(buffers, step)
    if is_aligned is not None:
        split = buffers.b.select(is_aligned, split, 0)
    return _with_edge(buffers, step, [(split, aligned)], split)


def staged_phases(group: Workgroup, step: int, tiles: Sequence[Tile]) -> list[Phase]:
    """One main loop takes rows of any alignment. Aligned rows get their own if it is faster."""
    b, buffers, runs = group.b, group.buffers, [(tile.access, *tile.run) for tile in tiles]
    general = UnalignedBuffers.around(buffers, group.chip)
    safe = _safe_steps(group, general, step, tiles)
    is_aligned, aligned = _hoping(buffers, runs)
    at_best = replace(general, divisors=aligned.divisors)
    if is_aligned is None or any(at_best.crosses_rows(*run) for run in runs):
        # No dynamic extent decides the alignment, or a static one has spoilt it already.
        return _with_edge(buffers, step, [(safe, general)], safe)
    whole = _whole_steps(buffers, step)
    split = b.select(is_aligned, whole, safe)
    is_as_wide = all(general.width(*run) == aligned.width(*run) for run in runs)
    if is_as_wide and group.chip.has_unaligned_loads:
        # Aligned rows run the same loop, but further, as their loads cross no row.
        return _with_edge(buffers, step, [(split, general)], split)
    either = (b.select(is_aligned, whole, 0), aligned), (b.select(is_aligned, 0, safe), general)
    return _with_edge(buffers, step, either, split)


def _hoping(buffers: Buffers, runs: Iterable[Run]) -> tuple[SSAValue | None, Buffers]:
    """The condition that the dynamic extents align every run, and the buffers under it."""
    return buffers.hoping((loop, gcd(access.widest(loop), count)) for access, loop, count in runs)


def _whole_steps(buffers: Buffers, step: int, margin: int = 0) -> Number:
    extent = buffers.extents[buffers.fused.k]
    return (extent - buffers.b.minimum(extent, margin) if margin else extent) // step * step


def _safe_steps(
    group: Workgroup, buffers: UnalignedBuffers, step: int, tiles: Sequence[Tile]
) -> Number:
    """Where a loop whose loads cross rows must stop, for them to stay inside their buffers.

    Such a load reaches at most twice its width from its start. It is safe if its start is that far
    from the end of either of its tile's loops: of M or N if there is room, and otherwise of K.
    """
    b, k = group.b, group.fused.k
    stop = _whole_steps(buffers, step)
    for tile in tiles:
        stays_in_row = group.chip.has_unaligned_loads and tile.run[0] not in buffers.ragged
        if stays_in_row or not buffers.crosses_rows(tile.access, *tile.run):
            continue
        reach = 2 * buffers.width(tile.access, *tile.run)
        side, size = next(x for x in zip(tile.loops, tile.shape, strict=True) if x[0] != k)
        room = buffers.extents[side] - group.origin[side] - size
        short = b.minimum(stop, _whole_steps(buffers, step, reach))
        if isinstance(room, int):
            stop = short if room < reach else stop
        else:
            stop = b.select(b.less(room, reach), short, stop)
    return stop


def _with_edge(
    buffers: Buffers, step: int, main: Iterable[tuple[Number, Buffers]], split: Number
) -> list[Phase]:
    """Each main loop comes with its end. At most one of them runs, and that ends at `split`."""
    k = buffers.fused.k
    if buffers.divisors[k] % step:
        buffers = replace(buffers, ragged=buffers.ragged | {k})
    phases = [Phase(0, stop, step, known, is_main=True) for stop, known in main]
    phases.append(Phase(split, buffers.extents[k], step, buffers, is_main=False))
    return [phase for phase in phases if phase.start != phase.stop]
