"""The layouts in which threads copy a tile to workgroup memory through their registers."""

from math import gcd

from xgpu.hardware.chips import Chip
from xgpu.hardware.coalescing import coalesced_layout, widest_run
from xgpu.hardware.layouts import Digit, Digits, Layout, count, merged
from xgpu.hardware.staging import WORD_BYTES, padding_unit, straight_copy, transposing_copy

LINE_BYTES = 128
"""Threads that span this much of a row together waste no bandwidth. Each can then go on along its
row with a short offset from the address that it has, where another row needs another address."""


def copy_layout(
    shape: tuple[int, int], contiguous: int, element_bytes: int, chip: Chip, subgroups: int
) -> Layout | None:
    """For a source that is contiguous along this dimension, and a buffer with padded rows.

    None, if a subgroup cannot share the tile out evenly. Spare subgroups hold copies.
    """
    width, unit = widest_run(shape, contiguous, element_bytes).size, padding_unit(chip)
    if contiguous == 0:
        threads = chip.subgroup_size * subgroups
        blocks = transposing_copy(shape, element_bytes, width, unit, threads)
        while count(blocks.lanes) < threads and (width := width // 2) * element_bytes >= WORD_BYTES:
            blocks = transposing_copy(shape, element_bytes, width, unit, threads)
    else:
        blocks = straight_copy(shape, element_bytes, width, unit)
    rest, levels = (
        _lines_first(blocks.lanes, contiguous, LINE_BYTES // element_bytes),
        list[Digits](),
    )
    for number in chip.subgroup_size, subgroups:
        digits, rest = _split(rest, number)
        levels.append(digits)
    if count(levels[0]) < chip.subgroup_size:
        return None
    return Layout(2, blocks.registers + rest, *levels)


def gathering_layout(
    shape: tuple[int, int], element_bytes: int, chip: Chip, subgroups: int
) -> Layout:
    """For single elements that lie closest down the columns, and are stored in runs along the rows.

    Each subgroup takes a few columns, so that it works out few of their addresses.
    """
    run = Layout(2, (widest_run(shape, 1, element_bytes),))
    runs = shape[0], shape[1] // run.shape[1]
    lanes = coalesced_layout(runs, Digit(1, 0, 1), chip.subgroup_size, 1)._replace(registers=())
    left = tuple(-(-size // own) for size, own in zip(runs, lanes.shape, strict=True))
    grid = coalesced_layout(left, Digit(1, 1, 1), 1, subgroups)._replace(registers=())
    return run.compose(lanes).compose(grid)


def with_run_along(layout: Layout, dim: int | None) -> Layout:
    """The same elements in each thread, with its neighbours along `dim` in the first registers."""
    registers = sorted(layout.registers, key=lambda digit: digit[1:] != (dim, 1))
    return layout._replace(registers=tuple(registers))


def _lines_first(digits: Digits, contiguous: int, line: int) -> Digits:
    """Puts off the steps beyond a line of the source, so that they fall to a thread's registers."""
    near, far = list[Digit](), list[Digit]()
    for size, dim, stride in digits:
        part = gcd(size, max(line // stride, 1)) if dim == contiguous else size
        near.append(Digit(part, dim, stride))
        far.append(Digit(size // part, dim, stride * part))
    return merged(near + far)


def _split(digits: Digits, number: int) -> tuple[Digits, Digits]:
    """The lowest digits that can count to `number`, or to a part of it, and the others."""
    low, high = list[Digit](), list[Digit]()
    for size, dim, stride in digits:
        part = gcd(size, number)
        low.append(Digit(part, dim, stride))
        high.append(Digit(size // part, dim, stride * part))
        number //= part
    return merged(low), merged(high)
