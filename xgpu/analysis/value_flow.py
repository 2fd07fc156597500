"""Which values become which others through loops, branches, calls and returns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from xdsl.ir import Operation, SSAValue, Use
from xdsl.traits import IsTerminator

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.launches import CALLS, Launches, callee_of


class ValueFlow:
    """Of `root`, which must not change meanwhile."""

    def __init__(self, root: Operation):
        self.root = root
        self.carried = CarriedValues(root)
        self.launches = Launches(root)

    def sent_to(self, value: SSAValue) -> Sequence[SSAValue]:
        """What it may be given. Nothing, if it is computed or comes from outside."""
        slot = self.carried.slot_of(value)
        return slot.sent if slot else self._sent_by_jumps.get(value, ())

    def receivers_of(self, use: Use) -> Sequence[SSAValue]:
        slot = self.carried.slot_fed_by(use)
        return slot.received if slot else self._jumps_to.get((use.operation, use.index), ())

    @cached_property
    def _jumps_to(self) -> dict[tuple[Operation, int], Sequence[SSAValue]]:
        return {(op, index): to for op in self.root.walk() for index, to in self._passed_by(op)}

    @cached_property
    def _sent_by_jumps(self) -> dict[SSAValue, list[SSAValue]]:
        sent = defaultdict[SSAValue, list[SSAValue]](list)
        for (op, index), receivers in self._jumps_to.items():
            for receiver in receivers:
                sent[receiver].append(op.operands[index])
        return sent

    def _passed_by(self, op: Operation) -> Iterator[tuple[int, Sequence[SSAValue]]]:
        """Each operand that a call, branch or return passes on, and what it becomes."""
        if op.successors or op.name in CALLS:
            callee = callee_of(op)
            blocks = [callee.regions[0].blocks[0]] if callee else op.successors
            arguments = [[arg] for block in blocks for arg in block.args]
            first = 0 if callee else len(op.operands) - len(arguments)
            yield from enumerate(arguments, first) if first >= 0 else ()
        elif op.operands and op.next_op is None and op.has_trait(IsTerminator):
            calls = self.launches.calls_of(op.parent_op())
            yield from enumerate(zip(*(call.results for call in calls), strict=True))
