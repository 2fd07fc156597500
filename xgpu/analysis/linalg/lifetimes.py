"""When a program last needs each tensor, and when it touches each buffer."""

from bisect import bisect_right
from collections import defaultdict
from math import inf
from typing import cast

from xdsl.dialects import scf, tensor
from xdsl.ir import Block, Operation, OpResult, SSAValue

from xgpu.analysis.linalg.accesses import Memory, accesses_of
from xgpu.analysis.linalg.programs import has_host_regions, host_ops, is_tensor

RESHAPES = (tensor.CastOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp)
VIEWS = (*RESHAPES, tensor.ExtractSliceOp)

_ALL = "all memory"


class Lifetimes:
    """Times are places in the order of the text. An op that is new has none."""

    def __init__(self, function: Operation):
        ops = list(host_ops(function))
        self.time = {op: place for place, op in enumerate(ops)}
        self._ends = dict(self.time)
        for op in reversed(ops):
            parent = cast(Operation, op.parent_op())
            self._ends[parent] = max(self._ends.get(parent, 0), self._ends[op])
        self._sources: dict[SSAValue, SSAValue] = {}
        self._last_uses: dict[SSAValue, float] = {}
        self._accesses = defaultdict[tuple[Memory, bool], list[int]](list)
        for op in ops:
            if isinstance(op, VIEWS):
                self._sources[op.results[0]] = self.source_of(op.operands[0])
            for inner in [op] if has_host_regions(op) else op.walk():
                for value in map(self.source_of, filter(is_tensor, inner.operands)):
                    self._last_uses[value] = max(self.last_use(value), self._until(op, value))
                for memory, writes in accesses_of(inner):
                    for key in {(x, y) for x in (memory, _ALL) for y in (writes, False)}:
                        self._accesses[key].append(self.time[op])

    def source_of(self, value: SSAValue) -> SSAValue:
        """The tensor that it is a view of, or itself."""
        return self._sources.get(value, value)

    def last_use(self, source: SSAValue) -> float:
        """Of it or any view of it."""
        return self._last_uses.get(source, -1)

    def is_touched(self, memory: Memory, after: float, until: float, *, written: bool) -> bool:
        for each in [_ALL] if memory is None else [memory, None]:
            times = self._accesses.get((each, written), ())
            if bisect_right(times, after) < bisect_right(times, until):
                return True
        return False

    def _until(self, user: Operation, value: SSAValue) -> float:
        """A use in a loop comes again in each iteration."""
        home = value.op.parent if isinstance(value, OpResult) else cast(Block, value.owner)
        until, op = self.time[user], user
        if home is None or user.is_ancestor(home):
            return until
        while op.parent is not home:
            if op.parent_region() is home.parent:
                return inf
            op = cast(Operation, op.parent_op())
            if not isinstance(op, scf.IfOp | scf.IndexSwitchOp):
                until = self._ends[op] + 0.5
        return until
