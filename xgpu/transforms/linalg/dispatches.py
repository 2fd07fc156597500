"""The pass `xgpu-form-dispatches`."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, OpResult, Region
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.groups import groups_in
from xgpu.analysis.linalg.programs import DISPATCH, depending_on_data, host_blocks
from xgpu.dialects.scf import ExecuteRegionOp
from xgpu.transforms.linalg.capturing import sink_into
from xgpu.transforms.linalg.rewriting import ProgramPass
from xgpu.xdsl_extras.positions import inherit_span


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
            for group in groups_in(list(block.ops)):
                sink_into(_wrap(group).region.block, is_sunk)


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
