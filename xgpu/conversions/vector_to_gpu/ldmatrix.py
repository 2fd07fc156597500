"""Loads from workgroup memory with `nvgpu.ldmatrix`.

It fills each register from a block of eight 16-byte lines. Lanes 8i to 8i+7 give the addresses of
the lines of block i, so listing the blocks in the fragment's own order suits any fragment.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window, shape_of
from xgpu.conversions.vector_to_gpu.lane_access import layout_of, run_axis
from xgpu.conversions.vector_to_gpu.pieces import Fragment, bits_of
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.hardware.layouts import Digit
from xgpu.xdsl_extras.strides import has_unit_minor_stride, strides_and_offset

_REGISTER_BITS = 32
_LINE_BITS = 128
_LINES = 8
_MAX_BLOCKS = 4
_TRANSPOSABLE_BITS = 16


class LdMatrix(NamedTuple):
    start: Window
    """In the buffer. It lies before the fragment where that is the second of a pair."""
    lanes: Sequence[Digit]
    """Where each lane points, from `start`."""
    blocks: int
    transposed: bool
    first_register: int


def plan_ldmatrix(
    read: Transfer, window: Window, fragment: Fragment, wrap_spare_lanes: bool
) -> LdMatrix | None:
    """The load of a window of the read vector, if `ldmatrix` can do it."""
    type = read.memref_type
    layout, bits = layout_of(fragment), bits_of(fragment.element)
    start, last = read.view.pull(window), type.get_num_dims() - 1
    if not (is_workgroup_memory(type) and has_unit_minor_stride(type)):
        return None
    if layout.run.base * bits != _REGISTER_BITS:
        return None
    transposed = run_axis(layout, start) != last
    if None in start.axes or last not in start.axes or (transposed and bits != _TRANSPOSABLE_BITS):
        return None

    blocks = [digit for digit in layout.elements[1:] if digit.base > 1]
    registers, first_register = prod(digit.base for digit in blocks), 0
    if (place := _place_in_pair(read, window, fragment, registers)) is not None:
        blocks.append(Digit(2, 0, fragment.shape[1]))
        start, first_register = start.shifted(0, -place * fragment.shape[1]), place * registers
    count = prod(digit.base for digit in blocks)

    lines_are_rows = start.axes[1] == last
    lanes = _merged([Digit(_LINES, 1, 0) if lines_are_rows else Digit(_LINES, 0, 1), *blocks])
    # The addresses of any other lanes go unused. MLIR lets them run on along the lines.
    ends_along_lines = bool(lanes[-1].cols) == lines_are_rows
    if count < _MAX_BLOCKS and (wrap_spare_lanes or not ends_along_lines):
        width = 0 if wrap_spare_lanes else _LINE_BITS // bits
        lanes.append(Digit(2, 0, width) if lines_are_rows else Digit(2, width, 0))
    return LdMatrix(start, lanes, count, transposed, first_register)


def is_aligned(read: Transfer, load: LdMatrix, congruences: Congruences) -> bool:
    """Whether each line starts on a multiple of 16 bytes."""
    type = read.memref_type
    layout = strides_and_offset(type)
    assert layout is not None
    across = min(axis for axis in load.start.axes if axis is not None)
    first = congruences.of_element(read.buffer, read.indices, load.start.origin)
    stride = congruences.of_static(layout[0][across])
    line = _LINE_BITS // bits_of(type.element_type)
    return first.is_multiple_of(line) and stride.is_multiple_of(line)


def _place_in_pair(
    read: Transfer, window: Window, fragment: Fragment, registers: int
) -> int | None:
    """Two small fragments side by side in the read vector share one load."""
    axis, cols = window.axes[1], fragment.shape[1]
    assert axis is not None
    place = window.origin[axis] // cols % 2
    end = window.origin[axis] + (2 - place) * cols
    return place if 2 * registers <= _MAX_BLOCKS and end <= shape_of(read.vector)[axis] else None


def _merged(digits: Sequence[Digit]) -> list[Digit]:
    """Joins each digit that only counts on from the one before."""
    merged = [digits[0]]
    for digit in digits[1:]:
        base, rows, cols = merged[-1]
        if (digit.rows, digit.cols) == (base * rows, base * cols):
            merged[-1] = Digit(base * digit.base, rows, cols)
        else:
            merged.append(digit)
    return merged
