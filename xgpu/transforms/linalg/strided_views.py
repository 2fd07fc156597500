"""The pass `xgpu-stride-operands`."""

from collections import defaultdict
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, MemRefType, ModuleOp
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from xgpu.analysis.linalg.generics import Generic, Point, buffer_of
from xgpu.analysis.linalg.programs import dispatch_functions
from xgpu.analysis.linalg.subscripts import Subscript, Variable
from xgpu.dialects.memref import ExtractStridedMetaDataOp
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused
from xgpu.transforms.linalg.sizes import Size, SizedPattern, Sizes, add, multiply
from xgpu.transforms.linalg.views import is_row_major, reinterpret, to_tensor
from xgpu.xdsl_extras.strides import StridesAndOffset, strides_and_offset


@dataclass(frozen=True)
class StrideOperandsPass(ModulePass):
    """Turns the indexing maps of a dispatch into strided views, where the address is linear.

    Such an operand then has one dimension for each of its loops, and is read as whole tiles. That
    covers reshapes, slices and the windows of convolutions.
    """

    name = "xgpu-stride-operands"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in dispatch_functions(op):
            apply_in_order(MapToView(Sizes()), function.body.ops)
            erase_unused(function)


class MapToView(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GenericOp, rewriter: PatternRewriter) -> None:
        if (generic := Generic.of(op)) is None:
            return
        maps = list(op.indexing_maps)
        odd = [(n, x) for n, x in enumerate(generic.inputs) if generic.loops_along(x) is None]
        extents = self.sizes.extents(generic) if odd else []
        for place, operand in odd:
            buffer = buffer_of(operand.value)
            if buffer is None or not strides_and_offset(cast(MemRefType, buffer.type)):
                continue
            offset, parts = address_in(rewriter, buffer, operand.at(generic.point), self.sizes)
            if any(not x.is_linear or min(x.terms.values(), default=0) < 0 for x in parts.values()):
                continue
            strides, order = defaultdict[int, Size](int), dict[int, tuple[int, int]]()
            for rank, (scale, part) in enumerate(parts.items()):
                offset = add(rewriter, offset, multiply(rewriter, scale, part.constant))
                for term, factor in part.terms.items():
                    loop = cast(int, cast(Variable, term).key)
                    strides[loop] = add(rewriter, strides[loop], multiply(rewriter, scale, factor))
                    order[loop] = rank, factor
            # Of the loops that overlap in a window, the longest is the one to read along.
            loops = sorted(order, key=lambda x: (order[x], -generic.points([x])), reverse=True)
            if loops:
                sizes, steps = [extents[x] for x in loops], [strides[x] for x in loops]
                view = reinterpret(rewriter, buffer, offset, sizes, steps)
                op.operands[place] = to_tensor(rewriter, view)
                dims = tuple(map(AffineDimExpr, loops))
                maps[place] = AffineMapAttr(AffineMap(len(extents), 0, dims))
        op.indexing_maps = ArrayAttr(maps)


def address_in(
    b: Builder, buffer: SSAValue, point: Point, sizes: Sizes
) -> tuple[Size, dict[Size, Subscript]]:
    """The offset, and what to multiply by 1 and by each dynamic stride, innermost first."""
    type = cast(MemRefType, buffer.type)
    strides, offset = cast(StridesAndOffset, strides_and_offset(type))
    parts = defaultdict[Size, Subscript](lambda: Subscript({}), {1: Subscript({})})
    if is_row_major(buffer):
        scale, factor = 1, 1
        for dim in reversed(range(len(point))):
            parts[scale] += point[dim] * factor
            if isinstance(size := sizes.of(buffer, dim) if dim else 1, int):
                factor *= size
            else:
                scale = multiply(b, scale, size)
        return 0, parts
    metadata = b.insert(ExtractStridedMetaDataOp(buffer))
    for dim, stride in reversed(list(enumerate(strides))):
        scale, factor = (metadata.strides[dim], 1) if stride is None else (1, stride)
        parts[scale] += point[dim] * factor
    return metadata.offset if offset is None else offset, parts
