"""The passes `xgpu-pack-workgroup-memory` and `xgpu-fit-workgroup-memory`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, gpu, memref
from xdsl.dialects.builtin import I32, DenseArrayBase, IntegerAttr, MemRefType, ModuleOp, i8, i32
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.aliasing import is_view
from xgpu.analysis.launches import Launches
from xgpu.analysis.live_ranges import is_barrier
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import BarrierOp, DynamicSharedMemoryOp
from xgpu.dialects.gpu.attributions import erase_workgroup_attribution
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.workgroup_memory.placement import (
    Kernel,
    Placement,
    aligned,
    alignment_for,
    bytes_in,
    can_be_a_view,
    extent,
    kernels_of,
    type_of,
    workgroup_buffers,
)
from xgpu.transforms.workgroup_memory.requests import PACK, request_on_tile_kernels
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span

_Spans = Mapping[memref.AllocOp, range]
_SEGMENTS, _SIZE_SEGMENT = "operandSegmentSizes", 10
_MOST_SHRUNK = 4
"""For how many buffers an error suggests a shape."""


@dataclass(frozen=True, kw_only=True)
class PackWorkgroupMemoryPass(ModulePass):
    """Makes each `memref.alloc` of workgroup memory in a kernel a view of one buffer.

    Buffers that are never in use together share memory, with a barrier in between. Above the
    chip's limit for static memory the buffer is `gpu.dynamic_shared_memory`, and each launch asks
    for its size.

    A tile kernel may yet get more buffers. It is marked `xgpu.pack_workgroup_memory`, and
    `convert-vector-to-gpu` does this once it has spread the kernel.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-pack-workgroup-memory"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, flow = chip_option(op, self.chip), ValueFlow(op)
        pack(flow.launches, request_on_tile_kernels(flow, PACK), chip)


def pack(launches: Launches, kernels: Sequence[Kernel], chip: Chip) -> None:
    for kernel in kernels:
        if not _has_dynamic_memory(kernel):
            _pack(launches, kernel, chip)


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
        for kernel in (each for each in kernels_of(op) if isinstance(each, gpu.FuncOp)):
            buffers = list(filter(can_be_a_view, workgroup_buffers(kernel)))
            is_large = sum(aligned(bytes_in(each)) for each in buffers) > chip.static_shared_bytes
            if is_large and not _has_dynamic_memory(kernel) and launches.launches_of(kernel):
                for buffer in buffers:
                    _allocate(kernel, buffer)
                _pack(launches, kernel, chip)


def _has_dynamic_memory(kernel: Kernel) -> bool:
    return any(isinstance(op, DynamicSharedMemoryOp) for op in kernel.walk())


def _allocate(kernel: gpu.FuncOp, buffer: SSAValue) -> None:
    """Makes it the result of a `memref.alloc`."""
    new, owner = memref.AllocOp([], [], buffer.type), buffer.owner
    inherit_span(new, owner if isinstance(owner, Operation) else kernel)
    if isinstance(owner, Operation):
        Rewriter.replace_op(owner, new)
    else:
        Rewriter.insert_op(new, InsertPoint.at_start(kernel.body.block))
        buffer.replace_all_uses_with(new.memref)
        erase_workgroup_attribution(kernel, cast(BlockArgument, buffer))


def _pack(launches: Launches, kernel: Kernel, chip: Chip) -> None:
    if not workgroup_buffers(kernel) or not (placement := Placement(kernel)).sizes:
        return
    spans = placement.spans(placement.sizes)
    size = extent(spans)
    if (total := size + placement.other_bytes) > chip.shared_memory_bytes:
        raise _too_large(placement, total, chip)
    for place in list(_missing_barriers(placement, spans)):
        Rewriter.insert_op(barrier := BarrierOp(), InsertPoint.before(place))
        inherit_span(barrier, place)
    is_dynamic = total > chip.static_shared_bytes
    offsets = {op: spans[op].start for op in placement.sizes}
    _make_views(kernel, offsets, None if is_dynamic else size)
    for launch in launches.launches_of(kernel) if is_dynamic else ():
        _request(launch, size)


def _too_large(placement: Placement, total: int, chip: Chip) -> LocatedError:
    """At the largest buffer, with shapes that would do if there are any."""
    sizes, limit = dict(placement.sizes), chip.shared_memory_bytes
    message = f"the kernel needs {total} bytes of shared memory, and {chip.name} has {limit}"
    shapes: dict[memref.AllocOp, list[int]] = {}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_SHRUNK]
    while True:
        op = max(largest, key=sizes.__getitem__)
        shape = shapes.setdefault(op, list(type_of(op.memref).get_shape()))
        if max(shape, default=1) <= 1:
            return LocatedError.at(largest[0], message)
        longest = shape.index(max(shape))
        half = -(-shape[longest] // 2)
        sizes[op], shape[longest] = sizes[op] // shape[longest] * half, half
        if placement.fits(sizes, limit):
            fitting = ", and another ".join("x".join(map(str, x)) for x in shapes.values())
            return LocatedError.at(
                largest[0], f"{message}; it would fit if this buffer were {fitting}"
            )


def _missing_barriers(placement: Placement, spans: _Spans) -> Iterator[Operation]:
    """No thread may start on a buffer while another is still at one in the same memory."""
    order, ranges, places = placement.order, placement.ranges, set[Operation]()
    ending: dict[int, list[memref.AllocOp]] = {}
    for op, live in ranges.items():
        ending.setdefault(live.end, []).append(op)
    for op, span in spans.items():
        first = since = ranges[op].first
        while since not in places and since.prev_op and not is_barrier(since.prev_op):
            since = since.prev_op
        # From the start of a loop or a branch, any buffer may have been the last.
        is_ordered = since in places or since.prev_op or isinstance(since.parent_op(), Kernel)
        numbers = range(order.start[since], order.start[first])
        recent = (x for each in numbers for x in ending.get(each, ())) if is_ordered else spans
        if ends := [ranges[x].end for x in recent if x is not op and _meet(span, spans[x])]:
            is_later = op.parent is first.parent and max(ends) < order.start[op]
            place = op if is_ordered and is_later else first
            places.add(place)
            yield place


def _meet(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


def _make_views(
    kernel: Kernel, offsets: Mapping[memref.AllocOp, int], static_size: int | None
) -> None:
    first, body = next(iter(offsets)), kernel.body.block
    top = cast(Operation, body.find_ancestor_op_in_block(first))
    b = KernelBuilder(body, InsertPoint.before(top))
    if static_size is None:
        pool = b.add(DynamicSharedMemoryOp()).results[0]
    else:
        space = type_of(first.memref).memory_space
        alignment = max(map(alignment_for, offsets))
        pool = b.add(memref.AllocOp.get(i8, alignment, [static_size], memory_space=space)).memref
    for free in [op for op in kernel.walk() if isinstance(op, memref.DeallocOp)]:
        buffer = free.memref
        while is_view(buffer):
            buffer = cast(Operation, buffer.owner).operands[0]
        if buffer.owner in offsets:
            Rewriter.erase_op(free)
    for op, offset in offsets.items():
        # The space may be spelt as a number in one type, and by name in the other.
        type, space = type_of(op.memref), type_of(pool).memory_space
        in_pool = MemRefType(type.element_type, type.shape, memory_space=space)
        view = memref.ViewOp(pool, b.value(offset), [], in_pool)
        view.attributes |= op.attributes
        casts = [] if in_pool == type else [memref.MemorySpaceCastOp(view, type)]
        Rewriter.replace_op(op, [view, *casts])


def _request(launch: gpu.LaunchOp | gpu.LaunchFuncOp, size: int) -> None:
    """The size follows the dependencies, and the sizes of the grid, the block and the cluster."""
    Rewriter.insert_op(
        value := arith.ConstantOp(IntegerAttr(size, i32)), InsertPoint.before(launch)
    )
    owner = launch.properties if _SEGMENTS in launch.properties else launch.attributes
    segments = list(cast(DenseArrayBase[I32], owner[_SEGMENTS]).get_values())
    start, operands = sum(segments[:_SIZE_SEGMENT]), list(launch.operands)
    operands[start : start + segments[_SIZE_SEGMENT]] = [value.result]
    segments[_SIZE_SEGMENT] = 1
    launch.operands, owner[_SEGMENTS] = operands, DenseArrayBase.from_list(i32, segments)
