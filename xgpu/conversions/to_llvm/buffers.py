"""Memref descriptors: reading them, building them, and the address of an element."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType, NoneAttr, i8, i32, i64
from xdsl.dialects.memref import CastOp
from xdsl.ir import Attribute, OpResult, SSAValue

from xgpu.conversions.to_llvm.lowering import Lowering
from xgpu.conversions.to_llvm.types import byte_size, element_bits, is_signed, stored_type
from xgpu.dialects.gpu import DynamicSharedMemoryOp
from xgpu.dialects.llvm import SMaxOp, UMinOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import StridesAndOffset, strides_and_offset

Index = int | SSAValue
"""A number that is known now, or a new value of the index type."""

_ALLOCATED, _ALIGNED, _OFFSET, _SIZES, _STRIDES = range(5)
_NO_SIGNED_WRAP = IntegerAttr(1, i32)
_IMMEDIATE_BYTES = 4096
"""How far back a load with a narrow offset can reach by itself."""


def plus(b: Lowering, x: Index, y: Index) -> Index:
    if isinstance(x, int):
        if isinstance(y, int):
            return x + y
        x, y = y, x
    return x if isinstance(y, int) and y == 0 else b.pure(llvm.AddOp, x, b.index(y), **_flags(b))


def times(b: Lowering, x: Index, y: Index) -> Index:
    if isinstance(x, int):
        if isinstance(y, int):
            return x * y
        x, y = y, x
    if isinstance(y, int) and y in (0, 1):
        return x if y else 0
    return b.pure(llvm.MulOp, x, b.index(y), **_flags(b))


def _flags(b: Lowering) -> dict[str, Attribute]:
    """An offset into a buffer cannot overflow, and LLVM must know that to widen it early."""
    return {"overflowFlags": _NO_SIGNED_WRAP} if b.simplify else {}


def row_major_strides(b: Lowering, sizes: Sequence[Index]) -> list[Index]:
    strides: list[Index] = [1] * len(sizes)
    for dim in reversed(range(len(sizes) - 1)):
        strides[dim] = times(b, strides[dim + 1], sizes[dim + 1])
    return strides


def descriptor(
    b: Lowering,
    type: Attribute,
    pointer: SSAValue,
    offset: Index,
    sizes: Sequence[Index],
    strides: Sequence[Index],
    allocated: SSAValue | None = None,
) -> SSAValue:
    """The new value for a memref of `type`."""
    result = b.poison(b.types.convert(type))
    fields: dict[tuple[int, ...], Index] = {
        (_ALLOCATED,): allocated or pointer,
        (_ALIGNED,): pointer,
        (_OFFSET,): offset,
        **{(_SIZES, dim): size for dim, size in enumerate(sizes)},
        **{(_STRIDES, dim): stride for dim, stride in enumerate(strides)},
    }
    for position, field in fields.items():
        result = b.with_member(result, b.index(field), *position)
    return result


def over_pointer(
    b: Lowering, type: MemRefType, pointer: SSAValue, dynamic_sizes: Sequence[SSAValue] = ()
) -> SSAValue:
    """The descriptor of a memref whose type and dynamic sizes say where everything is."""
    b.types.convert(type)
    extents = iter(dynamic_sizes)
    sizes = [next(extents) if size == DYNAMIC_INDEX else size for size in type.get_shape()]
    strides, offset = cast(StridesAndOffset, strides_and_offset(type))
    if isinstance(type.layout, NoneAttr):
        return descriptor(b, type, pointer, 0, sizes, row_major_strides(b, sizes))
    if offset is None or None in strides:
        raise Unsupported(f"a pointer alone cannot stand for '{type}', whose layout is dynamic")
    return descriptor(b, type, pointer, offset, sizes, cast(Sequence[int], strides))


class Buffer:
    """An old memref value. What its type fixes is a number; the rest comes from its descriptor."""

    def __init__(self, b: Lowering, memref: SSAValue):
        self._b, self._memref = b, memref
        self._descriptor = b.value(memref)
        self.type = cast(MemRefType, memref.type)
        self.element = b.types.convert(self.type.element_type)
        self.stored_element = stored_type(self.element)
        self._shape = self.type.get_shape()
        self._strides, self._offset = cast(StridesAndOffset, strides_and_offset(self.type))
        self.rank = len(self._shape)

    def allocated(self) -> SSAValue:
        return self._b.member(self._descriptor, _ALLOCATED)

    def pointer(self) -> SSAValue:
        """Where offset 0 is."""
        return self._b.member(self._descriptor, _ALIGNED)

    def offset(self) -> Index:
        return self._field(_OFFSET) if self._offset is None else self._offset

    def size(self, dim: int) -> Index:
        origin = self._memref.owner
        while isinstance(origin, CastOp):
            origin = origin.source.owner
        if isinstance(origin, DynamicSharedMemoryOp):
            raise Unsupported("dynamic shared memory has no known size; take a memref.view of it")
        return self._field(_SIZES, dim) if self._shape[dim] == DYNAMIC_INDEX else self._shape[dim]

    def stride(self, dim: int) -> Index:
        return self._field(_STRIDES, dim) if (known := self._strides[dim]) is None else known

    def sizes(self) -> list[Index]:
        return [self.size(dim) for dim in range(self.rank)]

    def strides(self) -> list[Index]:
        return [self.stride(dim) for dim in range(self.rank)]

    def is_contiguous(self, dim: int) -> bool:
        return self._strides[dim] == 1

    def view(
        self, type: Attribute, offset: Index, sizes: Sequence[Index], strides: Sequence[Index]
    ) -> SSAValue:
        """A descriptor of the same memory."""
        return descriptor(self._b, type, self.pointer(), offset, sizes, strides, self.allocated())

    def address(
        self, indices: Sequence[Index], beyond: Index = 0, is_inside: bool = False
    ) -> SSAValue:
        """The pointer to an element, or `beyond` elements past it. The indices are new values.

        When simplifying, constant steps are added last. Nearby accesses then share their
        arithmetic, and the step becomes the instruction's immediate offset. `is_inside` says that
        there is such an element, as there need not be at the start of a masked access.
        """
        b = self._b
        pointer = b.advance(self.pointer(), self.offset(), self.stored_element)
        position = beyond
        step = 0
        for dim, index in enumerate(indices):
            stride = self.stride(dim)
            if b.simplify and isinstance(stride, int) and stride > 0:
                index, constant = _split_constant(index)
                step += constant * stride
            position = plus(b, position, times(b, index, stride))
        if is_inside and isinstance(position, SSAValue) and self._has_narrow_offsets():
            return self._by_narrow_offset(pointer, position, step)
        pointer = b.advance(pointer, position, self.stored_element)
        return b.advance(pointer, step, self.stored_element)

    def _has_narrow_offsets(self) -> bool:
        b, type = self._b, self.type
        if not (b.simplify and b.backend.has_narrow_offsets and b.index_type == i32):
            return False
        is_plain = isinstance(type.layout, NoneAttr) and isinstance(type.memory_space, NoneAttr)
        size = type.element_count() * byte_size(self.stored_element)
        return is_plain and type.has_static_shape() and size + _IMMEDIATE_BYTES <= 2**32

    def _by_narrow_offset(self, pointer: SSAValue, position: SSAValue, step: int) -> SSAValue:
        """The immediate part is negative, which keeps the rest above zero for any `position`."""
        b, size = self._b, byte_size(self.stored_element)
        immediate = step * size % _IMMEDIATE_BYTES - _IMMEDIATE_BYTES
        start = b.pure(llvm.MulOp, position, b.index(size))
        offset = b.pure(llvm.AddOp, start, b.index(step * size - immediate))
        return b.advance(b.advance(pointer, b.resize(offset, i64, signed=False), i8), immediate, i8)

    def to_stored(self, value: SSAValue) -> SSAValue:
        """Elements as they lie in memory. Spare bits repeat the sign, if there is one."""
        signed = is_signed(self.type) and element_bits(value.type) > 1
        return self._b.resize(value, stored_type(value.type), signed=signed)

    def load(self, address: SSAValue, type: Attribute, alignment: int | None = None) -> SSAValue:
        """One element, or a row of them."""
        loaded = self._b.emit(llvm.LoadOp(address, stored_type(type), alignment))
        return self._b.resize(loaded.dereferenced_value, type)

    def store(self, value: SSAValue, address: SSAValue, alignment: int | None = None) -> None:
        self._b.emit(llvm.StoreOp(self.to_stored(value), address, alignment))

    def is_addressable(self) -> SSAValue | None:
        """Whether an index of 32 bits can count the elements from offset 0 to the last one.

        It is None if the type says so. The sums have 64 bits, and each term saturates.
        """
        b, limit = self._b, 2**31

        def wide(number: Index) -> SSAValue:
            if isinstance(number, int):
                return b.constant(number, i64)
            return b.resize(number, i64, signed=False)

        def magnitude(number: Index) -> SSAValue:
            if isinstance(number, int):
                return wide(abs(number))
            return wide(b.pure(SMaxOp, number, b.pure(llvm.SubOp, b.index(0), number)))

        def product(x: SSAValue, y: SSAValue) -> SSAValue:
            return b.pure(UMinOp, b.pure(llvm.MulOp, x, y), wide(limit))

        if self.type.has_static_shape() and None not in (self._offset, *self._strides):
            return None
        sizes = [wide(size) for size in self.sizes()]
        span = count = reduce(product, sizes, wide(1))
        if not isinstance(self.type.layout, NoneAttr):
            span = b.add(magnitude(self.offset()), wide(1))
            for size, stride in zip(sizes, self.strides(), strict=True):
                span = b.add(span, product(b.add(size, wide(-1)), magnitude(stride)))
            span = b.select(b.icmp("eq", count, wide(0)), count, span)
        # The limit is a power of two, so all are below it if their bits together are.
        return b.icmp("ult", reduce(partial(b.pure, llvm.OrOp), sizes, span), wide(limit))

    def _field(self, *position: int) -> Index:
        value = self._b.member(self._descriptor, *position)
        return value if (known := integer_constant(value)) is None else known


def trap_on_large_buffers(b: Lowering, old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
    """Traps if short indices would wrap in one of these memrefs. Other values are passed over."""
    if b.index_type != i64:
        b.define(old, new)
        buffers = [Buffer(b, value) for value in old if isinstance(value.type, MemRefType)]
        if (fit := b.all_of(buffer.is_addressable() for buffer in buffers)) is not None:
            b.trap_unless(fit)


def _split_constant(index: Index) -> tuple[Index, int]:
    """`index` as a sum with a constant that is not negative, so the rest cannot be past the end."""
    total = 0
    while isinstance(index, OpResult) and isinstance(index.op, llvm.AddOp):
        rest, term = sorted(
            index.op.operands, key=lambda value: integer_constant(value) is not None
        )
        if (constant := integer_constant(term)) is None or constant < 0:
            break
        index, total = rest, total + constant
    known = index if isinstance(index, int) else integer_constant(index)
    return (index, total) if known is None else (0, total + known)
