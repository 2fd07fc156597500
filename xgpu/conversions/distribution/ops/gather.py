"""`vector.gather` and `vector.scatter`. Each thread moves its own elements."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import GatherOp, ScatterOp


class Gather(Rule[GatherOp]):
    def accepts(self, op: GatherOp) -> bool:
        return self.analysis.scope.is_workgroup and isinstance(op.base.type, MemRefType)

    def tiling(self, op: GatherOp, operand: int, tiling: Tiling) -> Tiling:
        return tiling

    def step(self, op: GatherOp, piece: Piece) -> Step:
        return Step(
            DistributeGather, op, [piece.of(x) for x in (op.indices, op.mask, op.pass_thru)]
        )


class DistributeGather(DistributionPattern[GatherOp]):
    def build(
        self, threads: Threads, op: GatherOp, piece: Piece, choice: None, inputs: Sequence[SSAValue]
    ) -> SSAValue:
        indices, mask, pass_thru = inputs
        mask = _without_overhang(threads, piece, mask)
        return threads.emit(GatherOp(op.base, op.offsets, indices, mask, pass_thru))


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
        mask = _without_overhang(threads, piece, mask)
        scatter = ScatterOp(op.base, op.offsets, indices, mask, values)
        threads.only_if(threads.is_owner(piece.layout), [scatter])


def _without_overhang(threads: Threads, piece: Piece, mask: SSAValue) -> SSAValue:
    if not (limits := piece.overhang()):
        return mask
    return threads.emit(arith.AndIOp(mask, threads.mask_of(limits, register_type(piece.fragment))))
