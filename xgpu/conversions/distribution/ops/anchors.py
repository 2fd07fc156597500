"""`tile.to_layout`. It only asks for its operand in one layout, so it leaves no code."""

from xgpu.conversions.distribution.ops.views import DistributeView
from xgpu.conversions.distribution.pieces import Piece, Step, Tiling
from xgpu.conversions.distribution.rules import Rule
from xgpu.dialects.tile import CopyOp, ToLayoutOp
from xgpu.hardware.layouts import count, merged
from xgpu.xdsl_extras.diagnostics import LocatedError


class Anchor(Rule[ToLayoutOp]):
    def own_tiling(self, op: ToLayoutOp | CopyOp) -> Tiling:
        assert op.layout is not None
        layout, scope = op.layout.data, self.analysis.scope
        for level, total in ("lanes", scope.lanes), ("subgroups", scope.subgroups):
            if total % (used := count(getattr(layout, level))):
                message = f"the layout has {used} {level}, which does not divide {total}"
                raise LocatedError.at(op, message)
        block = scope.filled(layout._replace(registers=merged(layout.registers)))
        return Tiling(block._replace(registers=block.registers[:1]), block)

    def step(self, op: ToLayoutOp, piece: Piece) -> Step:
        return Step(DistributeView, op, [piece._replace(value=op.source)])
