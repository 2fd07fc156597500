"""How `gpu.subgroup_mma_*` reaches memory: contiguous lines, a lead dimension apart."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import Congruence, Congruences
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.pieces import Fragment, Refusal, bits_of
from xgpu.dialects.memref import TransposeOp
from xgpu.hardware.chips import Chip, Vendor
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.strides import strides_and_offset

# NVIDIA's wmma.load and wmma.store need lines 16 bytes apart, and a start on 32 bytes.
_WMMA_LEAD_BYTES = 16
_WMMA_START_BYTES = 32
_MAX_LEAD = 2**31 - 1


class StridedAccess(NamedTuple):
    lead: int
    transposed: bool
    """Whether the lines are the matrix's columns."""
    order: Sequence[int] | None
    """The ops want the memref's last dimension contiguous. Where it is not, this makes it so."""


class StridedAccesses:
    def __init__(self, chip: Chip | None, flow: ValueFlow):
        self._chip = chip
        self._congruences = Congruences(flow)
        self._indices: dict[tuple[Operation, SSAValue, int], SSAValue] = {}
        self._transposes: dict[tuple[Operation, tuple[int, ...]], SSAValue] = {}

    def plan(self, transfer: Transfer, window: Window, fragment: Fragment) -> StridedAccess:
        """`window` is a window of the buffer."""
        op, type = transfer.op, transfer.memref_type
        if (layout := strides_and_offset(type)) is None:
            raise Refusal(op, "works on a memref whose layout has no strides")
        strides = layout[0]
        row_stride, col_stride = (0 if axis is None else strides[axis] for axis in window.axes)
        transposed = col_stride != 1
        lead, step = (col_stride, row_stride) if transposed else (row_stride, col_stride)
        if step != 1 and None in (lead, step):
            remedy = "bufferize with function-boundary-type-conversion=identity-layout-map"
            raise Refusal(
                op, f"has dynamic strides, so nothing is known to be contiguous; {remedy}"
            )
        if step != 1:
            raise Refusal(op, "has neither rows nor columns that are contiguous in memory")
        if lead is None:
            raise Refusal(op, "has a dynamic stride, and leadDimension must be a constant")
        if not 0 <= lead <= _MAX_LEAD:
            raise Refusal(op, f"has the stride {lead}, which leadDimension cannot hold")
        line = fragment.shape[0 if transposed else 1]
        if self._chip and self._chip.vendor is Vendor.NVIDIA:
            start = self._congruences.of_element(transfer.buffer, transfer.indices, window.origin)
            _check_wmma(op, self._chip, start, lead, line, bits_of(fragment.element) // 8)
        contiguous = window.axes[0 if transposed else 1]
        order = sorted(range(len(strides)), key=lambda dim: dim == contiguous)
        return StridedAccess(lead, transposed, None if strides[-1] == 1 else order)

    def address(
        self, builder: Builder, transfer: Transfer, window: Window, access: StridedAccess
    ) -> tuple[SSAValue, list[SSAValue]]:
        indices = self.indices(builder, transfer, window)
        if access.order is None:
            return transfer.buffer, indices
        key = transfer.op, tuple(access.order)
        if key not in self._transposes:
            transpose = builder.insert(TransposeOp(transfer.buffer, access.order))
            self._transposes[key] = transpose.results[0]
        return self._transposes[key], [indices[dim] for dim in access.order]

    def indices(self, builder: Builder, transfer: Transfer, window: Window) -> list[SSAValue]:
        indices: list[SSAValue] = []
        for index, offset in zip(transfer.indices, window.origin, strict=True):
            key = transfer.op, index, offset
            if offset and key not in self._indices:
                self._indices[key] = _add(builder, index, offset)
            indices.append(self._indices[key] if offset else index)
        return indices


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


def _add(builder: Builder, index: SSAValue, offset: int) -> SSAValue:
    start = integer_constant(index)
    constant = builder.insert(arith.ConstantOp(IntegerAttr((start or 0) + offset, IndexType())))
    if start is not None:
        return constant.result
    return builder.insert(arith.AddiOp(index, constant)).result
