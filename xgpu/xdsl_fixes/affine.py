"""`lower-affine`: xDSL knows five affine ops, in part, and takes `mod` for a signed remainder."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriter, PatternRewriteWalker
from xdsl.transforms import lower_affine as stock

from xgpu.conversions.lower_affine import lower_affine
from xgpu.conversions.lower_affine.index_arithmetic import is_never_negative
from xgpu.conversions.lower_affine.obstacles import obstacle
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_fixes.originals import Apply


@dataclass(frozen=True)
class LowerAffinePass(stock.LowerAffinePass):
    """xDSL's lowering where it is right for the whole module, and else `xgpu-lower-affine`."""

    sequential: bool = False


def lower(original: Apply, self: stock.LowerAffinePass, ctx: Context, op: ModuleOp) -> None:
    signs = _Signs()
    if all(_is_lowered_rightly(each, signs) for each in op.walk()):
        patterns = [
            stock.LowerAffineStore(),
            stock.LowerAffineLoad(),
            stock.LowerAffineFor(),
            stock.LowerAffineYield(),
            stock.LowerAffineApply(),
        ]
        PatternRewriteWalker(_KeepingPositions(patterns)).rewrite_module(op)
    else:
        lower_affine(op, sequential=isinstance(self, LowerAffinePass) and self.sequential)


class _KeepingPositions(GreedyRewritePatternApplier):
    """Gives the ops that stand for an op its position, so that later errors have one."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        block, previous, following = op.parent, op.prev_op, op.next_op
        super().match_and_rewrite(op, rewriter)
        if block is not None and rewriter.has_done_action:
            new = block.first_op if previous is None else previous.next_op
            while new is not None and new is not following:
                inherit_span(new, op)
                new = new.next_op


class _Signs:
    """Which indices cannot be negative. It must be shown the ops in the order of the text."""

    def __init__(self) -> None:
        self._non_negative = set[SSAValue]()

    def note(self, op: Operation) -> None:
        match op:
            case affine.ApplyOp() if self.is_non_negative(op.map.data.results[0], op.map.data, op):
                self._non_negative.add(op.result)
            case affine.ForOp(lowerBoundMap=start) if not op.lowerBoundOperands:
                if any(self.is_non_negative(each, start.data, op) for each in start.data.results):
                    self._non_negative.add(op.body.block.args[0])
            case scf.ForOp() if self._holds(op.lb):
                self._non_negative.add(op.body.block.args[0])

    def is_non_negative(self, expr: AffineExpr, map: AffineMap, op: Operation) -> bool:
        """The map's inputs are the last operands of the op."""
        inputs = map.num_dims + map.num_symbols
        match expr:
            case AffineConstantExpr(value):
                return value >= 0
            case AffineDimExpr(position):
                return self._holds(op.operands[position - inputs])
            case AffineSymExpr(position):
                return self._holds(op.operands[position - map.num_symbols])
            case AffineBinaryOpExpr(kind, lhs, rhs):
                return kind is Kind.Mod or all(self.is_non_negative(e, map, op) for e in (lhs, rhs))
        return False

    def _holds(self, value: SSAValue) -> bool:
        return value in self._non_negative or is_never_negative(value)


def _is_lowered_rightly(op: Operation, signs: _Signs) -> bool:
    signs.note(op)
    if not op.name.startswith("affine."):
        return True
    match op:
        case affine.ApplyOp():
            maps = [op.map.data]
        case affine.LoadOp() | affine.StoreOp() if not op.map.data.num_symbols:
            maps = [op.map.data]
        case affine.ForOp() if not op.lowerBoundOperands and not op.upperBoundOperands:
            maps = [op.lowerBoundMap.data, op.upperBoundMap.data]
            if any(len(map.results) != 1 for map in maps):
                return False
        case _:
            return isinstance(op, affine.YieldOp)
    return obstacle(op) is None and all(
        signs.is_non_negative(expr.lhs, map, op)
        for map in maps
        for result in map.results
        for expr in result.dfs()
        if isinstance(expr, AffineBinaryOpExpr) and expr.kind is Kind.Mod
    )
