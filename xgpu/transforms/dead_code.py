"""Erases what a rewrite left unused. Unlike xDSL's `dce`, it sees reads and carried vectors."""

from collections.abc import Iterator
from itertools import islice
from typing import cast

from xdsl.dialects import affine, scf, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, OpResult, SSAValue, Use
from xdsl.traits import IsolatedFromAbove
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from xgpu.analysis.carried_values import CarriedValues, Slot
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.transfers import READS
from xgpu.dialects.vector import MaskOp
from xgpu.transforms.carried_values import Carried, set_carried

_NEEDED_ONLY_FOR_CONTENTS = (scf.ForOp, scf.IfOp, affine.ForOp, MaskOp)
_WITHOUT_WRITES = (*READS, vector.CreateMaskOp)
"""xDSL does not mark these as free to erase."""


def erase_dead_code(root: Operation) -> None:
    """Erases the ops and carried vectors in `root` on which nothing with an effect depends."""
    ops, carried = list(root.walk()), CarriedValues(root)
    needed, live = _reach(root, ops, carried)

    for channel in carried.channels:
        slots = [Slot(channel, place) for place in range(channel.width)]
        kept = [each for each in slots if not _is_vector(each.received[0]) or each in live]
        if len(kept) < len(slots):
            set_carried(channel, [Carried(slot.sent, slot.received) for slot in kept])
    for op in reversed(ops):
        if op not in needed:
            op.detach()
            op.drop_all_references()


def function_of(op: Operation) -> Operation:
    """The nearest op, in or around this one, that uses no value from outside: a root to sweep."""
    while not op.has_trait(IsolatedFromAbove, value_if_unregistered=False) and (
        parent := op.parent_op()
    ):
        op = parent
    return op


def _reach(
    root: Operation, all_ops: list[Operation], carried: CarriedValues
) -> tuple[set[Operation], set[Slot]]:
    """The ops and slots on which the effects depend."""
    needed, live = set[Operation](), set[Slot]()
    # From the end, an op is mostly found to be needed before anyone asks whether it has an effect.
    effects = (op for op in reversed(all_ops) if op not in needed and not _is_removable(op))
    ops, values = [root], list[SSAValue]()
    while ops or values or (ops := list(islice(effects, 1))):
        if values:
            if (slot := carried.slot_of(value := values.pop())) is None:
                if isinstance(value, OpResult):
                    ops.append(value.op)
            elif slot not in live:
                live.add(slot)
                values += slot.sent
                ops.append(slot.channel.op)
        elif (op := ops.pop()) not in needed:
            needed.add(op)
            if op is not root and (parent := op.parent_op()) not in needed:
                ops.append(cast(Operation, parent))
            for region in op.regions:
                ops += filter(None, (block.last_op for block in region.blocks))
            values += _used_in_place(op, carried) if carried.is_sender(op) else op.operands
    return needed, live


def _used_in_place(sender: Operation, carried: CarriedValues) -> Iterator[SSAValue]:
    """Its operands, but for the vectors that it only passes on."""
    for index, operand in enumerate(sender.operands):
        if not (_is_vector(operand) and carried.slot_fed_by(Use(sender, index))):
            yield operand


def _is_vector(value: SSAValue) -> bool:
    return isinstance(value.type, VectorType)


def _is_removable(op: Operation) -> bool:
    """Whether it may go if no op that stays uses it, is inside it, or is ended by it."""
    if op.regions:
        return isinstance(op, _NEEDED_ONLY_FOR_CONTENTS) and all(map(_is_vector, op.results))
    if not op.results:
        return op.next_op is None and isinstance(op.parent_op(), _NEEDED_ONLY_FOR_CONTENTS)
    return isinstance(op, _WITHOUT_WRITES) or is_elementwise(op) or would_be_trivially_dead(op)
