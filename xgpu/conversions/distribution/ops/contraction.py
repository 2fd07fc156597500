"""Matrix products. Each piece of the result is the accumulator of one instruction."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.analysis import Analysis, Multiply, Problem
from xgpu.conversions.distribution.matmul import Axes, Matmul
from xgpu.conversions.distribution.ops.fma import plain_multiply
from xgpu.conversions.distribution.ops.transfers import MAX_SPLIT
from xgpu.conversions.distribution.pieces import (
    Fragment,
    NoInstruction,
    Piece,
    Step,
    Tiling,
    element_of,
)
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.tile.hints import SUBGROUP_GRID, SubgroupGrid
from xgpu.hardware.layouts import Digit, merged, without
from xgpu.hardware.subgroup_grids import on_grid, spread_over_subgroups
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bits

_LARGE_SIDE = 32
"""Every instruction's rows and columns divide it."""
_LARGE_ACCUMULATORS = 32
"""For each thread."""


class Choice(NamedTuple):
    """An instruction, and the result's dimensions that are its rows and columns."""

    multiply: Multiply
    axes: Axes


class Contraction(Rule[Operation]):
    def __init__(self, analysis: Analysis):
        super().__init__(analysis)
        self._multiplies: dict[Problem, Sequence[Multiply]] = {}

    def choices(self, matmul: Matmul) -> Iterator[Choice]:
        """Best first; at least one. An instruction may fit only the transposed product."""
        refusals: list[Refusal] = []
        for axes in (matmul.axes, (matmul.axes[1], matmul.axes[0])):
            try:
                yield from [Choice(each, axes) for each in self._fitting(matmul, axes)]
            except Refusal as refusal:
                refusals.append(refusal)
        if len(refusals) == 2:
            raise refusals[0]

    def for_chain(self, matmul: Matmul) -> Choice:
        """For a product that feeds another, whose rows are to lie in few lanes.

        With MFMA that is the transpose, whose accumulator is also laid out as the next B is.
        """
        choices = list(self.choices(matmul))

        def lanes_in_a_row(choice: Choice) -> int:
            lanes = choice.multiply.c.layout.lanes
            return prod(x.size for x in lanes if x.dim == choice.axes.index(matmul.axes[1]))

        same = (each for each in choices if each.multiply.c == choices[0].multiply.c)
        return min(same, key=lanes_in_a_row)

    def own_tiling(self, matmul: Matmul, choice: Choice, prefers_rows: bool = False) -> Tiling:
        """The instruction's accumulator, repeated over a grid of the scope's subgroups."""
        accumulator, shape = choice.multiply.c, shape_of(matmul.acc)
        piece = block = accumulator.layout
        if matmul.subgroup_grid and self.analysis.scope.is_workgroup:
            return self._on_grid(matmul, choice, matmul.subgroup_grid)
        if (subgroups := self.analysis.scope.subgroups) > 1:
            # Whole rows of the result are whole columns of its transpose.
            order = (1, 0) if prefers_rows and choice.axes != matmul.axes else (0, 1)
            sizes = tuple(shape[choice.axes[dim]] for dim in order)
            block = spread_over_subgroups(piece.remap(order, 2), sizes, subgroups, prefers_rows)
            block = block.remap(order, 2)
            piece = block._replace(registers=piece.registers)
        return Tiling(piece, block, accumulator.role).changed(
            lambda x: x.remap(choice.axes, len(shape))
        )

    def _on_grid(self, matmul: Matmul, choice: Choice, grid: SubgroupGrid) -> Tiling:
        """Subgroups along K hold copies. `xgpu-slice-contractions` makes a batch of them."""
        scope, shape, own = self.analysis.scope, shape_of(matmul.acc), choice.multiply.c.layout
        if scope.subgroups % grid.size:
            cause = f"has {grid.size} subgroups, which does not divide {scope.subgroups}"
            raise LocatedError.at(matmul.op, f"'{SUBGROUP_GRID}' {cause}")
        counts = dict(zip(matmul.axes, (grid.rows, grid.columns), strict=True))
        down, across = (counts[axis] for axis in choice.axes)
        sizes = tuple(shape[axis] for axis in choice.axes)
        block = on_grid(own, sizes, (down, across), down * across).remap(choice.axes, len(shape))
        batches = [Digit(grid.batch, dim, 1) for dim in range(len(shape)) if dim not in counts]
        block = scope.filled(block._replace(subgroups=merged([*block.subgroups, *batches[:1]])))
        return Tiling(block._replace(registers=block.registers[: len(own.registers)]), block)

    def tiling(self, op: Operation, operand: int, tiling: Tiling) -> Tiling | None:
        """That of the accumulator, if it can be cut into those of an instruction."""
        matmul = self.analysis.matmuls[op]
        return self.as_accumulators(matmul, tiling) if operand == matmul.acc_index else None

    def as_accumulators(self, matmul: Matmul, tiling: Tiling) -> Tiling | None:
        if tiling.role is not None:
            return tiling
        for multiply, axes in self.choices(matmul):
            own, block = multiply.c.layout.remap(axes, tiling.block.rank), tiling.block
            rest = without(block.registers, own.registers)
            if rest is not None and merged(block.lanes) == merged(own.lanes):
                piece = own._replace(subgroups=block.subgroups)
                return (
                    tiling
                    if piece == tiling.piece
                    else Tiling(piece, piece._replace(registers=own.registers + rest))
                )
        return None

    def step(self, op: Operation, piece: Piece) -> Step:
        matmul = self.analysis.matmuls[op]
        self.analysis.require_uniform(op, [matmul.mask] if matmul.mask else ())
        multiply, axes = self._choice_for(matmul, piece.fragment)
        (m, k), n = multiply.a.layout.shape, multiply.c.layout.shape[1]
        if matmul.volume > MAX_SPLIT * m * n * k * self.analysis.scope.subgroups:
            raise Refusal(op, f"would take more than {MAX_SPLIT} matrix ops")
        operands = matmul.operands(piece, axes, multiply.a, multiply.b)
        return Step(
            DistributeContraction, op, [piece._replace(value=matmul.acc), *operands], multiply
        )

    def _choice_for(self, matmul: Matmul, fragment: Fragment) -> Choice:
        layout = fragment.layout
        if fragment.role is None:
            own = layout._replace(subgroups=())
            for multiply, axes in self.choices(matmul):
                if multiply.c.layout.remap(axes, layout.rank) == own:
                    return Choice(multiply, axes)
        else:
            cols, rows = layout.registers
            if rows.dim is None or cols.dim is None:
                raise Refusal(matmul.op, "has a result of which a row or column is repeated")
            for multiply in self._fitting(matmul, (rows.dim, cols.dim), (rows.size, cols.size)):
                if multiply.c[1:] == fragment[1:] and multiply.c.layout.shape == (
                    rows.size,
                    cols.size,
                ):
                    return Choice(multiply, (rows.dim, cols.dim))
        raise Refusal(matmul.op, "has no instruction in common with the rest of its group")

    def _fitting(self, matmul: Matmul, axes: Axes, shape: Sequence[int] = ()) -> Sequence[Multiply]:
        """The matrix ops that can compute a box of the result, or all of it, along these axes."""
        a, b = matmul.inputs(axes)
        inputs, accumulator = (element_of(a.value), element_of(b.value)), element_of(matmul.acc)
        if max(map(element_bits, inputs)) > element_bits(accumulator):
            raise Refusal(matmul.op, "has inputs that are wider than its accumulator")
        m, n = shape or (shape_of(matmul.acc)[axis] for axis in axes)
        narrow, may_pad = (a.narrow_element, b.narrow_element), self.analysis.scope.is_workgroup
        problem = Problem(m, n, matmul.k, inputs, narrow, accumulator, matmul.instruction, may_pad)
        if (multiplies := self._multiplies.get(problem)) is None:
            try:
                multiplies = self.analysis.backend.multiplies(matmul.op, problem)
            except NoInstruction:
                if not may_pad or matmul.instruction not in (None, "fma"):
                    raise
                multiplies = [plain_multiply(problem, self.analysis.scope.lanes)]
            if self._has_large_tiles and not any(size % _LARGE_SIDE for size in (m, n)):
                multiplies = sorted(multiplies, key=lambda each: -prod(each.c.layout.shape))
            self._multiplies[problem] = multiplies
        return multiplies

    @cached_property
    def _has_large_tiles(self) -> bool:
        """Then the largest instruction reads the fewest operands, and issues least often.

        All of a kernel's products choose alike, so that one can feed the next in registers.
        """
        scope, matmuls = self.analysis.scope, self.analysis.matmuls.values()
        least = _LARGE_ACCUMULATORS * scope.lanes * scope.subgroups
        return scope.is_workgroup and all(prod(shape_of(each.acc)) >= least for each in matmuls)


class DistributeContraction(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: Multiply,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        acc, *operands = inputs
        for a, b in zip(operands[::2], operands[1::2], strict=True):
            acc = choice.build(threads, a, b, acc)
        return acc
