"""Chooses how a chip's workgroups share a matrix product. IREE's choice is in `schedule`."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import NamedTuple

from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.instructions import Family, MatrixInstruction, Role
from xgpu.hardware.layouts import Digit, Layout, count
from xgpu.hardware.staging import (
    ASYNC_COPY_BYTES,
    WIDEST_ACCESS,
    WORD_BYTES,
    gains_from_crossing_rows,
    padded_row,
    padding_unit,
    shifting_unit,
)

ASSUMED_EXTENT = 2048
"""What the heuristics take a dynamic extent to be. Results never depend on it."""

_TILE_SIDES = (256, 128, 64, 32, 16)
_SIMT_TILE_SIDES = (128, 64, 32, 16)
_ROW_BYTES = (128, 64, 32)
_LONGEST_STEP = 512
_ASYNC_STAGES = (4, 3)
_MAX_PREFETCH_REGISTERS = 48
_SUBGROUPS = 4
"""One for each scheduler of a compute unit."""
_MAX_SUBGROUPS = 8
LOAD_COST = 64
"""A compute unit does about this many multiply-adds in the time that it loads an element."""


class Operand(NamedTuple):
    element: str
    """Spelt as in `MatrixInstruction`."""
    element_bytes: int
    along_k: bool
    """Whether its rows in memory run along K."""
    access_bytes: int
    """The widest access that its alignment allows. A dynamic row length counts as aligned."""
    piece_bytes: int = WIDEST_ACCESS
    """The widest that its layout allows, if an access may run from one row into the next."""
    packed_bits: int | None = None
    """What an element takes in memory, if each subgroup that needs it must expand it."""

    @property
    def bits(self) -> int:
        return self.packed_bits or 8 * self.element_bytes

    @property
    def cost(self) -> int:
        """Of bringing an element to the matrix units, beside one that is only loaded."""
        return 4 if self.packed_bits else 1

    def load_bytes(self, chip: Chip) -> int:
        crosses_rows = gains_from_crossing_rows(chip, self.access_bytes, self.piece_bytes)
        return self.piece_bytes if crosses_rows else self.access_bytes

    def is_shifted(self, chip: Chip) -> bool:
        return self.load_bytes(chip) > self.access_bytes and not chip.has_unaligned_loads


@dataclass(frozen=True)
class Problem:
    batch: int
    m: int
    n: int
    k: int
    lhs: Operand
    rhs: Operand
    accumulator: str

    @property
    def has_narrow_loads(self) -> bool:
        return min(self.lhs.access_bytes, self.rhs.access_bytes) < min(ASYNC_COPY_BYTES)


@dataclass(frozen=True)
class Tiling:
    """A workgroup computes an MxN tile of the output, in steps of K that it stages in memory.

    Its workers split that tile. They are subgroups or, without an instruction, threads.
    """

    m: int
    n: int
    k: int
    workers: Layout
    """Their grid along M, N and K. Those that share a K tile add their results at the end."""
    instruction: MatrixInstruction | None
    stages: int = 1
    """How many steps are under way at once."""

    @property
    def block(self) -> tuple[int, int, int]:
        lanes = self.instruction.subgroup_size if self.instruction else 1
        rows, columns, layers = self.workers.shape
        return columns * lanes, rows, layers

    def staged_along_k(self, problem: Problem) -> tuple[bool, bool]:
        """Whether the rows of each operand's tile run along K in workgroup memory."""
        if self.instruction is None:
            return problem.lhs.along_k, False
        assert self.instruction.layouts is not None
        has_ldmatrix_trans = (
            self.instruction.family is Family.MMA_SYNC and problem.lhs.element_bytes == 2
        )
        if has_ldmatrix_trans or self.instruction.layouts[Role.A].run.size == 1:
            return problem.lhs.along_k, problem.rhs.along_k
        return True, True

    def copies_async(self, problem: Problem, chip: Chip) -> bool:
        return (
            chip.has_async_copy
            and self.staged_along_k(problem) == (problem.lhs.along_k, problem.rhs.along_k)
            and not problem.has_narrow_loads
        )

    def staging_bytes(self, problem: Problem, chip: Chip, *, padded: bool) -> int:
        total = 0
        sides = zip(
            (self.m, self.n), (problem.lhs, problem.rhs), self.staged_along_k(problem), strict=True
        )
        for side, operand, along_k in sides:
            rows, columns = (side, self.k) if along_k else (self.k, side)
            row = columns * operand.bits // 8
            total += rows * (padded_row(row, padding_unit(chip)) if padded else row)
        return total * (self.stages if self.copies_async(problem, chip) else 1)

    def workgroups(self, problem: Problem) -> int:
        return problem.batch * -(-problem.m // self.m) * -(-problem.n // self.n)


def worker_grid(rows: int, columns: int, layers: int = 1) -> Layout:
    return Layout(3, subgroups=(Digit(columns, 1, 1), Digit(rows, 0, 1), Digit(layers, 2, 1)))


def instructions_for(problem: Problem, chip: Chip, allow_tf32: bool) -> list[MatrixInstruction]:
    """Not NVIDIA's wmma, whose layouts are unknown, and none where there is nothing to sum."""
    elements = {problem.lhs.element, problem.rhs.element}
    choices = [elements, {"tf32"}] if allow_tf32 and elements == {"f32"} else [elements]
    return [
        each
        for each in chip.instructions
        if each.layouts
        and problem.k
        and each.accumulator == problem.accumulator
        and any(choice <= set(each.inputs) for choice in choices)
    ]


def best_instruction(
    instructions: list[MatrixInstruction], m: int, n: int, k: int
) -> MatrixInstruction | None:
    """The largest that divides a subgroup's tile."""
    fitting = [each for each in instructions if m % each.m == n % each.n == k % each.k == 0]
    return max(fitting, key=lambda each: each.m * each.n * each.k, default=None)


def tilings(problem: Problem, chip: Chip, allow_tf32: bool) -> list[Tiling]:
    """The tilings worth timing, with the best guess first."""
    instructions = instructions_for(problem, chip, allow_tf32)
    found: list[Tiling] = []
    for m, n in product(_TILE_SIDES if instructions else _SIMT_TILE_SIDES, repeat=2):
        if m >= 2 * max(problem.m, 16) or n >= 2 * max(problem.n, 16):
            continue
        outline = _on_subgroups(m, n, problem, instructions) if instructions else _on_threads(m, n)
        if outline is not None:
            found += _with_steps(_split_along_k(outline, problem, chip), problem, chip)[:2]
    return sorted(found, key=lambda tiling: _cost(tiling, problem, chip))


def _cost(tiling: Tiling, problem: Problem, chip: Chip) -> int:
    """The time of the busiest compute unit: large tiles load less, but may leave units idle."""
    waves = -(-tiling.workgroups(problem) // chip.compute_units)
    load_cost = LOAD_COST if tiling.instruction else LOAD_COST // 4
    return waves * (tiling.m * tiling.n + load_cost * (tiling.m + tiling.n))


def _on_subgroups(
    m: int, n: int, problem: Problem, instructions: list[MatrixInstruction]
) -> Tiling | None:
    """As few subgroups as have registers for the accumulator, each with a tile near a square."""
    first = instructions[0]
    # RDNA holds each input twice.
    accumulators_per_lane = 64 if first.family is Family.AMD_WMMA else 128
    # A large tile has a compute unit to itself, so its subgroups must hide each other's waits.
    wanted = _MAX_SUBGROUPS if m * n > 128 * 128 else min(_SUBGROUPS, m * n // 256)
    subgroups = max(m * n // (first.subgroup_size * accumulators_per_lane), wanted)
    if subgroups > _MAX_SUBGROUPS:
        return None
    rows = columns = 1
    while rows * columns < subgroups:
        height, width = m // rows, n // columns
        is_tall = height * problem.lhs.cost > width * problem.rhs.cost
        if height > _TILE_SIDES[-1] and (is_tall or width <= _TILE_SIDES[-1]):
            rows *= 2
        else:
            columns *= 2
    instruction = best_instruction(instructions, m // rows, n // columns, 0)
    return Tiling(m, n, 0, worker_grid(rows, columns), instruction)


def _on_threads(m: int, n: int) -> Tiling | None:
    """Four neighbouring columns each, so that a subgroup reads a row of B without conflicts."""
    columns = n // 4
    rows = min(256 // columns, m)
    return Tiling(m, n, 0, worker_grid(rows, columns), None) if m // rows <= 8 else None


def _split_along_k(outline: Tiling, problem: Problem, chip: Chip) -> Tiling:
    """Gives a part of a long K to each scheduler that a small output would leave idle."""
    if outline.instruction is None:
        return outline
    resident = -(-outline.workgroups(problem) // chip.compute_units)
    idle = _SUBGROUPS // max(resident * count(outline.workers.threads), 1)
    long_enough = problem.k * problem.lhs.element_bytes // (_ROW_BYTES[0] * _ASYNC_STAGES[0])
    layers = next((x for x in (4, 2) if x <= min(idle, long_enough)), 1)
    return replace(outline, workers=outline.workers.compose(worker_grid(1, 1, layers)))


def _with_steps(outline: Tiling, problem: Problem, chip: Chip) -> list[Tiling]:
    """For each step along K that fits the memory and the registers, its best depth; best first."""
    widths = problem.lhs.bits, problem.rhs.bits, 8 * problem.lhs.element_bytes
    lengths = {8 * size // bits for size in _ROW_BYTES for bits in widths}
    steps = [outline.workers.shape[2] * each for each in sorted(lengths, reverse=True)]
    steps = [each for each in steps if each <= _LONGEST_STEP]
    subgroups = prod(outline.block) // chip.subgroup_size
    should_share = subgroups < _MAX_SUBGROUPS and outline.workgroups(problem) > chip.compute_units

    def memory(tiling: Tiling) -> int:
        return tiling.staging_bytes(problem, chip, padded=True)

    def drawbacks(tiling: Tiling) -> tuple[bool, bool]:
        has_long_edge = tiling.k != steps[-1] and problem.k % tiling.k * 4 > problem.k
        return has_long_edge, should_share and 2 * memory(tiling) > chip.shared_memory_bytes

    found: list[Tiling] = []
    for tiling in (replace(outline, k=k) for k in steps):
        if tiling.copies_async(problem, chip):
            depths = _ASYNC_STAGES
        else:
            depths = [2] if _can_prefetch(tiling, problem, chip) else []
        staged = [replace(tiling, stages=max(min(x, problem.k // tiling.k), 1)) for x in depths]
        fitting = [each for each in staged if memory(each) <= chip.shared_memory_bytes]
        found += sorted(fitting, key=drawbacks)[:1]
    return sorted(found, key=drawbacks)


def _can_prefetch(tiling: Tiling, problem: Problem, chip: Chip) -> bool:
    registers = sum(
        side * tiling.k * operand.bits / 8 * _registers_per_byte(operand, chip)
        for side, operand in ((tiling.m, problem.lhs), (tiling.n, problem.rhs))
    )
    return registers <= _MAX_PREFETCH_REGISTERS * prod(tiling.block)


def _registers_per_byte(operand: Operand, chip: Chip) -> float:
    """A narrow load takes a whole register, and LLVM packs bytes loosely for AMD."""
    packed = 2 if chip.vendor is Vendor.AMD and operand.bits <= 8 else WORD_BYTES
    piece = operand.load_bytes(chip)
    loaded = piece + shifting_unit(piece) if operand.is_shifted(chip) else piece
    return loaded / min(piece, packed) / piece
