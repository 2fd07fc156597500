"""Deduces how a workgroup's subgroups share a matmul, by the heuristic that IREE uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd

from xgpu.hardware.instructions import MatrixInstruction

__all__ = ["Declined", "MatmulProblem", "Schedule", "Seeds", "deduce_schedule"]


@dataclass(frozen=True)
class Declined:
    """Why there is no answer, as a clause: "M is dynamic"."""

    reason: str


def _bits(element: str) -> int:
    return int(re.findall(r"\d+", element)[0])


def _is_float(element: str) -> bool:
    return element.startswith(("f", "bf"))


@dataclass(frozen=True)
class MatmulProblem:
    """Positive extents, and element types spelt as in `MatrixInstruction`."""

    m: int
    n: int
    k: int
    lhs: str
    rhs: str
    accumulator: str


@dataclass(frozen=True)
class Seeds:
    """What to aim for where the problem allows it. Each is a power of two."""

    subgroups: int
    output_tiles: int
    """Of one subgroup. A tile is what one instruction computes."""
    k_tiles: int


@dataclass(frozen=True)
class Schedule:
    """A grid of subgroups, each of which runs a block of instructions per step along K."""

    instruction: MatrixInstruction
    subgroups_m: int
    subgroups_n: int
    tiles_m: int
    tiles_n: int
    tiles_k: int

    @property
    def workgroup_tile(self) -> tuple[int, int, int]:
        """The elements along M, N and K that the workgroup covers in one step."""
        return (
            self.subgroups_m * self.tiles_m * self.instruction.m,
            self.subgroups_n * self.tiles_n * self.instruction.n,
            self.tiles_k * self.instruction.k,
        )

    @property
    def workgroup_size(self) -> tuple[int, int, int]:
        return self.subgroups_n * self.instruction.subgroup_size, self.subgroups_m, 1

    def shared_memory_bytes(self, problem: MatmulProblem) -> int:
        """What one step's tiles of both inputs take."""
        m, n, k = self.workgroup_tile
        return (m * _bits(problem.lhs) + n * _bits(problem.rhs)) * k // 8


def deduce_schedule(
    problem: MatmulProblem,
    instructions: Sequence[MatrixInstruction],
    seeds: Seeds,
    shared_memory_bytes: int,
) -> Schedule | Declined:
    """A schedule that divides the problem and fits the memory, for the first instruction that can.

    An instruction with a wider float accumulator than the problem's is the second choice.
    """
    typed = [each for each in instructions if {problem.lhs, problem.rhs} <= set(each.inputs)]
    exact = [each for each in typed if each.accumulator == problem.accumulator]
    usable = [each for each in typed if each in exact or _widens(each, problem.accumulator)]
    if not usable:
        return Declined(
            f"no instruction multiplies {problem.lhs} by {problem.rhs} into {problem.accumulator}"
        )
    shapes = " or ".join(f"{each.m}x{each.n}x{each.k}" for each in usable)
    failure = Declined(f"{problem.m}x{problem.n}x{problem.k} is not a multiple of {shapes}")
    for candidates in (exact, usable):
        dividing = [each for each in candidates if _divides((each.m, each.n, each.k), problem)]
        if not dividing:
            continue
        seeded = _seeded(problem, dividing[0], seeds)
        if schedule := _shrunk_to_fit(seeded, problem, shared_memory_bytes):
            return schedule
        failure = Declined(f"no tile fits in {shared_memory_bytes} bytes of shared memory")
    return failure


def _widens(instruction: MatrixInstruction, accumulator: str) -> bool:
    both_float = _is_float(accumulator) and _is_float(instruction.accumulator)
    return both_float and _bits(accumulator) < _bits(instruction.accumulator)


def _divides(tile: tuple[int, int, int], problem: MatmulProblem) -> bool:
    m, n, k = tile
    return problem.m % m == problem.n % n == problem.k % k == 0


def _seeded(problem: MatmulProblem, instruction: MatrixInstruction, seeds: Seeds) -> Schedule:
    """As square as the seeds allow where M is large, and otherwise as wide along N as can be."""
    rows, columns = problem.m // instruction.m, problem.n // instruction.n
    subgroups_m = 1 << (seeds.subgroups.bit_length() // 2)
    tiles_m = 1 << ((seeds.output_tiles.bit_length() - 1) // 2)
    if rows > subgroups_m * tiles_m and rows % (subgroups_m * tiles_m) == 0:
        subgroups_n = gcd(columns, seeds.subgroups // subgroups_m)
        tiles_n = gcd(columns // subgroups_n, seeds.output_tiles // tiles_m)
    else:
        subgroups_n = gcd(columns, seeds.subgroups)
        tiles_n = gcd(columns // subgroups_n, seeds.output_tiles)
        subgroups_m = gcd(rows, seeds.subgroups // subgroups_n)
        tiles_m = gcd(rows // subgroups_m, seeds.output_tiles // tiles_n)
    tiles_k = gcd(problem.k // instruction.k, seeds.k_tiles)
    return Schedule(instruction, subgroups_m, subgroups_n, tiles_m, tiles_n, tiles_k)


_SHRINKING_ORDER = ("tiles_m", "tiles_n", "tiles_k", "subgroups_m", "subgroups_n")


def _shrunk_to_fit(schedule: Schedule, problem: MatmulProblem, limit: int) -> Schedule | None:
    while (
        not _divides(schedule.workgroup_tile, problem)
        or schedule.shared_memory_bytes(problem) > limit
    ):
        count = next((name for name in _SHRINKING_ORDER if getattr(schedule, name) > 1), None)
        if count is None:
            return None
        schedule = replace(schedule, **{count: getattr(schedule, count) - 1})
    return schedule
