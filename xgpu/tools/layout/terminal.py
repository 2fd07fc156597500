"""A layout as tables: coloured and cut to the width of a terminal, or plain and whole in a pipe."""

import sys

from rich.console import Console
from rich.text import Text

from xgpu.tools.layout.cells import Drawing, Matrix


def print_tables(drawing: Drawing) -> None:
    console = Console(highlight=False, soft_wrap=True)
    legend = f"A cell is lane:register. {drawing.legend}".rstrip()
    lines = [Text(drawing.title, "bold"), Text(legend)]
    for matrix in drawing.matrices:
        lines += [Text(), Text(matrix.caption, "bold")]
        lines += _table(matrix, console.width if console.is_terminal else sys.maxsize)
    console.print(Text("\n").join(lines))


def _table(matrix: Matrix, line_width: int) -> list[Text]:
    _, rows, row_step = matrix
    label_width = max(len(str((len(rows) - 1) * row_step)), 2) + 1
    lane_width = max(len(cell.holders) for row in rows for cell in row)
    register_width = max(len(cell.register) for row in rows for cell in row)
    cell_width = lane_width + register_width + 2
    # A power of two, so that a band ends where a lane's run of elements does.
    fitting = max((line_width - label_width) // cell_width, 1)
    band = 1 << (fitting.bit_length() - 1)

    lines: list[Text] = []
    for first in range(0, len(rows[0]), band):
        columns = range(len(rows[0]))[first : first + band]
        heading = "".join(f" {column:>{lane_width}}".ljust(cell_width) for column in columns)
        lines.append(Text(" " * label_width + heading.rstrip(), "dim"))
        for number, row in enumerate(rows):
            line = Text.assemble((f"{number * row_step:>{label_width - 1}} ", "dim"))
            for cell in row[first : first + band]:
                text = f" {cell.holders:>{lane_width}}:{cell.register:{register_width}}"
                line.append(text, f"#000000 on {cell.colour}")
            lines.append(line)
    return lines
