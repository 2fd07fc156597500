"""The layouts in which threads turn a tile while they copy it to workgroup memory."""

from math import gcd

from xgpu.hardware.chips import Chip
from xgpu.hardware.coalescing import widest_run
from xgpu.hardware.layouts import Digit, Digits, Layout, merged
from xgpu.hardware.staging import padding_unit, transposing_copy


def turning_layout(
    shape: tuple[int, int], element_bytes: int, chip: Chip, subgroups: int
) -> Layout | None:
    """Each thread loads a few runs down the columns, and so has runs along the rows to store.

    None, if the threads cannot share the blocks out evenly.
    """
    width, threads = widest_run(shape, 0, element_bytes).size, chip.subgroup_size * subgroups
    blocks = transposing_copy(shape, element_bytes, width, padding_unit(chip), threads)
    rest, levels = blocks.lanes, list[Digits]()
    for number in chip.subgroup_size, subgroups:
        if (parts := _split(rest, number)) is None:
            return None
        levels.append(parts[0])
        rest = parts[1]
    return Layout(2, blocks.registers + rest, *levels)


def with_run_along(layout: Layout, dim: int | None) -> Layout:
    """The same elements in each thread, with its neighbours along `dim` in the first registers."""
    registers = sorted(layout.registers, key=lambda digit: digit[1:] != (dim, 1))
    return layout._replace(registers=tuple(registers))


def _split(digits: Digits, number: int) -> tuple[Digits, Digits] | None:
    """Digits that count to `number`, taken from the lowest that can serve, and the others."""
    low, high = list[Digit](), list[Digit]()
    for size, dim, stride in digits:
        part = gcd(size, number)
        low.append(Digit(part, dim, stride))
        high.append(Digit(size // part, dim, stride * part))
        number //= part
    return (merged(low), merged(high)) if number == 1 else None
