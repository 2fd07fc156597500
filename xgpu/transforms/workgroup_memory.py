"""Lays out the buffers that a kernel allocates in workgroup memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import gcd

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
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.fusion.model import bytes_of
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.dialects.gpu import BarrierOp, DynamicSharedMemoryOp
from xgpu.dialects.nvgpu import DeviceAsyncCopyOp
from xgpu.hardware.staging import ASYNC_COPY_BYTES, padded_row, padding_unit
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.staged_loops import in_workgroup_memory
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.symbols import symbol_name

_ALIGNMENT = 128

Buffers = Mapping[SSAValue, MemRefType]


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
        chip = chip_option(op, self.chip)
        for kernel in _kernels(op):
            buffers = _buffers(kernel)
            has_dynamic = any(isinstance(each, DynamicSharedMemoryOp) for each in kernel.walk())
            if not buffers or has_dynamic:
                continue
            offsets, size = _place(kernel, buffers)
            if size > chip.shared_memory_bytes:
                limit = f"{chip.name} has {chip.shared_memory_bytes}"
                raise LocatedError.at(kernel, f"needs {size} bytes of shared memory, and {limit}")
            is_dynamic = size > chip.static_shared_bytes
            _pack(kernel, buffers, offsets, None if is_dynamic else size)
            for launch in _launches(op, kernel) if is_dynamic else ():
                _request(launch, size)


def _kernels(module: ModuleOp) -> list[gpu.FuncOp]:
    return [op for op in module.walk() if isinstance(op, gpu.FuncOp) and len(op.body.blocks) == 1]


def _buffers(kernel: gpu.FuncOp) -> dict[SSAValue, MemRefType]:
    """The allocations that every thread makes once, and whose memory a view can stand for."""
    found: dict[SSAValue, MemRefType] = {}
    for op in kernel.body.block.ops:
        if isinstance(op, memref.AllocOp) and in_workgroup_memory(op.memref):
            type = SSAValue.get(op.memref, type=MemRefType).type
            alignment = op.alignment.value.data if isinstance(op.alignment, IntegerAttr) else 1
            frees = [
                x.operation for x in op.memref.uses if isinstance(x.operation, memref.DeallocOp)
            ]
            if (
                type.has_static_shape()
                and isinstance(type.layout, NoneAttr)
                and isinstance(type.element_type, FixedBitwidthType)
                and bytes_of(type.element_type) in (1, 2, 4, 8)
                and alignment <= _ALIGNMENT
                and all(free.parent is op.parent for free in frees)
            ):
                found[op.memref] = type
    return found


def _place(kernel: gpu.FuncOp, buffers: Buffers) -> tuple[dict[SSAValue, int], int]:
    """The offset of each buffer, after all that are live with it, and the bytes that they span."""
    offsets: dict[SSAValue, int] = {}
    live_ends: dict[SSAValue, int] = {}
    size = 0
    for op in kernel.body.block.ops:
        if isinstance(op, memref.AllocOp) and (type := buffers.get(op.memref)) is not None:
            start = -(-max(live_ends.values(), default=0) // _ALIGNMENT) * _ALIGNMENT
            end = start + type.element_count() * bytes_of(type.element_type)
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
        Rewriter.replace_op(buffer.owner, memref.ViewOp(pool, b.value(offsets[buffer]), [], type))


def _allocates_later(op: Operation | None) -> bool:
    while op is not None and not isinstance(op, memref.AllocOp):
        op = op.next_op
    return op is not None


def _launches(module: ModuleOp, kernel: gpu.FuncOp) -> Iterator[gpu.LaunchFuncOp]:
    container = kernel.parent_op()
    assert container is not None
    path = f"{symbol_name(container)}.{symbol_name(kernel)}"
    for op in list(module.walk()):
        if isinstance(op, gpu.LaunchFuncOp) and op.kernel.string_value() == path:
            yield op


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
