"""The pass `xgpu-form-dispatches`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.attention import Attention, role_of
from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.programs import DISPATCH, depending_on_data, host_blocks
from xgpu.dialects.scf import ExecuteRegionOp
from xgpu.transforms.linalg.capturing import sink_into
from xgpu.transforms.linalg.rewriting import ProgramPass
from xgpu.xdsl_extras.positions import inherit_span

_MOST_OPS = 16


@dataclass(frozen=True)
class FormDispatchesPass(ProgramPass):
    """Puts each group of generics that can be one kernel into an `scf.execute_region`.

    A matrix product or an attention takes the elementwise ops after it. Other reductions also take
    one another, if they run along the same rows, as those of a softmax or a layer norm do.
    """

    name = "xgpu-form-dispatches"

    def rewrite(self, function: FuncOp) -> None:
        on_device = depending_on_data(function)

        def is_sunk(value: OpResult) -> bool:
            """The host would have to wait for a kernel to learn a scalar that depends on data."""
            if isinstance(op := value.op, tensor.ExtractSliceOp):
                return on_device.isdisjoint(op.sizes) and not on_device.isdisjoint(op.operands)
            return isinstance(op, FillOp) or value in on_device

        for block in host_blocks(function):
            for group in groups_in(block):
                sink_into(_wrap(group).region.block, is_sunk)


def groups_in(block: Block) -> list[list[Generic]]:
    """A group is open until another op needs one of its results, so it can move to its last op."""
    groups, open_groups = dict[Operation, list[Generic]](), dict[SSAValue, list[Generic]]()
    places = {op: place for place, op in enumerate(block.ops)}
    for own_ops in _units(block):
        op, inners = own_ops[-1], (inner for each in own_ops for inner in each.walk())
        values = (value for inner in inners for value in inner.operands)
        read = {id(group): group for value in values if (group := open_groups.get(value))}
        latest_first = sorted(read.values(), key=lambda group: -places[group[-1].op])
        own = list(filter(None, map(Generic.of, own_ops)))
        for group in latest_first:
            joined = sorted([*group, *own], key=lambda each: places[each.op])
            is_joined = own and len(joined) <= _MOST_OPS and _can_share(joined)
            for value in (result for each in group for result in each.op.results):
                del open_groups[value]
            if is_joined:
                own = joined
                del groups[group[-1].op]
        if own:
            groups[op] = own
            open_groups |= {result: own for each in own for result in each.op.results}
    return list(groups.values())


def _units(block: Block) -> Iterator[list[Operation]]:
    """Each op by itself, but those of an attention together, where the last of them stands."""
    marked = [op for op in block.ops if role_of(op) and Generic.of(op)]
    units, count = dict[Operation, list[Operation]](), len(Attention._fields)
    for start in (place for place, op in enumerate(marked) if role_of(op) == "scores"):
        ops = marked[start : start + count]
        dispatch = Dispatch.of([cast(Generic, Generic.of(op)) for op in ops])
        if dispatch and dispatch.attention:
            units |= dict.fromkeys(ops, ops)
    return (unit for op in block.ops if (unit := units.get(op, [op]))[-1] is op)


def _can_share(ops: Sequence[Generic]) -> bool:
    """A schedule is for one op's own loops, so that op must be the one that decides the tiles."""
    scheduled = [each for each in ops if each.schedule]
    if (dispatch := Dispatch.of(ops)) is None or scheduled[1:]:
        return False
    if dispatch.attention:
        return scheduled in ([], [dispatch.root])
    return not scheduled or not (
        dispatch.whole or (dispatch.product and dispatch.product.generic not in scheduled)
    )


def _wrap(group: Sequence[Generic]) -> ExecuteRegionOp:
    ops, block = [each.op for each in group], Block()
    point = InsertPoint(ops[-1].parent, ops[-1].next_op)  # pyright: ignore[reportArgumentType]
    for op in ops:
        op.detach()
        block.add_op(op)
    uses = {
        x: [use for use in x.uses if not block.is_ancestor(use.operation)]
        for op in ops
        for x in op.results
    }
    results = [value for value, outside in uses.items() if outside]
    block.add_op(scf.YieldOp(*results))
    region = ExecuteRegionOp([each.type for each in results], Region(block))
    region.attributes[DISPATCH] = UnitAttr()
    inherit_span(region, max(group, key=lambda each: bool(each.reductions)).op)
    Rewriter.insert_op(region, point)
    for old, new in zip(results, region.results, strict=True):
        for use in uses[old]:
            use.operation.operands[use.index] = new
    return region
