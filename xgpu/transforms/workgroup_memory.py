"""Lays out the buffers that a kernel allocates in workgroup memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, gpu, memref
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    NoneAttr,
    i8,
    i32,
    i64,
)
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.fusion.model import bytes_of
from xgpu.analysis.launches import Launches
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.gpu import BarrierOp, DynamicSharedMemoryOp, workgroup_attributions
from xgpu.dialects.gpu.attributions import attribution_alignment, erase_workgroup_attribution
from xgpu.dialects.nvgpu import DeviceAsyncCopyOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.staging import ASYNC_COPY_BYTES, padded_row, padding_unit
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.staged_loops import in_workgroup_memory
from xgpu.xdsl_extras.diagnostics import LocatedError

_ALIGNMENT = 128

Buffers = Mapping[SSAValue, MemRefType]
_Allocation = memref.AllocOp | memref.AllocaOp


@dataclass(frozen=True, kw_only=True)
class PadWorkgroupMemoryPass(ModulePass):
    """Lengthens the rows of workgroup buffers, so that a column's elements lie in different banks.

    It takes each `memref.alloc` in a kernel's body that is only loaded and stored, for as long as
    the chip's memory holds them.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-pad-workgroup-memory"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        for kernel in _kernels(op):
            buffers = _buffers(kernel)
            for buffer, type in list(buffers.items()):
                users = [use.operation for use in buffer.uses]
                if type.get_num_dims() < 2 or not all(map(_ignores_row_length, users)):
                    continue
                is_async = any(isinstance(user, DeviceAsyncCopyOp) for user in users)
                padded = _padded(type, max(ASYNC_COPY_BYTES) if is_async else padding_unit(chip))
                if _place(kernel, {**buffers, buffer: padded})[1] <= chip.shared_memory_bytes:
                    del buffers[buffer]
                    buffers[Rewriter.replace_value_with_new_type(buffer, padded)] = padded
                    for user in users:
                        _limit_alignment(user, padded)


@dataclass(frozen=True, kw_only=True)
class PackWorkgroupMemoryPass(ModulePass):
    """Makes each `memref.alloc` of workgroup memory in a kernel's body a view of one buffer.

    What `memref.dealloc` frees is used again, after a barrier. Above the chip's limit for static
    memory the buffer is `gpu.dynamic_shared_memory`, and each launch asks for its size.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-pack-workgroup-memory"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, launches = chip_option(op, self.chip), Launches(op)
        for kernel in _kernels(op):
            if not _has_dynamic_memory(kernel):
                _pack_kernel(launches, kernel, chip)


@dataclass(frozen=True, kw_only=True)
class FitWorkgroupMemoryPass(ModulePass):
    """Packs the workgroup memory of each launched kernel that is above the limit for static memory.

    It takes the kernel's attributions and all of its allocations, and then works as
    `xgpu-pack-workgroup-memory` does. Any other kernel stays as it is.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-fit-workgroup-memory"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, launches = chip_option(op, self.chip), Launches(op)
        for kernel in _kernels(op):
            allocations = [each for each in kernel.walk() if isinstance(each, _Allocation)]
            buffers = [*workgroup_attributions(kernel), *(each.memref for each in allocations)]
            buffers = list(filter(_can_be_a_view, buffers))
            size = sum(_aligned(_bytes_in(cast(MemRefType, each.type))) for each in buffers)
            is_large = size > chip.static_shared_bytes and not _has_dynamic_memory(kernel)
            if is_large and launches.launches_of(kernel):
                for buffer in buffers:
                    _allocate_in_body(kernel, buffer)
                _pack_kernel(launches, kernel, chip)


def _has_dynamic_memory(kernel: gpu.FuncOp) -> bool:
    return any(isinstance(op, DynamicSharedMemoryOp) for op in kernel.walk())


def _allocate_in_body(kernel: gpu.FuncOp, buffer: SSAValue) -> None:
    """As in the lowering, an allocation in a loop gives the same memory each time."""
    body, owner = kernel.body.block, buffer.owner
    frees = [use.operation for use in buffer.uses if isinstance(use.operation, memref.DeallocOp)]
    for free in frees:
        if free.parent is not body:
            Rewriter.erase_op(free)
    new = memref.AllocOp([], [], buffer.type)
    top = body.find_ancestor_op_in_block(owner) if isinstance(owner, Operation) else None
    Rewriter.insert_op(new, InsertPoint.before(top) if top else InsertPoint.at_start(body))
    buffer.replace_all_uses_with(new.memref)
    if isinstance(owner, Operation):
        Rewriter.erase_op(owner)
    else:
        erase_workgroup_attribution(kernel, cast(BlockArgument, buffer))


def _pack_kernel(launches: Launches, kernel: gpu.FuncOp, chip: Chip) -> None:
    if not (buffers := _buffers(kernel)):
        return
    offsets, size = _place(kernel, buffers)
    if size > chip.shared_memory_bytes:
        limit = f"{chip.name} has {chip.shared_memory_bytes}"
        raise LocatedError.at(kernel, f"needs {size} bytes of shared memory, and {limit}")
    is_dynamic = size > chip.static_shared_bytes
    _pack(kernel, buffers, offsets, None if is_dynamic else size)
    for launch in launches.launches_of(kernel) if is_dynamic else ():
        _request(cast(gpu.LaunchFuncOp, launch), size)


def _kernels(module: ModuleOp) -> list[gpu.FuncOp]:
    return [op for op in module.walk() if isinstance(op, gpu.FuncOp) and len(op.body.blocks) == 1]


def _buffers(kernel: gpu.FuncOp) -> dict[SSAValue, MemRefType]:
    """The allocations that every thread makes once, and whose memory a view can stand for."""
    found: dict[SSAValue, MemRefType] = {}
    for op in kernel.body.block.ops:
        if isinstance(op, memref.AllocOp) and _can_be_a_view(op.memref):
            users = (use.operation for use in op.memref.uses)
            if all(x.parent is op.parent for x in users if isinstance(x, memref.DeallocOp)):
                found[op.memref] = cast(MemRefType, op.memref.type)
    return found


def _can_be_a_view(buffer: SSAValue) -> bool:
    type, owner = cast(MemRefType, buffer.type), buffer.owner
    if isinstance(owner, Operation):
        alignment = alignment_of(owner)
    else:
        alignment = attribution_alignment(cast(BlockArgument, buffer))
    return (
        in_workgroup_memory(buffer)
        and type.has_static_shape()
        and isinstance(type.layout, NoneAttr)
        and isinstance(type.element_type, FixedBitwidthType)
        and bytes_of(type.element_type) in (1, 2, 4, 8)
        and (alignment or 1) <= _ALIGNMENT
    )


def _bytes_in(type: MemRefType) -> int:
    return type.element_count() * bytes_of(type.element_type)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _place(kernel: gpu.FuncOp, buffers: Buffers) -> tuple[dict[SSAValue, int], int]:
    """The offset of each buffer, after all that are live with it, and the bytes that they span."""
    offsets: dict[SSAValue, int] = {}
    live_ends: dict[SSAValue, int] = {}
    size = 0
    for op in kernel.body.block.ops:
        if isinstance(op, memref.AllocOp) and (type := buffers.get(op.memref)) is not None:
            start = _aligned(max(live_ends.values(), default=0))
            end = start + _bytes_in(type)
            offsets[op.memref], live_ends[op.memref], size = start, end, max(size, end)
        elif isinstance(op, memref.DeallocOp):
            live_ends.pop(op.memref, None)
    return offsets, size


def _ignores_row_length(op: Operation) -> bool:
    if isinstance(op, (*READS, *WRITES)):
        return all(transfer_of(op).claimed_in_bounds)
    return isinstance(op, memref.DeallocOp | memref.LoadOp | DeviceAsyncCopyOp)


def _padded(type: MemRefType, unit: int) -> MemRefType:
    *leading, columns = type.get_shape()
    size = bytes_of(type.element_type)
    shape = [*leading, padded_row(columns * size, unit) // size]
    return MemRefType(type.element_type, shape, type.layout, type.memory_space)


def _limit_alignment(access: Operation, type: MemRefType) -> None:
    if isinstance(old := access.properties.get("alignment"), IntegerAttr):
        row = type.get_shape()[-1] * bytes_of(type.element_type)
        access.properties["alignment"] = IntegerAttr(gcd(old.value.data, row), i64)


def _pack(
    kernel: gpu.FuncOp, buffers: Buffers, offsets: Mapping[SSAValue, int], static_size: int | None
) -> None:
    first, type = next(iter(buffers.items()))
    assert isinstance(first.owner, Operation)
    b = KernelBuilder(kernel.body.block, InsertPoint.before(first.owner))
    if static_size is None:
        pool = b.add(DynamicSharedMemoryOp()).results[0]
    else:
        space = type.memory_space
        pool = b.add(memref.AllocOp.get(i8, _ALIGNMENT, [static_size], memory_space=space)).memref
    for op in list(kernel.body.block.ops):
        if isinstance(op, memref.DeallocOp) and op.memref in buffers:
            is_needed = not isinstance(op.prev_op, gpu.BarrierOp) and _allocates_later(op)
            Rewriter.replace_op(op, [BarrierOp()] if is_needed else [])
    for buffer, type in buffers.items():
        assert isinstance(buffer.owner, Operation)
        # The space may be spelt as a number in one type, and by name in the other.
        space = cast(MemRefType, pool.type).memory_space
        in_pool = MemRefType(type.element_type, type.shape, memory_space=space)
        view = memref.ViewOp(pool, b.value(offsets[buffer]), [], in_pool)
        casts = [] if in_pool == type else [memref.MemorySpaceCastOp(view, type)]
        Rewriter.replace_op(buffer.owner, [view, *casts])


def _allocates_later(op: Operation | None) -> bool:
    while op is not None and not isinstance(op, memref.AllocOp):
        op = op.next_op
    return op is not None


def _request(launch: gpu.LaunchFuncOp, size: int) -> None:
    constant = arith.ConstantOp(IntegerAttr(size, i32))
    new = type(launch)(
        launch.kernel,
        [launch.gridSizeX, launch.gridSizeY, launch.gridSizeZ],
        [launch.blockSizeX, launch.blockSizeY, launch.blockSizeZ],
        [x for x in (launch.clusterSizeX, launch.clusterSizeY, launch.clusterSizeZ) if x] or None,
        launch.kernelOperands,
        launch.asyncToken is not None,
        launch.asyncDependencies,
        constant,
    )
    Rewriter.replace_op(launch, [constant, new])
