"""Gives a kernel's workgroup buffers offsets, which are apart for those that are live together."""

from collections.abc import Mapping
from typing import cast

from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import FixedBitwidthType, MemRefType, ModuleOp, NoneAttr
from xdsl.ir import BlockArgument, Operation, SSAValue

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.live_ranges import LiveRanges
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.gpu import is_workgroup_memory, workgroup_attributions
from xgpu.dialects.gpu.attributions import attribution_alignment
from xgpu.hardware.wgmma import PANEL_ALIGNMENT

ALIGNMENT = 128
"""So each buffer starts in the first bank."""

Kernel = gpu.FuncOp | gpu.LaunchOp


def kernels_of(module: ModuleOp) -> list[Kernel]:
    return [op for op in module.walk() if isinstance(op, Kernel) and len(op.body.blocks) == 1]


def workgroup_buffers(kernel: Kernel) -> list[SSAValue]:
    allocations = (x for x in kernel.walk() if isinstance(x, memref.AllocOp | memref.AllocaOp))
    buffers = [*workgroup_attributions(kernel), *(each.memref for each in allocations)]
    return [x for x in buffers if isinstance(x.type, MemRefType) and is_workgroup_memory(x.type)]


def can_be_a_view(buffer: SSAValue) -> bool:
    type, owner = type_of(buffer), buffer.owner
    if isinstance(owner, Operation):
        alignment = alignment_of(owner)
    else:
        alignment = attribution_alignment(cast(BlockArgument, buffer))
    return (
        type.has_static_shape()
        and isinstance(type.layout, NoneAttr)
        and isinstance(type.element_type, FixedBitwidthType)
        and element_bytes(buffer) in (1, 2, 4, 8)
        and (alignment or 1)
        <= (PANEL_ALIGNMENT if isinstance(owner, memref.AllocOp) else ALIGNMENT)
    )


def type_of(buffer: SSAValue) -> MemRefType:
    return cast(MemRefType, buffer.type)


def bytes_in(buffer: SSAValue) -> int:
    """An element whose size the lowering chooses counts as 8 bytes, and a dynamic shape as none."""
    type = type_of(buffer)
    return type.element_count() * (element_bytes(buffer) or 8) if type.has_static_shape() else 0


def aligned(size: int, alignment: int = ALIGNMENT) -> int:
    return -(-size // alignment) * alignment


def alignment_for(allocation: memref.AllocOp) -> int:
    return max(alignment_of(allocation) or 1, ALIGNMENT)


class Placement:
    """Of the allocations that views can stand for."""

    def __init__(self, kernel: Kernel):
        self.sizes: dict[memref.AllocOp, int] = {}
        self.other_bytes = 0
        """Of the kernel's other workgroup buffers, and of its mbarriers with the gap after them."""
        for buffer in workgroup_buffers(kernel):
            if isinstance(buffer.owner, memref.AllocOp) and can_be_a_view(buffer):
                self.sizes[buffer.owner] = bytes_in(buffer)
            else:
                self.other_bytes += aligned(bytes_in(buffer))
        self.order = LiveRanges(kernel.body.block)
        # Subgroups that wait on mbarriers are at different places, so the text orders nothing.
        is_ordered = not any(op.name == "nvgpu.mbarrier.create" for op in self.order.start)
        self.other_bytes += 0 if is_ordered else PANEL_ALIGNMENT
        self.ranges = {
            op: self.order.of(op) if is_ordered else self.order.whole for op in self.sizes
        }

    def spans(self, sizes: Mapping[memref.AllocOp, int]) -> dict[memref.AllocOp, range]:
        """As each comes to life, it takes the first gap that holds it."""
        spans: dict[memref.AllocOp, range] = {}
        live: list[memref.AllocOp] = []
        for op in sorted(sizes, key=lambda op: (self.ranges[op].start, -alignment_for(op))):
            live = [other for other in live if self.ranges[other].end >= self.ranges[op].start]
            start = 0
            for taken in sorted(map(spans.__getitem__, live), key=lambda span: span.start):
                if start + sizes[op] > taken.start:
                    start = max(start, aligned(taken.stop, alignment_for(op)))
            spans[op] = range(start, start + sizes[op])
            live.append(op)
        return spans

    def fits(self, sizes: Mapping[memref.AllocOp, int], limit: int) -> bool:
        room = limit - self.other_bytes
        return sum(map(aligned, sizes.values())) <= room or extent(self.spans(sizes)) <= room


def extent(spans: Mapping[memref.AllocOp, range]) -> int:
    return max((span.stop for span in spans.values()), default=0)
