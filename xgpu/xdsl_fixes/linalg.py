"""xDSL's passes on `linalg`, which know only the plainest form of each op."""

from xdsl.context import Context
from xdsl.dialects.builtin import AnyFloat, MemRefType, ModuleOp, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.view import mend_pooling
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_fixes.originals import Apply, Rewrite


def with_mended_pooling(original: Apply, self: ModulePass, ctx: Context, op: ModuleOp) -> None:
    for each in op.walk():
        mend_pooling(each)
    original(self, ctx, op)


def vectorize_matmuls(original: Apply, self: ModulePass, ctx: Context, op: ModuleOp) -> None:
    for matmul in op.walk():
        if isinstance(matmul, linalg.MatmulOp) and (reason := _why_not_vectorized(matmul)):
            raise LocatedError.at(matmul, f"{self.name} does not support {reason}")
    original(self, ctx, op)


def _why_not_vectorized(op: linalg.MatmulOp) -> str | None:
    types = [type for type in op.operand_types if isa(type, MemRefType)]
    if len(types) != 3:
        return "tensors"
    if [map.data for map in op.get_indexing_maps()] != list(op.get_default_indexing_maps()):
        return "indexing_maps that transpose or broadcast"
    element, *others = {type.element_type for type in types}
    if others or not isinstance(element, AnyFloat):
        return "operands that are not all of one float type"
    if any(size < 1 for type in types for size in type.get_shape()):
        return "sizes that are dynamic or zero"
    if any((type.get_strides() or [None])[-1] != 1 for type in types[1:]):
        return "a B or C whose rows are not contiguous"
    return None


def fuse_multiply_add(
    original: Rewrite, self: RewritePattern, op: Operation, rewriter: PatternRewriter
) -> None:
    """The op that xDSL builds has one loop, and float arithmetic of one type."""
    if not isinstance(op, linalg.MulOp) or len(op.results) != 1:
        return
    users = [use.operation for use in op.results[0].uses]
    fused = [op, *(user for user in users if isinstance(user, linalg.AddOp))]
    type, *others = {type for each in fused for type in each.operand_types}
    is_floats = isa(type, TensorType[AnyFloat]) and type.get_num_dims() == 1
    if is_floats and not others:
        original(self, op, rewriter)
