"""What an op does to memory, as far as a team of threads must know.

Unlike `analysis.aliasing`, it takes any two arguments to overlap: a loop is mapped before it is
known who calls its function.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType, UnregisteredOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import IsTerminator

from xgpu.analysis.launches import CALLS, FUNCTIONS, callee_of, code_of
from xgpu.analysis.memory_effects import ASYNC_WAIT, Effect, effects_of
from xgpu.analysis.transfers import ALLOCATIONS, Buffers, is_private_allocation
from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.dialects.linalg import StructuredView
from xgpu.transforms.mapping.teams import Kernel
from xgpu.transforms.sinking import is_pure

_PRINTS = ("gpu.printf", "vector.print")
_CALLS = (*CALLS, "func.call_indirect", "llvm.inline_asm")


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
    if _is_opaque(op) or op.successors or op.name == ASYNC_WAIT:
        yield Access(Memory.UNKNOWN, True)
    else:
        yield from _own_accesses(op, views)


def has_effect(op: Operation, views: Buffers) -> bool:
    """Whether it matters how many threads run a statement. Control flow itself has none."""
    return not is_control_flow(op) and any(
        inner.name in _PRINTS
        or _is_opaque(inner)
        or any(writes and not is_private(place) for place, writes in _own_accesses(inner, views))
        for inner in op.walk()
    )


def is_control_flow(op: Operation) -> bool:
    is_structured = op.dialect_name() in ("scf", "affine") or op.name == "memref.alloca_scope"
    return is_structured and bool(op.regions)


def is_private(place: SSAValue | Memory) -> bool:
    """Whether each thread has its own. A plain allocation on the host is global memory."""
    if isinstance(place, Memory) or not is_private_allocation(place):
        return False
    if isinstance(place.type, MemRefType) and is_private_memory(place.type):
        return True
    return isinstance(code_of(place.owner.parent_op() or cast(Operation, place.owner)), Kernel)


def ops_run_by(op: Operation) -> Iterator[Operation]:
    """Itself, those in it, and those of the functions that they call."""
    pending, seen = [op], {op}
    for code in pending:
        for inner in code.walk():
            yield inner
            if (callee := callee_of(inner)) and callee not in seen:
                seen.add(callee)
                pending.append(callee)


def _own_accesses(op: Operation, views: Buffers) -> Iterator[Access]:
    if view := StructuredView.of(op):
        buffers = [x for x in view.inputs if isinstance(x.type, MemRefType)]
        effects = [*(Effect(x, False) for x in buffers), *(Effect(x, True) for x in view.outputs)]
    else:
        effects = () if op.name in _CALLS else effects_of(op)
    for buffer, writes in effects:
        yield Access(_place_of(views.underlying(buffer)) if buffer else Memory.UNKNOWN, writes)


def _only_computes(op: Operation) -> bool:
    is_plain = op.name in FUNCTIONS or op.has_trait(IsTerminator, value_if_unregistered=False)
    return is_plain or is_control_flow(op) or is_pure(op)


def _is_opaque(op: Operation) -> bool:
    """Whether it is unknown, or a call that may do more than compute."""
    if op.name not in _CALLS:
        return isinstance(op, UnregisteredOp)
    return any(
        callee_of(inner) is None if inner.name in _CALLS else not _only_computes(inner)
        for inner in ops_run_by(op)
    )


def _place_of(buffer: SSAValue) -> SSAValue | Memory:
    if not isinstance(buffer.type, MemRefType):
        return Memory.UNKNOWN
    if is_private_allocation(buffer):
        return buffer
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
