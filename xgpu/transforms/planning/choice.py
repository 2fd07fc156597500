"""The pass `xgpu-choose-schedules`."""

from contextlib import suppress
from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.notes import NOTES, set_notes
from xgpu.analysis.linalg.programs import dispatch_functions
from xgpu.analysis.linalg.reductions import combiners_of
from xgpu.dialects.tile import SCHEDULE, Schedule, ScheduleAttr
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.planning import attention, hopper, products, tiles
from xgpu.transforms.planning.notes import notes_on
from xgpu.transforms.tile.dependences import MAX_STAGES
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.refusals import Unsupported

_MOST_ELEMENTS = 256
"""For each thread. Beyond that it is out of registers, and its code is very long."""


@dataclass(frozen=True, kw_only=True)
class ChooseSchedulesPass(ModulePass):
    """Writes an `xgpu.schedule` on the main op of each dispatch.

    One that is there stays. It is checked against the chip, and what it leaves open is filled in.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    """

    name = "xgpu-choose-schedules"

    chip: str = "sm_80"
    allow_tf32: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        for function in dispatch_functions(op):
            root = (dispatch := dispatch_in(function)).root
            given = root.schedule
            try:
                schedule = (
                    self._completed(dispatch, given, chip)
                    if given
                    else candidates(dispatch, chip, self.allow_tf32)[0]
                )
            except Unsupported as cause:
                message = f"cannot carry out the schedule on {chip.name}: {cause}"
                raise LocatedError.at(root.op, message) from None
            root.op.attributes[SCHEDULE] = ScheduleAttr(schedule)
            if given != schedule or NOTES not in function.attributes:
                is_given = given is not None
                notes = notes_on(dispatch, schedule, chip, self.allow_tf32, is_given=is_given)
                set_notes(function, notes)

    def _completed(self, dispatch: Dispatch, schedule: Schedule, chip: Chip) -> Schedule:
        root, tile, counts = dispatch.root, schedule.tile, schedule.subgroups
        if len(tile) != (loops := len(root.extents)) or len(counts) not in (0, 1, loops):
            raise Unsupported(f"the op has {loops} loops, and each list needs a number for each")
        if (threads := prod(counts) * chip.subgroup_size) > chip.max_threads:
            raise Unsupported(
                f"it has {threads} threads, and a workgroup at most {chip.max_threads}"
            )
        if (schedule.stages or 1) > MAX_STAGES:
            raise Unsupported(f"a loop has at most {MAX_STAGES} stages")
        if dispatch.attention:
            return attention.checked(dispatch.attention, schedule, chip)
        if root.reductions and not combiners_of(root) and any(tile[x] > 1 for x in root.reductions):
            raise Unsupported(
                "the op's iterations must run in order, so its reductions need tiles of 1"
            )
        if any(tile[loop] < root.points([loop]) for loop in dispatch.whole_loops(root)):
            raise Unsupported("the ops of the dispatch share rows, so the tile must cover those")
        held = prod(
            tile[x] for x in (root.parallel if products.is_tiled(dispatch, tile) else root.loops)
        )
        if (each := held // (threads if counts else chip.max_threads)) > _MOST_ELEMENTS:
            raise Unsupported(
                f"each thread holds {each} elements, and at most {_MOST_ELEMENTS} fit"
            )
        is_product = products.is_tiled(dispatch, tile)
        if is_product and chip.has_tma:
            asks_for_it = schedule.cluster is not None or schedule.persistent is not None
            if hopper.uses_wgmma(schedule) or (asks_for_it and not schedule.instruction):
                return hopper.completed(dispatch, schedule, chip, self.allow_tf32)
            if not (schedule.instruction or counts[1:]):
                with suppress(Unsupported):
                    return hopper.completed(dispatch, schedule, chip, self.allow_tf32)
        if (schedule.cluster or 1) > 1 or schedule.persistent:
            raise Unsupported("only a product on wgmma has clusters and persistent workgroups")
        if dispatch.product and is_product:
            return products.completed(dispatch.product, schedule, chip, self.allow_tf32)
        return schedule


def dispatch_in(function: FuncOp) -> Dispatch:
    if (
        len(function.body.blocks) != 1
        or (dispatch := Dispatch.in_block(function.body.block)) is None
    ):
        raise LocatedError.at(function, "the ops of this dispatch cannot be one kernel")
    return dispatch


def candidates(dispatch: Dispatch, chip: Chip, allow_tf32: bool) -> list[Schedule]:
    """The schedules worth timing, with the best guess first."""
    if dispatch.attention:
        return attention.candidates(dispatch.attention, chip, allow_tf32)
    if dispatch.product:
        found = products.candidates(dispatch.product, chip, allow_tf32)
        with suppress(Unsupported):
            return (
                [*hopper.candidates(dispatch, chip, allow_tf32), *found] if chip.has_tma else found
            )
        return found
    return tiles.candidates(dispatch, chip)
