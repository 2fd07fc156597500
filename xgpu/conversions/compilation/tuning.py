"""The ops of a function that `xgpu tune` can give a schedule, and the schedules worth timing."""

from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr, ModuleOp
from xdsl.ir import Operation

from xgpu.analysis.linalg.programs import dispatch_functions
from xgpu.conversions.compilation.entry import extracted, find_function
from xgpu.dialects.linalg import StructuredView
from xgpu.dialects.tile import SCHEDULE, Schedule, ScheduleAttr
from xgpu.hardware.chips import chip_named
from xgpu.transforms.linalg.pipeline import dispatch_passes
from xgpu.transforms.linalg.splitting import SplitReductionsPass
from xgpu.transforms.planning.choice import candidates, dispatch_in
from xgpu.xdsl_extras.definition.op_extension import widen

_PLACE = "xgpu.place_in_source"


def candidate_schedules(
    module: ModuleOp, chip: str, *, entry: str | None = None, allow_tf32: bool = False
) -> dict[Operation, list[Schedule]]:
    """For each reduction that decides the tiles of a kernel, with the default first."""
    ops, copy = list(module.walk()), module.clone()
    for place, op in enumerate(copy.walk()):
        if (view := StructuredView.of(op)) and view.reduction_loops:
            op.attributes[_PLACE] = IntAttr(place)
    program, target = extracted(find_function(copy, entry)), chip_named(chip)
    for step in dispatch_passes(program, target):
        if not isinstance(step, SplitReductionsPass):  # An op with a schedule stays whole.
            step.apply(Context(), program)
    found: dict[Operation, list[Schedule]] = {}
    for dispatch in map(dispatch_in, dispatch_functions(program)):
        if isinstance(place := dispatch.root.op.attributes.get(_PLACE), IntAttr):
            view = StructuredView.of(op := ops[place.data])
            # A schedule would keep an op's loops from being merged, and its rows from being shared.
            if view and len(view.iterators) == len(dispatch.root.extents) and not dispatch.whole:
                found.setdefault(op, candidates(dispatch, target, allow_tf32))
    return found


def set_schedule(op: Operation, schedule: Schedule) -> None:
    """It takes the place of any configuration that the op has, IREE's too."""
    widen(op)  # Some stock ops do not print their attributes.
    op.attributes[SCHEDULE] = ScheduleAttr(schedule)
