"""Vector loads, stores, transfers, gathers and scatters."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, product
from typing import NamedTuple, cast

from xdsl.dialects import llvm, vector
from xdsl.dialects.builtin import MemRefType, VectorType, i1
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xgpu.conversions.to_llvm.buffers import Buffer, Index, over_pointer
from xgpu.conversions.to_llvm.elements import Elements, visited
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.types import byte_size, shape_of, stored_type
from xgpu.conversions.to_llvm.vector_access import (
    MAX_MASKED_RUN,
    MAX_UNROLLED_MASKED_ELEMENTS,
    Access,
    Loop,
    Run,
    StackCopy,
    read,
    write,
)
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.vector import GatherOp, ScatterOp, TypeCastOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of

PATTERNS = Patterns()


class _Axis(NamedTuple):
    """A dimension of the memref along which a vector extends."""

    dim: int
    size: int
    in_bounds: bool = True


def _access(
    b: Lowering,
    buffer: Buffer,
    indices: Sequence[SSAValue],
    axes: Sequence[_Axis],
    mask: SSAValue | None,
    alignment: int | None = None,
) -> Access:
    if isinstance(buffer.type.element_type, VectorType):
        raise Unsupported("the memref's elements must be scalars")
    is_masked = mask is not None or not all(
        _is_inside(buffer, indices, axis, step) for axis in axes for step in (0, axis.size - 1)
    )
    if is_masked and math.prod(axis.size for axis in axes) > MAX_UNROLLED_MASKED_ELEMENTS:
        return _loop(b, buffer, indices, axes, mask)
    length = axes[-1].size if axes and buffer.is_contiguous(axes[-1].dim) else 1
    length = min(length, MAX_MASKED_RUN) if is_masked else length
    return _runs(b, buffer, indices, axes, mask, length, alignment)


def _runs(
    b: Lowering,
    buffer: Buffer,
    indices: Sequence[SSAValue],
    axes: Sequence[_Axis],
    mask: SSAValue | None,
    longest: int,
    alignment: int | None,
) -> Iterator[Run]:
    size = byte_size(buffer.element)
    places = [[_place(b, buffer, indices, axis, i) for i in range(axis.size)] for axis in axes]
    masks = None if mask is None else Elements(b, mask)
    starts = [range(a.size) for a in axes[:-1]] + [range(0, a.size, longest) for a in axes[-1:]]
    numbers = range(0)
    for steps in product(*starts):
        position: list[Index] = list(indices)
        conditions: list[SSAValue | None] = []
        aligned = alignment or size
        for axis, place, step in zip(axes, places, steps, strict=True):
            position[axis.dim] = place[step][0]
            conditions.append(place[step][1])
            stride = buffer.stride(axis.dim)
            aligned = math.gcd(aligned, step * size * (stride if isinstance(stride, int) else 1))
        length = min(longest, axes[-1].size - steps[-1]) if axes else 1
        numbers, type = range(numbers.stop, numbers.stop + length), VectorType(i1, [length])
        parts = [None if masks is None else masks.row(numbers)]
        if length > 1:
            conditions.pop()
            along = [inside for _, inside in places[-1][steps[-1] : steps[-1] + length]]
            if any(inside is not None for inside in along):
                parts.append(b.aggregate(type, [inside or b.constant(1, i1) for inside in along]))
        if (inside := b.all_of(conditions)) is not None:
            parts.append(b.splat(inside, type))
        enabled = b.all_of(parts)
        yield Run(buffer.address(position, is_inside=enabled is None), aligned, numbers, enabled)


def _is_inside(buffer: Buffer, indices: Sequence[SSAValue], axis: _Axis, step: int) -> bool:
    """Whether the element `step` along the axis is surely in bounds."""
    start = integer_constant(indices[axis.dim])
    return axis.in_bounds or (
        start is not None and 0 <= start + step < buffer.type.get_shape()[axis.dim]
    )


def _place(
    b: Lowering, buffer: Buffer, indices: Sequence[SSAValue], axis: _Axis, step: int
) -> tuple[Index, SSAValue | None]:
    """The index `step` elements along the axis, and whether it is in bounds unless it surely is."""
    start = indices[axis.dim]
    if (known := integer_constant(start)) is None:
        index = b.add(start, b.index(step)) if step else start
    else:
        index = known + step
    if _is_inside(buffer, indices, axis, step):
        return index, None
    return index, b.icmp("ult", b.index(index), b.index(buffer.size(axis.dim)))


def _loop(
    b: Lowering,
    buffer: Buffer,
    indices: Sequence[SSAValue],
    axes: Sequence[_Axis],
    mask: SSAValue | None,
) -> Loop:
    masks = None if mask is None else StackCopy(b, "mask", b.rows(mask))

    def locate(number: SSAValue) -> tuple[SSAValue, SSAValue]:
        position, conditions = list(indices), [None if masks is None else masks.scalar(number)]
        for dim, size, in_bounds in reversed(axes):
            position[dim] = b.add(position[dim], b.pure(llvm.URemOp, number, b.index(size)))
            number = b.pure(llvm.UDivOp, number, b.index(size))
            if not in_bounds:
                conditions.append(b.icmp("ult", position[dim], b.index(buffer.size(dim))))
        return buffer.address(position), cast(SSAValue, b.all_of(conditions))

    return Loop(math.prod(axis.size for axis in axes), axes[-1].size, locate)


def _minor_access(
    b: Lowering, op: Operation, buffer: Buffer, indices: Sequence[SSAValue], value: SSAValue
) -> Access:
    """That of a load or a store, whose vector extends along the last dimensions."""
    shape = shape_of(value)
    if math.prod(shape[: max(len(shape) - buffer.rank, 0)]) != 1:
        raise Unsupported("the vector has more dimensions than the memref")
    dims = range(buffer.rank - len(shape), buffer.rank)
    axes = [_Axis(dim, size) for dim, size in zip(dims, shape, strict=True) if dim >= 0]
    is_masked = isinstance(op, vector.MaskedLoadOp | vector.MaskedStoreOp)
    mask = b.value(op.mask) if is_masked else None
    return _access(b, buffer, b.values(indices), axes, mask, alignment_of(op))


@PATTERNS.lowers(vector.LoadOp, vector.MaskedLoadOp)
def _load(b: Lowering, op: vector.LoadOp | vector.MaskedLoadOp) -> SSAValue:
    buffer = Buffer(b, op.base)
    if isinstance(op, vector.LoadOp) and buffer.element == b.type_of(op.result):
        return buffer.load(buffer.address(b.values(op.indices)), buffer.element, alignment_of(op))
    type = b.type_of(op.result)
    fallback = None if isinstance(op, vector.LoadOp) else Elements(b, b.value(op.pass_thru))
    access = _minor_access(b, op, buffer, op.indices, op.result)
    return read(b, buffer, access, fallback).arranged(type)


@PATTERNS.lowers(vector.StoreOp, vector.MaskedStoreOp)
def _store(b: Lowering, op: vector.StoreOp | vector.MaskedStoreOp) -> None:
    buffer = Buffer(b, op.base)
    value = op.vector if isinstance(op, vector.StoreOp) else op.value_to_store
    if isinstance(op, vector.StoreOp) and buffer.element == b.type_of(value):
        buffer.store(b.value(value), buffer.address(b.values(op.indices)), alignment_of(op))
        return
    _write_in_order(b, buffer, _minor_access(b, op, buffer, op.indices, value), value)


def _write_in_order(b: Lowering, buffer: Buffer, access: Access, old: SSAValue) -> None:
    write(b, buffer, access, Elements(b, b.value(old)), range(math.prod(shape_of(old))))


def _transfer(
    b: Lowering,
    op: vector.TransferReadOp | vector.TransferWriteOp,
    buffer: Buffer,
    value: SSAValue,
    mask: SSAValue | None,
) -> tuple[Access, Iterator[int]]:
    """The access, and for each element of the vector its number among those of the access."""
    if element_type_of(element_type_of(op.source.type)) != element_type_of(value.type):
        raise Unsupported("its vector and its buffer have different element types")
    if mask is None and op.mask is not None:
        mask = b.value(op.mask)
    shape = shape_of(value)
    axes = [
        _Axis(expr.position, size, bool(in_bounds.value.data))
        if isinstance(expr, AffineDimExpr)
        else _Axis(-1, 1)
        for expr, size, in_bounds in zip(
            op.permutation_map.data.results, shape, op.in_bounds, strict=False
        )
    ]
    order = sorted(range(len(axes)), key=axes.__getitem__)
    walks = [
        (order.index(dim) if axis.dim >= 0 else None, range(shape[dim]))
        for dim, axis in enumerate(axes)
    ]
    numbers = visited([axes[dim].size for dim in order], walks)
    moved = [axes[dim] for dim in order if axes[dim].dim >= 0]
    return _access(b, buffer, b.values(op.indices), moved, mask), numbers


@PATTERNS.lowers(vector.TransferReadOp)
def transfer_read(b: Lowering, op: vector.TransferReadOp, mask: SSAValue | None = None) -> SSAValue:
    buffer, type = Buffer(b, op.source), b.type_of(op.result)
    access, numbers = _transfer(b, op, buffer, op.result, mask)
    return read(b, buffer, access, b.value(op.padding)).arranged(type, numbers)


@PATTERNS.lowers(vector.TransferWriteOp)
def transfer_write(b: Lowering, op: vector.TransferWriteOp, mask: SSAValue | None = None) -> None:
    buffer = Buffer(b, op.source)
    access, numbers = _transfer(b, op, buffer, op.vector, mask)
    in_memory_order = [number for _, number in sorted(zip(numbers, count()))]
    write(b, buffer, access, Elements(b, b.value(op.vector)), in_memory_order)


def _scattered_access(
    b: Lowering, op: GatherOp | ScatterOp, buffer: Buffer, outer_mask: SSAValue | None
) -> Access:
    if not buffer.rank or isinstance(buffer.type.element_type, VectorType):
        raise Unsupported("the memref must have a dimension, and scalar elements")
    mask_rows = b.rows(b.value(op.mask))
    if outer_mask is not None:
        mask_rows = [*map(partial(b.pure, llvm.AndOp), mask_rows, b.rows(outer_mask))]
    (*outer, last), indices = b.values(op.offsets), b.value(op.indices)

    def address(index: SSAValue) -> SSAValue:
        return buffer.address([*outer, b.add(last, b.resize(index, b.index_type))])

    if (total := math.prod(shape := shape_of(op.indices))) > MAX_UNROLLED_MASKED_ELEMENTS:
        picks, enabled = StackCopy(b, "indices", b.rows(indices)), StackCopy(b, "mask", mask_rows)
        return Loop(total, shape[-1], lambda at: (address(picks.scalar(at)), enabled.scalar(at)))
    masks, alignment = Elements(b, *mask_rows), byte_size(buffer.element)
    return (
        Run(address(index), alignment, range(number, number + 1), masks.row([number]))
        for number, index in enumerate(b.elements(indices))
    )


@PATTERNS.lowers(GatherOp)
def gather(b: Lowering, op: GatherOp, mask: SSAValue | None = None) -> SSAValue:
    buffer, fallback = Buffer(b, op.base), Elements(b, b.value(op.pass_thru))
    access = _scattered_access(b, op, buffer, mask)
    return read(b, buffer, access, fallback).arranged(b.type_of(op.result))


@PATTERNS.lowers(ScatterOp)
def _scatter(b: Lowering, op: ScatterOp) -> None:
    buffer = Buffer(b, op.base)
    _write_in_order(b, buffer, _scattered_access(b, op, buffer, None), op.value_to_store)


@PATTERNS.lowers(TypeCastOp)
def _type_cast(b: Lowering, op: TypeCastOp) -> SSAValue:
    source, type = Buffer(b, op.memref), cast(MemRefType, op.result.type)
    count = cast(VectorType, type.element_type).element_count()
    size = byte_size(stored_type(b.types.convert(type.element_type)))
    if size != count * byte_size(source.element):
        raise Unsupported("LLVM pads the rows of this vector type, so it has another layout")
    return over_pointer(b, type, source.address([]))
