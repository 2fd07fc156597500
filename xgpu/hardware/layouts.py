"""Lane layouts: which element of a matrix each register of each lane holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import gcd, prod
from typing import NamedTuple


class Digit(NamedTuple):
    """One digit of a lane or register number, and how far each step of it moves in the matrix."""

    base: int
    rows: int
    cols: int


def position(digits: Sequence[Digit], number: int) -> tuple[int, int]:
    """The (row, column) offset of `number`, read with the least significant digit first."""
    row = col = 0
    for digit in digits:
        number, value = divmod(number, digit.base)
        row, col = row + value * digit.rows, col + value * digit.cols
    return row, col


@dataclass(frozen=True, eq=False)
class LaneLayout:
    """Element `i` of lane `l` is at `position(lanes, l) + position(elements, i)`.

    The first digit of `elements` is the run that a lane holds side by side. The functions below
    give one object for each layout, so layouts compare by identity.
    """

    shape: tuple[int, int]
    lanes: tuple[Digit, ...]
    elements: tuple[Digit, ...]

    def __post_init__(self) -> None:
        held = {(0, 0)}
        for base, down, across in (*self.lanes, *self.elements):
            held = {(row + i * down, col + i * across) for row, col in held for i in range(base)}
        rows, cols = self.shape
        if held != {(row, col) for row in range(rows) for col in range(cols)}:
            raise ValueError(f"the layout does not cover a {rows}x{cols} matrix")

    @property
    def lane_count(self) -> int:
        return prod(digit.base for digit in self.lanes)

    @property
    def elements_per_lane(self) -> int:
        return prod(digit.base for digit in self.elements)

    @property
    def run(self) -> Digit:
        return self.elements[0]

    def element(self, lane: int, index: int) -> tuple[int, int]:
        lane_row, lane_col = position(self.lanes, lane)
        row, col = position(self.elements, index)
        return lane_row + row, lane_col + col


@cache
def transposed(layout: LaneLayout) -> LaneLayout:
    def swap(digits: Sequence[Digit]) -> tuple[Digit, ...]:
        return tuple(Digit(base, cols, rows) for base, rows, cols in digits)

    rows, cols = layout.shape
    return LaneLayout((cols, rows), swap(layout.lanes), swap(layout.elements))


@cache
def mma_sync_layout(rows: int, cols: int, run: int) -> LaneLayout:
    """Blocks of eight rows, in each of which four lanes share a row."""
    return LaneLayout(
        (rows, cols),
        lanes=(Digit(4, 0, run), Digit(8, 1, 0)),
        elements=(Digit(run, 0, 1), Digit(rows // 8, 8, 0), Digit(cols // (4 * run), 0, 4 * run)),
    )


@cache
def mfma_layout(rows: int, cols: int, run: int) -> LaneLayout:
    """A lane for each row; the 64 lanes take turns along it, a run each."""
    turns = 64 // rows
    return LaneLayout(
        (rows, cols),
        lanes=(Digit(rows, 1, 0), Digit(turns, 0, run)),
        elements=(Digit(run, 0, 1), Digit(cols // (turns * run), 0, turns * run)),
    )


@cache
def blocked_layout(rows: int, cols: int) -> LaneLayout:
    """A box for each of up to 32 lanes, in row-major order. Further lanes hold copies."""
    down = gcd(rows, 32)
    across = gcd(cols, 32 // down)
    height, width = rows // down, cols // across
    return LaneLayout(
        (rows, cols),
        lanes=(Digit(across, 0, width), Digit(down, height, 0), Digit(2, 0, 0)),
        elements=(Digit(width, 0, 1), Digit(height, 1, 0)),
    )


# Both halves of the subgroup hold the whole input, and alternate rows of the accumulator.
RDNA3_INPUT = LaneLayout((16, 16), (Digit(16, 1, 0), Digit(2, 0, 0)), (Digit(16, 0, 1),))
RDNA3_ACCUMULATOR = LaneLayout(
    (16, 16), (Digit(16, 0, 1), Digit(2, 1, 0)), (Digit(1, 1, 0), Digit(8, 2, 0))
)
