"""Elementwise ops with two results become ops with one, since a layout belongs to one vector."""

from collections.abc import Callable
from itertools import permutations

from xdsl.builder import Builder
from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import IntegerAttr, IntegerType, VectorType, i64
from xdsl.ir import Operation, SSAValue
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
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        type = op.results[0].type
        element = element_type_of(type)
        if not (isinstance(type, VectorType) and isinstance(element, IntegerType)):
            return
        if element.bitwidth == 64:
            low = rewriter.insert(arith.MuliOp(op.operands[0], op.operands[1])).result
            return rewriter.replace(op, [], [low, _high_word(rewriter, op, type)])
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


def _high_word(b: Builder, op: Operation, type: VectorType) -> SSAValue:
    """Of a product of 128 bits, from the products of halves."""

    def emit(kind: Callable[..., Operation], *operands: object) -> SSAValue:
        return b.insert(kind(*operands)).results[0]

    def splat(number: int) -> SSAValue:
        return emit(vector.BroadcastOp, emit(arith.ConstantOp, IntegerAttr(number, i64)), type)

    def halves(value: SSAValue) -> tuple[SSAValue, SSAValue]:
        return emit(arith.AndIOp, value, splat(2**32 - 1)), emit(arith.ShRUIOp, value, splat(32))

    def fma(x: SSAValue, y: SSAValue, addend: SSAValue) -> SSAValue:
        return emit(arith.AddiOp, emit(arith.MuliOp, x, y), addend)

    (x0, x1), (y0, y1) = map(halves, op.operands)
    middle, carry = halves(fma(x1, y0, halves(emit(arith.MuliOp, x0, y0))[1]))
    high = emit(arith.AddiOp, fma(x1, y1, carry), halves(fma(x0, y1, middle))[1])
    for x, y in permutations(op.operands) if isinstance(op, arith.MulSIExtendedOp) else ():
        high = fma(emit(arith.ShRSIOp, x, splat(63)), y, high)
    return high


RESULT_PAIR_PATTERNS: dict[str, RewritePattern] = {
    SincosOp.name: SplitSincos(),
    arith.AddUIExtendedOp.name: SplitSumWithCarry(),
    arith.MulSIExtendedOp.name: SplitWideProduct(),
    arith.MulUIExtendedOp.name: SplitWideProduct(),
}
