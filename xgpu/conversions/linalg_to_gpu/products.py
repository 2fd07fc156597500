"""Adds to the sums: a block of products, as a `vector.contract`, or other sums."""

from collections.abc import Sequence

from xdsl.dialects.arith import AddfOp, AddiOp
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from xgpu.analysis.fusion import FusedContraction
from xgpu.dialects.arith import ExtSIOp, ExtUIOp
from xgpu.dialects.vector import ContractionOp
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type


def added(b: KernelBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    add = AddiOp if isinstance(element_type_of(x.type), IntegerType) else AddfOp
    return b.add(add(x, y)).result


def contract(
    b: KernelBuilder,
    fused: FusedContraction,
    blocks: Sequence[tuple[SSAValue, Sequence[int]]],
    sums: SSAValue,
    kept: Sequence[int],
) -> ContractionOp:
    """Each factor's block comes with the loops of its dimensions. `kept` are those of the sums."""
    loops = [*kept, fused.k]

    def indexing(used: Sequence[int]) -> AffineMap:
        return AffineMap(len(loops), 0, tuple(AffineExpr.dimension(loops.index(x)) for x in used))

    values: list[SSAValue] = []
    for (value, _), factor in zip(blocks, (fused.lhs, fused.rhs), strict=True):
        if isinstance(fused.accumulator, IntegerType):
            extend = ExtUIOp if factor.is_unsigned else ExtSIOp
            value = b.add(extend(value, with_element_type(value.type, fused.accumulator))).result
        values.append(value)
    maps = [*(indexing(used) for _, used in blocks), indexing(kept)]
    iterators = ["parallel"] * len(kept) + ["reduction"]
    return b.add(ContractionOp(values[0], values[1], sums, maps, iterators))
