"""Reshapes, slices and broadcasts, built as `tensor` and `linalg` ops without torch-mlir.

It does not know which dynamic sizes are equal. So it takes some reshapes for others, and hides the
sizes of all views behind arithmetic, which keeps their neighbours from sharing a kernel.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch_mlir import ir
from torch_mlir.dialects import arith, linalg, tensor

from xgpu.frontends.torch.nodes import built, call, expression_of, value_of

aten = torch.ops.aten

Size = Any
"""An `int`, or else a node while the graph is built, and an `index` value once it is imported."""

_DYNAMIC = ir.ShapedType.get_dynamic_size()


def as_view(
    graph: fx.Graph, size: Callable[[Any], Size], source: fx.Node, node: fx.Node
) -> fx.Node:
    """For one of `VIEWS`."""
    before, after = value_of(source).shape, (result := value_of(node)).shape
    if _same(before, after):
        return source
    if statically_known_true(result.numel() == 0):
        return call(graph, aten.full.default, [*map(size, after)], 0, dtype=result.dtype)
    if node.target is aten.expand.default:
        new = len(after) - len(before)
        kept = [dim >= 0 and _same([before[dim]], [n]) for dim, n in enumerate(after, -new)]
        return built(graph, _broadcast, result, source, kept, [*map(size, after)])
    if node.target in (aten.slice.Tensor, aten.select.int):
        dim, start, length, stride = _sliced(node, before, after)
        part = result.new_empty([*before[:dim], length, *before[dim + 1 :]])
        source = built(graph, _slice, part, source, dim, size(start), size(length), stride)
    return reshaped(graph, size, source, result)


def reshaped(
    graph: fx.Graph, size: Callable[[Any], Size], source: fx.Node, like: torch.Tensor
) -> fx.Node:
    before, after = value_of(source).shape, like.shape
    counts = list(_runs(before, after))
    merged, split = (_groups([each[side] for each in counts]) for side in (0, 1))
    if len(merged) < len(before):
        between = like.new_empty([prod(before[dim] for dim in run) for run in merged])
        source = built(graph, _collapse, between, source, merged)
    if len(split) < len(after):
        source = built(graph, _expand, like, source, split, [*map(size, after)])
    return source


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return [*map(expression_of, first)] == [*map(expression_of, second)]


def _sliced(
    node: fx.Node, before: Sequence[Any], after: Sequence[Any]
) -> tuple[int, Any, Any, Any]:
    """The dimension, the start, the length and the stride."""
    given, defaults = value_of(node.args[1:]), list[Any]([0, None, None, 1])
    dim, start, _, stride = (*given, *defaults[len(given) :])
    whole, start = before[dim := dim % len(before)], 0 if start is None else start
    start = whole + start if start < 0 else start
    if not statically_known_true((start >= 0) & (start <= whole)):
        start = torch.sym_min(torch.sym_max(start, 0), whole)
    if not isinstance(stride, int):
        stride = int(stride)
    return dim, start, after[dim] if len(after) == len(before) else 1, stride


def _runs(before: Sequence[Any], after: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """How many dimensions of each shape make the shortest runs that have equal products."""
    old, new = (
        [*accumulate(map(expression_of, shape), lambda x, y: (x * y).expand(), initial=1)]
        for shape in (before, after)
    )
    if old[-1] == 1:
        yield from [(len(before), len(after))] if before and after else ()
        return
    # A dimension of size 1 joins the run before it.
    ends = {product: count for count, product in enumerate(new) if product not in (1, new[-1])}
    cuts = {x: (count, ends[x]) for count, x in enumerate(old) if x in ends and x != old[-1]}
    for start, end in pairwise([(0, 0), *cuts.values(), (len(before), len(after))]):
        yield end[0] - start[0], end[1] - start[1]


def _groups(counts: Sequence[int]) -> list[list[int]]:
    return [[*range(*ends)] for ends in pairwise(accumulate(counts, initial=0))]


def _collapse(source: Any, groups: list[list[int]]) -> Any:
    shape = [_merged(source, group) for group in groups]
    return tensor.collapse_shape(_with_shape(source, shape), source, groups)


def _expand(source: Any, groups: list[list[int]], sizes: Sequence[Size]) -> Any:
    dynamic, shape = _mixed(sizes)
    merged = [_product([shape[dim] for dim in group]) for group in groups]
    source = with_type(source, _with_shape(source, merged))
    return tensor.expand_shape(_with_shape(source, shape), source, groups, dynamic, shape)


def _slice(source: Any, dim: int, start: Size, length: Size, stride: int) -> Any:
    dims = range(source.type.rank)
    offsets, static_offsets = _mixed([start if x == dim else 0 for x in dims])
    sizes, shape = _mixed([length if x == dim else size_of(source, x) for x in dims])
    strides = [stride if x == dim else 1 for x in dims]
    result = _with_shape(source, shape)
    return tensor.extract_slice(result, source, offsets, sizes, [], static_offsets, shape, strides)


def _broadcast(source: Any, kept: Sequence[bool], sizes: Sequence[Size]) -> Any:
    loops, element = len(sizes), source.type.element_type
    zero = ir.AffineConstantExpr.get(0)
    read = [ir.AffineDimExpr.get(loop) if each else zero for loop, each in enumerate(kept)]
    map = ir.AffineMap.get(loops, 0, read[loops - source.type.rank :])
    return _generic(lambda x: x, [source], tensor.empty(sizes, element), map)


def elementwise(body: Callable[..., Any], element: Any, *operands: Any) -> Any:
    """Of tensors of one shape. `body` builds an element of the result from one of each."""
    first, rank = operands[0], operands[0].type.rank
    init = tensor.empty([size_of(first, dim) for dim in range(rank)], element)
    return _generic(body, operands, init, ir.AffineMap.get_identity(rank))


def _generic(body: Callable[..., Any], operands: Sequence[Any], init: Any, read: Any) -> Any:
    maps = [*[read] * len(operands), ir.AffineMap.get_identity(init.type.rank)]
    op = linalg.GenericOp([init.type], operands, [init], maps, ["parallel"] * init.type.rank)
    block = op.regions[0].blocks.append(*(each.type.element_type for each in (*operands, init)))
    with ir.InsertionPoint(block):
        linalg.yield_([body(*[*block.arguments][:-1])])
    return op.result


def with_type(value: Any, type: Any) -> Any:
    return value if value.type == type else tensor.cast(type, value)


def size_of(source: Any, dim: int) -> Size:
    if (size := source.type.shape[dim]) != _DYNAMIC:
        return size
    return tensor.dim(source, arith.constant(ir.IndexType.get(), dim))


def _merged(source: Any, group: Sequence[int]) -> int:
    return _product([source.type.shape[dim] for dim in group])


def _product(shape: Sequence[int]) -> int:
    return _DYNAMIC if _DYNAMIC in shape else prod(shape)


def _with_shape(like: Any, shape: Sequence[int]) -> Any:
    return ir.RankedTensorType.get(shape, like.type.element_type)


def _mixed(sizes: Sequence[Size]) -> tuple[list[Any], list[int]]:
    dynamic = [each for each in sizes if not isinstance(each, int)]
    return dynamic, [each if isinstance(each, int) else _DYNAMIC for each in sizes]


VIEWS = (
    *(aten.view.default, aten._unsafe_view.default, aten.unsqueeze.default, aten.squeeze.dim),
    *(aten.squeeze.dims, aten.squeeze.default, aten.alias.default, aten.clone.default),
    *(aten.slice.Tensor, aten.select.int, aten.expand.default),
)
