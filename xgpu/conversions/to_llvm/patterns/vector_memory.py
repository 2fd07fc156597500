"""Vector loads, stores, transfers, gathers and scatters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple, cast

from xdsl.dialects import llvm, vector
from xdsl.dialects.builtin import MemRefType, VectorType, i1
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xgpu.conversions.to_llvm.buffers import Buffer, Index, over_pointer
from xgpu.conversions.to_llvm.elements import Elements, visited
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.types import Unsupported, byte_size, element_bits, shape_of
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.llvm import MaskedLoadOp, MaskedStoreOp
from xgpu.dialects.vector import GatherOp, ScatterOp, TypeCastOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.shapes import element_type_of

PATTERNS = Patterns()


class _Axis(NamedTuple):
    """A dimension of the memref along which a vector extends."""

    dim: int
    size: int
    in_bounds: bool = True


@dataclass(frozen=True)
class _Run:
    """Elements that lie side by side in memory, so that one LLVM access moves them."""

    address: SSAValue
    alignment: int
    numbers: range
    """Which elements these are, counting in the order of the memref's dimensions."""
    enabled: SSAValue | None


def _runs(
    b: Lowering,
    buffer: Buffer,
    indices: Sequence[SSAValue],
    axes: Sequence[_Axis],
    mask: SSAValue | None,
    alignment: int | None = None,
) -> Iterator[_Run]:
    if isinstance(buffer.type.element_type, VectorType):
        raise Unsupported("the memref's elements must be scalars")
    size = byte_size(buffer.element)
    # A memref gives an i1 a byte of its own, and a vector does not.
    is_dense = element_bits(buffer.element) == 8 * size
    length = axes[-1].size if axes and is_dense and buffer.is_contiguous(axes[-1].dim) else 1
    places = [[_place(b, buffer, indices, axis, i) for i in range(axis.size)] for axis in axes]
    masks = None if mask is None else Elements(b, mask)
    starts = [range(axis.size) for axis in axes[:-1]] + [
        range(0, a.size, length) for a in axes[-1:]
    ]
    for first, steps in zip(count(0, length), product(*starts)):
        position: list[Index] = list(indices)
        conditions: list[SSAValue | None] = []
        aligned = alignment or size
        for axis, place, step in zip(axes, places, steps, strict=True):
            position[axis.dim] = place[step][0]
            conditions.append(place[step][1])
            stride = buffer.stride(axis.dim)
            aligned = math.gcd(aligned, step * size * (stride if isinstance(stride, int) else 1))
        numbers, type = range(first, first + length), VectorType(i1, [length])
        parts = [None if masks is None else masks.row(numbers)]
        if length > 1:
            conditions.pop()
            if any(inside is not None for _, inside in places[-1]):
                parts.append(b.aggregate(type, [x or b.constant(1, i1) for _, x in places[-1]]))
        if (inside := b.all_of(conditions)) is not None:
            parts.append(b.splat(inside, type))
        yield _Run(buffer.address(position), aligned, numbers, b.all_of(parts))


def _place(
    b: Lowering, buffer: Buffer, indices: Sequence[SSAValue], axis: _Axis, step: int
) -> tuple[Index, SSAValue | None]:
    """The index `step` elements along the axis, and whether it is in bounds unless it surely is."""
    start, size = indices[axis.dim], 0 if axis.in_bounds else buffer.size(axis.dim)
    if (known := integer_constant(start)) is None:
        index = b.add(start, b.index(step)) if step else start
    else:
        index = known + step
    if axis.in_bounds or (isinstance(index, int) and isinstance(size, int) and 0 <= index < size):
        return index, None
    return index, b.icmp("ult", b.index(index), b.index(size))


def _read(b: Lowering, buffer: Buffer, run: _Run, fallback: Elements | SSAValue | None) -> SSAValue:
    """`fallback` is what disabled elements get: a vector's elements, or one scalar for all."""
    type = VectorType(buffer.element, [len(run.numbers)])
    if run.enabled is None or fallback is None:
        loaded = buffer.element if len(run.numbers) == 1 else type
        return b.emit(llvm.LoadOp(run.address, loaded, run.alignment)).dereferenced_value
    others = (
        fallback.row(run.numbers) if isinstance(fallback, Elements) else b.splat(fallback, type)
    )
    return b.emit(MaskedLoadOp(run.address, run.enabled, others, run.alignment)).res


def _write(b: Lowering, run: _Run, source: Elements, numbers: Sequence[int]) -> None:
    if run.enabled is not None:
        b.emit(MaskedStoreOp(source.row(numbers), run.address, run.enabled, run.alignment))
    else:
        value = source.scalar(numbers[0]) if len(numbers) == 1 else source.row(numbers)
        b.emit(llvm.StoreOp(value, run.address, run.alignment))


def _gathered(b: Lowering, result: SSAValue, pieces: Sequence[SSAValue]) -> SSAValue:
    return Elements(b, *pieces).arranged(b.type_of(result))


def _minor_runs(
    b: Lowering, op: Operation, buffer: Buffer, indices: Sequence[SSAValue], value: SSAValue
) -> Iterator[_Run]:
    """The runs of a load or a store, whose vector extends along the last dimensions."""
    shape = shape_of(value)
    if math.prod(shape[: max(len(shape) - buffer.rank, 0)]) != 1:
        raise Unsupported("the vector has more dimensions than the memref")
    dims = range(buffer.rank - len(shape), buffer.rank)
    axes = [_Axis(dim, size) for dim, size in zip(dims, shape, strict=True) if dim >= 0]
    is_masked = isinstance(op, vector.MaskedLoadOp | vector.MaskedStoreOp)
    mask = b.value(op.mask) if is_masked else None
    return _runs(b, buffer, b.values(indices), axes, mask, alignment_of(op))


@PATTERNS.lowers(vector.LoadOp, vector.MaskedLoadOp)
def _load(b: Lowering, op: vector.LoadOp | vector.MaskedLoadOp) -> SSAValue:
    buffer = Buffer(b, op.base)
    if isinstance(op, vector.LoadOp) and buffer.element == b.type_of(op.result):
        address = buffer.address(b.values(op.indices))
        return b.emit(llvm.LoadOp(address, buffer.element, alignment_of(op))).dereferenced_value
    b.type_of(op.result)
    fallback = None if isinstance(op, vector.LoadOp) else Elements(b, b.value(op.pass_thru))
    runs = _minor_runs(b, op, buffer, op.indices, op.result)
    return _gathered(b, op.result, [_read(b, buffer, run, fallback) for run in runs])


@PATTERNS.lowers(vector.StoreOp, vector.MaskedStoreOp)
def _store(b: Lowering, op: vector.StoreOp | vector.MaskedStoreOp) -> None:
    buffer = Buffer(b, op.base)
    value = op.vector if isinstance(op, vector.StoreOp) else op.value_to_store
    if isinstance(op, vector.StoreOp) and buffer.element == b.type_of(value):
        b.emit(llvm.StoreOp(b.value(value), buffer.address(b.values(op.indices)), alignment_of(op)))
        return
    source = Elements(b, b.value(value))
    for run in _minor_runs(b, op, buffer, op.indices, value):
        _write(b, run, source, run.numbers)


def _transfer(
    b: Lowering,
    op: vector.TransferReadOp | vector.TransferWriteOp,
    buffer: Buffer,
    value: SSAValue,
    mask: SSAValue | None,
) -> tuple[Iterator[_Run], Iterator[int]]:
    """The runs, and for each element of the vector its number among those of the runs."""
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
    return _runs(b, buffer, b.values(op.indices), moved, mask), numbers


@PATTERNS.lowers(vector.TransferReadOp)
def transfer_read(b: Lowering, op: vector.TransferReadOp, mask: SSAValue | None = None) -> SSAValue:
    buffer, type = Buffer(b, op.source), b.type_of(op.result)
    runs, numbers = _transfer(b, op, buffer, op.result, mask)
    pieces = [_read(b, buffer, run, b.value(op.padding)) for run in runs]
    return Elements(b, *pieces).arranged(type, numbers)


@PATTERNS.lowers(vector.TransferWriteOp)
def transfer_write(b: Lowering, op: vector.TransferWriteOp, mask: SSAValue | None = None) -> None:
    runs, numbers = _transfer(b, op, Buffer(b, op.source), op.vector, mask)
    source = Elements(b, b.value(op.vector))
    in_memory_order = [number for _, number in sorted(zip(numbers, count()))]
    for run in runs:
        _write(b, run, source, in_memory_order[run.numbers.start : run.numbers.stop])


def _scattered_runs(
    b: Lowering, op: GatherOp | ScatterOp, buffer: Buffer, mask: SSAValue | None
) -> Iterator[_Run]:
    if not buffer.rank or isinstance(buffer.type.element_type, VectorType):
        raise Unsupported("the memref must have a dimension, and scalar elements")
    masks = [Elements(b, each) for each in (b.value(op.mask), mask) if each is not None]
    *outer, last = b.values(op.offsets)
    for number, index in enumerate(b.elements(b.value(op.indices))):
        address = buffer.address([*outer, b.add(last, b.resize(index, b.index_type))])
        enabled = b.all_of(each.row([number]) for each in masks)
        yield _Run(address, byte_size(buffer.element), range(number, number + 1), enabled)


@PATTERNS.lowers(GatherOp)
def gather(b: Lowering, op: GatherOp, mask: SSAValue | None = None) -> SSAValue:
    buffer, fallback = Buffer(b, op.base), Elements(b, b.value(op.pass_thru))
    runs = _scattered_runs(b, op, buffer, mask)
    return _gathered(b, op.result, [_read(b, buffer, run, fallback) for run in runs])


@PATTERNS.lowers(ScatterOp)
def _scatter(b: Lowering, op: ScatterOp) -> None:
    source = Elements(b, b.value(op.value_to_store))
    for run in _scattered_runs(b, op, Buffer(b, op.base), None):
        _write(b, run, source, run.numbers)


@PATTERNS.lowers(TypeCastOp)
def _type_cast(b: Lowering, op: TypeCastOp) -> SSAValue:
    source, type = Buffer(b, op.memref), cast(MemRefType, op.result.type)
    count = cast(VectorType, type.element_type).element_count()
    if 8 * byte_size(b.types.convert(type.element_type)) != count * element_bits(source.element):
        raise Unsupported("LLVM pads the rows of this vector type, so it has another layout")
    return over_pointer(b, type, source.address([]))
