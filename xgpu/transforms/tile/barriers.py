"""The pass `xgpu-insert-barriers`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.lane_races import unordered
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.places import Tiling
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import BarrierOp
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.xdsl_extras.positions import inherit_span


@dataclass(frozen=True)
class InsertBarriersPass(ModulePass):
    """Puts a `gpu.barrier` between the accesses of a tile kernel that may touch the same memory.

    One thread needs none, but the threads that it is spread over do. `convert-vector-to-gpu` adds
    those that are still missing by itself.
    """

    name = "xgpu-insert-barriers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        insert_barriers(flow := ValueFlow(op), tile_kernels(flow))


def insert_barriers(
    flow: ValueFlow, kernels: Sequence[Operation], tilings: Mapping[Operation, Tiling] | None = None
) -> None:
    """`tilings` has the accesses of which it is known how they are spread."""
    ops = (op for kernel in kernels for op in kernel.regions[0].walk())
    accesses = dict.fromkeys(filter(effects_of, ops)) | dict(tilings or {})
    for place in dict.fromkeys(unordered(flow, accesses)):
        Rewriter.insert_op(barrier := BarrierOp(), InsertPoint.before(place))
        inherit_span(barrier, place)
