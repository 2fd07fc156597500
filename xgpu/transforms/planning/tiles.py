"""Tiles for the dispatches that memory limits: long enough to coalesce, and no larger."""

from collections import Counter
from collections.abc import Sequence
from math import prod

from xgpu.analysis.linalg.dispatches import LONGEST_ROW, Dispatch
from xgpu.analysis.linalg.generics import Generic, buffer_of, destinations_of
from xgpu.analysis.linalg.reads import Read, reads_of
from xgpu.analysis.linalg.reductions import combiners_of
from xgpu.analysis.linalg.tiles import contiguous_loop
from xgpu.dialects.tile import Schedule
from xgpu.hardware.chips import Chip

_SUBGROUPS, _MOST_THREADS = 4, 512
_ELEMENTS_PER_THREAD = (8, 16, 4, 32)
_CACHE_LINE = 32
"""In elements: what a tile needs along each loop that some operand is contiguous along."""
_DYNAMIC_SIDE = 128
"""A dynamic loop may be short, so it gets more than this only if no other loop wants it."""
_SHORT_REDUCTION = 16
_MOST_DIMENSIONS = 4


def candidates(dispatch: Dispatch, chip: Chip) -> list[Schedule]:
    threads = _SUBGROUPS * chip.subgroup_size
    tiles = (_tile(dispatch, threads * each) for each in _ELEMENTS_PER_THREAD)
    found = [Schedule(tile) for tile in dict.fromkeys(tiles)]
    root = dispatch.root
    is_long = root.points(root.reductions) > LONGEST_ROW and combiners_of(root)
    if is_long and root.points(root.parallel) < chip.compute_units and dispatch.ops[1:]:
        # With few rows, only many threads for each can keep the memory busy.
        threads = min(_MOST_THREADS, chip.max_threads)
        tile = _tile(dispatch, threads * _ELEMENTS_PER_THREAD[1])
        found.insert(0, Schedule(tile, (threads // chip.subgroup_size,)))
    return found


def tile_of(dispatch: Dispatch, op: Generic, schedule: Schedule) -> list[int]:
    """For any op of the dispatch. Its own loops get as much room as those of the root."""
    root = dispatch.root
    shared = {axis: schedule.tile[loop] for loop, axis in dispatch.axes[root].items()}
    sizes = {loop: shared[axis] for loop, axis in dispatch.axes[op].items() if axis in shared}
    sizes = {loop: op.points([loop]) for loop in dispatch.whole_loops(op)} | sizes
    if op.reductions and not combiners_of(op):
        sizes |= dict.fromkeys(op.reductions, 1)
    own = [loop for loop in reversed(op.loops) if loop not in sizes]
    tile = [sizes.get(loop, 1) for loop in range(len(op.extents))]
    _grow(op, tile, own, prod(schedule.tile))
    return tile


def _tile(dispatch: Dispatch, elements: int) -> tuple[int, ...]:
    root, contiguous = dispatch.root, _contiguous_loops(dispatch)
    tile, fixed = [1] * len(root.extents), dispatch.whole_loops(root)
    length = root.points(root.reductions)
    is_static = all(root.extents[loop] is not None for loop in root.reductions)
    is_read_again = sum(bool(dispatch.inner_loops(op)) for op in dispatch.ops) > 1
    is_along_rows = not contiguous or contiguous[0] in root.reductions
    is_short = length < _SHORT_REDUCTION and not is_along_rows
    if root.reductions and (is_short or not combiners_of(root)):
        loops = root.parallel
    else:
        loops = [*root.parallel, *root.reductions]
        longest = LONGEST_ROW // (1 if is_along_rows else _CACHE_LINE // 2)
        if is_read_again and is_static and length <= longest:
            fixed = root.reductions
    for loop in fixed:
        tile[loop] = root.points([loop])
    # Other ops may hold rows that the root has no loop along.
    row = max(op.points(dispatch.whole_loops(op)) for op in dispatch.ops) // prod(tile)
    elements //= max(row, 1)
    free = [loop for loop in reversed(loops) if loop not in fixed]
    first = [loop for loop in contiguous if loop in free]
    if len(first) > 1 or (root.reductions and not is_along_rows):
        _grow(
            root,
            tile,
            first[:2],
            min(max(elements, prod(tile) * _CACHE_LINE), LONGEST_ROW),
            _CACHE_LINE,
        )
        order = free
    else:
        order = list(dict.fromkeys([*first, *free]))
    _grow(root, tile, order, elements)
    return tuple(tile)


def _grow(
    op: Generic, tile: list[int], loops: Sequence[int], elements: int, longest: int | None = None
) -> None:
    """Lengthens the tile along each loop in turn, to the loop's extent or to a power of two."""
    for longest_dynamic in (_DYNAMIC_SIDE, elements):
        for loop in loops:
            extent = op.extents[loop]
            room = min(elements * tile[loop] // prod(tile), longest or elements)
            if tile[loop] == 1 and sum(size > 1 for size in tile) == _MOST_DIMENSIONS:
                continue
            room = room if extent else min(room, longest_dynamic)
            size = extent if extent and extent <= room else 1 << max(room.bit_length() - 1, 0)
            tile[loop] = max(tile[loop], size)


def _contiguous_loops(dispatch: Dispatch) -> list[int]:
    """The root's loops along which the large operands are contiguous, by their traffic."""
    loops = {axis: loop for loop, axis in dispatch.axes[dispatch.root].items()}
    traffic = Counter[int]()
    for op in dispatch.ops:
        read = [each for each in reads_of(op) if buffer_of(each.value)]
        written = [op.outputs[x.index] for x in op.op.results if destinations_of(x)]
        for each in (*read, *(Read(x.value, x.at(op.point), x.argument) for x in written)):
            loop = contiguous_loop(each.value, each.point)
            if loop is not None and (axis := dispatch.axes[op][loop]) in loops:
                traffic[loops[axis]] += op.points(each.loops)
    most = max(traffic.values(), default=0)
    return [loop for loop, amount in traffic.most_common() if amount * 4 >= most]
