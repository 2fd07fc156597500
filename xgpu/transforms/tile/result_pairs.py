"""Elementwise ops with two results become ops with one, since a layout belongs to one vector."""

from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import IntegerAttr, IntegerType, VectorType
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.dialects.arith import CmpiOp, ExtSIOp, ExtUIOp, TruncIOp
from xgpu.dialects.math import SincosOp
from xgpu.xdsl_extras.shapes import element_type_of


class SplitSincos(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SincosOp, rewriter: PatternRewriter) -> None:
        parts = [each(op.operand, op.fastmath) for each in (math.SinOp, math.CosOp)]
        rewriter.replace(op, parts, [part.result for part in parts])


class SplitSumWithCarry(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.AddUIExtendedOp, rewriter: PatternRewriter) -> None:
        total = arith.AddiOp(op.lhs, op.rhs)
        carry = CmpiOp(total, op.lhs, "ult")
        rewriter.replace(op, [total, carry], [total.result, carry.result])


class SplitWideProduct(RewritePattern):
    """Where the whole product fits in 64 bits."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        type = op.results[0].type
        element = element_type_of(type)
        if not (isinstance(type, VectorType) and isinstance(element, IntegerType)):
            return
        if element.bitwidth > 32:
            return
        double = IntegerType(2 * element.bitwidth)
        wide = VectorType(double, type.shape)
        extend = ExtSIOp if isinstance(op, arith.MulSIExtendedOp) else ExtUIOp
        lhs, rhs = (rewriter.insert(extend(x, wide)) for x in op.operands)
        product = rewriter.insert(arith.MuliOp(lhs, rhs))
        width = rewriter.insert(arith.ConstantOp(IntegerAttr(element.bitwidth, double)))
        high = rewriter.insert(
            arith.ShRUIOp(product, rewriter.insert(vector.BroadcastOp(width, wide)))
        )
        halves = [TruncIOp(half, type) for half in (product, high)]
        rewriter.replace(op, halves, [half.result for half in halves])


RESULT_PAIR_PATTERNS: dict[str, RewritePattern] = {
    SincosOp.name: SplitSincos(),
    arith.AddUIExtendedOp.name: SplitSumWithCarry(),
    arith.MulSIExtendedOp.name: SplitWideProduct(),
    arith.MulUIExtendedOp.name: SplitWideProduct(),
}
