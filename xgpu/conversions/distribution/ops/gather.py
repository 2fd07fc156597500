"""`vector.gather`. Each thread gathers its own elements."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import GatherOp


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
        if limits := piece.overhang():
            inside = threads.mask_of(limits, register_type(piece.fragment))
            mask = threads.emit(arith.AndIOp(mask, inside))
        return threads.emit(GatherOp(op.base, op.offsets, indices, mask, pass_thru))
