"""Hopper's matrix instruction, which a *warpgroup* of four subgroups runs together.

It takes B, and A if need be, straight from workgroup memory, so B has no layout here. Blackwell's
`tcgen05.mma` takes them alike, for one warpgroup or two, and so has rows in the same table.
"""

import re
from functools import cache
from math import gcd
from typing import NamedTuple

from xgpu.hardware.banks import LINE, Swizzle
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family, MatrixInstruction, Role
from xgpu.hardware.layouts import Digit, Layout, merged
from xgpu.hardware.subgroup_grids import spread_over_subgroups
from xgpu.hardware.tensor_maps import box_alignment
from xgpu.hardware.tensor_memory import block_layout

WARPGROUP = 4
"""In subgroups."""
ROWS, SUBGROUP_ROWS = 64, 16
PANEL_ALIGNMENT = box_alignment(LINE)
WARPGROUP_COUNTS = (2, 3, 1, 4)
"""Of consumers, best first. With several, one runs while another waits."""
WIDEST = (256, 128, 64)
"""Limits on an instruction's N, to try in turn until the registers suffice."""
PRODUCER_REGISTERS = 40
FEW_STAGES, ENOUGH_STAGES, MOST_STAGES = 3, 4, 8
"""It is worth going down to few, so that TMA can load what the epilogue reads."""
BAND = 16
"""Workgroups run down this many rows of tiles, so those that run together cover about a square."""
SLOTS = 2
"""Through which a subgroup stores: it fills one while TMA reads the other."""

_SPELLING = {"f32": "tf32", "i8": "si8"}
_THREADS = 128
_K_BYTES = 32
_REGISTER_BYTES = 4
_REGISTERS, _MOST_REGISTERS = 65536, 255
_SPARE_REGISTERS = 40
"""What a consumer needs beside its accumulators."""
_RESERVED_BYTES = 1024
"""What the system takes of a multiprocessor's memory for each workgroup."""


class Kind(NamedTuple):
    """A row of the table. It has an instruction for each N up to 256 that `n_step` divides."""

    name: str
    inputs: tuple[str, ...]
    input_bytes: int
    accumulator: str
    n_step: int = 8
    drops_bits: bool = False
    """Whether it sums with fewer bits than its accumulator has."""
    family: Family = Family.WGMMA

    @property
    def k(self) -> int:
        return _K_BYTES // self.input_bytes

    @property
    def accumulator_bytes(self) -> int:
        return int(self.accumulator[1:]) // 8

    @property
    def transposes(self) -> bool:
        """Whether an operand's rows in memory may run along M or N, and not only along K."""
        return self.input_bytes == 2

    @property
    def rewritten_stages(self) -> int:
        """Of an operand that the subgroups write in a loop: two, if a product stays in flight."""
        return 1 if self.drops_bits or self.family is Family.TCGEN05 else 2


_WGMMA = [
    Kind("f16", ("f16",), 2, "f32"),
    Kind("f16.f16", ("f16",), 2, "f16"),
    Kind("bf16", ("bf16",), 2, "f32"),
    Kind("tf32", ("tf32",), 4, "f32"),
    Kind("fp8", ("f8E4M3FN", "f8E5M2"), 1, "f32", drops_bits=True),
    Kind("s8", ("si8",), 1, "i32", n_step=16),
]
_TCGEN05 = [
    each._replace(n_step=16, drops_bits=False, family=Family.TCGEN05)
    for each in _WGMMA
    if each.accumulator != "f16"
]
KINDS = {(kind.family.value, kind.name): kind for kind in (*_WGMMA, *_TCGEN05)}


@cache
def wgmma(kind: Kind, n: int, m: int = ROWS) -> MatrixInstruction:
    def of_warpgroup(columns: int, run: int) -> Layout:
        return block_layout(m // SUBGROUP_ROWS, columns, run)

    layouts = {Role.A: of_warpgroup(kind.k, 4 // kind.input_bytes), Role.C: of_warpgroup(n, 2)}
    name = f"{kind.family.value}.m{m}n{n}k{kind.k}.{kind.name}"
    return MatrixInstruction(
        name, kind.family, m, n, kind.k, kind.inputs, kind.accumulator, layouts
    )


def wgmma_named(name: str) -> MatrixInstruction | None:
    if not (
        found := re.fullmatch(
            r"(wgmma\.m64|tcgen05\.m64|tcgen05\.m128)n([1-9]\d{0,2})k\d+\.([\w.]+)", name
        )
    ):
        return None
    family, m = found[1].split(".m")
    n, kind = int(found[2]), KINDS.get((family, found[3]))
    if kind is None or n > WIDEST[0] or n % kind.n_step:
        return None
    return instruction if (instruction := wgmma(kind, n, int(m))).name == name else None


def kind_of(instruction: MatrixInstruction) -> Kind:
    return KINDS[instruction.family.value, instruction.name.split(".", 2)[2]]


def kind_for(a: str, b: str, accumulator: str, family: Family | None) -> Kind | None:
    """An f32 counts as tf32, and an i8 as signed."""
    names = {_SPELLING.get(each, each) for each in (a, b)}
    fitting = (
        each for each in KINDS.values() if each.family is family and names <= set(each.inputs)
    )
    return next((each for each in fitting if each.accumulator == accumulator), None)


def accumulator_layout(
    instruction: MatrixInstruction, m: int, n: int, warpgroups: int
) -> Layout | None:
    """Of an MxN result, if it can be cut so. Warpgroups share its rows first, as they share B."""
    assert instruction.layouts is not None
    teams = warpgroups * ROWS // instruction.m
    down = gcd(teams, m // instruction.m)
    across = teams // down
    if m % instruction.m or n % (across * instruction.n):
        return None
    rows, columns = m // instruction.m // down, n // instruction.n // across
    registers = merged([Digit(columns, 1, 1), Digit(rows, 0, 1)])
    grid = merged([Digit(down, 0, rows), Digit(across, 1, columns)])
    return instruction.layouts[Role.C].compose(Layout(2, registers, (), grid))


def consumer_registers(warpgroups: int) -> int:
    """For each thread, once a producer warpgroup has given up what it does not need."""
    at_launch = _REGISTERS // (_THREADS * (warpgroups + 1)) // 8 * 8
    spare = (at_launch - PRODUCER_REGISTERS) // warpgroups
    return min((at_launch + spare) // 8 * 8, _MOST_REGISTERS)


def fits_registers(held_bytes: int, warpgroups: int, instruction: MatrixInstruction) -> bool:
    """Whether the consumers can hold so much together, while they run the instruction."""
    partial_sums = instruction.n // 2 if kind_of(instruction).drops_bits else 0
    held = held_bytes // (_REGISTER_BYTES * warpgroups * _THREADS) + partial_sums
    return held + _SPARE_REGISTERS <= consumer_registers(warpgroups)


def instructions_dividing(
    kind: Kind, m: int, n: int, warpgroups: int, is_b_k_major: bool
) -> list[MatrixInstruction]:
    """Those into which an MxN result can be cut, widest first. Each starts on a panel of B."""
    step, rows = kind.n_step, ROWS * (warpgroups if kind.family is Family.TCGEN05 else 1)
    if rows > 2 * ROWS:
        return []
    if kind.transposes and not is_b_k_major:
        step = (panel_bytes(n * kind.input_bytes) or 0) // kind.input_bytes
    widths = range(WIDEST[0], 0, -step) if step else ()
    found = (wgmma(kind, width, rows) for width in widths if n % width == 0)
    return [each for each in found if accumulator_layout(each, m, n, warpgroups)]


def room_for_buffers(chip: Chip, workgroups: int = 1) -> int:
    """For each of the workgroups that share a multiprocessor, beside its barriers."""
    each = (chip.shared_memory_bytes + _RESERVED_BYTES) // workgroups - _RESERVED_BYTES
    return each - PANEL_ALIGNMENT


def panel_bytes(row_bytes: int) -> int | None:
    """TMA and wgmma keep a matrix as *panels* of columns, one after the other, each swizzled."""
    return next((each for each in (128, 64, 32) if row_bytes % each == 0), None)


def panel_swizzle(panel: int) -> Swizzle:
    return Swizzle(16, LINE // panel, panel // 16)


def turning_layout(kind: Kind, shape: tuple[int, int], subgroups: int) -> Layout:
    """For the copy that turns an operand so that K, its dimension 1, is contiguous.

    A thread loads words along M or N, and stores 16 bytes along K.
    """
    word, run = 4 // kind.input_bytes, 16 // kind.input_bytes
    lanes = (Digit(32, 0, 1),) if word == 1 else (Digit(2, 0, 4), Digit(2, 1, run), Digit(8, 0, 8))
    block = Layout(2, merged([Digit(word, 0, 1), Digit(run, 1, 1)]), lanes)
    return spread_over_subgroups(block, shape, subgroups, prefers_rows=False)
