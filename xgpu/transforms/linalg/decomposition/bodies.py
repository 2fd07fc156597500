"""The tensors inside a body that works on elements. Kernels can only extract from tensors."""

from xdsl.dialects import arith, tensor
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import Rewriter

from xgpu.analysis.linalg.programs import has_tensors
from xgpu.dialects.linalg import shape_of
from xgpu.transforms.linalg.capturing import is_outside
from xgpu.transforms.linalg.decomposition.values import flat_position
from xgpu.transforms.linalg.sizes import index
from xgpu.xdsl_extras.constants import integer_constant


class ScalarizeBody(RewritePattern):
    """JAX wraps each scalar of a reduction in a tensor, and PyTorch asks for sizes in the body."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.dialect_name() not in ("linalg", "tensor"):
            return
        ops = [each for region in op.regions for each in region.walk() if has_tensors(each)]
        for inner in ops:
            if isinstance(inner, tensor.ExtractOp):
                _unwrap(inner)
            elif isinstance(inner, tensor.DimOp) and is_outside(inner.source, op):
                dim = integer_constant(inner.index)
                if dim is not None and 0 <= dim < len(shape_of(inner.source)):
                    size = rewriter.insert(tensor.DimOp(inner.source, index(rewriter, dim)))
                    Rewriter.replace_op(inner, [], size.results)
            elif isinstance(inner, arith.ConstantOp):
                inner.detach()
                rewriter.insert(inner)
        for inner in (each for each in ops if isinstance(each, _WRAPPERS)):
            if not inner.result.uses:
                Rewriter.erase_op(inner)


_WRAPPERS = (tensor.FromElementsOp, tensor.SplatOp)


def _unwrap(op: tensor.ExtractOp) -> None:
    if isinstance(source := op.tensor.owner, tensor.SplatOp):
        Rewriter.replace_op(op, [], [source.input])
    elif isinstance(source, tensor.FromElementsOp) and (place := flat_position(op)) is not None:
        Rewriter.replace_op(op, [], [source.elements[place]])
