"""LLVM's pointers, and how its types lie in memory.

A struct or array is a tuple of its members. A poison pointer is None.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import VectorType, i64
from xdsl.dialects.llvm import LLVMArrayType, LLVMPointerType, LLVMStructType
from xdsl.ir import Attribute

from xgpu.simulator.attributes import static_shape
from xgpu.simulator.limits import MAX_VALUE_ELEMENTS
from xgpu.simulator.memory import REMOTE, Buffer, Records
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.scalars import Scalar, bitcast, integer, scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import (
    Array,
    Index,
    Value,
    from_index,
    narrowed,
    positions,
    spread,
    uniform,
)
from xgpu.xdsl_extras.refusals import Unsupported

ANY_ALIGNMENT = 2**32

_WIDEST_WORD = 8
_CHECKED_WORD = 4
"""A descriptor's bounds are checked for each word of so many bytes."""

_WINDOW_ALIGNMENT = 1024
"""That of the longest swizzle pattern, so that a swizzle is the same on offsets and addresses."""


@dataclass(frozen=True, slots=True)
class Pointer:
    """It stays tied to its buffer, so no offset can reach into another."""

    buffer: Buffer | None
    """None for the null pointer."""
    offset: Array
    """In bytes."""
    base_alignment: int = ANY_ALIGNMENT
    """What the program has asked of the buffer's start."""
    records: Records | None = None
    """For one of AMD's descriptors, and for a fat pointer."""

    def plus(self, distance: Index) -> Pointer:
        return Pointer(self.buffer, self.offset + distance, self.base_alignment, self.records)


NULL = Pointer(None, from_index(0))


def pointer_to(memref: MemRef, offset: Index | None = None) -> Pointer:
    """To the element at an offset; by default, to the first."""
    size = memref.dtype.itemsize * prod(memref.element_shape)
    start = from_index((memref.offset if offset is None else offset) * size)
    return Pointer(memref.buffer, start, records=memref.records)


class Target(NamedTuple):
    """Where a checked pointer points."""

    buffer: Buffer
    offset: Array
    word: int
    """The widest word, up to 8 bytes, that the offsets of all threads are aligned to."""


def dereference(
    threads: Threads, pointer: Pointer | None, alignment: int, where: Array | None = None
) -> Target:
    """Faults unless the pointer has a buffer and, in the threads concerned, the alignment."""
    if pointer is None or pointer.buffer is None:
        raise threads.fault(f"uses a {'poison' if pointer is None else 'null'} pointer")
    if pointer.base_alignment < alignment:
        raise threads.fault(
            f"is misaligned: it needs {alignment} bytes, "
            f"but the buffer is aligned to {pointer.base_alignment}"
        )
    offset = pointer.offset
    bits = int(np.bitwise_or.reduce(offset, axis=None))
    if bits % alignment:
        if (misaligned := threads.active(where) & (offset % alignment != 0)).any():
            byte = first_where(offset, misaligned)
            message = f"is misaligned: byte {byte} is not a multiple of {alignment}"
            raise threads.fault(message, misaligned)
        bits = alignment
    bits |= _WIDEST_WORD if pointer.records is None else _CHECKED_WORD
    return Target(pointer.buffer, offset, bits & -bits)


def words(target: Target, size: int) -> tuple[Scalar, Array]:
    """The widest words that tile `size` bytes, and their offsets. Few words are quick to check."""
    word = min(target.word, size & -size)
    offset = narrowed(target.offset) if target.buffer.space is Space.WORKGROUP else target.offset
    return integer(8 * word), offset // word + positions(size // word, 0, 1)


def address_of(threads: Threads, pointer: Pointer | None) -> Array:
    """Each buffer gets an address when it is first asked for one.

    The high half tells buffers apart. Workgroup buffers also lie one after another in the low
    half, since PTX keeps only that of their addresses.
    """
    if pointer is None or pointer.buffer is None:
        return (pointer or NULL).offset
    known: dict[Buffer, int] = threads.state.setdefault(Pointer, {})
    if pointer.buffer not in known:
        low = 0
        if pointer.buffer.space is Space.WORKGROUP:
            end = max((start + each.size for each, start in _window(threads)), default=0)
            low = (end // _WINDOW_ALIGNMENT + 1) * _WINDOW_ALIGNMENT
        known[pointer.buffer] = (len(known) + 1) * ANY_ALIGNMENT + low
    return pointer.offset + known[pointer.buffer]


def _window(threads: Threads) -> list[tuple[Buffer, int]]:
    known: dict[Buffer, int] = threads.state.get(Pointer, {})
    return [
        (each, at % ANY_ALIGNMENT) for each, at in known.items() if each.space is Space.WORKGROUP
    ]


def in_workgroup_memory(threads: Threads, address: Array) -> Pointer:
    """From the low half of an address."""
    lowest = threads.among_active(address % REMOTE).min()
    for buffer, start in _window(threads):
        if start <= lowest <= start + buffer.size:
            return Pointer(buffer, address - start)
    raise threads.fault(f"uses the address {lowest}, which is in no buffer of workgroup memory")


def at_address(threads: Threads, address: Array) -> Pointer:
    start = threads.agreed((address + ANY_ALIGNMENT // 2) // ANY_ALIGNMENT * ANY_ALIGNMENT)
    if start == 0:
        return NULL.plus(address)
    for buffer, known in threads.state.get(Pointer, {}).items():
        if known - known % ANY_ALIGNMENT == start:
            return Pointer(buffer, address - known)
    raise Unsupported("the simulator cannot tell which buffer this address is in")


def member_types(type_: Attribute) -> Sequence[Attribute] | None:
    """None unless the type is a struct or an array."""
    if isinstance(type_, LLVMArrayType):
        if type_.size.data > MAX_VALUE_ELEMENTS:
            raise Unsupported(f"{type_} is past the limit of {MAX_VALUE_ELEMENTS} elements")
        return [type_.type] * type_.size.data
    return type_.types.data if isinstance(type_, LLVMStructType) else None


def filled(type_: Attribute, bits: int, pointer: Pointer | None) -> Value:
    """A value whose numbers all have these bits, and whose pointers are all this one."""
    if isinstance(type_, LLVMPointerType):
        return pointer
    if (members := member_types(type_)) is not None:
        distinct = {member: filled(member, bits, pointer) for member in set(members)}
        return tuple(distinct[member] for member in members)
    return spread(scalar_of(type_).from_bits(uniform(bits, np.int64)), static_shape(type_))


class Footprint(NamedTuple):
    size: int
    """From one value to the next in an array."""
    alignment: int
    offsets: Sequence[int] = ()
    """Those of a struct's or an array's members."""


@cache
def footprint(type_: Attribute) -> Footprint:
    """The natural layout, which both vendors use."""
    if isinstance(type_, LLVMArrayType):
        size, alignment, _ = footprint(type_.type)
        count = type_.size.data
        return Footprint(size * count, alignment, range(0, (size or 1) * count, size or 1))
    if isinstance(type_, LLVMStructType):
        offsets: list[int] = []
        end, alignment = 0, 1
        for member in map(footprint, type_.types):
            offsets.append(end + -end % member.alignment)
            end, alignment = offsets[-1] + member.size, max(alignment, member.alignment)
        return Footprint(end + -end % alignment, alignment, offsets)
    size = 1 << (_stored_bytes(type_) - 1).bit_length()
    return Footprint(size, size)


def _stored_bytes(type_: Attribute) -> int:
    """The elements of a vector are packed bit against bit."""
    if isinstance(type_, LLVMPointerType):
        return 8
    count = type_.element_count() if isinstance(type_, VectorType) else 1
    return -(-count * scalar_of(type_).bits // 8)


Load = Callable[[Threads, Pointer], Value]
Store = Callable[[Threads, Value, Pointer], None]


def _member_places(type_: Attribute, alignment: int) -> list[tuple[Attribute, int, int]]:
    """Each member's type, offset and alignment."""
    pairs = zip(member_types(type_) or (), footprint(type_).offsets, strict=True)
    return [(member, at, (at | alignment) & -(at | alignment)) for member, at in pairs]


def loader(type_: Attribute, alignment: int) -> Load:
    if isinstance(type_, LLVMStructType | LLVMArrayType):
        parts = [(loader(t, align), at) for t, at, align in _member_places(type_, alignment)]
        return lambda threads, p: tuple(load(threads, p and p.plus(at)) for load, at in parts)
    if isinstance(type_, LLVMPointerType):
        load_address = _bits_loader(i64, alignment)
        return lambda threads, pointer: at_address(threads, load_address(threads, pointer))
    return _bits_loader(type_, alignment)


def storer(type_: Attribute, alignment: int) -> Store:
    if isinstance(type_, LLVMStructType | LLVMArrayType):
        parts = [(storer(t, align), at) for t, at, align in _member_places(type_, alignment)]

        def store_members(threads: Threads, members: Sequence[Value], pointer: Pointer) -> None:
            for member, (store, at) in zip(members, parts, strict=True):
                store(threads, member, pointer and pointer.plus(at))

        return store_members
    if isinstance(type_, LLVMPointerType):
        store_address = _bits_storer(i64, alignment)
        return lambda threads, value, to: store_address(threads, address_of(threads, value), to)
    return _bits_storer(type_, alignment)


class _Bits(NamedTuple):
    """A scalar or vector type in memory."""

    scalar: Scalar
    is_vector: bool
    stored: Scalar
    """A lone integer of an odd width fills its container, as it does in a memref."""
    size: int

    @staticmethod
    def of(type_: Attribute) -> _Bits:
        scalar, shape = scalar_of(type_), static_shape(type_)
        stored = (
            integer(8 * scalar.dtype.itemsize) if scalar.padding and prod(shape) == 1 else scalar
        )
        size, spare_bits = divmod(prod(shape) * stored.bits, 8)
        if spare_bits:
            raise Unsupported(f"the simulator needs {type_} to fill whole bytes in memory")
        return _Bits(scalar, bool(shape), stored, size)


def _bits_loader(type_: Attribute, alignment: int) -> Load:
    scalar, is_vector, stored, size = _Bits.of(type_)

    def load(threads: Threads, pointer: Pointer) -> Array:
        target = dereference(threads, pointer, alignment)
        word, offsets = words(target, size)
        if pointer.records is None:
            x = target.buffer.load(threads, word.dtype, offsets)
        else:
            x = pointer.records.load(threads, target.buffer, word.dtype, offsets)
        x = bitcast(x, word, stored)
        x = x if stored is scalar else scalar.convert(x)
        return x if is_vector else x[0]

    return load


def _bits_storer(type_: Attribute, alignment: int) -> Store:
    scalar, is_vector, stored, size = _Bits.of(type_)

    def store(threads: Threads, x: Array, pointer: Pointer) -> None:
        target = dereference(threads, pointer, alignment)
        word, offsets = words(target, size)
        x = x if stored is scalar else x.astype(stored.dtype)
        x = bitcast(x if is_vector else x[None], stored, word)
        where = pointer.records and pointer.records.cover(threads, offsets, x.itemsize)
        target.buffer.store(threads, offsets, narrowed(x) if offsets.shape[-1] == 1 else x, where)

    return store


def element_offsets(threads: Threads, target: Target, dtype: np.dtype[Any]) -> Array:
    """The offsets in elements, for an access that is made element by element."""
    if target.word < dtype.itemsize and threads.active(target.offset % dtype.itemsize != 0).any():
        raise Unsupported("the simulator needs this access to be aligned to its elements")
    return target.offset // dtype.itemsize
