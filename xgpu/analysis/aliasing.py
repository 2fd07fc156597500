"""Which memrefs may share memory.

Each memref is a view of a *source*. A source is an allocation, or stands for others: an argument
that the module passes, a carried value, a choice. Sources that may stand for each other form a
*family*. The arguments of code that the module never calls count as allocations: that they do not
overlap is their caller's promise.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, cast

from xdsl.dialects import arith, gpu, memref
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from xgpu.analysis.launches import code_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.xdsl_extras.symbols import lookup_nearest

MEMREFS = (MemRefType, UnrankedMemRefType)

_ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc")
_UNKNOWN, _DYNAMIC_SHARED = "unknown memory", "dynamic shared memory"


class Memory(NamedTuple):
    """Where a memref may be. None stands for any."""

    family: Hashable | None
    allocation: Hashable | None = None

    def may_overlap(self, other: "Memory") -> bool:
        return all(a is None or b is None or a == b for a, b in zip(self, other, strict=True))


ANYWHERE = Memory(None)


class Aliasing:
    """Answers for the given memrefs."""

    def __init__(self, flow: ValueFlow, buffers: Iterable[SSAValue]):
        self._flow = flow
        self._families = DisjointSet[Hashable]([_UNKNOWN])
        self._sources: dict[SSAValue, Hashable] = {}
        self._is_allocation: dict[Hashable, bool] = {_UNKNOWN: False}
        self._junctions = set[Hashable]()
        self._pending: list[tuple[Hashable, SSAValue]] = []
        sources = {buffer: self._source(buffer) for buffer in buffers}
        while self._pending:
            source, buffer = self._pending.pop()
            self._families.union(source, self._source(buffer))
        self._memories = {buffer: self._memory(source) for buffer, source in sources.items()}
        self._in_workgroup = {
            self._memory(source).family
            for buffer, source in self._sources.items()
            if isinstance(buffer.type, MEMREFS) and is_workgroup_memory(buffer.type)
        }

    def memory_of(self, buffer: SSAValue) -> Memory:
        return self._memories[buffer]

    def may_be_in_workgroup(self, memory: Memory) -> bool:
        return memory.family is None or memory.family in self._in_workgroup

    def _memory(self, source: Hashable) -> Memory:
        family = self._families.find(source)
        return Memory(
            None if family is self._families.find(_UNKNOWN) else family,
            source if self._is_allocation[source] else None,
        )

    def _source(self, buffer: SSAValue) -> Hashable:
        views = [buffer]
        while buffer not in self._sources and is_view(buffer):
            views.append(buffer := cast(OpResult, buffer).op.operands[0])
        if (source := self._sources.get(buffer)) is None:
            source, others = self._trace(buffer)
            if source not in self._is_allocation:
                self._families.add(source)
                self._is_allocation[source] = others is None
            self._pending += ((source, other) for other in others or ())
        self._sources |= dict.fromkeys(views, source)
        return source

    def _trace(self, buffer: SSAValue) -> tuple[Hashable, Sequence[SSAValue] | None]:
        """What names the source, and the memrefs that it stands for if it is no allocation."""
        if junction := self._flow.junction_of(buffer):
            # All that a junction receives is one source, so what it sends is joined only once.
            is_new = junction not in self._junctions
            self._junctions.add(junction)
            launched = self._launched_with(buffer) if is_new else ()
            return _UNKNOWN if launched is None else junction, [
                *(junction.sent if is_new else ()),
                *(launched or ()),
            ]
        if isinstance(buffer, BlockArgument):
            code = buffer.block.parent_op()
            launched = self._launched_with(buffer)
            if code is None or code is not code_of(code) or buffer.block.prev_block:
                launched = None
            return (_UNKNOWN, ()) if launched is None else (buffer, launched or None)
        op = cast(OpResult, buffer).op
        if isinstance(op, arith.SelectOp):
            return buffer, op.operands[1:]
        return allocation_by(op) or _UNKNOWN, None

    def _launched_with(self, buffer: SSAValue) -> Sequence[SSAValue] | None:
        """What launches give a kernel's argument. None, if unknown calls give it anything."""
        if not isinstance(buffer, BlockArgument) or buffer.block.prev_block:
            return ()
        code, launches = cast(Operation, buffer.block.parent_op()), self._flow.launches
        if code.name == "func.func" and code in launches.escaping:
            return None
        return [
            operand
            for launch in launches.launches_of(code)
            if isinstance(launch, gpu.LaunchFuncOp)
            for operand in launch.kernelOperands[buffer.index : buffer.index + 1]
        ]


def is_view(buffer: SSAValue) -> bool:
    """Whether it is in the memory of its op's first operand."""
    return (
        isinstance(buffer, OpResult)
        and (buffer.op.dialect_name() == "memref" or buffer.op.name == "vector.type_cast")
        and buffer.op.name not in ("memref.load", "memref.distinct_objects")
        and len(buffer.op.operands) > 0
        and isinstance(buffer.op.operands[0].type, MEMREFS)
    )


def allocation_by(op: Operation) -> Hashable | None:
    """What is equal for all ops that give the same memory, and for no others."""
    if op.name in _ALLOCATIONS:
        return op
    if op.name == "gpu.dynamic_shared_memory":
        return _DYNAMIC_SHARED
    if isinstance(op, memref.GetGlobalOp):
        # A global without elements is how CUDA names dynamic shared memory.
        is_empty = 0 in cast(MemRefType, op.memref.type).get_shape()
        return _DYNAMIC_SHARED if is_empty else lookup_nearest(op, op.name_)
    if op.name == "hal.interface.binding.subspan":
        return code_of(op), op.get_attr_or_prop("set"), op.get_attr_or_prop("binding")
    if op.name == "bufferization.to_buffer" and isinstance(op.operands[0], BlockArgument):
        return op.operands[0]
    return None
