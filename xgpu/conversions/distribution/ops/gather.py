"""`vector.gather` and `vector.scatter`. Each thread moves its own elements, or whole runs."""

from collections.abc import Iterator, Sequence
from math import gcd, prod
from typing import cast

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import IntegerAttr, MemRefType, VectorType, i64
from xdsl.ir import SSAValue

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.gathers import Gathered, gathered_by
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import (
    ExtractStridedSliceOp,
    GatherOp,
    InsertStridedSliceOp,
    LoadOp,
    ScatterOp,
)
from xgpu.hardware.layouts import Digit


class Gather(Rule[GatherOp]):
    def accepts(self, op: GatherOp) -> bool:
        return self.analysis.scope.is_workgroup and isinstance(op.base.type, MemRefType)

    def tiling(self, op: GatherOp, operand: int, tiling: Tiling) -> Tiling:
        return tiling

    def step(self, op: GatherOp, piece: Piece) -> Step:
        width = run_width(self.analysis, gathered_by(op), piece)
        starts = [starts_of_runs(piece.of(each), width) for each in (op.indices, op.mask)]
        return Step(DistributeGather, op, [*starts, piece.of(op.pass_thru)], width)


class DistributeGather(DistributionPattern[GatherOp]):
    def build(
        self, threads: Threads, op: GatherOp, piece: Piece, choice: int, inputs: Sequence[SSAValue]
    ) -> SSAValue:
        indices, mask, pass_thru = inputs
        mask = flags_of(threads, starts_of_runs(piece, choice), mask)
        return gather_runs(threads, gathered_by(op), indices, mask, pass_thru)


def run_width(analysis: Analysis, source: Gathered, piece: Piece) -> int:
    """How many of the piece's first registers one load can fill."""
    size, dim, _ = aligned_run(piece)
    return 1 if dim is None or size == 1 else gcd(size, source.run(dim, analysis.congruences))


def aligned_run(piece: Piece) -> Digit:
    """Its first registers, as far as they hold neighbours from a multiple of their number on."""
    match piece.layout.registers:
        case (Digit(size, int(dim), 1), *others):
            moves = (x.stride for x in (*others, *piece.layout.threads) if x.dim == dim)
            return Digit(gcd(size, piece.origin[dim], *moves), dim, 1)
        case _:
            return Digit(1)


def starts_of_runs(piece: Piece, width: int) -> Piece:
    if width == 1:
        return piece
    (size, dim, _), *others = piece.layout.registers
    layout = piece.layout._replace(registers=(Digit(size // width, dim, width), *others))
    return piece._replace(fragment=piece.fragment._replace(layout=layout))


def gather_runs(
    threads: Threads, source: Gathered, starts: SSAValue, flags: SSAValue, others: SSAValue
) -> SSAValue:
    """`starts` and `flags` have a register for each run. A run that is off is as in `others`."""
    type, offsets = cast(VectorType, others.type), source.start or [threads.index(0)]
    if (width := type.element_count() // prod(shape_of(starts))) == 1:
        return threads.emit(GatherOp(source.buffer, offsets, starts, flags, others))
    registers, run = others, VectorType(type.element_type, [width])
    alignment = IntegerAttr(width * cast(int, element_bytes(source.buffer)), i64)
    for number in range(type.element_count() // width):
        row, column = divmod(number * width, type.get_shape()[1])
        load = LoadOp(
            source.buffer, [threads.add(offsets[0], threads.register(starts, number))], run
        )
        load.properties["alignment"] = alignment
        whole = threads.once(
            vector.ExtractOp, others, (row,), VectorType(run.element_type, shape_of(others)[1:])
        )
        other = threads.emit(ExtractStridedSliceOp(whole, [column], [width]))
        branches = [load, scf.YieldOp(load)], [scf.YieldOp(other)]
        part = threads.emit(scf.IfOp(threads.register(flags, number), [run], *branches))
        registers = threads.emit(InsertStridedSliceOp(part, registers, [row, column]))
    return registers


class Scatter(Rule[ScatterOp]):
    """Its stores need no order, since MLIR leaves a repeated index undefined."""

    def accepts(self, op: ScatterOp) -> bool:
        return self.analysis.scope.is_workgroup and isinstance(op.base.type, MemRefType)

    def roots(self, op: ScatterOp) -> Iterator[Step]:
        for piece in self.analysis.tilings.for_memory(op.value_to_store).pieces(op.value_to_store):
            yield Step(DistributeScatter, op, [piece, piece.of(op.indices), piece.of(op.mask)])


class DistributeScatter(DistributionPattern[ScatterOp]):
    def build(
        self,
        threads: Threads,
        op: ScatterOp,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> None:
        values, indices, mask = inputs
        mask = flags_of(threads, piece, mask)
        scatter = ScatterOp(op.base, op.offsets, indices, mask, values)
        threads.only_if(threads.is_owner(piece.layout), [scatter])


def flags_of(threads: Threads, piece: Piece, mask: SSAValue | None) -> SSAValue:
    """Which of its registers are inside the vector, and on in the mask."""
    if not (limits := piece.overhang()) and mask is not None:
        return mask
    inside = threads.mask_of(limits, register_type(piece.fragment))
    return inside if mask is None else threads.emit(arith.AndIOp(mask, inside))
