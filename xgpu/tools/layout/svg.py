"""A layout as a picture."""

from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from xgpu.hardware.instructions import Role
from xgpu.tools.layout.cells import Drawing, Matrix

_CELL_WIDTH, _CELL_HEIGHT = 42, 28
"""A cell is wider where its text needs that."""
_MARGIN = 16
_TITLE_HEIGHT = 68
_LABEL_WIDTH, _LABEL_HEIGHT = 36, 50
"""The room for row numbers left of a matrix, and for a caption and column numbers above it."""
_LEFT, _TOP = _MARGIN + _LABEL_WIDTH, _TITLE_HEIGHT + _LABEL_HEIGHT
_WIDTH_IN_EMS = 0.65
"""Of a character, with some room to spare."""


class Placed(NamedTuple):
    x: int
    y: int
    matrix: Matrix

    @property
    def cell_width(self) -> int:
        longest = max(len(cell.holders) for row in self.matrix.rows for cell in row)
        return max(_CELL_WIDTH, round(longest * 11 * _WIDTH_IN_EMS))

    @property
    def right(self) -> int:
        return self.x + len(self.matrix.rows[0]) * self.cell_width

    @property
    def bottom(self) -> int:
        return self.y + len(self.matrix.rows) * _CELL_HEIGHT


def as_product(drawing: Drawing) -> dict[str, Placed]:
    """A is left of C, and B above C. Where that would be mostly blank, B lies along A instead."""
    a, b, c = drawing.matrices
    right = Placed(_LEFT, 0, a).right + _LABEL_WIDTH
    if len(b.rows) > len(a.rows):
        columns = [list(column) for column in zip(*b.rows, strict=True)]
        above = Placed(_LEFT, _TOP, Matrix(f"{b.caption}, drawn transposed", columns))
    else:
        above = Placed(right, _TOP, b)
    below = above.bottom + _LABEL_HEIGHT
    return {Role.A: Placed(_LEFT, below, a), Role.B: above, Role.C: Placed(right, below, c)}


def as_stack(drawing: Drawing) -> dict[str, Placed]:
    pitch = len(drawing.matrices[0].rows) * _CELL_HEIGHT + _LABEL_HEIGHT
    matrices = enumerate(drawing.matrices)
    return {f"matrix{at}": Placed(_LEFT, _TOP + at * pitch, matrix) for at, matrix in matrices}


def to_svg(name: str, drawing: Drawing, placed: dict[str, Placed]) -> str:
    legend = f"Each cell has its lane above its register. {drawing.legend}".rstrip()
    text_width = round(max(len(drawing.title) * 20, len(legend) * 11) * _WIDTH_IN_EMS)
    width = max(text_width, *(each.right for each in placed.values())) + _MARGIN
    height = max(each.bottom for each in placed.values()) + _MARGIN
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "height": str(height), "font-family": "sans-serif"}
    _add(svg, "title", name)
    _add(svg, "rect", width=width, height=height, fill="white")
    _add(svg, "text", drawing.title, x=_MARGIN, y=34, font_size=20, font_weight="bold")
    _add(svg, "text", legend, x=_MARGIN, y=56, font_size=12)
    for key, each in placed.items():
        group = _add(svg, "g", id=key, transform=f"translate({each.x} {each.y})")
        _draw_matrix(group, each.matrix, each.cell_width)
    indent(svg, "")
    return tostring(svg, encoding="unicode") + "\n"


def _draw_matrix(group: Element, matrix: Matrix, cell_width: int) -> None:
    _add(group, "text", matrix.caption, y=-24, font_size=14, font_weight="bold")
    boxes = _add(group, "g", stroke="white")
    numbers = _add(group, "g", font_size=10, text_anchor="middle", fill="#666")
    lanes = _add(group, "g", font_size=11, text_anchor="middle", font_weight="bold")
    registers = _add(group, "g", font_size=10, text_anchor="middle")
    for column in range(len(matrix.rows[0])):
        _add(numbers, "text", str(column), x=column * cell_width + cell_width // 2, y=-6)
    for row, cells in enumerate(matrix.rows):
        y = row * _CELL_HEIGHT
        _add(numbers, "text", str(row * matrix.row_step), x=-12, y=y + 18)
        for column, cell in enumerate(cells):
            x = column * cell_width
            _add(boxes, "rect", x=x, y=y, width=cell_width, height=_CELL_HEIGHT, fill=cell.colour)
            _add(lanes, "text", cell.holders, x=x + cell_width // 2, y=y + 13)
            _add(registers, "text", cell.register, x=x + cell_width // 2, y=y + 24)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    child = SubElement(parent, tag, named)
    child.text = text
    return child
