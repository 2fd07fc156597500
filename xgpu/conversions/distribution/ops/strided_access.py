"""How `gpu.subgroup_mma_*` reaches memory: contiguous lines, a lead dimension apart."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import Congruence
from xgpu.analysis.transfers import Transfer
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Piece
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.memref import TransposeOp
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.layouts import Point
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bits
from xgpu.xdsl_extras.strides import strides_and_offset

# NVIDIA's wmma.load and wmma.store need lines 16 bytes apart, and a start on 32 bytes.
_WMMA_LEAD_BYTES = 16
_WMMA_START_BYTES = 32
_MAX_LEAD = 2**31 - 1


class StridedAccess(NamedTuple):
    transfer: Transfer
    origin: Point
    lead: int
    transposed: bool
    """Whether the lines are the matrix's columns."""
    order: Sequence[int] | None
    """The ops want the memref's last dimension contiguous. Where it is not, this makes it so."""


def plan_strided_access(analysis: Analysis, transfer: Transfer, place: Piece) -> StridedAccess:
    """`place` is an opaque piece of the buffer."""
    op, chip, (cols, rows) = transfer.op, analysis.scope.chip, place.layout.registers
    if (layout := strides_and_offset(transfer.memref_type)) is None:
        raise Refusal(op, "works on a memref whose layout has no strides")
    strides = layout[0]
    row_stride, col_stride = (0 if x.dim is None else strides[x.dim] for x in (rows, cols))
    transposed = col_stride != 1
    lead, step = (col_stride, row_stride) if transposed else (row_stride, col_stride)
    if step != 1 and None in (lead, step):
        remedy = "bufferize with function-boundary-type-conversion=identity-layout-map"
        raise Refusal(op, f"has dynamic strides, so nothing is known to be contiguous; {remedy}")
    if step != 1:
        raise Refusal(op, "has neither rows nor columns that are contiguous in memory")
    if lead is None:
        raise Refusal(op, "has a dynamic stride, and leadDimension must be a constant")
    if not 0 <= lead <= _MAX_LEAD:
        raise Refusal(op, f"has the stride {lead}, which leadDimension cannot hold")
    line = rows if transposed else cols
    if chip and chip.vendor is Vendor.NVIDIA:
        start = analysis.congruences.of_element(transfer.buffer, transfer.indices, place.origin)
        _check_wmma(op, chip, start, lead, line.size, element_bits(place.fragment.element) // 8)
    order = (
        None
        if strides[-1] == 1
        else tuple(sorted(range(len(strides)), key=lambda dim: dim == line.dim))
    )
    return StridedAccess(transfer, place.origin, lead, transposed, order)


def strided_address(threads: Threads, access: StridedAccess) -> tuple[SSAValue, list[SSAValue]]:
    buffer, indices = access.transfer.buffer, start_of(threads, access.transfer, access.origin)
    if access.order is None:
        return buffer, indices
    return threads.once(TransposeOp, buffer, access.order), [indices[dim] for dim in access.order]


def start_of(threads: Threads, transfer: Transfer, origin: Point) -> list[SSAValue]:
    """The indices of a piece's first element."""

    def moved(index: SSAValue, offset: int) -> SSAValue:
        if (start := integer_constant(index)) is not None:
            return threads.index(start + offset)
        return threads.once(arith.AddiOp, index, threads.index(offset))

    return [
        moved(x, offset) if offset else x
        for x, offset in zip(transfer.indices, origin, strict=True)
    ]


def _check_wmma(
    op: Operation, chip: Chip, start: Congruence, lead: int, line: int, size: int
) -> None:
    if lead * size % _WMMA_LEAD_BYTES:
        cause = f"{chip.name} needs a multiple of {_WMMA_LEAD_BYTES}"
        raise Refusal(op, f"has a stride of {lead * size} bytes, and {cause}")
    if lead < line:
        raise Refusal(op, f"reads rows that overlap, which {chip.name} cannot")
    alignment = min(_WMMA_START_BYTES, line * size)
    if not start.is_multiple_of(alignment // size):
        cause = f"may not be a multiple of {alignment} bytes, as {chip.name} needs"
        raise Refusal(op, f"starts at an offset that {cause}")
