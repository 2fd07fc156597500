"""How threads copy a tile into workgroup memory without meeting in a bank.

The layouts have a lane for each block that a thread copies at once. Fewer threads take turns.
"""

from math import gcd

from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import Digit, Layout

ASYNC_COPY_BYTES = (4, 8, 16)
"""What one cp.async can move. Both of its addresses are aligned to that."""

WIDEST_ACCESS = 16
"""In bytes. It is also the alignment that a kernel assumes of its buffers."""

WORD_BYTES = 4

_BANK_SPAN = 128
"""The bytes after which the banks repeat, and so the most that one cycle moves."""


def gains_from_crossing_rows(chip: Chip, aligned_bytes: int, piece_bytes: int) -> bool:
    """Whether to load pieces whole from rows whose alignment allows only narrower loads.

    A chip without unaligned loads must shift each piece, which pays only for less than a word.
    """
    if chip.has_unaligned_loads:
        return aligned_bytes < piece_bytes
    return aligned_bytes < WORD_BYTES <= piece_bytes


def shifting_unit(piece_bytes: int) -> int:
    """The aligned loads around a piece. Wider ones take more registers and more selects."""
    return max(piece_bytes // 2, WORD_BYTES)


def padding_unit(chip: Chip) -> int:
    """The bytes of a row that one lane reads for a matrix instruction."""
    layouts = chip.instructions[0].layouts
    if chip.vendor is Vendor.NVIDIA or layouts is None:
        return WIDEST_ACCESS  # A row of ldmatrix.
    return min(2 * layouts[Role.A].run.size, WIDEST_ACCESS)


def padded_row(row_bytes: int, unit: int) -> int:
    """Rows that are an odd number of units apart put neighbours in different banks."""
    return (-(-row_bytes // unit) | 1) * unit


def straight_copy(shape: tuple[int, int], element_bytes: int, width: int, unit: int) -> Layout:
    """Threads run along the rows. Short rows of one cycle are far enough apart to fill it."""
    (rows, columns), block = shape, (Digit(width, 1, 1),)
    row_bytes, units = columns * element_bytes, width * element_bytes // unit
    if units > 1 and row_bytes > _BANK_SPAN and row_bytes % _BANK_SPAN == rows % units == 0:
        # A block is stored a unit at a time, so a row leaves gaps in a cycle for the next to fill.
        span = _BANK_SPAN // element_bytes
        cycle = Digit(span // width, 1, width), Digit(units, 0, 1)
        others = Digit(columns // span, 1, span), Digit(rows // units, 0, units)
        return Layout(2, block, (*cycle, *others))
    along = Digit(columns // width, 1, width)
    together, apart = _BANK_SPAN // row_bytes, row_bytes // unit
    if together * apart * unit != _BANK_SPAN or rows % (together * apart) or together == 1:
        return Layout(2, block, (along, Digit(rows, 0, 1)))
    across = Digit(together, 0, apart), Digit(apart, 0, 1)
    rest = Digit(rows // (together * apart), 0, together * apart)
    return Layout(2, block, (along, *across, rest))


def transposing_copy(
    shape: tuple[int, int], element_bytes: int, width: int, unit: int, threads: int
) -> Layout:
    """For a source that is contiguous down the columns. Each thread turns a small block."""
    rows, columns = shape
    width = gcd(width, max(columns * element_bytes // unit, 1))
    run = gcd(columns, unit // element_bytes)
    while run * element_bytes > 4 and width * run * threads > rows * columns:
        run //= 2
    # Blocks one below another start this many bytes apart in the banks.
    shift = gcd(_BANK_SPAN, width * unit)
    down = gcd(rows // width, _BANK_SPAN // shift)
    across = gcd(columns // run, max(shift // (run * element_bytes), 1))
    digits = (
        Digit(down, 0, width),
        Digit(across, 1, run),
        Digit(rows // (width * down), 0, width * down),
        Digit(columns // (run * across), 1, run * across),
    )
    return Layout(2, (Digit(width, 0, 1), Digit(run, 1, 1)), digits)
