"""Between which ops of a kernel the contents of a workgroup buffer matter."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation
from xdsl.traits import IsTerminator

from xgpu.analysis.aliasing import MEMREFS, is_view
from xgpu.analysis.barriers import orders_workgroup
from xgpu.analysis.launches import CALLS
from xgpu.analysis.memory_effects import ASYNC_COPY, ASYNC_WAIT

_ASYNC_COPIES = (ASYNC_COPY, "tile.copy")
_COMMIT = "nvgpu.device_async_create_group"
_LOSE_TRACK = (
    *CALLS,
    *("func.call_indirect", "builtin.unrealized_conversion_cast"),
    "memref.extract_aligned_pointer_as_index",
)


class LiveRange(NamedTuple):
    """Ops of one block, which all threads run. A barrier can go before `first`."""

    first: Operation
    start: int
    end: int


class LiveRanges:
    """Of a kernel with one block. `start` and `end` number its ops in the order of the text."""

    def __init__(self, body: Block):
        self._body = body
        self.start: dict[Operation, int] = {}
        self.end: dict[Operation, int] = {}
        """The number of the last op in its regions."""
        self._number(body)
        # All threads reach a block that has a barrier, or the kernel would hang.
        self._collective = {body, *(op.parent for op in self.start if is_barrier(op))}
        self._commits = [op for op in self.start if op.name == _COMMIT]
        self._waits = list(filter(_waits_for_all, self.start))

    @property
    def whole(self) -> LiveRange:
        return LiveRange(cast(Operation, self._body.first_op), 0, len(self.start))

    def of(self, allocation: Operation) -> LiveRange:
        """A use in a loop lasts for the whole loop, unless each iteration allocates anew."""
        users = list(_users(allocation))
        frees = [op for op in users if isinstance(op, memref.DeallocOp)]
        users = [op for op in users if not isinstance(op, memref.DeallocOp)]
        landings = [self._landing(op, frees) for op in users if op.name in _ASYNC_COPIES]
        if any(map(_loses_track, users)) or None in landings:
            return self.whole
        users = [*users, *filter(None, landings)] or [allocation]
        block = cast(Block, allocation.parent)
        while block not in self._collective or not all(map(block.is_ancestor, users)):
            block = cast(Block, block.parent_block())
        ops = [cast(Operation, block.find_ancestor_op_in_block(op)) for op in users]
        first = min(ops, key=self.start.__getitem__)
        return LiveRange(first, self.start[first], max(map(self.end.__getitem__, ops)))

    def _landing(self, copy: Operation, frees: Sequence[Operation]) -> Operation | None:
        """An op by which the copy is complete. To free a buffer promises that."""
        commit = self._next_after(copy, self._commits)
        op = (commit and self._next_after(commit, self._waits)) or self._next_after(copy, frees)
        while isinstance(op, memref.DeallocOp | gpu.BarrierOp):  # They complete no copy.
            op = op.prev_op
        return op

    def _next_after(self, op: Operation, candidates: Sequence[Operation]) -> Operation | None:
        """The first that is sure to run after the op."""
        later = (each for each in candidates if self.start[each] > self.start[op])
        return next((each for each in later if cast(Block, each.parent).is_ancestor(op)), None)

    def _number(self, block: Block) -> None:
        for op in block.ops:
            self.start[op] = len(self.start)
            for region in op.regions:
                for inner in region.blocks:
                    self._number(inner)
            self.end[op] = len(self.start) - 1


def is_barrier(op: Operation) -> bool:
    """One of the whole workgroup, in structured control flow."""
    region = op.parent_region() if orders_workgroup(op) else None
    return region is not None and region.first_block is region.last_block


def _users(allocation: Operation) -> Iterator[Operation]:
    """Of the buffer and of its views."""
    values = list(allocation.results)
    for use in (use for value in values for use in value.uses):  # The list grows.
        op = use.operation
        if op.results and use.index == 0 and _is_memref_view(op):
            values.append(op.results[0])
        elif not isinstance(op, memref.DimOp):
            yield op


def _is_memref_view(op: Operation) -> bool:
    return isinstance(op.results[0].type, MEMREFS) and is_view(op.results[0])


def _loses_track(op: Operation) -> bool:
    """Whether other ops may reach the buffer through this one."""
    return (
        op.name in _LOSE_TRACK
        or any(isinstance(type, MEMREFS) for type in op.result_types)
        or (isinstance(op, memref.StoreOp) and isinstance(op.value.type, MEMREFS))
        or (bool(op.regions) and op.dialect_name() != "linalg")
        or op.has_trait(IsTerminator)
    )


def _waits_for_all(op: Operation) -> bool:
    groups = op.properties.get("numGroups")
    return op.name == ASYNC_WAIT and not (isinstance(groups, IntegerAttr) and groups.value.data)
