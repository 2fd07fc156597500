"""Overlaps the loads of a tile kernel's loops with their computation."""

from dataclasses import dataclass
from pkgutil import resolve_name

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.value_flow import ValueFlow
from xgpu.transforms.tile.kernels import tile_kernels, uses_tma
from xgpu.transforms.tile.loops import STAGES, counted_loops, erase_dead_code_around
from xgpu.xdsl_extras.diagnostics import Diagnostic, report


@dataclass(frozen=True)
class AsyncCopiesPass(ModulePass):
    """Pipelines the copies in each loop of a tile kernel that is marked `xgpu.stages = N`.

    Its buffers get N stages. While it computes on one, copies into the next N - 1 are under way,
    and an iteration has one barrier. It makes each `tile.copy` asynchronous that depends on nothing
    in the loop but its counter. Where a dynamic size turns out to misalign the rows, a plain loop
    runs instead. A loop whose copies cp.async cannot make stays for `xgpu-prefetch`.

    For a kernel that uses TMA it runs `xgpu-persist`, `xgpu-multicast`, `xgpu-specialize`,
    `xgpu-use-tensor-memory` and `xgpu-overlap-products`.
    """

    name = "xgpu-async-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if uses_tma(op):
            for each in resolve_name("xgpu.transforms.tile.hopper.pipeline:RING_PASSES"):
                each.apply(ctx, op)
        _rewrite_tile_loops(op, "async_copies:PipelineCopies")


@dataclass(frozen=True)
class PrefetchPass(ModulePass):
    """Loads the next tiles into registers, in each loop of a tile kernel marked `xgpu.stages`.

    The loads start before the computation, and their values are stored after it. It takes each
    `tile.copy`, or else each read, that depends only on the loop's counter. A marked op that stays
    as it is gets a remark, and loses its mark.
    """

    name = "xgpu-prefetch"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        loops = _rewrite_tile_loops(op, "prefetch:PrefetchTiles")
        for each in op.walk():
            if STAGES in each.attributes and each not in loops:
                cause = "it is not an scf.for on indices in a tile kernel"
                report(Diagnostic.at(each, "remark", f"the loop is not pipelined: {cause}"))
                del each.attributes[STAGES]


def _rewrite_tile_loops(module: ModuleOp, pattern_name: str) -> set[Operation]:
    """Returns the loops of tile kernels. Unless one is marked, the pattern is never imported."""
    kernels = tile_kernels(flow := ValueFlow(module))
    marked = {each: [x for x in counted_loops(each) if STAGES in x.attributes] for each in kernels}
    for kernel, loops in marked.items():
        for loop in loops:
            pattern: RewritePattern = resolve_name(f"xgpu.transforms.tile.{pattern_name}")(flow)
            pattern.match_and_rewrite(loop, PatternRewriter(loop))
            flow.carried.update(kernel)
    erase_dead_code_around(each for each in kernels if marked[each])
    return {loop for each in kernels for loop in counted_loops(each)}
