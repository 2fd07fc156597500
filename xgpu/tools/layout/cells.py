"""What the table and the picture both show: each element's holders, their colours and captions."""

import colorsys
import re
from typing import NamedTuple

from xgpu.hardware.instructions import MatrixInstruction, Role
from xgpu.hardware.layouts import count

_REGISTER_BITS = 32


class Cell(NamedTuple):
    lanes: tuple[int, ...]
    """More than one where the hardware wants the element twice."""
    register: str
    """`r1`, or `r1.0` for the lowest part of a register that holds several elements."""

    @property
    def lane_text(self) -> str:
        return ",".join(map(str, self.lanes))

    @property
    def colour(self) -> str:
        """A pale one. The golden ratio keeps the hues of nearby lanes far apart."""
        lane = self.lanes[0]
        rgb = colorsys.hls_to_rgb(lane * 0.618 % 1, 0.78 + 0.08 * (lane % 2), 0.7)
        return "#" + bytes(round(255 * part) for part in rgb).hex()


class Operand(NamedTuple):
    caption: str
    rows: list[list[Cell]]


def operand(instruction: MatrixInstruction, role: Role) -> Operand:
    assert instruction.layouts is not None
    layout, element = instruction.layouts[role], _element_type(instruction, role)
    bits = int(re.findall(r"\d+", element)[0])
    packed = max(_REGISTER_BITS // bits, 1)
    rows, columns = layout.shape
    cells = [[Cell((), "")] * columns for _ in range(rows)]
    for lane in range(count(layout.lanes)):
        for index in range(count(layout.registers)):
            row, column = layout.element(index, lane)
            register = f"r{index // packed}" + (f".{index % packed}" if packed > 1 else "")
            cells[row][column] = Cell((*cells[row][column].lanes, lane), register)
    return Operand(f"{role}: {rows}x{columns} {element}", cells)


def signature(instruction: MatrixInstruction) -> str:
    a, b, c = ("x".join(map(str, instruction.shape(role))) for role in Role)
    return f"{a} x {b} {_element_type(instruction, Role.A)} + {c} {instruction.accumulator}"


def _element_type(instruction: MatrixInstruction, role: Role) -> str:
    return instruction.accumulator if role is Role.C else "/".join(instruction.inputs)
