import csv
from dataclasses import replace
from pathlib import Path

import pytest

from xgpu.hardware.chips import CHIPS, chip_named
from xgpu.hardware.instructions import INSTRUCTIONS, Role
from xgpu.hardware.layouts import Digit, count

_credit, *LINES = Path(__file__).with_name("layouts.tsv").read_text().splitlines()
ROWS = list(csv.DictReader(LINES, delimiter="\t"))


@pytest.mark.parametrize("name", sorted({row["instruction"] for row in ROWS}))
def test_layouts_agree_with_the_vendors(name):
    for row in (row for row in ROWS if row["instruction"] == name):
        (instruction,) = (each for each in CHIPS[row["family"]].instructions if each.name == name)
        layout = instruction.layouts[Role(row["operand"])]
        held = [layout.element(n, int(row["lane"])) for n in range(count(layout.registers))]
        assert " ".join(f"{r},{c}" for r, c in held) == row["elements"], row


@pytest.mark.parametrize("chip", CHIPS.values(), ids=CHIPS)
def test_instructions_use_the_whole_subgroup(chip):
    for instruction in chip.instructions:
        lanes = {count(layout.lanes) for layout in (instruction.layouts or {}).values()}
        assert lanes | {instruction.subgroup_size} == {chip.subgroup_size}, instruction.name


@pytest.mark.parametrize(
    "registers",
    [
        pytest.param((Digit(2, 1, 0), Digit(2, 0, 8), Digit(2, 1, 1)), id="an element twice"),
        pytest.param(
            (Digit(2, 0, 8), Digit(2, 1, 1), Digit(1, 1, 1), Digit(2, 0, 0)), id="a row twice"
        ),
    ],
)
def test_a_layout_must_cover_its_matrix(registers):
    instruction = INSTRUCTIONS["mma.sync.m16n8k16.f16"]
    accumulator = instruction.layouts[Role.C]._replace(registers=registers)
    with pytest.raises(ValueError, match="the layout of C does not cover its matrix"):
        replace(instruction, layouts=instruction.layouts | {Role.C: accumulator})


def test_a_layout_must_have_its_operands_shape():
    instruction = INSTRUCTIONS["mma.sync.m16n8k16.f16"]
    layouts = instruction.layouts | {Role.B: instruction.layouts[Role.B].transpose()}
    with pytest.raises(ValueError, match="the layout of B has another shape"):
        replace(instruction, layouts=layouts)


def test_an_unknown_chip_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"unknown chip 'sm_8'; xgpu knows .*sm_80"):
        chip_named("sm_8")
