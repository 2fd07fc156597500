"""What divides the addresses of a tile's rows, and how to load those that start anywhere."""

from collections.abc import Sequence
from math import gcd

from xdsl.dialects.builtin import MemRefType, NoneAttr

from xgpu.analysis.congruence import Congruences, element_bytes
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.views import shape_of
from xgpu.dialects.tile.hints import ALIGNED_ROWS, Unaligned, any_padding_of
from xgpu.hardware.chips import Chip
from xgpu.hardware.coalescing import widest_run
from xgpu.hardware.staging import WIDEST_ACCESS, gains_from_crossing_rows
from xgpu.xdsl_extras.strides import has_unit_minor_stride, strides_and_offset


def has_dynamic_rows(type: MemRefType) -> bool:
    """Whether the buffer's last size, and nothing else, decides where its rows start."""
    return isinstance(type.layout, NoneAttr) and min(type.get_shape()[-1:], default=0) < 0


def row_unit(transfer: Transfer, assume_aligned_rows: bool = False) -> int:
    """What is promised to divide the dynamic length of the buffer's rows."""
    op = transfer.op
    is_promised = assume_aligned_rows or "aligned_rows" in op.properties
    if (is_promised or ALIGNED_ROWS in op.attributes) and has_dynamic_rows(transfer.memref_type):
        return max(WIDEST_ACCESS // (element_bytes(transfer.buffer) or WIDEST_ACCESS), 1)
    return 1


def start_divisor(
    transfer: Transfer, congruences: Congruences, origin: Sequence[int], unit: int
) -> int:
    """What divides the address, in elements, of the element at `origin`. `unit` is `row_unit`."""
    if unit == 1:
        return congruences.of_element(transfer.buffer, transfer.indices, origin).divisor
    first_row = [0] * (len(transfer.indices) - 1)
    indices, offsets = [*first_row, transfer.indices[-1]], [*first_row, *origin[-1:]]
    return gcd(unit, congruences.of_element(transfer.buffer, indices, offsets).divisor)


def aligned_run(transfer: Transfer, congruences: Congruences, unit: int = 1) -> int:
    """What divides the address, in elements, of each row of the tile."""
    if not has_unit_minor_stride(transfer.memref_type):
        return 1
    rank, extents = len(transfer.indices), shape_of(transfer.vector)
    rows = (x for x, n in zip(transfer.view.dims, extents, strict=True) if n > 1 and x != rank - 1)
    origins = ([int(x == dim) for x in range(rank)] for dim in (None, *rows))
    return gcd(*(start_divisor(transfer, congruences, origin, unit) for origin in origins))


def whole_run(transfer: Transfer, congruences: Congruences, unit: int = 1) -> int:
    """The length of runs that lie wholly before or wholly past the end of a row. 0 is any."""
    if len(transfer.indices) - 1 not in transfer.dims_out_of_bounds():
        return 0
    row = transfer.memref_type.get_shape()[-1]
    return gcd(congruences.of(transfer.indices[-1]).divisor, unit if row < 0 else max(row, 1))


def unaligned_load(
    read: Transfer, chip: Chip, congruences: Congruences, assume_aligned_rows: bool = False
) -> Unaligned | None:
    """How to load whole runs, where the read's alignment or the end of its rows would cut them."""
    type, size, dim = read.memref_type, element_bytes(read.buffer), read.contiguous_dim()
    last = type.get_num_dims() - 1
    if size is None or dim is None or read.view.dims[dim] != last or not can_flatten(type):
        return None
    run = widest_run(shape_of(read.vector), dim, size).size
    unit = row_unit(read, assume_aligned_rows)
    if chip.has_unaligned_loads:
        is_cut = whole_run(read, congruences, unit) % run and last in any_padding_of(read.op)
        return Unaligned.WIDE if is_cut else None
    aligned = gcd(run, aligned_run(read, congruences, unit))
    first = congruences.of_element(read.buffer, [0] * (last + 1))
    if gains_from_crossing_rows(chip, aligned * size, run * size) and first.is_multiple_of(run):
        return Unaligned.SHIFTED
    # It is spared the test of its alignment, which the loop's other version has made.
    return Unaligned.WIDE if aligned < run and has_dynamic_rows(type) else None


def can_flatten(type: MemRefType) -> bool:
    """Whether the buffer's first element comes first in memory, and its last one last."""
    strides = (strides_and_offset(type) or ((None,),))[0]
    return isinstance(type.layout, NoneAttr) or all(x is not None and x > 0 for x in strides)
