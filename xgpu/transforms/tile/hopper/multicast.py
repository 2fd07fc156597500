"""The pass `xgpu-multicast`."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i1
from xdsl.ir import BlockArgument, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.analysis.intervals import Intervals
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import launch_sizes
from xgpu.dialects.tile import SUBGROUPS
from xgpu.dialects.tile.bulk import LoadOp
from xgpu.dialects.tile.hints import CLUSTER, TILES, choice_of
from xgpu.hardware.wgmma import WARPGROUP
from xgpu.transforms.kernel_builder import Index, Number
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.transforms.tile.hopper.persistence import depends_on, has_even_tiles
from xgpu.transforms.tile.hopper.tensor_memory import uses_tensor_memory
from xgpu.transforms.tile.kernels import tma_kernels
from xgpu.transforms.tile.loops import builder_before, dependences
from xgpu.xdsl_extras.positions import inherit_span


@dataclass(frozen=True)
class MulticastPass(ModulePass):
    """Pairs the workgroups of `xgpu-persist` as clusters, which fetch a shared operand only once.

    A pair works on the tiles 2i and 2i + 1. Each load compares its place with that in the other
    tile, so any order of tiles is right. An odd number of tiles runs with clusters of one. Kernels
    with a single warpgroup are left alone, and `xgpu.cluster = 1` or `2` on a kernel decides.
    Products of `tcgen05` are never paired.
    """

    name = "xgpu-multicast"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in tma_kernels(flow := ValueFlow(op)):
            is_small = kernel.attributes.get(SUBGROUPS) == IntegerAttr(WARPGROUP, 64)
            size = choice_of(kernel, CLUSTER, (1, 2)) or (1 if is_small else 2)
            kernel.attributes.pop(CLUSTER, None)
            is_paired = size > 1 and not uses_tensor_memory(kernel)
            for loop in kernel.regions[0].block.ops if is_paired else ():
                if isinstance(loop, scf.ForOp) and TILES in loop.attributes:
                    _pair(Host(flow.launches, kernel), loop)


def _pair(host: Host, tiles: scf.ForOp) -> None:
    loads, total = [op for op in tiles.walk() if isinstance(op, LoadOp)], Intervals().of(tiles.ub)
    is_known = total.least == total.greatest
    if (is_known and total.least % 2) or any(launch_sizes(x)["clusters"] for x in host.launches):
        return
    # The two free each other's stages, so both must go round each ring equally often.
    if not has_even_tiles(tiles):
        return
    for load in loads:
        CompareWithOtherTile(tiles).match_and_rewrite(load, PatternRewriter(load))
    for site in host.sites():
        size: Number = 2 if is_known else 2 - Index(site.b, site.value(tiles.ub)) % 2
        workgroups = Index(site.b, site.launch.gridSizeX)
        site.set_grid([site.b.pure(arith.MaxSIOp, workgroups - workgroups % size, size)])
        site.set_cluster(site.b.values([size, 1, 1]))


@dataclass
class CompareWithOtherTile(RewritePattern):
    tiles: scf.ForOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LoadOp, rewriter: PatternRewriter) -> None:
        b, tile = builder_before(op), cast(BlockArgument, self.tiles.body.block.args[0])
        varying = [each for each in op.indices if depends_on(self.tiles, [each], [tile])]
        other = b.minimum(Index(b, b.pure(arith.XOrIOp, tile, 1)), b.number(self.tiles.ub) - 1)
        others: dict[SSAValue, SSAValue] = {tile: b.value(other)}
        for each in dependences(self.tiles, varying):
            b.add(each.clone(others))
        is_same = b.all_of([b.equal(Index(b, each), Index(b, others[each])) for each in varying])
        is_same = is_same or b.constant(IntegerAttr(1, i1, truncate_bits=True))
        new = LoadOp(op.source, op.indices, op.row_dim.value.data, op.target, op.stage, is_same)
        inherit_span(new, op)
        rewriter.replace(op, new)
