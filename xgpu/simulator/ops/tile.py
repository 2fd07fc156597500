"""The tile dialect's transfers and products. They see buffers as they are, with no swizzle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, operand_groups, static_shape
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.nvgpu import AsyncCopies
from xgpu.simulator.ops.reductions import multiply_add
from xgpu.simulator.ops.transfers import Transfer
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    UNIFORM,
    Array,
    Value,
    as_index,
    merge,
    permuted,
    positions,
    shape_of,
    with_shape,
)


@model("tile.copy")
def _copy(op: Operation) -> Step:
    tile, is_async = attribute(op, "tile"), attribute(op, "async") is not None
    shape, gathers = static_shape(tile), isinstance(op.operands[1].type, VectorType)
    read = _gather if gathers else Transfer(op, tile, op.operands[0]).read
    _, source_indices, padding, mask, target_group, target_indices = operand_groups(op)

    def copy(threads: Threads, *operands: Value) -> None:
        source, target = operands[0], operands[target_group.start]
        flags = next(iter(operands[mask]), None)
        values = read(threads, source, operands[source_indices], operands[padding.start], flags)
        first = target.address(threads, [as_index(i) for i in operands[target_indices]], shape)
        offsets = first + target.block(shape)
        if is_async:
            AsyncCopies.of(threads).start(threads, target.buffer, offsets, values)
        else:
            target.store(threads, offsets, values)

    return copy


def _gather(
    threads: Threads, source: MemRef, indices: Sequence[Array], padding: Array, mask: Array | None
) -> Array:
    values = source.load(threads, source.address(threads, indices, where=mask), mask)
    return values if mask is None else np.where(mask, values, padding)


@model("tile.load")
def _load(op: Operation) -> Step:
    _, indices, target, stage, _ = operand_groups(op)
    row_dim, shape = (
        attribute(op, "row_dim").value.data,
        static_shape(op.operands[target.start])[1:],
    )

    def load(threads: Threads, *operands: Value) -> None:
        source, stages = operands[0], operands[target.start]
        offsets, inside = _matrix(threads, source, operands[indices], row_dim, shape)
        values = np.where(inside, source.load(threads, offsets, inside), np.zeros((), source.dtype))
        stages.store(threads, _stage(threads, stages, operands[stage.start]), values)

    return load


@model("tile.store")
def _store(op: Operation) -> Step:
    row_dim = attribute(op, "row_dim").value.data

    def store(threads: Threads, values: Array, target: MemRef, *rest: Value) -> None:
        offsets, inside = _matrix(threads, target, rest[:-1], row_dim, shape_of(values))
        target.store(threads, offsets, values, inside)

    return store


def _matrix(
    threads: Threads, view: MemRef, starts: Sequence[Array], row_dim: int, shape: Sequence[int]
) -> tuple[Array, Array]:
    """The offsets of its elements, and which of them the buffer has."""
    indices, inside = list(starts), np.ones((), bool)
    for axis, dim in enumerate([row_dim, -1]):
        indices[dim] = indices[dim] + positions(shape[axis], axis, 2)
    for index, size in zip(indices, view.sizes, strict=True):
        inside = inside & (index >= 0) & (index < size)
    return view.address(threads, indices, where=inside), inside


def _stage(threads: Threads, stages: MemRef, stage: Array) -> Array:
    shape = stages.shape(threads)[1:]
    return stages.address(threads, [as_index(stage), 0, 0], shape) + stages.block(shape)


def _elements_of(value: Any) -> Scalar:
    return scalar_of(getattr(value.type, "matrix", value))


@model("tile.mma", rounds=True)
def _mma(op: Operation) -> Step:
    """It runs at once, even if it is asynchronous."""
    result = _elements_of(op.operands[-1])

    def operand(threads: Threads, name: str, source: Value, stage: Array | None = None) -> Array:
        values = source if stage is None else source.load(threads, _stage(threads, source, stage))
        values = _elements_of(op.operands[0 if name == "a" else -3]).widened(values)
        is_transposed = attribute(op, f"transpose_{name}") is not None
        return (permuted(values, (1, 0)) if is_transposed else values)[None]

    def mma(threads: Threads, *operands: Value) -> Array:
        a, b = operand(threads, "a", *operands[:-3]), operand(threads, "b", *operands[-3:-1])
        acc = operands[-1]
        return with_shape(multiply_add(a, b, result.widened(acc)[None], result), shape_of(acc))

    return mma


@step("tile.mma_wait", "tile.take_turn", "tile.pass_turn")
def _mma_wait(_: Threads) -> None:
    pass


@step("tile.mma_result")
def _mma_result(_: Threads, acc: Array) -> Array:
    return acc


class _Tmem:
    """Each is a matrix of its own. Whether two share their columns shows only a level lower."""

    def __init__(self, values: Array):
        self.values = values


@model("tile.tmem")
def _tmem(op: Operation) -> Step:
    type_: Any = op.results[0].type
    shape, dtype = (*static_shape(type_.matrix), *UNIFORM), scalar_of(type_.matrix).dtype

    def allocate(threads: Threads) -> _Tmem:
        fresh = np.full(dtype.itemsize, machine_of(threads).heap.fresh_byte, np.uint8)
        return _Tmem(np.broadcast_to(fresh.view(dtype), shape))

    return allocate


@step("tile.tmem_write")
def _tmem_write(threads: Threads, values: Array, place: _Tmem) -> None:
    place.values = merge(threads.mask, values, place.values)


@step("tile.tmem_read", rounds=True)
def _tmem_read(_: Threads, place: _Tmem) -> Array:
    return place.values


@model("tile.tmem_mma")
def _tmem_mma(op: Operation) -> Step:
    multiply, overwrites = _mma(op), attribute(op, "overwrites") is not None

    def mma(threads: Threads, *operands: Value) -> None:
        *inputs, acc = (each.values if isinstance(each, _Tmem) else each for each in operands)
        sums = multiply(threads, *inputs, np.zeros_like(acc) if overwrites else acc)
        _tmem_write(threads, sums, operands[-1])

    return mma
