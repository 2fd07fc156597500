"""Erases what a rewrite left unused. Unlike xDSL's `dce`, it sees reads and carried vectors."""

from collections.abc import Iterable, Iterator

from xdsl.dialects import affine, scf, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, OpResult, SSAValue, Use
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
    needed, live = _reach(root, [op for op in ops if not _is_removable(op)], carried)

    for channel in carried.channels:
        slots = [Slot(channel, place) for place in range(channel.width)]
        kept = [each for each in slots if not _is_vector(each.received[0]) or each in live]
        if len(kept) < len(slots):
            set_carried(channel, [Carried(slot.sent, slot.received) for slot in kept])
    for op in reversed(ops):
        if op not in needed:
            op.detach()
            op.drop_all_references()


def _reach(
    root: Operation, effects: list[Operation], carried: CarriedValues
) -> tuple[set[Operation], set[Slot]]:
    """The ops and slots on which the effects depend."""
    needed, live, kept = set[Operation](), set[Slot](), [root, *effects]

    def sources(values: Iterable[SSAValue]) -> Iterator[Operation]:
        pending = list(values)
        for value in pending:  # The list grows as it is read.
            if (slot := carried.slot_of(value)) is None:
                if isinstance(value, OpResult):
                    yield value.op
            elif slot not in live:
                live.add(slot)
                pending += slot.sent
                yield slot.channel.op

    while kept:
        if (op := kept.pop()) in needed:
            continue
        needed.add(op)
        if op is not root and (parent := op.parent_op()):
            kept.append(parent)
        if op.regions:
            kept += (block.last_op for r in op.regions for block in r.blocks if block.last_op)
        kept += sources(
            operand
            for index, operand in enumerate(op.operands)
            if not (_is_vector(operand) and carried.slot_fed_by(Use(op, index)))
        )
    return needed, live


def _is_vector(value: SSAValue) -> bool:
    return isinstance(value.type, VectorType)


def _is_removable(op: Operation) -> bool:
    """Whether it may go if no op that stays uses it, is inside it, or is ended by it."""
    if op.regions:
        return isinstance(op, _NEEDED_ONLY_FOR_CONTENTS) and all(map(_is_vector, op.results))
    if op.next_op is None and isinstance(op.parent_op(), _NEEDED_ONLY_FOR_CONTENTS):
        return True
    if not op.results:
        return False
    return isinstance(op, _WITHOUT_WRITES) or is_elementwise(op) or would_be_trivially_dead(op)
