"""Replaces the ops of IREE's `util` dialect with upstream's."""

from dataclasses import dataclass

from xdsl.dialects import arith, cf, func, memref, tensor
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    TensorType,
)
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.dialects.argument_names import argument_name
from xgpu.dialects.func import FuncOp
from xgpu.dialects.iree import util
from xgpu.transforms.linalg.sizes import compare, index
from xgpu.transforms.linalg.views import cast_to
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError

_NAMESAKES: dict[type[Operation], type[Operation]] = {
    util.FuncOp: FuncOp,
    util.CallOp: func.CallOp,
    util.ReturnOp: func.ReturnOp,
}
_CONSTANTS = (DenseIntOrFPElementsAttr, DenseResourceAttr, FloatAttr, IntegerAttr)


class ToFunc(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if (kind := _NAMESAKES.get(type(op))) is not None:
            new = kind.create(
                operands=op.operands,
                result_types=op.result_types,
                properties=dict(op.properties),
                attributes={k: v for k, v in op.attributes.items() if k != "inlining_policy"},
                regions=[op.detach_region(region) for region in op.regions],
            )
            rewriter.replace(op, new)


class GlobalToConstant(RewritePattern):
    """No op stores to a global, so even a mutable one keeps its first value."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: util.GlobalLoadOp, rewriter: PatternRewriter) -> None:
        if not isinstance(value := op.definition.initial_value, _CONSTANTS):
            raise LocatedError.at(
                op, f"cannot compile this load: {op.symbol} has no constant value"
            )
        type = value.type if isinstance(value, DenseResourceAttr) else value.get_type()
        constant = rewriter.insert(
            arith.ConstantOp.create(result_types=[type], properties={"value": value})
        )
        if type != op.result.type and not isinstance(type, TensorType):
            raise LocatedError.at(op, f"the initial value of {op.symbol} has the type '{type}'")
        rewriter.replace(op, [], [cast_to(rewriter, constant.result, op.result.type)])


class DropBarrier(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: util.OptimizationBarrierOp, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, [], op.inputs)


@dataclass
class AssumptionToAssertion(RewritePattern):
    """What divides a size is asserted, so that kernels can rely on it. The rest is dropped."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: util.AssumeIntOp, rewriter: PatternRewriter) -> None:
        for position, value in enumerate(op.inputs):
            size, divisor = value.owner, op.divisor_of(position)
            if isinstance(size, memref.DimOp | tensor.DimOp) and 1 < divisor < 2**31:
                rest = rewriter.insert(arith.RemUIOp(value, index(rewriter, divisor))).result
                owner = argument_name(size.source) or "a tensor"
                place = f"dimension {integer_constant(size.index)} of {owner}"
                message = f"{place} must be a multiple of {divisor}"
                rewriter.insert(cf.AssertOp(compare(rewriter, rest, "eq", 0), message))
        rewriter.replace(op, [], op.inputs)
