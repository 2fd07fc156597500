"""Copies into a launch what the host computes for it, so that the kernel keeps that knowledge."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import ConstantLike, is_side_effect_free

from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError

VIEWS = (
    *("memref.subview", "memref.view", "memref.cast", "memref.reinterpret_cast"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.transpose"),
    "memref.assume_alignment",
)
"""The ops whose result is part of their first operand, in the same memory space."""

_ALLOCATIONS = ("memref.alloc", "memref.alloca")
_COMPUTATIONS = ("affine", "arith", "ub", "vector")
_UNDECLARED_PURE = ("affine.min", "arith.remui", "vector.create_mask")
_MAX_DEPTH = 16
"""Of a chain of computations. Each launch would copy a longer one again."""


@dataclass(frozen=True)
class SinkIntoLaunchesPass(ModulePass):
    """Copies into each `gpu.launch` the constants, arithmetic and views that it takes from outside.

    Outlining would make them arguments, whose values and alignment the kernel cannot know.
    """

    name = "xgpu-sink-into-launches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _sink(op, lambda value, depth: _is_device_buffer(value) or _is_computed(value, depth))


def sink_device_buffers(root: Operation) -> None:
    """Gives each launch its own copy of the workgroup and private buffers that the host makes."""

    def is_wanted(value: OpResult, depth: int) -> bool:
        return _is_device_buffer(value) or (depth > 0 and value.op.has_trait(ConstantLike))

    _sink(root, is_wanted)


def is_pure(op: Operation) -> bool:
    return op.name in _UNDECLARED_PURE or is_side_effect_free(op)


def captured_values(launch: gpu.LaunchOp) -> list[SSAValue]:
    used = dict.fromkeys(v for op in launch.body.walk(region_first=True) for v in op.operands)
    return [value for value in used if not launch.body.is_ancestor(value.owner)]


def _is_device_buffer(value: OpResult) -> bool:
    is_buffer = value.op.name in (*_ALLOCATIONS, *VIEWS, "memref.get_global")
    if not (is_buffer and isinstance(value.type, MemRefType)):
        return False
    return is_workgroup_memory(value.type) or is_private_memory(value.type)


def _is_computed(value: OpResult, depth: int) -> bool:
    op = value.op
    is_cheap = op.name in VIEWS or (op.dialect_name() in _COMPUTATIONS and not op.regions)
    return depth < _MAX_DEPTH and is_cheap and (op.name in VIEWS or is_pure(op))


def _sink(root: Operation, is_wanted: Callable[[OpResult, int], bool]) -> None:
    ops = list(root.walk())
    places = {op: place for place, op in enumerate(ops)}
    plans = {
        launch: sorted(_sources(launch, is_wanted), key=places.__getitem__)
        for launch in ops
        if isinstance(launch, gpu.LaunchOp)
    }
    sunk = sorted({op for sources in plans.values() for op in sources}, key=places.__getitem__)
    _refuse_use_on_host(sunk)
    for launch, sources in plans.items():
        copies: dict[SSAValue, SSAValue] = {}
        clones = [op.clone(copies) for op in sources]
        for op in launch.body.walk() if clones else ():
            if any(value in copies for value in op.operands):
                op.operands = [copies.get(value, value) for value in op.operands]
        Rewriter.insert_op(clones, InsertPoint.at_start(launch.body.blocks[0]))
    for op in reversed(sunk):
        for user in [use.operation for use in op.results[0].uses]:
            if isinstance(user, memref.DeallocOp) and _is_device_buffer(op.results[0]):
                Rewriter.erase_op(user)
        if not any(result.uses for result in op.results):
            Rewriter.erase_op(op)


def _sources(launch: gpu.LaunchOp, is_wanted: Callable[[OpResult, int], bool]) -> set[Operation]:
    found = set[Operation]()
    pending = [(value, 0) for value in captured_values(launch)]
    for value, depth in pending:
        if isinstance(value, OpResult) and value.op not in found and is_wanted(value, depth):
            found.add(value.op)
            pending += ((operand, depth + 1) for operand in value.op.operands)
    return found


def _refuse_use_on_host(sunk: list[Operation]) -> None:
    pending = [op.results[0] for op in sunk if op.name in _ALLOCATIONS]
    for buffer in pending:
        for user in (use.operation for use in buffer.uses if not _is_launched(use.operation)):
            if user.name in VIEWS:
                pending += user.results
            elif not isinstance(user, memref.DeallocOp | memref.DimOp):
                assert isinstance(buffer, OpResult)
                note = Diagnostic.at(buffer.op, "note", "the buffer is made here")
                message = "uses workgroup or private memory outside a launch, where there is none"
                raise LocatedError.at(user, f"'{user.name}' op {message}", [note])


def _is_launched(op: Operation | None) -> bool:
    while op is not None and not isinstance(op, gpu.LaunchOp):
        op = op.parent_op()
    return op is not None
