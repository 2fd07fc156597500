"""Carries out a plan. Each new op goes where the op that it stands for is, so no access moves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove

from xgpu.analysis.carried_values import Slot
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.insertions import insertion_of
from xgpu.analysis.places import Tiling
from xgpu.analysis.transfers import READS, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.windows import view_of
from xgpu.conversions.vector_to_gpu.pieces import Carry, Piece, Step
from xgpu.conversions.vector_to_gpu.planner import Plan
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Role
from xgpu.transforms.carried_values import Carried, set_carried
from xgpu.transforms.dead_code import erase_dead_code
from xgpu.transforms.subgroup_barriers import order_tiles
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.signatures import new_value


def carry_out(plan: Plan, flow: ValueFlow, chip: Chip | None) -> None:
    order_tiles(flow, _tiles(plan), chip and chip.vendor)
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


def _tiles(plan: Plan) -> dict[Operation, Tiling | None]:
    """The transfers that the lanes will share."""
    loads = (
        (x.op, piece) for piece, x in plan.steps.items() if isinstance(x.op, READS) and not x.inputs
    )
    tiles: dict[Operation, Tiling | None] = {}
    for op, piece in chain(loads, ((store.op, store.inputs[0]) for store in plan.stores)):
        tiling = _tiling(op, piece) if piece.fragment.role is Role.C else None
        tiles[op] = tiling if tiles.get(op, tiling) == tiling else None
    # Beside its fragments, every lane still reads all of a vector that has other users.
    accumulators = [op for op, tiling in tiles.items() if tiling and op.results]
    return tiles | dict.fromkeys(_staying(accumulators, plan))


def _tiling(transfer: Operation, piece: Piece) -> Tiling | None:
    window, shape = transfer_of(transfer).view.pull(piece.window), piece.fragment.shape
    match window.axes:
        case int(rows), int(cols) if (
            window.origin[rows] % shape[0] == window.origin[cols] % shape[1] == 0
        ):
            return Tiling(piece.fragment, shape, (rows, cols))
        case _:
            return None


def _staying(reads: Sequence[Operation], plan: Plan) -> Iterator[Operation]:
    """Those whose vectors may reach an op that is not converted."""
    groups = chain.from_iterable(plan.converted.values())
    ends = {matmul.op for group in groups for matmul in group.matmuls}
    ends |= {inner for op in ends if op.regions for inner in op.walk()}
    ends |= {store.op for store in plan.stores}
    stays: dict[SSAValue, bool] = {}
    for read in reads:
        reached, escapes = list[SSAValue](read.results), False
        seen = set(reached)
        for use in (use for value in reached for use in value.uses):  # The list grows.
            user, onward = use.operation, ()
            if slot := plan.carried.slot_fed_by(use):
                onward = slot.received
            elif user not in ends:
                onward = user.results
                escapes |= not (is_elementwise(user) or view_of(user) or insertion_of(user))
            escapes |= any(map(stays.get, onward))
            reached += (each for each in onward if each not in seen and each not in stays)
            seen.update(onward)
        stays |= dict.fromkeys(reached, escapes)
        if escapes:
            yield read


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
