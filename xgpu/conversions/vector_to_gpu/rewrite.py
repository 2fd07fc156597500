"""Carries out a plan. Each new op goes where the op that it stands for is, so no access moves."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove

from xgpu.analysis.carried_values import Slot
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.vector_to_gpu.lane_backend import LaneBackend
from xgpu.conversions.vector_to_gpu.lane_order import lacking_barriers
from xgpu.conversions.vector_to_gpu.pieces import Carry, Piece, Step
from xgpu.conversions.vector_to_gpu.planner import Plan
from xgpu.hardware.chips import Chip
from xgpu.transforms.carried_values import Carried, set_carried
from xgpu.transforms.dead_code import erase_dead_code
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.signatures import new_value


def carry_out(plan: Plan, flow: ValueFlow, chip: Chip | None) -> None:
    for backend, groups in plan.converted.items():
        for op in lacking_barriers(flow.root, groups) if isinstance(backend, LaneBackend) else ():
            Rewriter.insert_op(subgroup_barrier(chip and chip.vendor), InsertPoint.before(op))
    groups = chain.from_iterable(plan.converted.values())
    functions = dict.fromkeys(_function_of(group.matmuls[0].op) for group in groups)
    values: dict[Piece, SSAValue] = {}
    slots = _add_carried_values(plan, values)

    for store in plan.stores:
        _make(store.inputs, plan, values)
        _emit(store, values)
    for step, _ in chain.from_iterable(slots.values()):
        _make(step.inputs, plan, values)

    for channel in dict.fromkeys(slot.channel for slot in slots):
        carried: list[Carried] = []
        for slot in (Slot(channel, place) for place in range(channel.width)):
            carried.append(Carried(slot.sent, slot.received))
            for step, received in slots.get(slot, ()):
                carried.append(Carried([values[piece] for piece in step.inputs], received))
        set_carried(channel, carried)

    for write in dict.fromkeys(store.op for store in plan.stores):
        Rewriter.erase_op(write)
    for function in functions:
        erase_dead_code(function)


def _add_carried_values(
    plan: Plan, values: dict[Piece, SSAValue]
) -> dict[Slot, list[tuple[Step, list[SSAValue]]]]:
    """Makes the arguments and results that carry fragments, so that ops can already use them."""
    slots: defaultdict[Slot, list[tuple[Step, list[SSAValue]]]] = defaultdict(list)
    for piece, step in plan.steps.items():
        if isinstance(step.build, Carry) and piece not in values:
            slot = plan.carried.slot_of(piece.value)
            assert slot is not None
            received = [new_value(receiver, step.build.type) for receiver in slot.channel.receivers]
            for old, new in zip(slot.received, received, strict=True):
                new.name_hint = old.name_hint
                values[piece._replace(value=old)] = new
            slots[slot].append((step, received))
    return slots


def _make(pieces: Sequence[Piece], plan: Plan, values: dict[Piece, SSAValue]) -> None:
    """Emits the pieces, each after its inputs. A step is dropped once done, to save memory."""
    pending: list[tuple[Piece, Step | None]] = [(piece, None) for piece in reversed(pieces)]
    while pending:
        piece, step = pending.pop()
        if step is not None:
            value = _emit(step, values)
            assert value is not None
            value.name_hint = value.name_hint or piece.value.name_hint
            values[piece] = value
        elif piece not in values:
            step = plan.steps.pop(piece)
            pending += [(piece, step), *((input, None) for input in reversed(step.inputs))]


def _emit(step: Step, values: dict[Piece, SSAValue]) -> SSAValue | None:
    assert not isinstance(step.build, Carry)
    builder = Builder(
        InsertPoint.before(step.op),
        operation_insertion_handler=[lambda op: inherit_span(op, step.op)],
    )
    return step.build(builder, [values[piece] for piece in step.inputs])


def _function_of(op: Operation) -> Operation:
    while not op.has_trait(IsolatedFromAbove, value_if_unregistered=False) and (
        parent := op.parent_op()
    ):
        op = parent
    return op
