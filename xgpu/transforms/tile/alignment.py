"""What a loop must test before it copies whole runs from rows that may start anywhere."""

from collections.abc import Sequence
from functools import reduce
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from xgpu.analysis.congruence import element_bytes, stride_divisor
from xgpu.analysis.tile_copies import transfer_or_source
from xgpu.dialects.tile import CopyOp
from xgpu.dialects.tile.hints import MARGIN_BYTES
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.tile.guards import last_start
from xgpu.transforms.tile.loops import is_inside


def rows_are_aligned(b: KernelBuilder, copies: Sequence[CopyOp]) -> SSAValue | None:
    """The condition for `aligned_rows` on all of them."""
    conditions: list[SSAValue] = []
    for source in dict.fromkeys(copy.source for copy in copies):
        last = cast(MemRefType, source.type).get_num_dims() - 1
        size = Index(b, b.pure(memref.DimOp, source, last))
        conditions.append(b.equal(size % (WIDEST_ACCESS // (element_bytes(source) or 1)), 0))
    return b.all_of(conditions)


def last_start_with_margin(copy: CopyOp, loop: scf.ForOp, moving: int, b: KernelBuilder) -> Number:
    """How far the tile may move along a dimension, for `xgpu.unaligned` to hold.

    It has its margin if it is far enough from the end of any one dimension.
    """
    read, size = transfer_or_source(copy), cast(int, element_bytes(copy.source))
    extents, shape = (
        dict(zip(copy.dims, copy.tile.get_shape(), strict=True)),
        read.memref_type.get_shape(),
    )

    def margin(dim: int) -> int:
        return -(-MARGIN_BYTES // (size * max(stride_divisor(read.memref_type, dim), 1)))

    has_room: list[SSAValue] = []
    for dim, index in enumerate(read.indices):
        reach = extents.get(dim, 1) + margin(dim)
        if not (is_inside(index, loop) or 0 <= shape[dim] < reach):
            has_room.append(b.less(b.number(index), last_start(copy.source, dim, reach, b) + 1))
    last = last_start(copy.source, moving, extents.get(moving, 1), b)
    if not has_room:
        return last - margin(moving)
    is_far = reduce(lambda x, y: b.pure(arith.OrIOp, x, y), has_room)
    return b.select(is_far, last, last - margin(moving))
