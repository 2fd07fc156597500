"""Rewrites `gpu` ops into simpler ones. Both vendors' lowerings use the same patterns."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker, RewritePattern

from xgpu.transforms.gpu_rewrite.global_id import ExpandGlobalId
from xgpu.transforms.gpu_rewrite.lanes import ExpandBroadcast, ExpandRotate, ExpandWarpExecute
from xgpu.transforms.gpu_rewrite.reductions import ExpandAllReduce, ExpandSubgroupReduce
from xgpu.transforms.gpu_rewrite.shuffles import PackShuffle, SplitShuffle
from xgpu.xdsl_extras.diagnostics import LocatedError

__all__ = [
    "ExpandAllReduce",
    "ExpandBroadcast",
    "ExpandGlobalId",
    "ExpandRotate",
    "ExpandSubgroupReduce",
    "ExpandWarpExecute",
    "GPURewritePass",
    "PackShuffle",
    "SplitShuffle",
]


@dataclass(frozen=True, kw_only=True)
class GPURewritePass(ModulePass):
    """Splits 64-bit shuffles in two, and expands `gpu.global_id` and `gpu.all_reduce`.

    A reduction that some threads may not reach stays, with a remark, unless it is `uniform`.
    An expanded one is right for one subgroup size, which its function gets as the attribute
    `xgpu.subgroup_size`. Lowering for another size is then an error.

    Options:
    - `subgroup-size`: the lanes in a subgroup, 32 or 64. Default: the module's target's, or 32.
    - `expand-subgroup-reduce`: also expand `gpu.subgroup_reduce` into shuffles.
    - `pack-shuffles`: pack every shuffled value, vectors too, into 32-bit words.
    """

    name = "gpu-rewrite"

    subgroup_size: int | None = None
    expand_subgroup_reduce: bool = False
    pack_shuffles: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.subgroup_size not in (None, 32, 64):
            raise LocatedError.at(op, f"subgroup-size must be 32 or 64, not {self.subgroup_size}")
        patterns: list[RewritePattern] = [
            ExpandGlobalId(),
            ExpandAllReduce(self.subgroup_size, strict=False),
        ]
        if self.expand_subgroup_reduce:
            patterns.append(ExpandSubgroupReduce(self.subgroup_size, strict=False))
        # One walk each, so that no remark is repeated and the reductions' shuffles are seen.
        for pattern in (
            GreedyRewritePatternApplier(patterns, dce_enabled=False),
            PackShuffle() if self.pack_shuffles else SplitShuffle(),
        ):
            PatternRewriteWalker(pattern, apply_recursively=False).rewrite_module(op)
