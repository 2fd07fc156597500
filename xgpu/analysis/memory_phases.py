"""Which ops touch one buffer with no barrier between them.

There a lane may read back its own write, and so read something else than its neighbours do.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType
from xdsl.ir import Operation, SSAValue, Use
from xdsl.utils.disjoint_set import IntDisjointSet

from xgpu.analysis.barriers import orders_subgroup
from xgpu.analysis.launches import callee_of
from xgpu.analysis.value_flow import ValueFlow

_READ_NO_ELEMENT = ("memref.dim", "memref.rank")
_NAMED_MEMORY = ("memref.get_global", "gpu.dynamic_shared_memory")


class MemoryPhases:
    """A phase is code with no barrier in it. Phases and buffers that may meet count as one."""

    def __init__(self, flow: ValueFlow):
        self._flow, self._code = flow, set(flow.launches.code)
        self._sets = IntDisjointSet(size=0)
        self._numbers = defaultdict[Hashable, int](self._sets.add)
        self._phases: dict[Operation, Hashable] = {}
        for code in flow.launches.code:
            is_straight = len(code.regions[0].blocks) == 1
            self._follow(code, code, (code, "end") if is_straight else code)
        self._accesses = defaultdict[tuple[int, int], list[Operation]](list)
        for op in self._phases:
            for buffer in buffers_of(op):
                self._accesses[self._place(op, buffer)].append(op)

    def take_accesses(self, op: Operation, buffer: SSAValue) -> Sequence[Operation]:
        """The ops that touch the buffer in the op's phase. They are handed out only once."""
        return self._accesses.pop(self._place(op, buffer), ()) if op in self._phases else ()

    def _follow(self, owner: Operation, start: Hashable, end: Hashable) -> None:
        for block in (block for region in owner.regions for block in region.blocks):
            phase = start
            for op in block.ops:
                self._note(op, phase)
                if orders_subgroup(op):
                    phase = op
                elif callee := callee_of(op):
                    self._join(phase, callee)
                    phase = (callee, "end") if len(callee.regions[0].blocks) == 1 else callee
                elif op.regions and op not in self._code:
                    self._follow(op, phase, phase)
            self._join(phase, end)

    def _note(self, op: Operation, phase: Hashable) -> None:
        views = list(filter(_is_buffer, op.results))
        for view in views if op.name in _NAMED_MEMORY else ():
            self._join(view, (op.name, op.get_attr_or_prop("name")))
        for index, buffer in enumerate(op.operands):
            if not _is_buffer(buffer):
                continue
            if junction := self._flow.junction_fed_by(Use(op, index)):
                for receiver in junction.received if junction not in self._numbers else ():
                    self._join(receiver, junction)
                self._join(buffer, junction)
            elif views:
                self._join(buffer, views[0])
            elif op.name not in _READ_NO_ELEMENT:
                self._phases[op] = phase

    def _join(self, a: Hashable, b: Hashable) -> None:
        self._sets.union(self._numbers[a], self._numbers[b])

    def _place(self, op: Operation, buffer: SSAValue) -> tuple[int, int]:
        return self._sets[self._numbers[self._phases[op]]], self._sets[self._numbers[buffer]]


def buffers_of(op: Operation) -> Iterator[SSAValue]:
    return filter(_is_buffer, op.operands)


def _is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType | UnrankedMemRefType)
