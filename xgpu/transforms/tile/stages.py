"""The pass `xgpu-choose-stages`."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.intervals import Intervals
from xgpu.analysis.linalg.notes import NOTES, notes_of, set_notes, stage_lines
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile import CopyOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.tile.async_copies import async_ones
from xgpu.transforms.tile.block_size import choose_subgroups
from xgpu.transforms.tile.dependences import early_loads, stages_of
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import STAGES, counted_loops
from xgpu.transforms.tile.room import Room, bytes_in

_USUAL_STAGES = 3
_MOST_PREFETCHED_BYTES = 256
"""For each thread, which holds them in registers."""


@dataclass(frozen=True, kw_only=True)
class ChooseStagesPass(ModulePass):
    """Marks with `xgpu.stages` each loop of a tile kernel whose copies can run ahead of it.

    With cp.async it takes three stages, or two if the memory holds no more. Otherwise it takes two,
    if the registers hold the next tiles. A loop that you have marked stays as it is.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-choose-stages"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, flow = chip_option(op, self.chip), ValueFlow(op)
        for kernel in tile_kernels(flow):
            copying = {each.parent_op() for each in kernel.walk() if isinstance(each, CopyOp)}
            if not copying or len(kernel.regions[0].blocks) > 1:
                continue
            if NOTES in kernel.attributes and chip.has_async_copy:
                _fit_scheduled_stages(flow, kernel, chip)
            room = room_beside_stages(flow, kernel, chip)
            threads = chip.subgroup_size * choose_subgroups(kernel, chip)
            for loop in counted_loops(kernel):
                if loop in copying and STAGES not in loop.attributes and _may_repeat(flow, loop):
                    copies = _early_copies(flow, loop)
                    if copies and (stages := _choose(flow, copies, chip, room, threads)) > 1:
                        loop.attributes[STAGES] = IntegerAttr(stages, i64)


def room_beside_stages(flow: ValueFlow, kernel: Operation, chip: Chip) -> Room:
    """What is left once the marked loops have their rings of buffers."""
    room = Room(kernel, chip)
    for loop in counted_loops(kernel) if chip.has_async_copy else ():
        copies = _early_copies(flow, loop) if stages_of(loop) > 1 else ()
        if copies and (copies := async_ones(copies, Congruences(flow))):
            _reserve(room, copies, stages_of(loop))
    return room


def _fit_scheduled_stages(flow: ValueFlow, kernel: Operation, chip: Chip) -> None:
    """A schedule counts one tile for each operand, and a computed operand may read several."""
    for loop in (each for each in counted_loops(kernel) if stages_of(each) > 1):
        copies = _early_copies(flow, loop)
        if copies[2:] and (copies := async_ones(copies, Congruences(flow))):
            most = max(_most_stages(Room(kernel, chip), copies), 1)
            if most < (scheduled := stages_of(loop)):
                loop.attributes[STAGES] = IntegerAttr(most, i64)
                notes = notes_of(kernel)
                kept = [x for x in notes.get("schedule", ()) if x not in stage_lines(scheduled)]
                set_notes(kernel, notes | {"schedule": kept + stage_lines(most)})


def _early_copies(flow: ValueFlow, loop: scf.ForOp) -> Sequence[CopyOp]:
    return [each for each in early_loads(flow, loop) if isinstance(each, CopyOp)]


def _most_stages(room: Room, copies: Sequence[CopyOp]) -> int:
    free = min(room.free(room.lifetime(copy.target)) for copy in copies)
    return 1 + free // sum(bytes_in(copy.tile) for copy in copies)


def _reserve(room: Room, copies: Sequence[CopyOp], stages: int) -> None:
    for copy in copies:
        room.take(room.lifetime(copy.target), max(stages - 1, 0) * bytes_in(copy.tile))


def _may_repeat(flow: ValueFlow, loop: scf.ForOp) -> bool:
    start, stop, step = map(Intervals(flow.launches).of, loop.operands[:3])
    return start.least + step.least < stop.greatest


def _choose(flow: ValueFlow, copies: Sequence[CopyOp], chip: Chip, room: Room, threads: int) -> int:
    in_rings = async_ones(copies, Congruences(flow)) if chip.has_async_copy else []
    if not in_rings:
        size = sum(bytes_in(copy.tile) for copy in copies)
        return 2 if size <= _MOST_PREFETCHED_BYTES * threads else 1
    stages = min(_USUAL_STAGES, _most_stages(room, in_rings))
    _reserve(room, in_rings, stages)
    return stages
