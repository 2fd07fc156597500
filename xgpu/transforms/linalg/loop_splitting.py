"""Rewrites a generic with some of its loops split into several."""

from collections.abc import Mapping, Sequence
from itertools import count, islice
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.generics import Generic, Point, uniform_value
from xgpu.analysis.linalg.subscripts import linearize
from xgpu.dialects.linalg import FillOp, scalar_type
from xgpu.transforms.linalg.builder import GenericBuilder, Output, Reader
from xgpu.transforms.linalg.folding import is_foldable, pull
from xgpu.transforms.linalg.rewriting import rewriter_for
from xgpu.transforms.linalg.sizes import Size, Sizes, empty, tensor_type
from xgpu.transforms.linalg.views import cast_to, collapse
from xgpu.xdsl_extras.constants import integer_constant

Splits = Mapping[int, Sequence[int]]
"""For each loop that is split, the extents of its parts but for the outermost."""


def can_split(generic: Generic, splits: Splits, sizes: Sizes) -> bool:
    extents = sizes.extents(generic)
    return (
        generic.schedule is None
        and all(outer_extent(extents[x], inner, sizes) for x, inner in splits.items())
        and (generic.is_elementwise or all(uniform_value(x.value) for x in generic.outputs))
    )


def split_loops(generic: Generic, splits: Splits, sizes: Sizes) -> Operation:
    """Replaces it by the new op and a collapse of each result. It reads through such collapses."""
    rewriter, numbers, parts = rewriter_for(generic.op), count(), list[Sequence[Size]]()
    for loop, extent in enumerate(sizes.extents(generic)):
        inner = splits.get(loop, ())
        parts.append([cast(Size, outer_extent(extent, inner, sizes)), *inner])
    loops = [list(islice(numbers, len(each))) for each in parts]
    reductions = [new for loop in generic.reductions for new in loops[loop]]
    b = GenericBuilder(rewriter, [size for each in parts for size in each], reductions)
    point = [linearize([b.point[x] for x in new], splits.get(n, ())) for n, new in enumerate(loops)]
    accumulators = [b.accumulator(each.argument.type) for each in generic.outputs]
    values = b.inline(generic, point, None, accumulators, _through_collapses(b, sizes))
    outputs, groups = list[Output](), list[list[list[int]]]()
    for old, value, accumulator in zip(generic.outputs, values, accumulators, strict=True):
        along, dims = cast(list[int | None], generic.loops_along(old)), count()
        runs = [[None] if loop is None else loops[loop] for loop in along]
        own = [loop for run in runs for loop in run]
        init = _like(rewriter, generic, old.value, [1 if x is None else b.sizes[x] for x in own])
        outputs.append(Output(value, init, b.map_of(own), accumulator))
        groups.append([list(islice(dims, len(run))) for run in runs])
    b.attributes = generic.op.attributes
    new = b.finish(outputs)
    results = [
        cast_to(rewriter, x if x.type == old.type else collapse(rewriter, x, own), old.type)
        for x, old, own in zip(new.results, generic.op.results, groups, strict=True)
    ]
    rewriter.replace(generic.op, [], results)
    return new


def outer_extent(extent: Size, inner: Sequence[int], sizes: Sizes) -> Size | None:
    """What is left of it, if the inner extents are known to divide it."""
    for size in reversed(inner):
        if isinstance(extent, int):
            if extent % size:
                return None
            extent //= size
        elif isinstance(op := extent.owner, arith.MuliOp) and size in map(
            integer_constant, op.operands
        ):
            extent = sizes.resolved(op.operands[integer_constant(op.lhs) == size])
        else:
            return None
    return extent


def is_split_result(value: SSAValue, sizes: Sizes) -> bool:
    op = value.owner
    return isinstance(op, tensor.CollapseShapeOp) and is_foldable(op, sizes)


def _through_collapses(b: GenericBuilder, sizes: Sizes) -> Reader:
    def read(source: SSAValue, point: Point) -> SSAValue:
        if not is_split_result(source, sizes):
            return b.read(source, point)
        view = cast(Operation, source.owner)
        return read(view.operands[0], pull(view, point, sizes))

    return read


def _like(host: Builder, generic: Generic, old: SSAValue, shape: Sequence[Size]) -> SSAValue:
    init = empty(host, tensor_type(scalar_type(old), shape), shape)
    if generic.is_elementwise:
        return init
    return host.insert(FillOp([cast(SSAValue, uniform_value(old))], [init])).results[0]
