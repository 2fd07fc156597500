"""The pass `xgpu-persist`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects import gpu, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.intervals import Intervals
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import BlockIdOp, GridDimOp, is_workgroup_memory, launch_sizes
from xgpu.dialects.hopper import MultiprocessorCountOp
from xgpu.dialects.scf import ForOp
from xgpu.dialects.tile import SUBGROUPS
from xgpu.dialects.tile.bulk import LoadOp
from xgpu.dialects.tile.hints import PERSISTENT, TILES, choice_of
from xgpu.hardware.chips import CHIPS
from xgpu.hardware.wgmma import BAND, WARPGROUP, room_for_buffers
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.tile.bands import place_in_bands
from xgpu.transforms.tile.hopper.hosts import Host, Site
from xgpu.transforms.tile.hopper.memory import is_preamble
from xgpu.transforms.tile.kernels import tma_kernels, uses_tma
from xgpu.transforms.tile.loops import builder_before, dependences
from xgpu.transforms.tile.room import bytes_in
from xgpu.xdsl_extras.positions import inherit_span

_GRID_ARGUMENTS = 6


@dataclass(frozen=True)
class PersistPass(ModulePass):
    """Launches a kernel that uses TMA with only as many workgroups as run at once.

    Each loops over the blocks of the old grid, so that the loads of one tile overlap the stores of
    the one before. If an operand does not depend on the block's y, the grid is walked in bands
    along x, so that the workgroups that run together share their operands in the L2 cache.

    Where the loops of some blocks are longer than those of others, each block keeps a workgroup of
    its own, and the chip balances them. `xgpu.persistent = true` or `false` on a kernel decides.
    """

    name = "xgpu-persist"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in tma_kernels(flow := ValueFlow(op)):
            if not any(TILES in x.attributes or x.name == "tile.specialize" for x in kernel.walk()):
                _persist(Host(flow.launches, kernel))


def depends_on(tiles: scf.ForOp, values: Sequence[SSAValue], others: Sequence[SSAValue]) -> bool:
    used = {*values, *(each for op in dependences(tiles, values) for each in op.operands)}
    return not used.isdisjoint(others)


def has_even_tiles(tiles: scf.ForOp) -> bool:
    """Whether each makes as many loads."""
    loops = (op for op in tiles.body.walk() if op.regions and uses_tma(op))
    return not any(depends_on(tiles, x.operands[:3], tiles.body.block.args[:1]) for x in loops)


def _persist(host: Host) -> None:
    kernel, body = host.kernel, host.kernel.regions[0].block
    stated = choice_of(kernel, PERSISTENT, (0, 1))
    ops = [op for op in list(body.ops)[:-1] if not is_preamble(op)]
    tile = Block([scf.YieldOp()], arg_types=[IndexType()])
    for op in ops:
        op.detach()
    Rewriter.insert_op(ops, InsertPoint.at_start(tile))
    b = builder_before(cast(Operation, body.last_op))
    sizes = [_size(host, axis) for axis in range(3)]
    zero = b.value(0)
    loop = ForOp(zero, zero, zero, [], tile)
    total = b.value(prod(_numbers(b, sizes)))
    first, step = (b.add(each(gpu.DimensionEnum.X)).result for each in (BlockIdOp, GridDimOp))
    inherit_span(b.add(loop), kernel)
    inner = builder_before(ops[0])
    grid = _numbers(inner, sizes)
    ys = [value for value, axis in _block_ids(kernel).items() if axis == 1]
    loads = (op for op in loop.walk() if isinstance(op, LoadOp))
    is_shared = any(not depends_on(loop, each.indices, ys) for each in loads)
    ids = _block(inner, Index(inner, tile.args[0]), *grid, in_bands=is_shared)
    _replace_grid(kernel, loop, inner.values(ids), inner.values(grid))
    loop.operands, loop.attributes[TILES] = [first, total, step], UnitAttr()
    written = (x.buffer for op in loop.walk() for x in effects_of(op) if x.writes and x.buffer)
    if any(is_workgroup_memory(cast(MemRefType, each.type)) for each in written):
        builder_before(cast(Operation, tile.last_op)).barrier()
    is_persistent = has_even_tiles(loop) if stated is None else stated
    for site in host.sites():
        tiles = Index(site.b, site.value(total))
        workgroups = site.b.minimum(tiles, _resident(site, kernel)) if is_persistent else tiles
        site.set_grid(site.b.values([workgroups, 1, 1]))
    for known in kernel.properties, kernel.attributes:
        for name in "known_grid_size", "gpu.known_grid_size", PERSISTENT:
            known.pop(name, None)


def _size(host: Host, axis: int) -> SSAValue | int:
    """Of the old grid, in the kernel."""
    ends = {x for each in host.launches for x in Intervals().of(launch_sizes(each)["blocks"][axis])}
    if len(ends) == 1:
        return max(int(ends.pop()), 0)
    return host.passed(lambda site: launch_sizes(site.launch)["blocks"][axis])


def _numbers(b: KernelBuilder, sizes: Sequence[SSAValue | int]) -> list[Number]:
    return [each if isinstance(each, int) else Index(b, each) for each in sizes]


def _block(
    b: KernelBuilder, number: Index, x: Number, y: Number, z: Number, *, in_bands: bool
) -> list[Number]:
    """The ids of the block that has this place in the order."""
    layer, place = (0, number) if z == 1 else (number // (x * y), number % (x * y))
    if y == 1:
        return [place, 0, layer]
    return [*(place_in_bands(b, place, x, y, BAND) if in_bands else (place % x, place // x)), layer]


def _block_ids(kernel: Operation) -> dict[SSAValue, int]:
    """With the axis of each."""
    ops = (op for op in kernel.walk() if isinstance(op, gpu.BlockIdOp))
    ids: dict[SSAValue, int] = {op.result: "xyz".index(op.dimension.data) for op in ops}
    arguments = kernel.body.block.args[:3] if isinstance(kernel, gpu.LaunchOp) else ()
    return ids | {each: each.index for each in arguments}


def _replace_grid(
    kernel: Operation, loop: scf.ForOp, ids: Sequence[SSAValue], sizes: Sequence[SSAValue]
) -> None:
    for op in list(loop.body.walk()):
        if isinstance(op, gpu.BlockIdOp | gpu.GridDimOp):
            values = ids if isinstance(op, gpu.BlockIdOp) else sizes
            Rewriter.replace_op(op, [], [values["xyz".index(op.dimension.data)]])
    if isinstance(kernel, gpu.LaunchOp):
        arguments = kernel.body.block.args
        olds = (*arguments[:3], *arguments[_GRID_ARGUMENTS:][:3])
        for old, new in zip(olds, (*ids, *sizes), strict=True):
            old.replace_all_uses_with(new)


def _resident(site: Site, kernel: Operation) -> Number:
    """How many workgroups run at once. Two warpgroups take all of a multiprocessor's registers."""
    size = sum(bytes_in(op.memref.type) for op in kernel.walk() if isinstance(op, memref.AllocOp))
    is_small = kernel.attributes.get(SUBGROUPS) == IntegerAttr(WARPGROUP, 64)
    each = 2 if is_small and size <= room_for_buffers(CHIPS["sm_90"], 2) else 1
    return Index(site.b, site.b.add(MultiprocessorCountOp()).results[0]) * each
