"""Copies into a launch what the host computes for it, so that the kernel keeps that knowledge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import (
    I32,
    AnyFloat,
    ArrayAttr,
    DenseArrayBase,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    ModuleOp,
    i32,
)
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import ConstantLike, is_side_effect_free

from xgpu.analysis.launches import Launches
from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError
from xgpu.xdsl_extras.signatures import set_values

VIEWS = (
    *("memref.subview", "memref.view", "memref.cast", "memref.reinterpret_cast"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.transpose"),
    "memref.assume_alignment",
)
"""The ops whose result is part of their first operand, in the same memory space."""

_ALLOCATIONS = ("memref.alloc", "memref.alloca")
_COMPUTATIONS = ("affine", "arith", "ub", "vector")
_UNDECLARED_PURE = ("affine.min", "arith.remui", "vector.create_mask")
_SCALARS = IntegerType | IndexType | AnyFloat
_SEGMENTS = "operandSegmentSizes"
_MAX_DEPTH = 16
"""Of a chain of computations. Each launch would copy a longer one again."""


@dataclass(frozen=True)
class SinkIntoLaunchesPass(ModulePass):
    """Copies into each `gpu.launch` the constants, arithmetic and views that it takes from outside.

    Outlining would make them arguments, whose values and alignment the kernel cannot know. A
    kernel that is outlined already, and has one `gpu.launch_func`, gets the constants and the
    workgroup memory that it is passed. It loses those arguments that are not scalars.
    """

    name = "xgpu-sink-into-launches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _sink(op, lambda value, depth: _is_device_buffer(value) or _is_computed(value, depth))
        launches = Launches(op)
        for kernel in (each for each in launches.code if isinstance(each, gpu.FuncOp)):
            if len(found := launches.launches_of(kernel)) == 1:
                _specialise(kernel, cast(gpu.LaunchFuncOp, found[0]))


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
        launch: sorted(_sources(captured_values(launch), is_wanted), key=places.__getitem__)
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
    _erase_unused(sunk)


def _specialise(kernel: gpu.FuncOp, launch: gpu.LaunchFuncOp) -> None:
    def is_wanted(value: OpResult, depth: int) -> bool:
        return _is_device_buffer(value) or _is_computed(value, depth)

    entry, copies, sunk = kernel.body.blocks[0], dict[SSAValue, SSAValue](), list[Operation]()

    def copy(value: OpResult) -> SSAValue:
        if value not in copies:
            for operand in value.op.operands:
                copy(cast(OpResult, operand))
            sunk.append(value.op)
            Rewriter.insert_op(value.op.clone(copies), start)
        return copies[value]

    start, kept = InsertPoint.at_start(entry), list[int]()
    for place, (value, argument) in enumerate(zip(launch.kernelOperands, entry.args, strict=False)):
        sources = _sources([value], is_wanted)
        inputs = (value, *(operand for op in sources for operand in op.operands))
        is_known = len(sources) <= _MAX_DEPTH and all(x.owner in sources for x in inputs)
        if is_known:
            argument.replace_all_uses_with(copy(cast(OpResult, value)))
        if not is_known or isinstance(value.type, _SCALARS):
            kept.append(place)
    _keep_arguments(kernel, launch, kept)
    _refuse_use_on_host(sunk)
    _erase_unused(sunk)


def _keep_arguments(kernel: gpu.FuncOp, launch: gpu.LaunchFuncOp, kept: Sequence[int]) -> None:
    entry, passed = kernel.body.blocks[0], launch.kernelOperands
    set_values(entry, [*(entry.args[place] for place in kept), *entry.args[len(passed) :]])
    kernel.function_type = FunctionType.from_lists([passed[place].type for place in kept], [])
    if isinstance(attrs := kernel.properties.get("arg_attrs"), ArrayAttr):
        kernel.properties["arg_attrs"] = ArrayAttr([attrs.data[place] for place in kept])
    *sizes, _, streams = cast(DenseArrayBase[I32], launch.properties[_SEGMENTS]).get_values()
    before, after = launch.operands[: sum(sizes)], launch.operands[sum(sizes) + len(passed) :]
    launch.operands = [*before, *(passed[place] for place in kept), *after]
    launch.properties[_SEGMENTS] = DenseArrayBase.from_list(i32, [*sizes, len(kept), streams])


def _erase_unused(sunk: Sequence[Operation]) -> None:
    """A cast of global memory stays, since only the host checks that it holds."""
    for op in reversed(sunk):
        if isinstance(op, memref.CastOp) and not _is_device_buffer(op.results[0]):
            continue
        for user in [use.operation for use in op.results[0].uses]:
            if isinstance(user, memref.DeallocOp) and _is_device_buffer(op.results[0]):
                Rewriter.erase_op(user)
        if not any(result.uses for result in op.results):
            Rewriter.erase_op(op)


def _sources(
    values: Sequence[SSAValue], is_wanted: Callable[[OpResult, int], bool]
) -> set[Operation]:
    found = set[Operation]()
    pending = [(value, 0) for value in values]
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
            elif not isinstance(user, memref.DeallocOp | memref.DimOp | gpu.LaunchFuncOp):
                assert isinstance(buffer, OpResult)
                note = Diagnostic.at(buffer.op, "note", "the buffer is made here")
                message = "uses workgroup or private memory outside a launch, where there is none"
                raise LocatedError.at(user, f"'{user.name}' op {message}", [note])


def _is_launched(op: Operation | None) -> bool:
    while op is not None and not isinstance(op, gpu.LaunchOp):
        op = op.parent_op()
    return op is not None
