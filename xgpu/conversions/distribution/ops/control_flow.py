"""Loops and branches. They carry a value for each piece, and are changed in place."""

from collections import defaultdict
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.carried_values import Slot
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Piece, Step
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.transforms.carried_values import Carried, set_carried
from xgpu.xdsl_extras.signatures import new_value


class _Carrying(NamedTuple):
    slot: Slot
    type: Attribute


def carry(analysis: Analysis, slot: Slot, piece: Piece) -> Step:
    op = slot.channel.op
    for sender in slot.channel.senders:
        analysis.require_uniform(sender)
    sent = [piece._replace(value=each) for each in slot.sent]
    return Step(
        DistributeCarried, op, sent, _Carrying(slot, analysis.backend.type_of(op, piece.fragment))
    )


class DistributeCarried(DistributionPattern[Operation]):
    def declare(self, piece: Piece, step: Step) -> SSAValue:
        """Makes the arguments and results that will carry it."""
        slot, type = step.choice
        for old, receiver in zip(slot.received, slot.channel.receivers, strict=True):
            new = self.distribution.values[piece._replace(value=old)] = new_value(receiver, type)
            new.name_hint = old.name_hint
        return self.distribution.values[piece]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        value_of = self.distribution.value_of
        added = defaultdict[Slot, dict[SSAValue, Carried]](dict)
        for piece, step in self.distribution.take_work(op, type(self)):
            assert piece is not None
            value_of(piece)  # Declares it, if the body never asked for it.
            slot = step.choice.slot
            received = [value_of(piece._replace(value=each)) for each in slot.received]
            if received[0] not in added[slot]:
                added[slot][received[0]] = Carried(
                    [value_of(each) for each in step.inputs], received
                )
        for channel in dict.fromkeys(slot.channel for slot in added):
            carried: list[Carried] = []
            for slot in (Slot(channel, place) for place in range(channel.width)):
                carried += [Carried(slot.sent, slot.received), *added.get(slot, {}).values()]
            set_carried(channel, carried)
