"""The values that loops and branches carry into, around and out of their regions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, SSAValue, Use

from xgpu.xdsl_extras.signatures import values_of


@dataclass(frozen=True, eq=False)
class Channel:
    """A list of values that senders pass as last operands and receivers get as last values."""

    op: Operation
    width: int
    senders: Sequence[Operation]
    receivers: Sequence[Block | Operation]


class Slot(NamedTuple):
    """One place in a channel. All that is sent or received there has the same type."""

    channel: Channel
    place: int

    @property
    def sent(self) -> list[SSAValue]:
        return [op.operands[self.place - self.channel.width] for op in self.channel.senders]

    @property
    def received(self) -> list[SSAValue]:
        return [values_of(each)[self.place - self.channel.width] for each in self.channel.receivers]


class CarriedValues:
    """The slots of all loops and branches in `root`, until their signatures change."""

    def __init__(self, root: Operation):
        self._channels: dict[Operation, list[Channel]] = {}
        self._sent_by: dict[Operation, Channel] = {}
        self._received: dict[SSAValue, Slot] = {}
        self.update(root)

    def update(self, part: Operation) -> None:
        """Reads a part of `root` anew, whose loops and branches have changed."""
        found = {op: list(_channels(op)) for op in part.walk() if op.regions}
        channels = list(chain.from_iterable(found.values()))
        slots = (Slot(each, place) for each in channels for place in range(each.width))
        self._channels |= found
        self._sent_by |= {op: channel for channel in channels for op in channel.senders}
        self._received |= {value: slot for slot in slots for value in slot.received}

    @property
    def channels(self) -> Iterator[Channel]:
        return chain.from_iterable(self._channels.values())

    def slot_of(self, value: SSAValue) -> Slot | None:
        return self._received.get(value)

    def is_sender(self, op: Operation) -> bool:
        return op in self._sent_by

    def slot_fed_by(self, use: Use) -> Slot | None:
        if (channel := self._sent_by.get(use.operation)) is None:
            return None
        place = use.index - (len(use.operation.operands) - channel.width)
        return Slot(channel, place) if place >= 0 else None


def _channels(op: Operation) -> Iterator[Channel]:
    blocks = [block for region in op.regions for block in region.blocks]
    ends = [block.last_op for block in blocks if block.last_op is not None]
    if isinstance(op, scf.ForOp | affine.ForOp):
        yield Channel(op, len(op.results), [op, *ends], [*blocks, op])
    elif isinstance(op, scf.IfOp | affine.IfOp | scf.IndexSwitchOp | scf.ExecuteRegionOp):
        yields = [end for end in ends if isinstance(end, scf.YieldOp | affine.YieldOp)]
        yield Channel(op, len(op.results), yields, [op])
    elif isinstance(op, scf.WhileOp):
        (before, after), (condition, again) = blocks, ends
        yield Channel(op, len(before.args), [op, again], [before])
        yield Channel(op, len(op.results), [condition], [after, op])
