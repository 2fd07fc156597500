"""Rewrites that come before planning, and leave the planner fewer spellings to know."""

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.transforms.captured_vectors import SinkCapturedVectors
from xgpu.transforms.contraction_forms import ContractionToMatmulForm, FoldTransposeIntoRead
from xgpu.transforms.masked_transfers import UnwrapMaskedTransfer

_SUMS = ("vector.contract", "vector.multi_reduction")
_AROUND_SUMS: dict[str, RewritePattern] = {
    "vector.mask": UnwrapMaskedTransfer(),
    "gpu.launch": SinkCapturedVectors(),
    "scf.forall": SinkCapturedVectors(),
}
_TRANSPOSES: dict[str, RewritePattern] = {
    "vector.transpose": FoldTransposeIntoRead(),
    "vector.contract": ContractionToMatmulForm(),
}


def prepare(root: Operation, fold_transposes: bool) -> None:
    names = {*_SUMS, *_AROUND_SUMS, *_TRANSPOSES}
    ops = [op for op in root.walk() if op.name in names]
    patterns = dict(_TRANSPOSES) if fold_transposes else {}
    if any(op.name in _SUMS for op in ops):
        patterns |= _AROUND_SUMS
    # One sweep in program order is enough, and far cheaper than a walker's worklist.
    for op in ops:
        if op.name in patterns and op.parent is not None:
            patterns[op.name].match_and_rewrite(op, PatternRewriter(op))
