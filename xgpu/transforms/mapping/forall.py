"""The pass `xgpu-map-forall`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects import gpu
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import code_of, host_functions
from xgpu.analysis.transfers import Buffers
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.chip_targets import marked_subgroup_size
from xgpu.dialects.gpu import BlockIdOp, GridDimOp, is_workgroup_memory
from xgpu.dialects.gpu.attributions import private_attributions
from xgpu.dialects.scf import ForallOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.gpu_rewrite.convergence import Convergence
from xgpu.transforms.mapping.allocations import Allocation, share_buffer
from xgpu.transforms.mapping.barriers import insert_barriers
from xgpu.transforms.mapping.effects import accesses_of, has_effect, is_private, ops_run_by
from xgpu.transforms.mapping.loop_nests import copied_buffers, copy_widths, loop_nest_of
from xgpu.transforms.mapping.mapped_loops import (
    along,
    block_for,
    check_mapping,
    grid_axes,
    inline_iteration,
    is_grid,
    loops_in,
    mapping_of,
    refusal,
    run_in_turn,
    trip_counts,
    width_of,
)
from xgpu.transforms.mapping.sharing import leave_to_first, statements, threads_needed
from xgpu.transforms.mapping.teams import (
    Team,
    ask,
    builder_before,
    delinearize,
    kernels_in,
    linearize,
    new_launch,
    share,
)
from xgpu.transforms.subgroup_size import mark_subgroup_size
from xgpu.xdsl_extras.garbage import collector_paused

_THREAD_IDS = ("gpu.thread_id", "gpu.global_id", "gpu.lane_id", "gpu.subgroup_id")
_BLOCK_SIZES = ("gpu.block_dim", "gpu.num_subgroups")
_COLLECTIVES = ("gpu.barrier", "gpu.all_reduce")


@dataclass(frozen=True, kw_only=True)
class MapForallPass(ModulePass):
    """Turns each nest of `scf.forall` loops with GPU mappings into a `gpu.launch`.

    The block is as large as the largest inner loop needs. Code between the levels takes effect
    once, and barriers keep the order of the source. A loop that is already in a kernel is spread
    over the threads that the kernel has.

    Options:
    - `chip`: the chip, `sm_80` by default. A `#gpu.warp` is one of its subgroups.
    """

    name = "xgpu-map-forall"

    chip: str = "sm_80"

    @collector_paused()
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        loops = [each for each in op.walk() if isinstance(each, ForallOp)]
        if not loops:
            return
        for loop in loops:
            check_mapping(loop)
        hosts, mapper = host_functions(op), _Mapper(chip, copy_widths(ValueFlow(op)))
        for kernel in kernels_in(op):
            mapper.map_kernel(Team(kernel, chip))
        for function in hosts:
            mapper.map_host([loop for block in function.body.blocks for loop in loops_in(block)])
        on_host = {each for function in hosts for each in function.walk()}
        for loop in [each for each in op.walk() if isinstance(each, ForallOp)]:
            if loop not in on_host and code_of(loop):  # In a function that single threads call.
                run_in_turn(loop)


@dataclass(frozen=True)
class _Mapper:
    chip: Chip
    widths: Mapping[Operation, int]

    def map_host(self, loops: list[ForallOp]) -> None:
        for loop in loops:
            if mapping_of(loop):
                self._launch(loop)
            elif any(isinstance(op, ForallOp) and mapping_of(op) for op in loop.walk()):
                loops += loops_in(loop.body.block)
                run_in_turn(loop)

    def map_kernel(self, team: Team) -> None:
        if not any(isinstance(op, ForallOp) for op in team.kernel.walk()):
            return
        entry = team.kernel.body.blocks[0]
        outermost = [loop for block in team.kernel.body.blocks for loop in loops_in(block)]
        if _may_grow(team, outermost):
            _resize(cast(gpu.LaunchOp, team.kernel), block_for(team.kernel, self.chip))
        elif not any(map(is_grid, outermost)):
            self._map_among_own_code(team, outermost)
            return
        match [loop for loop in outermost if is_grid(loop)]:
            case []:
                self._map_level(team, entry, repeats=False)
            case [loop, *_]:
                self._map_to_grid(team, loop)

    def _launch(self, loop: ForallOp) -> None:
        host = builder_before(loop)
        counts = trip_counts(host, loop) if is_grid(loop) else []
        axes = grid_axes(loop, counts) if counts else None
        launch = new_launch(host, loop, grid := along(axes, counts), block_for(loop, self.chip))
        if marked := marked_subgroup_size(code_of(loop) or loop):
            mark_subgroup_size([launch], marked)
        loop.detach()
        Rewriter.insert_op(loop, InsertPoint.at_start(launch.body.block))
        team = Team(launch, self.chip)
        self._map_level(team, (loop if counts else launch).body.block, repeats=False)
        if counts:
            ids = ask(b := team.builder(loop), BlockIdOp, grid)
            point = (
                [ids[axis] for axis in axes] if axes else delinearize(ids[0], trip_counts(b, loop))
            )
            inline_iteration(b, loop, point)
            Rewriter.erase_op(loop)

    def _map_among_own_code(self, team: Team, outermost: list[ForallOp]) -> None:
        """The code around the loops is each thread's own, and stays as it is."""
        loops, convergence = self._shareable(team, outermost), Convergence()
        for loop in loops:
            if not convergence.holds_at(loop):
                raise refusal(loop, "is mapped to threads that may not all reach it together")
        insert_barriers(team, team.kernel.body.blocks[0], loops, repeats=False)
        for loop in loops:
            self._distribute(team, loop)

    def _map_to_grid(self, team: Team, loop: ForallOp) -> None:
        blocks, views = team.kernel.body.blocks, Buffers()
        others = (op for block in blocks for op in block.ops if op is not loop)
        accesses = (
            access for op in others for inner in op.walk() for access in accesses_of(inner, views)
        )
        if loop.parent is not blocks[0] or any(accesses):
            raise refusal(loop, "is mapped to blocks, so it must be all that its kernel does")
        _check_private_buffers(loop)
        self._map_level(team, loop.body.block, repeats=True)
        grid = ask(b := team.builder(loop), GridDimOp, [None] * 3)
        block, counts = linearize(ask(b, BlockIdOp, grid), grid), trip_counts(b, loop)
        share(b, block, prod(grid), counts, lambda point: inline_iteration(b, loop, point))
        Rewriter.erase_op(loop)

    def _map_level(self, team: Team, body: Block, *, repeats: bool) -> None:
        """The team runs the body together, and the result is as if one thread had."""
        loops = self._shareable(team, loops_in(body))
        ops = list(statements(body, ForallOp))
        thread_id = next((op for op in ops if op.name in _THREAD_IDS), None)
        for op in ops:
            if isinstance(op, Allocation) and (team.width != 1 or _is_shared(op.memref)):
                share_buffer(op, team)
        if team.width == 1:
            return
        views = Buffers()
        effects = [op for op in statements(body, ForallOp) if has_effect(op, views)]
        nests = {op: loop_nest_of(op, self.widths.get(op, 1)) for op in effects}
        _check_effects(thread_id, [op for op in effects if nests[op] or threads_needed(op, team)])
        is_warpgroup = team.width not in (None, self.chip.subgroup_size)
        insert_barriers(team, body, [*loops, *effects], repeats and not is_warpgroup)
        for loop in loops:
            self._distribute(team, loop, repeats and is_warpgroup)
        for op, nest in nests.items():
            if not nest:
                leave_to_first(op, team)
            elif not (team.width and _copies_private_tile(op, views)):
                nest.spread(team)

    def _shareable(self, team: Team, pending: list[ForallOp]) -> list[ForallOp]:
        """The loops that the team can share out. It runs the iterations of the others in turn."""
        loops: list[ForallOp] = []
        for loop in pending:
            width = width_of(loop, self.chip)
            if width and (team.width is None or width < team.width):
                loops.append(loop)
            else:
                pending += loops_in(loop.body.block)
                run_in_turn(loop)
        return loops

    def _distribute(self, team: Team, loop: ForallOp, repeats: bool = False) -> None:
        width, size = cast(int, width_of(loop, self.chip)), team.static_size
        if width > 1 and (size is None or size % width):
            raise refusal(loop, f"needs a block that is known to be a multiple of {width} threads")
        _check_private_buffers(loop)
        if width > 1:
            team.rely_on_subgroup_size()
        counts = trip_counts(b := team.builder(loop), loop)
        threads = prod(counts) * width
        if team.width or threads != size:
            for op in (op for op in ops_run_by(loop) if op.name in _COLLECTIVES):
                raise refusal(op, "needs every thread once, but its loop does not fit the block")
        repeats |= not (isinstance(threads, int) and threads <= (size or 0))
        self._map_level(team.of(width), loop.body.block, repeats=repeats)
        team.share(b, counts, lambda point: inline_iteration(b, loop, point), width)
        Rewriter.erase_op(loop)


def _is_shared(buffer: SSAValue) -> bool:
    return is_workgroup_memory(cast(MemRefType, buffer.type))


def _copies_private_tile(op: Operation, views: Buffers) -> bool:
    """The lanes may repeat such a copy, so that `xgpu-place-buffers` can still move the tile."""
    return bool(buffers := copied_buffers(op)) and is_private(views.underlying(buffers[0]))


def _may_grow(team: Team, loops: Sequence[ForallOp]) -> bool:
    """Whether it is a launch of single threads, as when only the blocks have been mapped."""
    launch = team.kernel
    if not isinstance(launch, gpu.LaunchOp) or team.workgroup_size != 1:
        return False
    arguments = launch.body.blocks[0].args
    return (
        len(launch.body.blocks) == 1
        and any(map(mapping_of, loops))
        and not private_attributions(launch)
        and not any(each.uses for each in (*arguments[3:6], *arguments[9:12]))
        and not any(
            op.name in (*_THREAD_IDS, *_BLOCK_SIZES, *_COLLECTIVES[1:]) for op in launch.walk()
        )
    )


def _resize(launch: gpu.LaunchOp, block: Sequence[int]) -> None:
    first = len(launch.asyncDependencies) + 3
    for place, size in enumerate(builder_before(launch).values(block), first):
        launch.operands[place] = size


def _check_private_buffers(loop: ForallOp) -> None:
    """What an iteration writes to its thread's own memory cannot be seen after the loop."""
    views = Buffers()
    accesses = (access for op in loop.walk() for access in accesses_of(op, views))
    written = dict.fromkeys(place for place, writes in accesses if writes and is_private(place))
    pending = [cast(SSAValue, place) for place in written]
    for buffer in pending:
        for user in (use.operation for use in buffer.uses if not loop.is_ancestor(use.operation)):
            pending += (each for each in user.results if isinstance(each.type, MemRefType))
            if any(accesses_of(user, views)):
                raise refusal(user, "uses a private buffer that a loop over threads writes")


def _check_effects(thread_id: Operation | None, divided: Sequence[Operation]) -> None:
    """`divided` are the ops that only a part of the team will run."""
    if thread_id and divided:
        raise refusal(thread_id, "tells threads apart in code that is to take effect once")
    for op in divided:
        if any(result.uses for result in op.results):
            raise refusal(op, "is to run once, so the other threads would lack its result")
        for inner in (
            each for each in ops_run_by(op) if each.name in (*_COLLECTIVES, *_THREAD_IDS)
        ):
            raise refusal(inner, "needs every thread, in code that is to take effect once")
