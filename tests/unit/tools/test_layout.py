import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from xgpu.hardware.instructions import INSTRUCTIONS, Role
from xgpu.tools.cli import main

DRAWABLE = [name for name, each in INSTRUCTIONS.items() if each.layouts]
IMAGES = Path(__file__).parents[3] / "docs/images"
ESCAPE = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def layout(capfd, monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*words, status=0):
        assert main(["layout", *map(str, words)]) == status
        out, err = capfd.readouterr()
        return err if status else out

    return run


def tables(text):
    """The cells of each operand by row, with the bands of a wide table joined again."""
    found = {}
    for section in ESCAPE.sub("", text).split("\n\n")[1:]:
        rows = found[re.match(r"[ABC]|.*", section)[0]] = {}
        for number, *cells in (line.split() for line in section.splitlines() if ":r" in line):
            rows.setdefault(int(number), []).extend(cells)
    return found


def test_the_list_names_every_instruction_that_has_a_layout(layout):
    _heading, *rows = layout().splitlines()
    assert [row.split()[0] for row in rows] == DRAWABLE
    assert rows[-1].endswith("gfx1201")


@pytest.mark.parametrize(
    ("name", "role", "row", "column", "cell"),
    [
        ("mma.sync.m16n8k16.f16", "A", 9, 11, "5:r3.1"),
        ("mma.sync.m16n8k16.f16", "B", 10, 1, "5:r1.0"),
        ("mma.sync.m16n8k16.f16", "C", 9, 3, "5:r3"),
        ("mma.sync.m16n8k16.f16.f16", "C", 9, 3, "5:r1.1"),
        ("mma.sync.m16n8k64.s4", "A", 15, 63, "31:r3.7"),
        ("mma.sync.m8n8k4.f64", "C", 7, 7, "31:r1"),
        ("v_mfma_f32_32x32x8_f16", "C", 13, 2, "34:r5"),
        ("v_wmma_i32_16x16x16_iu8", "A", 3, 6, "3,19:r1.2"),
    ],
)
def test_a_pipe_gets_plain_cells(layout, name, role, row, column, cell):
    text = layout(name)
    assert "\x1b" not in text
    assert tables(text)[role][row][column] == cell


def test_a_terminal_gets_the_same_cells_in_colour_and_within_its_width(layout, monkeypatch):
    plain = layout("mma.sync.m16n8k64.s4")
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    coloured = layout("mma.sync.m16n8k64.s4")
    assert len(set(ESCAPE.findall(coloured))) > 8
    assert max(map(len, ESCAPE.sub("", coloured).splitlines())) <= 80
    assert tables(coloured) == tables(plain)


@pytest.mark.slow
@pytest.mark.parametrize("name", DRAWABLE)
def test_the_picture_has_a_box_for_each_element(layout, name):
    svg = ElementTree.fromstring(layout(name, "-o", "-"))
    for role in Role:
        rows, columns = INSTRUCTIONS[name].shape(role)
        assert len(svg.findall(f"*[@id='{role}']//{{*}}rect")) == rows * columns


def test_the_picture_in_the_docs_is_current(layout, tmp_path):
    picture = IMAGES / "mma.sync.m16n8k16.f16.svg"
    layout(picture.stem, "-o", tmp_path / "new.svg")
    assert (tmp_path / "new.svg").read_text() == picture.read_text()


CUBE = (
    "#tile.layout<(b, m, n), registers = [3 : n, 2 : b], lanes = [5 : m], subgroups = [2 : 5 * m]>"
)


@pytest.mark.parametrize(
    ("text", "caption", "row", "column", "cell"),
    [
        ("#tile.layout<(), lanes = [32 : 0]>", "[]", 0, 0, "0-31:r0"),
        ("#tile.layout<(i), registers = [3 : i], lanes = [32 : 3 * i]>", "[:]", 64, 4, "22:r2"),
        ("#tile.layout<(m, n), lanes = [3 : n, 4 : 0, 2 : m]>", "[:, :]", 1, 2, "14,17..23:r0"),
        ("#tile.layout<(m, n), lanes = [2 : n], subgroups = [2 : 0]>", "[:, :]", 0, 1, "s0,1/1:r0"),
        (CUBE, "[1, :, :]", 8, 2, "s1/3:r5"),
    ],
)
def test_a_layout_is_drawn_from_its_text(layout, text, caption, row, column, cell):
    assert tables(layout(text))[caption][row][column] == cell
    svg = ElementTree.fromstring(layout(text, "-o", "-"))
    assert {caption, *cell.split(":")} <= {each.text for each in svg.findall(".//{*}text")}


def test_the_picture_of_a_layout_has_a_matrix_for_each_outer_index(layout):
    svg = ElementTree.fromstring(layout(CUBE, "-o", "-"))
    assert [len(each.findall(".//{*}rect")) for each in svg.findall("*[@id]")] == [30, 30]


def test_the_picture_of_the_worked_example_is_current(layout):
    picture = (IMAGES / "tile-scores.svg").read_text()
    text = ElementTree.fromstring(picture).find("{*}title").text
    assert text in (IMAGES.parent / "tiles.md").read_text()
    assert layout(text, "-o", "-") == picture


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mma.m16n8k16.f16"], "did you mean 'mma.sync.m16n8k16.f16'?"),
        (["add"], "unknown instruction 'add'; 'xgpu layout' lists them"),
        (["wmma.m16n16k16.f16", "-o", "a.svg"], "leaves the layout of 'wmma.m16n16k16.f16' unspec"),
        (["#tile.layout<(i), lanes = [4 : j]>", "-o", "a.svg"], "<layout>:1:32: error: 'j' is not"),
        (["#tile.layout<(i), lanes = [4 : 2 * i]>"], "<layout>:1:1: error: a layout must leave no"),
        (["#tile.layout<(i)> i"], "1:19: error: expected nothing after the layout"),
        (["#tile.layout<(i)"], "1:17: error: '>' expected"),
        ([f"#tile.layout<(i), lanes = [{'9' * 5000} : i]>"], "1:28: error: a number in a layout"),
        (["#gpu.address_space<global>"], "expected a layout, such as"),
        (["#tile.layout<(i), registers = [16385 : i]>"], "at most 16384 can be drawn"),
        (["#tile.layout<(a, b, c, d, e, f, g, h, i)>"], "at most 8 can be drawn"),
        (["-o", "a.svg"], "-o needs an instruction"),
        (["mma.sync.m8n8k4.f64", "-o", "a.png"], "'a.png' must end in .svg"),
        (["mma.sync.m8n8k4.f64", "-o", "nowhere/a.svg"], "cannot write 'nowhere/a.svg'"),
    ],
)
def test_errors_leave_no_file(layout, words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in layout(*words, status=1)
    assert list(tmp_path.iterdir()) == []
