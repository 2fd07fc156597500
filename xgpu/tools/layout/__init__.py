"""Shows which subgroup, lane and register hold each element of a tile.

It draws a matrix instruction's A, B and C, or a layout that is written as in the IR.
"""

import argparse
import difflib

from xgpu.hardware.chips import CHIPS
from xgpu.hardware.instructions import INSTRUCTIONS, MatrixInstruction
from xgpu.tools.errors import CommandError
from xgpu.tools.files import write_output
from xgpu.tools.layout.cells import of_instruction, of_layout, signature
from xgpu.tools.layout.svg import as_product, as_stack, to_svg
from xgpu.tools.layout.terminal import print_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subject",
        metavar="INSTRUCTION|LAYOUT",
        nargs="?",
        help="a name, or a quoted '#tile.layout<...>'; without it, the instructions are listed",
    )
    parser.add_argument(
        "-o", dest="output", metavar="FILE.svg", help="draw a picture; - is standard output"
    )


def execute(args: argparse.Namespace) -> int:
    if args.subject is None:
        if args.output is not None:
            cause = "-o needs an instruction or a quoted layout to draw"
            raise CommandError(f"{cause}; 'xgpu layout' lists the instructions")
        _print_list()
        return 0
    if args.output not in (None, "-") and not args.output.lower().endswith(".svg"):
        raise CommandError(f"the picture is an SVG file, so '{args.output}' must end in .svg")
    if "#" in args.subject or "<" in args.subject:
        from xgpu.tools.layout.text import parse_layout  # The parser is slow to import.

        drawing, arrange = of_layout(parse_layout(args.subject)), as_stack
    else:
        drawing, arrange = of_instruction(_find(args.subject)), as_product
    if args.output is None:
        print_tables(drawing)
    else:
        name = "".join(filter(str.isprintable, args.subject))
        write_output(args.output, to_svg(name, drawing, arrange(drawing)))
    return 0


def _drawable() -> dict[str, MatrixInstruction]:
    return {name: each for name, each in INSTRUCTIONS.items() if each.layouts}


def _find(name: str) -> MatrixInstruction:
    instruction = INSTRUCTIONS.get(name)
    if instruction is None:
        close = difflib.get_close_matches(name.lower(), _drawable(), n=1)
        hint = f"did you mean '{close[0]}'? " if close else ""
        raise CommandError(f"unknown instruction '{name}'; {hint}'xgpu layout' lists them")
    if instruction.layouts is None:
        raise CommandError(
            f"the vendor leaves the layout of '{name}' unspecified, and it differs between chips;"
            " 'xgpu layout' lists the instructions that have one"
        )
    return instruction


def _print_list() -> None:
    rows = [("INSTRUCTION", "A x B + C", "CHIPS")]
    for name, instruction in _drawable().items():
        chips = [
            chip.name
            for chip in CHIPS.values()
            if any(each.name == name for each in chip.instructions)
        ]
        rows.append((name, signature(instruction), " ".join(chips)))
    name_width, types_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    for name, types, chips in rows:
        print(f"{name:{name_width}}  {types:{types_width}}  {chips}")
