"""Which values become which others through loops, branches, calls and returns."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.ir import Operation, SSAValue, Use

from xgpu.analysis.carried_values import CarriedValues, Slot
from xgpu.analysis.launches import CALLS, Launches, callee_of

RETURNS = ("func.return", "gpu.return", "llvm.return")
BRANCHES = ("cf.br", "cf.cond_br", "cf.switch", "llvm.br", "llvm.cond_br")


@dataclass(frozen=True, eq=False)
class Jumps:
    """An argument of a block, or one result of a function in all of its calls."""

    sent: list[SSAValue] = field(default_factory=list[SSAValue])
    received: list[SSAValue] = field(default_factory=list[SSAValue])


Junction = Slot | Jumps
"""Each value in its `received` may be any in its `sent`. To stay linear, join those just once."""


class ValueFlow:
    """Of the module in or around `root`, which must not change meanwhile.

    A pass that changes no call and no launch may go on with it after `carried.update`.
    """

    def __init__(self, root: Operation):
        self.root = root
        self.launches = Launches(root)

    @cached_property
    def carried(self) -> CarriedValues:
        return CarriedValues(self.launches.module)

    def junction_of(self, value: SSAValue) -> Junction | None:
        """None, if the value is computed or comes only from outside."""
        return self.carried.slot_of(value) or self._received.get(value)

    def junction_fed_by(self, use: Use) -> Junction | None:
        return self.carried.slot_fed_by(use) or self._fed.get((use.operation, use.index))

    @cached_property
    def _fed(self) -> dict[tuple[Operation, int], Jumps]:
        junctions = defaultdict[Hashable, Jumps](Jumps)
        fed: dict[tuple[Operation, int], Jumps] = {}
        for op in self.launches.ops:
            for index, argument in _arguments_passed_by(op):
                junction = fed[op, index] = junctions[argument]
                junction.sent.append(op.operands[index])
                junction.received[:] = [argument]
            if op.name in RETURNS and (calls := self.launches.calls_of(op.parent_op())):
                for index, operand in enumerate(op.operands):
                    junction = fed[op, index] = junctions[op.parent_op(), index]
                    junction.sent.append(operand)
                    if not junction.received:
                        junction.received.extend(call.results[index] for call in calls)
        return fed

    @cached_property
    def _received(self) -> dict[SSAValue, Jumps]:
        return {value: each for each in set(self._fed.values()) for value in each.received}


def _arguments_passed_by(op: Operation) -> Iterator[tuple[int, SSAValue]]:
    """The place of each operand that a call or a branch passes on, and what it becomes."""
    if op.name in BRANCHES:
        arguments = [arg for block in op.successors for arg in block.args]
        yield from enumerate(arguments, len(op.operands) - len(arguments))
    elif op.name in CALLS and (callee := callee_of(op)):
        yield from enumerate(callee.regions[0].blocks[0].args[: len(op.operands)])
