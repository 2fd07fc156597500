"""What an op does to memory, as far as a team of threads must know."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType, UnregisteredOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import IsTerminator

from xgpu.analysis.launches import callee_of
from xgpu.analysis.transfers import ALLOCATIONS, Buffers
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.linalg import StructuredView
from xgpu.transforms.mapping.teams import Kernel
from xgpu.transforms.sinking import VIEWS, is_pure

LOADS = (
    *("memref.load", "affine.load", "affine.vector_load", "vector.load", "vector.maskedload"),
    *("vector.transfer_read", "vector.gather", "vector.expandload"),
    *("gpu.subgroup_mma_load_matrix", "nvgpu.ldmatrix"),
)
STORES = (
    *("memref.store", "affine.store", "affine.vector_store", "vector.store", "vector.maskedstore"),
    *("vector.transfer_write", "vector.scatter", "vector.compressstore"),
    "gpu.subgroup_mma_store_matrix",
)
"""Making one twice is the same as making it once, if nothing comes between."""

_PRINTS = ("gpu.printf", "vector.print")
_CALLS = ("func.call", "func.call_indirect", "llvm.call", "llvm.inline_asm")
_LEAVE_CONTENTS = (*ALLOCATIONS, *VIEWS, "memref.dealloc")
_MEMREFS = MemRefType | UnrankedMemRefType
_MAX_CALLEES = 64


class Memory(Enum):
    """Where an access goes, if not to one known allocation."""

    GLOBAL = auto()
    """The arguments and globals, any two of which may overlap."""
    WORKGROUP = auto()
    UNKNOWN = auto()


class Access(NamedTuple):
    place: SSAValue | Memory
    writes: bool


def accesses_of(op: Operation, views: Buffers) -> Iterator[Access]:
    """Those of the op itself, without its regions."""
    if _is_opaque(op) or op.successors or op.name == "nvgpu.device_async_wait":
        yield Access(Memory.UNKNOWN, True)
    elif not _leaves_memory_alone(op):
        for operand, writes in _buffers_used(op):
            yield Access(_place_of(views.underlying(operand)), writes)


def has_effect(op: Operation) -> bool:
    """Whether it matters how many threads run the op itself."""
    writes = not _leaves_memory_alone(op) and any(writes for _, writes in _buffers_used(op))
    return writes or op.name in _PRINTS or _is_opaque(op)


def _buffers_used(op: Operation) -> Iterator[tuple[SSAValue, bool]]:
    """Each with whether it may be written."""
    view = StructuredView.of(op)
    read = len(view.inputs) if view else int(op.name == "memref.copy")
    for index, operand in enumerate(op.operands):
        if isinstance(operand.type, _MEMREFS) or operand.type.name == "llvm.ptr":
            yield operand, index >= read and op.name not in LOADS


def _leaves_memory_alone(op: Operation) -> bool:
    is_control_flow = op.regions and op.dialect_name() in ("scf", "affine")
    is_plain = op.name in (*_LEAVE_CONTENTS, *_CALLS) or op.has_trait(IsTerminator)
    return bool(is_control_flow or is_plain or is_pure(op))


def _is_opaque(op: Operation) -> bool:
    """Whether it is unknown, or a call that may do more than compute."""
    if op.name not in _CALLS:
        return isinstance(op, UnregisteredOp)
    callees = [callee_of(op)]
    for callee in callees:
        if callee is None or len(callees) > _MAX_CALLEES:
            return True
        for inner in callee.regions[0].walk():
            if inner.name in _CALLS:
                callees += {callee_of(inner)}.difference(callees)
            elif isinstance(inner, UnregisteredOp) or not _leaves_memory_alone(inner):
                return True
    return False


def _place_of(buffer: SSAValue) -> SSAValue | Memory:
    if not isinstance(buffer.type, MemRefType):
        return Memory.UNKNOWN
    outside = Memory.WORKGROUP if is_workgroup_memory(buffer.type) else Memory.GLOBAL
    if isinstance(buffer, OpResult):
        is_outside = buffer.op.name in ("memref.get_global", "gpu.dynamic_shared_memory")
        return (
            buffer if buffer.op.name in ALLOCATIONS else outside if is_outside else Memory.UNKNOWN
        )
    assert isinstance(buffer, BlockArgument)
    owner = buffer.block.parent_op()
    is_function = isinstance(owner, Kernel) or (owner is not None and owner.name == "func.func")
    return outside if is_function and buffer.block.prev_block is None else Memory.UNKNOWN
