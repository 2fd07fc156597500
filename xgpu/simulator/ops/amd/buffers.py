"""Accesses through a buffer descriptor, and loads straight into workgroup memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from xdsl.dialects.builtin import VectorType, i8
from xdsl.ir import Attribute, Operation

from xgpu.simulator.attributes import attribute, operand_groups, static_shape
from xgpu.simulator.memory import Records
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.arith import binary
from xgpu.simulator.ops.collectives import first_active_lane, from_lanes
from xgpu.simulator.pointers import Pointer, dereference, loader, pointer_to, storer
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import bitcast, integer, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    Array,
    Index,
    Value,
    as_index,
    concatenated,
    from_index,
    positions,
    uniform,
    with_shape,
)
from xgpu.xdsl_extras.refusals import Unsupported

_UNCHECKED = 2
"""In bits 28 and 29 of a descriptor's flags."""
_ATOMICS = {"fadd": "addf", "fmax": "maxnumf", "smax": "maxsi", "umin": "minui"}

_Access = Callable[[Threads, Sequence[Array], Pointer], Value]
"""From the operands that are data, and the place."""


def _reach(memref: MemRef) -> Index:
    """In elements, from the first to the end of the longest dimension."""
    return reduce(np.maximum, map(np.multiply, memref.sizes, memref.strides)) if memref.sizes else 1


def _described(base: Pointer, size: Index, checks_bounds: bool) -> Pointer:
    return replace(
        base, records=Records(base.offset, base.offset + size) if checks_bounds else None
    )


def _at(descriptor: Pointer, offset: Array, scalar_offset: Index) -> Pointer:
    """Both wrap at 32 bits. The second is added after the check."""
    shift, records = from_index(scalar_offset) % np.int64(2**32), descriptor.records
    records = records and Records(records.start + shift, records.end + shift)
    return replace(descriptor.plus(offset % np.int64(2**32) + shift), records=records)


@model("amdgpu.fat_raw_buffer_cast")
def _fat_buffer(op: Any) -> Step:
    def cast(_: Threads, memref: MemRef, *others: Array) -> MemRef:
        origin, size = memref.offset if op.resetOffset else memref.origin, memref.dtype.itemsize
        end = (memref.offset + _reach(memref)) * size
        if op.validBytes is not None:
            end = origin * size + as_index(others[0])
        records = Records(origin * size, end) if op.boundsCheck.value.data else None
        return replace(memref, origin=origin, records=records)

    return cast


@step("rocdl.make.buffer.rsrc")
def _descriptor(_: Threads, base: Pointer, stride: Array, size: Array, flags: Array) -> Pointer:
    if (stride & (1 << 14) == 0).all() and stride.any():
        raise Unsupported("the simulator does not model buffers with a stride")
    return _described(base, size, bool((flags >> 28 & 3 != _UNCHECKED).all()))


def _access(op: Operation, kind: str) -> _Access:
    type = (op.results or op.operands)[0].type
    if kind == "load":
        load = loader(type, 1)
        return lambda threads, _, pointer: load(threads, pointer)
    if kind == "store":
        store = storer(type, 1)
        return lambda threads, data, pointer: store(threads, data[0], pointer)
    if kind == "cmpswap":
        return _compare_and_swap(type)
    combine, length = binary(_ATOMICS[kind], scalar_of(type)), static_shape(type)

    def update(threads: Threads, data: Sequence[Array], pointer: Pointer) -> None:
        (value,), steps = data, positions(length[0], 0, 1) if length else 0
        _update(threads, pointer, steps, value, lambda old, new: combine(threads, old, new))

    return update


def _compare_and_swap(type: Attribute) -> _Access:
    scalar, shape = scalar_of(type), static_shape(type)
    word = integer(scalar.bits * (shape[0] if shape else 1))

    def swap(threads: Threads, data: Sequence[Array], pointer: Pointer) -> Array:
        new, expected = (bitcast(with_shape(x, [-1]), scalar, word)[0] for x in data)
        old = _update(threads, pointer, 0, new, lambda x, y, z: np.where(x == z, y, x), expected)
        return with_shape(bitcast(old[None], word, scalar), shape)

    return swap


def _update(
    threads: Threads,
    pointer: Pointer,
    steps: Index,
    value: Array,
    combine: Callable[..., Array],
    *others: Array,
) -> Array:
    buffer, offset, _ = dereference(threads, pointer, value.itemsize)
    elements, outer = offset // value.itemsize, threads.mask
    if pointer.records is not None:
        threads.mask = threads.active(pointer.records.cover(threads, elements, value.itemsize))
    found = buffer.update(threads, elements + steps, value, combine, *others)
    threads.mask = outer
    return found


_KINDS = ("load", "store", *(f"atomic.{kind}" for kind in (*_ATOMICS, "cmpswap")))


@model(*(f"rocdl.raw.ptr.buffer.{kind}" for kind in _KINDS))
def _by_descriptor(op: Operation) -> Step:
    access = _access(op, op.name.rpartition(".")[2])
    return lambda threads, *operands: access(threads, operands[:-4], _at(*operands[-4:-1]))


@model(*(f"amdgpu.raw_buffer_{kind.replace('.', '_')}" for kind in _KINDS))
def _by_memref(op: Any) -> Step:
    access, (*_, at, indices, extra) = _access(op, op.name.rpartition("_")[2]), operand_groups(op)
    first = op.indexOffset.value.data if op.indexOffset else 0

    def run(threads: Threads, *operands: Value) -> Value:
        memref, size = operands[at.start], operands[at.start].dtype.itemsize
        steps = (
            x.astype(np.int64) * y for x, y in zip(operands[indices], memref.strides, strict=True)
        )
        descriptor = _described(
            pointer_to(memref), _reach(memref) * size, op.boundsCheck.value.data
        )
        place = _at(descriptor, sum(steps, uniform(first)) * size, sum(operands[extra]) * size)
        return access(threads, operands[: at.start], place)

    return run


def _copy_to_slots(size: int) -> Callable[[Threads, Pointer, Pointer], None]:
    """What is shorter than a word is filled up with zeros."""
    load, store = loader(VectorType(i8, [size]), 1), storer(VectorType(i8, [max(size, 4)]), 1)

    def copy(threads: Threads, source: Pointer, target: Pointer) -> None:
        data = concatenated([load(threads, source), uniform([0] * max(4 - size, 0), np.int8)])
        first = replace(target, offset=from_lanes(target.offset, first_active_lane(threads)))
        store(threads, data, first.plus(threads.lane * (4 if size <= 4 else 16)))

    return copy


@model("rocdl.load.to.lds", lanes=64)
def _load_to_lds(op: Operation) -> Step:
    size, offset = (attribute(op, name).value.data for name in ("size", "offset"))
    copy = _copy_to_slots(size)
    return lambda threads, source, target: copy(threads, source.plus(offset), target.plus(offset))


@model("amdgpu.gather_to_lds", lanes=64)
def _gather(op: Any) -> Step:
    copy, groups = _copy_to_slots(op.transfer_bits // 8), operand_groups(op)

    def gather(threads: Threads, *operands: Value) -> None:
        (source,), from_indices, (target,), to_indices = (operands[each] for each in groups)
        copy(
            threads,
            pointer_to(source, source.address(threads, from_indices)),
            pointer_to(target, target.address(threads, to_indices)),
        )

    return gather
