"""The pass `xgpu-sink-reshapes`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects import tensor
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg.ops import FillOp, IndexOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.analysis.linalg.generics import Generic, Operand, Point
from xgpu.analysis.linalg.products import Product
from xgpu.analysis.linalg.programs import host_ops
from xgpu.analysis.linalg.subscripts import Subscript, delinearize
from xgpu.dialects.linalg import FillOp as ExtendedFillOp
from xgpu.dialects.linalg import shape_of
from xgpu.transforms.linalg.builder import GenericBuilder, Output
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order
from xgpu.transforms.linalg.sizes import Sizes, empty, groups_of, product
from xgpu.transforms.linalg.views import Groups, cast_to, collapse, collapsed_type, expand, type_of


@dataclass(frozen=True)
class SinkReshapesPass(ProgramPass):
    """Moves each `tensor.expand_shape` of a reduction's result past the ops that follow it.

    Those then have the reduction's loops, so that they can share its kernel. The reshape ends at
    a result, or cancels against the `tensor.collapse_shape` before the next matmul.
    """

    name = "xgpu-sink-reshapes"

    def rewrite(self, function: FuncOp) -> None:
        apply_in_order(SinkReshape(Sizes()), host_ops(function))


@dataclass
class SinkReshape(RewritePattern):
    sizes: Sizes
    after_reduction: set[SSAValue] = field(default_factory=set[SSAValue])

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if isinstance(op, tensor.CollapseShapeOp) and (
            source := _uncollapsed(op.src, groups_of(op))
        ):
            return rewriter.replace(op, [], [cast_to(rewriter, source, op.result.type)])
        generic = Generic.of(op)
        while generic and (runs := self._runs(generic)):
            generic = Generic.of(merge_loops(rewriter, generic, runs, self.sizes))
        if generic and (
            generic.reductions or any(x.value in self.after_reduction for x in generic.inputs)
        ):
            self.after_reduction.update(generic.op.results)
        return None

    def _runs(self, generic: Generic) -> list[list[int]] | None:
        """Loops that together run along one dimension of what a reduction made."""
        for operand in generic.inputs:
            op = operand.value.owner
            if not isinstance(op, tensor.ExpandShapeOp) or op.src not in self.after_reduction:
                continue
            if (
                generic.schedule
                or Product.of(generic)
                or (loops := generic.loops_along(operand)) is None
            ):
                continue
            runs = (
                [x for dim in group if (x := loops[dim]) is not None] for group in groups_of(op)
            )
            if (long := [run for run in runs if run[1:]]) and can_merge(generic, long):
                return long
        return None


def can_merge(generic: Generic, runs: Sequence[Sequence[int]]) -> bool:
    if not all(_groups(generic, each, runs) for each in generic.outputs):
        return False
    if any(
        not isinstance(_without_fill(each.value).owner, tensor.EmptyOp) for each in generic.outputs
    ):
        return False
    # An affine map cannot divide by a dynamic size, so an operand must then have all of the run.
    dynamic = {
        loop for run in runs if None in (generic.extents[x] for x in run[1:]) for loop in run
    }
    indices = (op.dim.value.data for op in generic.body.ops if isinstance(op, IndexOp))
    partial = (x for x in generic.inputs if not _groups(generic, x, runs))
    return dynamic.isdisjoint(indices) and all(
        dynamic.isdisjoint(generic.loops_of(x.argument)) for x in partial
    )


def merge_loops(
    rewriter: PatternRewriter, generic: Generic, runs: Sequence[Sequence[int]], sizes: Sizes
) -> Operation:
    """Replaces the op by one that has a single loop for each run, and reshapes of its results."""
    old_sizes, run_of = sizes.extents(generic), {run[0]: run for run in runs}
    dropped = {loop for run in runs for loop in run[1:]}
    kept = [loop for loop in range(len(old_sizes)) if loop not in dropped]
    new_sizes = [
        product(rewriter, [old_sizes[x] for x in run_of.get(loop, [loop])]) for loop in kept
    ]
    b = GenericBuilder(rewriter, new_sizes, [kept.index(loop) for loop in generic.reductions])
    b.attributes, point = generic.op.attributes, [Subscript({})] * len(old_sizes)
    for loop, position in zip(kept, b.point, strict=True):
        inner = [generic.extents[each] for each in run_of.get(loop, [loop])[1:]]
        if None not in inner:
            for each, digit in zip(
                run_of.get(loop, [loop]), delinearize(position, cast(list[int], inner)), strict=True
            ):
                point[each] = digit

    def loops_of(operand: Operand, groups: Groups) -> list[int | None]:
        along = cast(list[int | None], generic.loops_along(operand))
        return [None if (loop := along[group[0]]) is None else kept.index(loop) for group in groups]

    known = {each.argument: b.accumulator(each.argument.type) for each in generic.outputs}
    for operand in (each for each in generic.inputs if each.argument.uses):
        if (groups := _groups(generic, operand, runs)) is None:
            known[operand.argument] = b.read(operand.value, operand.at(point))
        else:
            place = [Subscript({}) if x is None else b.point[x] for x in loops_of(operand, groups)]
            known[operand.argument] = _read_collapsed(b, operand.value, groups, place)
    b.copy(list(generic.body.ops)[:-1], known, point)
    outputs, all_groups = (
        list[Output](),
        [cast(Groups, _groups(generic, x, runs)) for x in generic.outputs],
    )
    for old, value, groups in zip(generic.outputs, generic.yields, all_groups, strict=True):
        loops = loops_of(old, groups)
        shape = [1 if loop is None else new_sizes[loop] for loop in loops]
        init = empty(rewriter, collapsed_type(type_of(old.value), groups), shape)
        if isinstance(fill := old.value.owner, FillOp):
            init = rewriter.insert(ExtendedFillOp(fill.inputs, [init])).results[0]
        outputs.append(Output(known.get(value, value), init, b.map_of(loops), known[old.argument]))
    new = b.finish(outputs)
    results = [
        expand(rewriter, result, groups, type_of(old.value).get_shape(), sizes.all(old.value))
        for result, old, groups in zip(new.results, generic.outputs, all_groups, strict=True)
    ]
    rewriter.replace(generic.op, [], results)
    rewriter.insertion_point = InsertPoint.before(new)
    return new


def _groups(generic: Generic, operand: Operand, runs: Sequence[Sequence[int]]) -> Groups | None:
    """How to collapse an operand that has the loops of each run one after the other."""
    if (along := generic.loops_along(operand)) is None:
        return None
    groups = [[dim] for dim in range(len(along))]
    for run in runs:
        if run[0] not in along or run[-1] not in along:
            return None
        dims = range(along.index(run[0]), along.index(run[-1]) + 1)
        if [along[dim] for dim in dims if along[dim] is not None] != list(run):
            return None
        groups = [[*dims] if x[0] == dims[0] else x for x in groups if x[0] not in dims[1:]]
    return groups


def _read_collapsed(b: GenericBuilder, source: SSAValue, groups: Groups, point: Point) -> SSAValue:
    """Straight from before a reshape, if the two differ only in dimensions of size 1."""
    if isinstance(op := source.owner, tensor.ExpandShapeOp):
        shape = shape_of(source)
        own, other = (
            [[d for d in x if shape[d] != 1] for x in each] for each in (groups, groups_of(op))
        )
        if [*filter(None, own)] == [*filter(None, other)]:
            return b.read(op.src, [point[own.index(x)] if x else Subscript({}) for x in other])
    return b.read(collapse(b.host, source, groups), point)


def _uncollapsed(value: SSAValue, groups: Groups) -> SSAValue | None:
    op = value.owner
    return op.src if isinstance(op, tensor.ExpandShapeOp) and groups_of(op) == groups else None


def _without_fill(init: SSAValue) -> SSAValue:
    return fill.outputs[0] if isinstance(fill := init.owner, FillOp) else init
