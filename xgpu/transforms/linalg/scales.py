"""The pass `xgpu-move-scales`."""

from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.linalg.expressions import Expression, Tracer
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.products import factors_of, is_sum_of_products
from xgpu.analysis.linalg.programs import host_ops
from xgpu.analysis.linalg.scales import is_scaling, without_scales
from xgpu.dialects.linalg import scalar_type
from xgpu.transforms.linalg.builder import GenericBuilder, Output
from xgpu.transforms.linalg.emitting import Emitter, as_float, float_constant
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order
from xgpu.transforms.linalg.sizes import SizedPattern, Sizes
from xgpu.xdsl_extras.shapes import element_bits


@dataclass(frozen=True)
class MoveScalesPass(ProgramPass):
    """Moves a scalar factor of a product's operand to after the sum, if the operand is narrower.

    PyTorch widens attention's queries and keys and then scales them, which would keep their product
    off the matrix units. Operands that are as wide as the sum stay as they are.
    """

    name = "xgpu-move-scales"

    def rewrite(self, function: FuncOp) -> None:
        apply_in_order(MoveScale(Sizes()), host_ops(function))


class MoveScale(SizedPattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not ((generic := Generic.of(op)) and is_sum_of_products(generic)):
            return
        tracer, [output] = Tracer(lambda producer, _: is_scaling(producer)), generic.outputs
        factors = tracer.trace(generic, generic.point, factors_of(generic))
        operands, wide = list(map(without_scales, factors)), scalar_type(output.value)
        scalings = [each for _, own in operands for each in own]
        if (
            tracer.assertions
            or not scalings
            or any(_bits(x) >= _bits(factors[0]) for x, _ in operands)
        ):
            return
        b = GenericBuilder(rewriter, self.sizes.extents(generic), generic.reductions)
        b.attributes, emit = op.attributes, Emitter(b, b.point)
        lhs, rhs = (as_float(b, emit(x), wide) for x, _ in operands)
        term = b.add(arith.MulfOp(lhs, rhs))
        total = b.add(arith.AddfOp(accumulator := b.accumulator(wide), term))
        [sums] = b.finish([Output(total, output.value, output.map, accumulator)]).results

        b = GenericBuilder(rewriter, self.sizes.all(sums))
        emit = Emitter(b, [])

        def factor(scaling: Expression) -> SSAValue:
            scalar = as_float(b, emit(next(x for x in scaling.operands if not x.loops)), wide)
            is_product = scaling.name == "arith.mulf"
            return scalar if is_product else b.add(arith.DivfOp(float_constant(b, 1, wide), scalar))

        scale = reduce(lambda x, y: b.add(arith.MulfOp(x, y)), map(factor, scalings))
        scaled = b.add(arith.MulfOp(b.read(sums, b.point), scale))
        rewriter.replace(op, [], [b.result(scaled, sums.type)])


def _bits(expression: Expression) -> int:
    """An integer that is converted counts as narrow."""
    is_converted = expression.name in ("arith.sitofp", "arith.uitofp")
    type = expression.operands[0].type if is_converted else expression.type
    return element_bits(type)
