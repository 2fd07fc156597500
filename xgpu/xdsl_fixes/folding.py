"""xDSL's clean-ups, which fail on some ops that they should leave."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import AffineMapAttr, MemRefType, UnrealizedConversionCastOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.xdsl_fixes.originals import Rewrite


def fold_subviews(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """xDSL cannot work out the type of a view of a buffer whose layout is a map."""
    if isinstance(op, memref.SubviewOp) and isinstance(outer := op.source.owner, memref.SubviewOp):
        source = outer.source.type
        if isinstance(source, MemRefType) and not isinstance(source.layout, AffineMapAttr):
            original(self, op, rewriter)


def reconcile_casts(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """xDSL asserts that every cast in a chain gives as many values as the first one took."""
    chain = [op] if isinstance(op, UnrealizedConversionCastOp) else []
    for cast in chain:
        if len(cast.results) != len(op.operands):
            return
        users = {use.operation for result in cast.results for use in result.uses} - {op}
        chain += [
            user
            for user in users
            if isinstance(user, UnrealizedConversionCastOp) and tuple(user.inputs) == cast.results
        ]
    original(self, op, rewriter)
