"""The ops that move elements to other places."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, pairwise, starmap
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, cf, memref, tensor
from xdsl.dialects.builtin import IndexType, MemRefType, TensorType
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.analysis.linalg.generics import Point, uniform_value
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.dialects.arith import CmpiOp, DivUIOp, IndexCastOp
from xgpu.dialects.linalg import PackOp, UnpackOp, scalar_type, shape_of
from xgpu.dialects.tensor import ExtractOp, GatherOp, ScatterOp
from xgpu.transforms.linalg import sizes as arithmetic
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.decomposition.values import generated, yielded_by
from xgpu.transforms.linalg.sizes import (
    Size,
    SizedPattern,
    as_index,
    compare,
    dynamic_sizes,
    empty,
    index,
    mixed,
    product,
    tensor_type,
    with_static,
)
from xgpu.transforms.linalg.symbolic_sizes import SymbolicSizes
from xgpu.transforms.linalg.views import (
    cast_to,
    collapse,
    collapsed_type,
    expand,
    insert_slice,
    materialize,
    to_tensor,
    type_of,
    with_shape,
)

_MOST_BRANCHES = 8
"""A longer concatenation copies each part by itself."""


class Pad(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.PadOp, rewriter: PatternRewriter) -> None:
        low = [*map(self.sizes.resolved, mixed(op.static_low, op.low))]
        high = [*map(self.sizes.resolved, mixed(op.static_high, op.high))]
        inner, add = self.sizes.all(op.source), partial(arithmetic.add, rewriter)
        sizes = [add(add(x, y), z) for x, y, z in zip(low, inner, high, strict=True)]

        def element(b: GenericBuilder) -> SSAValue:
            padding = partial(yielded_by, b, op.region.block)
            return _padded(b, op.source, inner, b.point, low, high, padding)

        rewriter.replace(op, [], [generated(rewriter, op.result.type, sizes, element)])


class InsertIntoFill(SizedPattern):
    """It is a pad, which may also have gaps, as the input of a transposed convolution has."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.InsertSliceOp, rewriter: PatternRewriter) -> None:
        (offsets, sizes, steps), shape = self.sizes.box(op), shape_of(op.source)
        box = [x for x in (*offsets, *steps) if isinstance(x, int) and x >= 0]
        is_plain = len(box) == 2 * len(shape) == 2 * len(sizes) and 0 not in (*steps, *shape)
        if not is_plain or (padding := uniform_value(op.dest)) is None:
            return
        whole = self.sizes.all(op.dest)

        def element(b: GenericBuilder) -> SSAValue:
            point, low, gaps = list(b.point), list[Size](), list[SSAValue]()
            for dim, (offset, step) in enumerate(zip(box, box[len(shape) :], strict=False)):
                position = point[dim] + -offset % step
                point[dim], low = position // step, [*low, -(-offset // step)]
                if step > 1:
                    gaps.append(b.add(CmpiOp(b.index(position % step), b.index(0), "eq")))
            high = [int(x != y) for x, y in zip(sizes, whole, strict=True)]
            return _padded(b, op.source, sizes, point, low, high, lambda: padding, gaps)

        rewriter.replace(op, [], [generated(rewriter, op.result.type, whole, element)])


class Concat(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.ConcatOp, rewriter: PatternRewriter) -> None:
        dim, sizes = op.dim.value.data, self.sizes.all(op.inputs[0])
        parts = [each for each in op.inputs if shape_of(each)[dim] != 0]
        lengths = [self.sizes.of(part, dim) for part in parts]
        *starts, sizes[dim] = accumulate(lengths, partial(arithmetic.add, rewriter), initial=0)

        def element(b: GenericBuilder, place: int = 0) -> SSAValue:
            def own() -> SSAValue:
                point = list(b.point)
                point[dim] = _shifted(b, point[dim], starts[place], shape_of(parts[place])[dim])
                return b.read(parts[place], point)

            if place == len(parts) - 1:
                return own()
            is_own = b.add(CmpiOp(b.index(b.point[dim]), b.index(starts[place + 1]), "slt"))
            return b.branch(is_own, own, partial(element, b, place + 1))

        if len(parts) <= _MOST_BRANCHES:
            return rewriter.replace(op, [], [generated(rewriter, op.result.type, sizes, element)])
        result = empty(rewriter, op.result.type, sizes)
        for part, start in zip(parts, starts, strict=True):
            offsets = [start if each == dim else 0 for each in range(len(sizes))]
            shape = with_static(part, dynamic_sizes(rewriter, type_of(part), self.sizes.all(part)))
            result = insert_slice(rewriter, part, result, [offsets, shape, [1] * len(sizes)])
        return rewriter.replace(op, [], [result])


class Pack(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PackOp, rewriter: PatternRewriter) -> None:
        sizes, inner = self.sizes.all(op.dest), self.sizes.all(op.source)
        tiles, rank = [*map(self.sizes.resolved, op.tile_sizes)], len(inner)

        def element(b: GenericBuilder) -> SSAValue:
            point, high = [b.point[op.outer_order.index(dim)] for dim in range(rank)], [0] * rank
            for dim, tile, within in zip(op.tiled_dims, tiles, b.point[rank:], strict=True):
                if isinstance(tile, int):
                    point[dim] = point[dim] * tile + within
                else:
                    start = b.add(arith.MuliOp(b.index(point[dim]), tile))
                    point[dim] = b.subscript(start) + within
                size = inner[dim]
                high[dim] = int(not isinstance(size, int) or point[dim].greatest >= size)
            if (padding := op.padding_value) is None:
                return b.read(op.source, point)
            return _padded(b, op.source, inner, point, [0] * rank, high, lambda: padding)

        rewriter.replace(op, [], [generated(rewriter, op.result.type, sizes, element)])


class Unpack(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: UnpackOp, rewriter: PatternRewriter) -> None:
        def element(b: GenericBuilder) -> SSAValue:
            outer, within = list(b.point), list[Subscript]()
            tiles = map(self.sizes.resolved, op.tile_sizes)
            for dim, tile in zip(op.tiled_dims, tiles, strict=True):
                if isinstance(tile, int):
                    outer[dim], rest = outer[dim] // tile, outer[dim] % tile
                else:
                    parts = (b.add(f(b.index(outer[dim]), tile)) for f in (DivUIOp, arith.RemUIOp))
                    outer[dim], rest = map(b.subscript, parts)
                within.append(rest)
            return b.read(op.source, [*(outer[dim] for dim in op.outer_order), *within])

        sizes = self.sizes.all(op.dest)
        rewriter.replace(op, [], [generated(rewriter, op.result.type, sizes, element)])


class Gather(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GatherOp, rewriter: PatternRewriter) -> None:
        dims, batch = op.gather_dims.get_values(), self.sizes.all(op.indices)[:-1]
        keeps_units = len(shape_of(op.result)) == len(batch) + len(shape_of(op.source))
        slices = enumerate(self.sizes.all(op.source))
        sizes = batch + [1 if x in dims else n for x, n in slices if keeps_units or x not in dims]

        def element(b: GenericBuilder) -> SSAValue:
            return b.read(op.source, _picked(b, op.source, op.indices, dims))

        rewriter.replace(op, [], [generated(rewriter, op.result.type, sizes, element)])


class Scatter(SizedPattern):
    """No generic on tensors can choose where it writes, so this one stores into a buffer."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScatterOp, rewriter: PatternRewriter) -> None:
        type = MemRefType(scalar_type(op.dest), type_of(op.dest).shape)
        sizes = dynamic_sizes(rewriter, type, self.sizes.all(op.dest))
        buffer = rewriter.insert(memref.AllocOp(sizes, [], type)).memref
        materialize(rewriter, op.dest, buffer)
        if 0 not in shape_of(op.source):
            b = GenericBuilder(rewriter, self.sizes.all(op.source))
            point = _picked(b, op.dest, op.indices, op.scatter_dims.get_values())
            b.append(memref.StoreOp.get(b.read(op.source, b.point), buffer, [*map(b.index, point)]))
            b.finish([])
        rewriter.replace(op, [], [to_tensor(rewriter, buffer)])


@dataclass
class Reshape(RewritePattern):
    """It merges and splits no more dimensions than it must, since a map cannot divide by a size."""

    sizes: SymbolicSizes

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.ReshapeOp, rewriter: PatternRewriter) -> None:
        value, type = op.source, op.result.type
        if not isinstance(value.type, TensorType) or not isinstance(type, TensorType):
            return
        stated = [self.sizes.stated(op.result, dim) for dim in range(type.get_num_dims())]
        new = [_listed(rewriter, op.shape, x) if n is None else n for x, n in enumerate(stated)]
        old = self.sizes.all(value)
        if len({self.sizes.resolved(product(rewriter, each)) for each in (old, new)}) > 1:
            is_same = compare(rewriter, product(rewriter, old), "eq", product(rewriter, new))
            rewriter.insert(cf.AssertOp(is_same, "a reshape must keep the number of elements"))
        if not old:
            value, old = expand(rewriter, value, [], [1], [1]), list[Size]([1])
        sizes = new or [1]
        ends = [(0, 0), *self.sizes.cuts(old, sizes), (len(old), len(sizes))]
        merged, split = ([*starmap(range, pairwise(each))] for each in zip(*ends, strict=True))
        if len(merged) < len(old):
            value = collapse(rewriter, value, merged)
        shape = tensor_type(type.element_type, sizes).get_shape()
        value = cast_to(rewriter, value, collapsed_type(with_shape(type, shape), split))
        if len(split) < len(sizes):
            value = expand(rewriter, value, split, shape, sizes)
        value = value if new else collapse(rewriter, value, [])
        rewriter.replace(op, [], [cast_to(rewriter, value, type)])


def _listed(host: Builder, shape: SSAValue, dim: int) -> SSAValue:
    size = host.insert(ExtractOp(shape, [index(host, dim)], scalar_type(shape))).result
    return as_index(host, size)


def _shifted(b: GenericBuilder, position: Subscript, start: Size, extent: int | None) -> Subscript:
    """Where a branch has made sure that it lies within the extent."""
    if start == 0 and extent is not None and position.greatest < extent:
        return position
    value = b.index(position)
    return b.subscript(value if start == 0 else b.add(arith.SubiOp(value, b.index(start))), extent)


def _padded(
    b: GenericBuilder,
    source: SSAValue,
    sizes: Sequence[Size],
    point: Point,
    low: Sequence[Size],
    high: Sequence[Size],
    padding: Callable[[], SSAValue],
    others: Sequence[SSAValue] = (),
) -> SSAValue:
    if 0 in sizes:
        return padding()
    point, conditions = list(point), list(others)
    for dim, (start, size, extent) in enumerate(zip(low, sizes, shape_of(source), strict=True)):
        if start != 0 or high[dim] != 0:
            position = b.add(arith.SubiOp(b.index(point[dim]), b.index(start)))
            # As an unsigned number, one below zero is too large as well.
            conditions.append(b.add(CmpiOp(position, b.index(size), "ult")))
            point[dim] = b.subscript(position, extent)
    if not conditions:
        return b.read(source, point)
    is_inside = reduce(lambda x, y: b.add(arith.AndIOp(x, y)), conditions)
    return b.branch(is_inside, partial(b.read, source, point), padding)


def _picked(b: GenericBuilder, whole: SSAValue, indices: SSAValue, dims: Sequence[int]) -> Point:
    """The place in `whole` of the element at a point of the slices that `indices` pick."""
    batch, shape = len(shape_of(indices)) - 1, shape_of(whole)
    rest, keeps_units = iter(b.point[batch:]), len(b.point) == batch + len(shape)
    point: list[Subscript] = []
    for dim, size in enumerate(shape):
        own = next(rest) if keeps_units or dim not in dims else None
        if dim in dims:
            value = b.read(indices, [*b.point[:batch], Subscript({}, dims.index(dim))])
            value = value if value.type == IndexType() else b.add(IndexCastOp(value, IndexType()))
            own = b.subscript(value, size)
        point.append(cast(Subscript, own))
    return point
