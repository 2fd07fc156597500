"""The passes `xgpu-fold-views` and `xgpu-fuse-producers`."""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.linalg.generics import Point
from xgpu.analysis.linalg.inversion import point_for
from xgpu.analysis.linalg.programs import host_ops
from xgpu.transforms.linalg.builder import GenericBuilder, rebuild
from xgpu.transforms.linalg.folding import pull
from xgpu.transforms.linalg.fusion_policy import FusionPlan
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order
from xgpu.transforms.linalg.sizes import Sizes


@dataclass(frozen=True)
class FoldViewsPass(ProgramPass):
    """Folds reshapes, slices, transposes, broadcasts and fills into the generics that read them.

    They become indexing maps. A slice with a dynamic offset or size stays, and so does a reshape
    that would have to divide by a dynamic size.
    """

    name = "xgpu-fold-views"

    def rewrite(self, function: FuncOp) -> None:
        _fuse(function, only_copies=True)


@dataclass(frozen=True)
class FuseProducersPass(ProgramPass):
    """Computes elementwise generics inside the generics that read them.

    One with several readers is computed again in each if that is cheap. One that follows a
    reduction stays, to share that reduction's kernel. A matrix product takes in only what makes its
    operands wider, since it reads each element many times.
    """

    name = "xgpu-fuse-producers"

    def rewrite(self, function: FuncOp) -> None:
        _fuse(function, only_copies=False)


def _fuse(function: FuncOp, *, only_copies: bool) -> None:
    plan = FusionPlan(list(host_ops(function)), sizes := Sizes(), only_copies=only_copies)
    # From the end, so that each producer is still as the plan saw it.
    roots = [op for op in host_ops(function) if op in plan.roots]
    apply_in_order(InlineProducers(plan, sizes), reversed(roots))


@dataclass
class InlineProducers(RewritePattern):
    plan: FusionPlan
    sizes: Sizes

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        root = self.plan.roots[op]
        b = GenericBuilder(rewriter, self.sizes.extents(root), root.reductions)

        def read(source: SSAValue, point: Point) -> SSAValue:
            if not self.plan.is_fused(producer := source.owner, root):
                return b.read(source, point)
            assert isinstance(producer, Operation)
            if (generic := self.plan.generics.get(producer)) is None:
                return read(producer.operands[0], pull(producer, point, self.sizes))
            place = cast(OpResult, source).index
            loops = point_for(generic, place, point)
            return b.remembered(
                (source, *point),
                lambda: b.inline(generic, loops, [generic.yields[place]], read=read),
            )[0]

        rewriter.replace(op, [], rebuild(root, b, read).results)
