"""Moves the mask of a `vector.mask` into the transfer that it holds."""

from xdsl.dialects import vector
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.dialects.vector import MaskOp
from xgpu.xdsl_extras.positions import inherit_span


class UnwrapMaskedTransfer(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MaskOp, rewriter: PatternRewriter) -> None:
        old = op.masked_op
        if not isinstance(old, vector.TransferReadOp | vector.TransferWriteOp):
            return
        if op.passthru is not None or old.mask is not None:
            return
        if isinstance(old, vector.TransferReadOp):
            operands = [old.source, old.indices, old.padding, op.mask]
        else:
            operands = [old.vector, old.source, old.indices, op.mask]
        new = old.build(
            operands=operands,
            result_types=[old.result_types[0] if old.results else None],
            properties={"in_bounds": old.in_bounds, "permutation_map": old.permutation_map},
            attributes=old.attributes,
        )
        inherit_span(new, old)
        rewriter.replace(op, new)
