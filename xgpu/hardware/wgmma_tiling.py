"""Chooses how Hopper's workgroups share a matrix product that TMA loads and wgmma computes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from xgpu.hardware.banks import LINE
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family, MatrixInstruction
from xgpu.hardware.tiling import LOAD_COST
from xgpu.hardware.wgmma import (
    ENOUGH_STAGES,
    FEW_STAGES,
    MOST_STAGES,
    ROWS,
    SLOTS,
    SUBGROUP_ROWS,
    WARPGROUP,
    WARPGROUP_COUNTS,
    Kind,
    fits_registers,
    instructions_dividing,
    panel_bytes,
    room_for_buffers,
)

_ROWS = (64, 128, 256)
_COLUMNS = (256, 192, 128, 64, 32, 16)
_FULL_RATE_COLUMNS = 64
"""A narrower instruction waits for workgroup memory to deliver A."""
_SMALL_SIDES = 128
"""A tile whose sides are no longer together takes two lines of K, to meet fewer barriers."""
_PAIRED_SIDE = 512
"""In a smaller product there is too little to share for clusters to gain."""


class Operand(NamedTuple):
    loaded_bytes: tuple[int, ...]
    """Of an element of each matrix that TMA loads for it."""
    along_k: bool
    """Whether its rows in memory run along K."""
    is_computed: bool


@dataclass(frozen=True)
class Problem:
    batch: int
    m: int
    n: int
    k: int
    kind: Kind
    lhs: Operand
    rhs: Operand
    results: int
    """How many matrices it stores."""
    epilogue_bytes: int
    """For each element of the result, of the other matrices that TMA can load."""


class Tiling(NamedTuple):
    m: int
    n: int
    k: int
    warpgroups: int
    instruction: MatrixInstruction

    def tiles(self, problem: Problem) -> int:
        return problem.batch * -(-problem.m // self.m) * -(-problem.n // self.n)

    def most_stages(self, problem: Problem, room: int, slots: int = 0) -> int:
        """That fit beside so many slots."""
        kind, sides = problem.kind, ((self.m, problem.lhs), (self.n, problem.rhs))
        stage = sum(side * self.k * sum(operand.loaded_bytes) for side, operand in sides)
        turned = sum(
            side for side, x in sides if not (x.along_k or x.is_computed or kind.transposes)
        )
        others = turned * self.k * kind.input_bytes * kind.rewritten_stages
        others += slots * problem.results * self.warpgroups * WARPGROUP * SUBGROUP_ROWS * LINE
        return (room - others) // stage

    def stages(self, problem: Problem, chip: Chip) -> int:
        """A lone warpgroup with several tiles leaves room for a workgroup that runs in its gaps."""
        is_shared = self.warpgroups == 1 and self.tiles(problem) > chip.compute_units
        rooms = [room_for_buffers(chip, each) for each in ((2, 1) if is_shared else (1,))]

        def beside(taken: int) -> int:
            options = product(rooms, range(SLOTS, 0, -1))
            found = [self.most_stages(problem, room - taken, slots) for room, slots in options]
            return next((each for each in found if each >= ENOUGH_STAGES), max(found))

        if (stages := beside(self.m * self.n * problem.epilogue_bytes)) < FEW_STAGES:
            stages = beside(0)
        loads = _waves(self, problem, chip) * -(-problem.k // self.k)
        return min(stages, MOST_STAGES, max(loads, 2))

    def cluster(self, problem: Problem) -> int:
        can_pair = problem.kind.family is Family.WGMMA
        return 2 if can_pair and min(problem.m, problem.n) >= _PAIRED_SIDE else 1


def tilings_of(problem: Problem, m: int, n: int, k: int) -> list[Tiling]:
    """The ways to compute a tile, with the widest instruction first."""
    kind, lhs, rhs = problem.kind, problem.lhs, problem.rhs
    rows = (k if x.along_k else side for side, x in ((m, lhs), (n, rhs)))
    sizes = (min(each.loaded_bytes) for each in (lhs, rhs))
    if k % kind.k or not all(panel_bytes(x * y) for x, y in zip(rows, sizes, strict=True)):
        return []
    held = m * n * kind.accumulator_bytes + lhs.is_computed * m * k * kind.input_bytes
    found = [
        Tiling(m, n, k, warpgroups, instruction)
        for warpgroups in WARPGROUP_COUNTS
        if not lhs.is_computed or m % (warpgroups * ROWS) == 0
        for instruction in instructions_dividing(kind, m, n, warpgroups, rhs.along_k)
        if fits_registers(held, warpgroups, instruction)
    ]
    return sorted(found, key=lambda each: -each.instruction.n)


def tilings(
    problem: Problem, chip: Chip, can_load: Callable[[Sequence[int]], bool]
) -> list[Tiling]:
    """The tilings worth timing, with the best guess first. `can_load` takes an M, N and K."""
    found: list[Tiling] = []
    for m, n in product(_ROWS, _COLUMNS):
        is_padding = m >= 2 * max(problem.m, ROWS) or n >= 2 * max(problem.n, 2 * _COLUMNS[-1])
        if not is_padding and m * n <= _ROWS[1] * _COLUMNS[0]:
            tiles = ((m, n, k) for k in _k_tiles(problem, m, n) if can_load((m, n, k)))
            ways = (each for tile in tiles for each in tilings_of(problem, *tile))
            found += islice((each for each in ways if each.stages(problem, chip) > 1), 1)
    return sorted(found, key=lambda each: _cost(each, problem, chip))


def _k_tiles(problem: Problem, m: int, n: int) -> Iterator[int]:
    """Best first: a line of the swizzle, or less for a short K."""
    line = LINE // problem.kind.input_bytes
    if m + n <= _SMALL_SIDES and problem.k >= 2 * line * MOST_STAGES:
        yield 2 * line
    sizes = line // 4, line // 2, line
    yield from (k for k in sizes if k >= problem.k)
    yield from (k for k in sizes[::-1] if k < problem.k)


def _waves(tiling: Tiling, problem: Problem, chip: Chip) -> int:
    return -(-tiling.tiles(problem) // chip.compute_units)


def _cost(tiling: Tiling, problem: Problem, chip: Chip) -> int:
    """The time of the busiest multiprocessor. What lies past the end costs no loads."""
    computed = tiling.m * max(tiling.n, (tiling.n + _FULL_RATE_COLUMNS) // 2)
    loaded = min(tiling.m, problem.m) + min(tiling.n, problem.n)
    return _waves(tiling, problem, chip) * (computed + LOAD_COST * loaded)
