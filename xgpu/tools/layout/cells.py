"""What the table and the picture both show: each element's holders, their colours and captions."""

import colorsys
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from xgpu.hardware.instructions import MatrixInstruction, Role
from xgpu.hardware.layouts import Digit, Digits, Layout, Point, count, merged, number_at, position

_REGISTER_BITS = 32
_ELEMENTS_IN_A_ROW = 32
"""A layout with one dimension is folded into rows of this length."""


class Cell(NamedTuple):
    lanes: Sequence[int]
    """More than one where they hold copies."""
    register: str
    """`r1`, or `r1.0` for the lowest part of a register that holds several elements."""
    subgroups: Sequence[int] = ()
    """Empty where there is only one."""

    @property
    def holders(self) -> str:
        return (f"s{_listed(self.subgroups)}/" if self.subgroups else "") + _listed(self.lanes)

    @property
    def colour(self) -> str:
        """A pale one. The golden ratio keeps the hues of nearby lanes, or subgroups, far apart."""
        lane = self.lanes[0]
        hue, lightness = lane * 0.618, 0.78 + 0.08 * (lane % 2)
        if self.subgroups:
            hue, lightness = self.subgroups[0] * 0.618, 0.72 + 0.2 * (hue % 1)
        rgb = colorsys.hls_to_rgb(hue % 1, lightness, 0.7)
        return "#" + bytes(round(255 * part) for part in rgb).hex()


class Matrix(NamedTuple):
    caption: str
    rows: list[list[Cell]]
    row_step: int = 1
    """By how much the label of a row grows."""


class Drawing(NamedTuple):
    title: str
    legend: str
    matrices: list[Matrix]


def of_instruction(instruction: MatrixInstruction) -> Drawing:
    """It has the matrices A, B and C."""
    assert instruction.layouts is not None
    matrices: list[Matrix] = []
    for role in Role:
        layout, element = instruction.layouts[role], _element_type(instruction, role)
        packed = max(_REGISTER_BITS // int(re.findall(r"\d+", element)[0]), 1)
        caption = f"{role}: {_by(layout.shape)} {element}"
        matrices.append(Matrix(caption, _plane(layout, (), packed)))
    title = f"{instruction.name}, {instruction.subgroup_size} lanes"
    return Drawing(title, "r1.0 is the lowest part of register 1.", matrices)


def of_layout(layout: Layout) -> Drawing:
    """It has a matrix for each index of the dimensions before the last two."""
    layout = Layout(layout.rank, *map(merged, layout[1:]))
    levels = zip(("register", "lane", "subgroup"), map(count, layout[1:]), strict=True)
    title = ", ".join(f"{size} {name}{'s' * (size > 1)}" for name, size in reversed(list(levels)))
    if layout.rank < 2:
        cells = [_cell(layout, point) for point in product(*map(range, layout.shape))]
        step = _ELEMENTS_IN_A_ROW
        rows = [cells[first : first + step] for first in range(0, len(cells), step)]
        matrices = [Matrix("[:]" if layout.rank else "[]", rows, step)]
    else:
        matrices = [
            Matrix(f"[{''.join(f'{at}, ' for at in outer)}:, :]", _plane(layout, outer))
            for outer in product(*map(range, layout.shape[:-2]))
        ]
    legend = "s1/5 is lane 5 of subgroup 1." if layout.subgroups else ""
    return Drawing(f"Shape {_by(layout.shape) or '()'}: {title}", legend, matrices)


def signature(instruction: MatrixInstruction) -> str:
    a, b, c = (_by(instruction.shape(role)) for role in Role)
    return f"{a} x {b} {_element_type(instruction, Role.A)} + {c} {instruction.accumulator}"


def _plane(layout: Layout, outer: Point, packed: int = 1) -> list[list[Cell]]:
    rows, columns = map(range, layout.shape[-2:])
    return [[_cell(layout, (*outer, row, column), packed) for column in columns] for row in rows]


def _cell(layout: Layout, point: Point, packed: int = 1) -> Cell:
    register, lane, subgroup = (number_at(digits, point) for digits in layout[1:])
    name = f"r{register // packed}" + (f".{register % packed}" if packed > 1 else "")
    subgroups = _copies(layout.subgroups, subgroup) if layout.subgroups else ()
    return Cell(_copies(layout.lanes, lane), name, subgroups)


@lru_cache(maxsize=1024)
def _copies(digits: Digits, first: int) -> list[int]:
    """The numbers that differ from the first only in digits that hold copies."""
    steps = [Digit(x.size, 0, count(digits[:at])) for at, x in enumerate(digits) if x.dim is None]
    return [first + position(steps, copy, 1)[0] for copy in range(count(steps))]


def _listed(numbers: Sequence[int]) -> str:
    first, last = numbers[0], numbers[-1]
    if len(numbers) <= 2:
        return ",".join(map(str, numbers))
    return f"{first}-{last}" if last - first < len(numbers) else f"{first},{numbers[1]}..{last}"


def _by(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _element_type(instruction: MatrixInstruction, role: Role) -> str:
    return instruction.accumulator if role is Role.C else "/".join(instruction.inputs)
