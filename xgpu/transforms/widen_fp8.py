"""No chip computes on single floats of eight bits, so each op on them is done in f32."""

from typing import TypeGuard

from xdsl.dialects import vector
from xdsl.dialects.builtin import ReducedPrecisionFloatType, f32, f64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.dialects.arith import ExtFOp, TruncFOp
from xgpu.dialects.vector import MaskOp
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type

_TAKE_FP8 = {
    *("arith.bitcast", "arith.constant", "arith.extf", "arith.select", "arith.truncf"),
    "math.isnormal",
}
_ALSO_COMPUTE = {
    *("vector.contract", "vector.multi_reduction", "vector.outerproduct", "vector.reduction"),
    *(vector.FMAOp.name, "gpu.printf"),
}


def is_fp8(type: Attribute) -> TypeGuard[ReducedPrecisionFloatType]:
    """Whether it is a float of eight bits with a sign and a zero."""
    is_reduced = isinstance(type, ReducedPrecisionFloatType)
    return is_reduced and type.bitwidth == 8 and type.SEMANTICS.has_zero


def holds_fp8(value: SSAValue) -> bool:
    return is_fp8(element_type_of(value.type))


def computes_on_fp8(op: Operation) -> bool:
    computes = op.name.startswith(("arith.", "math.")) or op.name in _ALSO_COMPUTE
    return (
        computes and op.name not in _TAKE_FP8 and any(map(holds_fp8, (*op.operands, *op.results)))
    )


class WidenFP8(RewritePattern):
    """The op takes widened operands, and its result is rounded once."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not computes_on_fp8(op):
            return
        outer = parent if isinstance(parent := op.parent_op(), MaskOp) else op
        # An f32 sum can lose the small addend that decides how a product's tie is rounded.
        wide = f64 if op.name.endswith(".fma") else f32
        for user in dict.fromkeys([op, outer]):
            for index, x in enumerate(user.operands):
                if holds_fp8(x):
                    widened = ExtFOp(x, with_element_type(x.type, wide))
                    inherit_span(rewriter.insert(widened, InsertPoint.before(outer)), op)
                    user.operands[index] = widened.result
        for result in filter(holds_fp8, tuple(op.results) if outer is not op else ()):
            rewriter.replace_value_with_new_type(result, with_element_type(result.type, wide))
        for result in filter(holds_fp8, tuple(outer.results)):
            new = rewriter.replace_value_with_new_type(result, with_element_type(result.type, wide))
            rounded = TruncFOp(new, result.type)
            new.replace_uses_with_if(rounded.result, lambda use, r=rounded: use.operation is not r)
            inherit_span(rewriter.insert(rounded, InsertPoint.after(outer)), op)
