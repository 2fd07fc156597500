"""The pass `xgpu-overlap-products`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.intervals import Intervals
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile.products import MmaOp
from xgpu.transforms.tile.dependences import stages_of
from xgpu.transforms.tile.hopper.in_flight import KeepInFlight
from xgpu.transforms.tile.hopper.rotation import DelaySecondProduct
from xgpu.transforms.tile.kernels import tma_kernels
from xgpu.transforms.tile.loops import STAGES, counted_loops


@dataclass(frozen=True)
class OverlapProductsPass(ModulePass):
    """Lets the products in the loops of a consumer run on while it does its next work.

    A loop that only accumulates keeps the products of one iteration in flight while the next starts
    its own. Where one product feeds another, as in attention, the second is put off by an
    iteration, so that it runs during the arithmetic between the two. A loop marked
    `xgpu.stages = 1` stays as it is.
    """

    name = "xgpu-overlap-products"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in tma_kernels(flow := ValueFlow(op)):
            for loop in filter(_waits_for_its_products, counted_loops(kernel)):
                for pattern in KeepInFlight(), DelaySecondProduct(Intervals(flow.launches)):
                    pattern.match_and_rewrite(loop, rewriter := PatternRewriter(loop))
                    if rewriter.has_done_action:
                        break


def _waits_for_its_products(loop: scf.ForOp) -> bool:
    products = [op for op in loop.walk() if isinstance(op, MmaOp)]
    if STAGES in loop.attributes and stages_of(loop) == 1:
        return False
    return bool(products) and all(x.parent_op() is loop and x.is_async is None for x in products)
