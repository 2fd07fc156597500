"""The pass `xgpu-stride-operands`."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import cast

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import tensor
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    MemRefType,
    ModuleOp,
    i32,
)
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from xgpu.analysis.linalg.generics import Generic, Point, buffer_of
from xgpu.analysis.linalg.programs import dispatch_functions
from xgpu.analysis.linalg.reads import reads_of
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.analysis.linalg.tiles import stepping
from xgpu.dialects.linalg import shape_of
from xgpu.dialects.memref import ExtractStridedMetaDataOp
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused
from xgpu.transforms.linalg.sizes import Size, SizedPattern, Sizes, add, multiply
from xgpu.transforms.linalg.views import is_row_major, reinterpret, to_tensor
from xgpu.xdsl_extras.strides import StridesAndOffset, strides_and_offset


@dataclass(frozen=True)
class StrideOperandsPass(ModulePass):
    """Turns the indexing maps of a dispatch into strided views, where the address is linear.

    Such an operand then has one dimension for each of its loops, and is read as whole tiles. That
    covers reshapes, slices and windows. A loop may also be divided by a constant, as for packed
    weights and their scales. A `tensor.extract` that is always in bounds counts as a map.
    """

    name = "xgpu-stride-operands"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in dispatch_functions(op):
            apply_in_order(ExtractToMap(), function.body.ops)
            apply_in_order(MapToView(Sizes()), function.body.ops)
            erase_unused(function)


class ExtractToMap(RewritePattern):
    """One that is in bounds everywhere needs no branch around it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GenericOp, rewriter: PatternRewriter) -> None:
        if (generic := Generic.of(op)) is None or not any(generic.extracts()):
            return
        inputs, maps, b = (
            list(op.inputs),
            list(op.indexing_maps),
            GenericBuilder(rewriter, Sizes().extents(generic)),
        )
        for read in reads_of(generic):
            extract = read.element.owner
            if (
                isinstance(extract, tensor.ExtractOp)
                and read.is_in_bounds
                and buffer_of(read.value)
            ):
                exprs = tuple(map(b.expression, read.point, shape_of(read.value)))
                key = read.value, AffineMapAttr(AffineMap(len(b.sizes), 0, exprs))
                if key not in (known := list(zip(inputs, maps, strict=False))):
                    generic.body.insert_arg(read.element.type, len(inputs))
                    maps.insert(len(inputs), key[1])
                    inputs.append(read.value)
                Rewriter.replace_op(extract, [], [generic.body.args[[*known, key].index(key)]])
        counts = DenseArrayBase.from_list(i32, [len(inputs), len(op.outputs)])
        op.operands, op.indexing_maps = [*inputs, *op.outputs], ArrayAttr(maps)
        op.properties["operandSegmentSizes"] = counts


@dataclass
class MapToView(SizedPattern):
    views: dict[Hashable, SSAValue] = field(default_factory=dict[Hashable, SSAValue])
    """Ops that share a view also share the tiles that they read from it."""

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
            steps = {x: stepping(Subscript({x: 1})) for part in parts.values() for x in part.terms}
            times = {cast(int, x[0].key): x[1] for x in steps.values() if x}
            if len(times) < len(steps) or any(
                n < 0 for x in parts.values() for n in x.terms.values()
            ):
                continue
            if any(n > 1 and generic.extents[loop] is None for loop, n in times.items()):
                continue
            strides, order = defaultdict[int, Size](int), dict[int, tuple[int, int]]()
            for rank, (scale, part) in enumerate(parts.items()):
                offset = add(rewriter, offset, multiply(rewriter, scale, part.constant))
                for term, factor in part.terms.items():
                    loop = cast(int, next(Subscript({term: 1}).variables()).key)
                    strides[loop] = add(rewriter, strides[loop], multiply(rewriter, scale, factor))
                    order[loop] = rank, factor
            # Of the loops that overlap in a window, the longest is the one to read along.
            loops = sorted(order, key=lambda x: (order[x], -generic.points([x])), reverse=True)
            if loops:
                sizes = [
                    extents[x] if times[x] == 1 else -(-generic.points([x]) // times[x])
                    for x in loops
                ]
                layout = offset, tuple(sizes), tuple(strides[x] for x in loops)
                if (key := (buffer, layout)) not in self.views:
                    self.views[key] = to_tensor(rewriter, reinterpret(rewriter, buffer, *layout))
                op.operands[place] = self.views[key]
                dims = tuple((generic.point[x] // times[x]).to_affine() for x in loops)
                maps[place] = AffineMapAttr(AffineMap(len(extents), 0, dims))
        op.indexing_maps = ArrayAttr(maps)


def layout_in(b: Builder, buffer: SSAValue) -> tuple[Size, list[Size]]:
    """Its offset and its strides."""
    strides, offset = cast(StridesAndOffset, strides_and_offset(cast(MemRefType, buffer.type)))
    metadata = b.insert(ExtractStridedMetaDataOp(buffer))
    known = (x if n is None else n for n, x in zip(strides, metadata.strides, strict=True))
    return metadata.offset if offset is None else offset, list(known)


def address_in(
    b: Builder, buffer: SSAValue, point: Point, sizes: Sizes
) -> tuple[Size, dict[Size, Subscript]]:
    """The offset, and what to multiply by 1 and by each dynamic stride, innermost first."""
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
    offset, strides = layout_in(b, buffer)
    for index, stride in reversed(list(zip(point, strides, strict=True))):
        scale, factor = (1, stride) if isinstance(stride, int) else (stride, 1)
        parts[scale] += index * factor
    return offset, parts
