"""The pass `xgpu-decompose`. A new op gets a pattern in one of these modules, and a line below."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import GreedyRewritePatternApplier

from xgpu.analysis.linalg.programs import host_ops
from xgpu.transforms.linalg.decomposition import (
    bodies,
    broadcasts,
    lookups,
    loops,
    movement,
    scans,
    scatters,
    sorts,
    structured,
    values,
)
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order, erase_unused
from xgpu.transforms.linalg.symbolic_sizes import SymbolicSizes


@dataclass(frozen=True)
class DecomposePass(ProgramPass):
    """Rewrites all that computes on tensors as `linalg.generic`.

    That covers named ops, `linalg.softmax`, `pack` and `unpack`, `arith` and `math` on tensors, and
    `tensor.pad`, `concat`, `generate`, `gather` and the like. Reshapes and slices stay, and so
    do inserts, but for those into a fill. A reduction whose order is free starts from a constant,
    and works in f32 at least. Its initial value is added afterwards, so the result is rounded once.
    Sizes that are equal become the same value, however they were computed.
    """

    name = "xgpu-decompose"

    def rewrite(self, function: FuncOp) -> None:
        apply_in_order(loops.ParallelLoop(), reversed(list(host_ops(function))))
        apply_in_order(bodies.ScalarizeBody(), host_ops(function))
        erase_unused(function)
        sizes = SymbolicSizes(function)
        patterns = [
            lookups.StridedLookup,
            *(broadcasts.DynamicBroadcast, structured.Generalize, structured.Softmax),
            *(values.Elementwise, values.Splat, values.FromElements, values.Generate),
            *(values.Empty, values.FoldQuery, values.FoldExtract, values.DropBufferHint),
            *(movement.Pad, movement.Concat, movement.Pack, movement.Unpack),
            *(movement.InsertIntoFill, movement.Gather, movement.Scatter, movement.Reshape),
            *(scans.Scan, scatters.CombiningScatter, sorts.Sort),
        ]
        applier = GreedyRewritePatternApplier([each(sizes) for each in patterns], dce_enabled=False)
        apply_in_order(applier, host_ops(function))
