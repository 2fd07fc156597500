"""`tile.mma`. Each piece of the result is the accumulator of one warpgroup's instruction."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.hopper.panels import Panels
from xgpu.conversions.distribution.ops.views import DistributeView
from xgpu.conversions.distribution.pieces import (
    Fragment,
    Piece,
    Step,
    Tiling,
    element_of,
    register_type,
)
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads, thread_position
from xgpu.dialects import nvvm
from xgpu.dialects.affine import composed_apply
from xgpu.dialects.gpu import SubgroupIdOp
from xgpu.dialects.hopper import MatrixLayoutAttr, WgmmaOp
from xgpu.dialects.tile.products import MmaOp, MmaOperand, MmaResultOp
from xgpu.hardware.instructions import Family, MatrixInstruction, Role
from xgpu.hardware.layouts import Digit, Layout
from xgpu.hardware.wgmma import WARPGROUP, accumulator_layout, kind_of, wgmma_named
from xgpu.xdsl_extras.diagnostics import LocatedError


class Mma(Rule[MmaOp]):
    def own_tiling(self, op: MmaOp) -> Tiling:
        instruction, (m, n) = _instruction(op), shape_of(op.result)
        warpgroups, spare = divmod(self.analysis.scope.subgroups, WARPGROUP)
        if spare or not (block := accumulator_layout(instruction, m, n, warpgroups)):
            raise LocatedError.at(op, f"cannot be cut into {instruction.name} for its subgroups")
        assert instruction.layouts is not None
        return Tiling(block._replace(registers=instruction.layouts[Role.C].registers), block)

    def step(self, op: MmaOp, piece: Piece) -> Step:
        inputs, instruction = [piece._replace(value=op.acc)], _instruction(op)
        if op.a_stage is None:
            assert instruction.layouts is not None
            rows = piece.layout.remap((0, None), 2).subgroups
            layout = instruction.layouts[Role.A]._replace(subgroups=rows)
            fragment, depth = Fragment(layout, element_of(op.a)), shape_of(op.a)[1]
            origins = ((piece.origin[0], k) for k in range(0, depth, instruction.k))
            inputs += (Piece(op.a, origin, fragment) for origin in origins)
        return Step(DistributeMma, op, inputs)


class _Sum(NamedTuple):
    piece: Piece
    acc: SSAValue
    a: Sequence[SSAValue]
    """For each instruction along K, if A is in registers."""


class DistributeMma(DistributionPattern[MmaOp]):
    """All of its instructions are one group."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        assert isinstance(op, MmaOp)
        threads, accumulators = self.distribution.threads(rewriter, op), list[_Sum]()
        for piece, step in self.distribution.take_work(op, type(self)):
            acc, *a = map(self.distribution.value_of, step.inputs)
            accumulators.append(_Sum(cast(Piece, piece), acc, a))
        if kind_of(_instruction(op)).drops_bits:
            # So each tile along K is summed apart, and added to the accumulator in full f32.
            zeros = threads.zeros(register_type(accumulators[0].piece.fragment))
            parts = (
                _group(threads, op, [x._replace(acc=zeros)], waits=True)[0] for x in accumulators
            )
            results = [
                threads.emit(arith.AddfOp(x.acc, y))
                for x, y in zip(accumulators, parts, strict=True)
            ]
        else:
            results = _group(threads, op, accumulators, waits=op.is_async is None)
        self.distribution.values.update(zip((x.piece for x in accumulators), results, strict=True))


class MmaResult(Rule[MmaResultOp]):
    def tiling(self, op: MmaResultOp, operand: int, tiling: Tiling) -> Tiling:
        return tiling

    def step(self, op: MmaResultOp, piece: Piece) -> Step:
        return Step(DistributeView, op, [piece._replace(value=op.source)])


def _instruction(op: MmaOp) -> MatrixInstruction:
    if (instruction := wgmma_named(op.instruction.data)) is None:
        raise LocatedError.at(op, f"there is no instruction {op.instruction}")
    if instruction.family is Family.TCGEN05:
        raise LocatedError.at(op, f"{op.instruction} needs xgpu-use-tensor-memory to run first")
    return instruction


def _group(
    threads: Threads, op: MmaOp, accumulators: Sequence[_Sum], *, waits: bool
) -> list[SSAValue]:
    (a, b), results = op.inputs, [each.acc for each in accumulators]
    threads.builder.insert(nvvm.WgmmaFenceAlignedOp())
    for number, k in enumerate(range(0, a.shape[1], _instruction(op).k)):
        for place, (piece, _, held) in enumerate(accumulators):
            lhs = (held[number], (), None) if held else _described(threads, a, piece, 0, k)
            rhs = _described(threads, b, piece, 1, k)
            results[place] = threads.emit(WgmmaOp(*lhs, *rhs, results[place]))
    threads.builder.insert(nvvm.WgmmaCommitGroupOp())
    if waits:
        threads.builder.insert(nvvm.WgmmaWaitGroupOp(0))
    return results


def _described(
    threads: Threads, operand: MmaOperand, piece: Piece, axis: int, k: int
) -> tuple[SSAValue, Sequence[SSAValue], MatrixLayoutAttr]:
    """The rows of A, or the columns of B, that this warpgroup has of the piece, from `k` on."""
    panels, first = Panels.of(operand.value), piece.origin[axis]
    start = thread_position(_warpgroups(piece.layout), 2)[axis]
    row, column = panels.start(first, k, is_k_major := operand.is_transposed == bool(axis))
    if not is_k_major:
        start = panels.place(AffineExpr.constant(0), start)[0]
    subgroup = threads.once(SubgroupIdOp)
    base = threads.remembered((start,), lambda: composed_apply(start, [subgroup, subgroup]))
    indices = [threads.once(arith.AddiOp, base, threads.index(row)), threads.index(column)]
    return operand.value, [cast(SSAValue, operand.stage), *indices], panels.layout(is_k_major)


def _warpgroups(layout: Layout) -> tuple[Digit, ...]:
    """The digits of a subgroup's number that lead to the start of its warpgroup's rows."""
    return Digit(WARPGROUP), *layout.subgroups[1:]
