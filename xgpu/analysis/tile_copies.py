"""A `tile.copy` seen as a read and a write, and whether cp.async can do it."""

from math import copysign, gcd
from typing import cast

from xdsl.dialects import arith, ub
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, NoneAttr
from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.congruence import Congruences, element_bytes
from xgpu.analysis.gathers import gathered_by
from xgpu.analysis.masks import limits_of
from xgpu.analysis.row_alignment import aligned_run, row_unit, whole_run
from xgpu.analysis.transfers import Transfer, transfer_of
from xgpu.analysis.views import View, shape_of
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.dialects.tile import CopyOp
from xgpu.dialects.tile.hints import unaligned_of
from xgpu.hardware.layouts import Layout, row_major
from xgpu.hardware.staging import ASYNC_COPY_BYTES

_GLOBAL_SPACES = (NoneAttr(), AddressSpaceAttr(AddressSpace.GLOBAL), IntegerAttr(1, 64))


def sides_of(copy: CopyOp) -> tuple[Transfer, Transfer]:
    """The vector between the two stands for the tile, and is not in the IR."""
    tile, rank = Block(arg_types=[copy.tile]).args[0], copy.tile.get_num_dims()
    # A gather moves along no dimension of its source, and is never out of bounds.
    dims = [None] * rank if copy.is_gather else copy.dims
    source = View(copy.source, dims, (0,) * len(copy.source_indices))
    last = len(copy.target_indices)
    target = View(copy.target, range(last - rank, last), (0,) * last)
    in_bounds = [bool(flag.value.data) for flag in copy.in_bounds]
    return (
        Transfer(copy, tile, source, copy.source_indices, in_bounds, copy.mask),
        Transfer(copy, tile, target, copy.target_indices, [True] * rank, None),
    )


def transfer_or_source(op: Operation) -> Transfer:
    """Of a transfer, or of the side of a copy that may be out of bounds."""
    return sides_of(op)[0] if isinstance(op, CopyOp) else transfer_of(op)


def async_run(
    copy: CopyOp, congruences: Congruences, assume_aligned_rows: bool = False
) -> int | None:
    """How many neighbours one cp.async can move, anywhere in the tile.

    It needs aligned runs that are wholly read or wholly left out, and it fills with zeros only.
    """
    (read, write), size = sides_of(copy), element_bytes(copy.source)
    type, shape, guarded = read.memref_type, shape_of(read.vector), read.dims_out_of_bounds()
    last = type.get_num_dims() - 1
    if type.memory_space not in _GLOBAL_SPACES or getattr(type.element_type, "bitwidth", 1) % 8:
        return None
    if size is None or ((guarded or read.mask) and not _is_zero(copy.padding)):
        return None
    if copy.is_gather:
        run = gathered_by(copy).run(len(shape) - 1, congruences)
        run = gcd(run, aligned_run(write, congruences))
        return run if run * size in ASYNC_COPY_BYTES else None
    if read.view.dims[-1] != last or (ends := _mask_ends(read)) is None:
        return None
    unit = row_unit(read, assume_aligned_rows)
    run = gcd(shape[-1], max(ASYNC_COPY_BYTES) // size, aligned_run(write, congruences))
    run = gcd(run, aligned_run(read, congruences, unit), whole_run(read, congruences, unit))
    run = gcd(run, *(congruences.of(end).divisor for end in ends))
    return run if run * size in ASYNC_COPY_BYTES and unaligned_of(copy) is None else None


def _mask_ends(read: Transfer) -> list[SSAValue | int] | None:
    """Where its mask cuts the rows, or None if that is no box."""
    if (mask := read.mask_view) is None:
        return []
    shape = shape_of(read.vector)
    whole = Layout(len(shape), row_major(shape)).remap(mask.dims, len(shape))
    if (limits := limits_of(mask.source, tuple(mask.origin), whole)) is None:
        return None
    along = (x for x in limits if x.dim is not None and x.layout.registers[0].dim == x.dim)
    return [end for limit in along for end in (limit.offset, cast(SSAValue | int, limit.size))]


def pads_with_zeros(read: Transfer, padding: SSAValue) -> bool:
    """Or never pads."""
    return not (read.dims_out_of_bounds() or read.mask) or _is_zero(padding)


def _is_zero(value: SSAValue) -> bool:
    """Whether all its bits may be taken for zeros."""
    if not isinstance(op := value.owner, arith.ConstantOp):
        return isinstance(op, ub.PoisonOp)
    number = cast(FloatAttr | IntegerAttr, op.value).value.data
    return number == 0 and copysign(1, number) > 0
