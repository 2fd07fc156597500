"""The vector ops that build and rearrange vectors."""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, fill_dynamic, integers, static_shape
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.registry import Step, find_model, model, step
from xgpu.simulator.scalars import bitcast, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    EVERYONE,
    Array,
    Index,
    Value,
    concatenated,
    permuted,
    positions,
    shape_of,
    spread,
    with_shape,
    writable_copy,
)
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.refusals import Unsupported


@model("vector.broadcast")
def _broadcast(op: Operation) -> Step:
    shape = static_shape(op.results[0])
    return lambda _, x: spread(x, shape)


@model("vector.shape_cast", "tile.to_layout")
def _shape_cast(op: Operation) -> Step:
    shape = static_shape(op.results[0])
    return lambda _, x: with_shape(x, shape)


@model("vector.transpose")
def _transpose(op: Operation) -> Step:
    order = integers(attribute(op, "permutation"))
    return lambda _, x: permuted(x, order)


@model("vector.bitcast")
def _bitcast(op: Operation) -> Step:
    source, target = scalar_of(op.operands[0]), scalar_of(op.results[0])
    return lambda _, x: bitcast(x, source, target)


@model("vector.step")
def _step(op: Operation) -> Step:
    (size,) = static_shape(op.results[0])
    return lambda _: positions(size, 0, 1)


@model("vector.from_elements", "tensor.from_elements")
def _from_elements(op: Operation) -> Step:
    if not (shape := static_shape(op.results[0])):
        return lambda _, element: element
    return lambda _, *elements: with_shape(concatenated([x[None] for x in elements]), shape)


@step("vector.to_elements")
def _to_elements(threads: Threads, x: Array) -> Value:
    return as_results(threads.op, list(with_shape(x, [prod(shape_of(x))])))


@model("vector.shuffle")
def _shuffle(op: Operation) -> Step:
    picks = list(integers(attribute(op, "mask")))
    return lambda _, *halves: concatenated([x[None] if x.ndim == 3 else x for x in halves])[picks]


def _slice_address(threads: Threads, view: MemRef, position: Sequence[Index]) -> Array:
    rest = [int(size) for size in view.sizes[len(position) :]]
    return view.address(threads, (*position, *[0] * len(rest))) + view.block(rest)


def extract(threads: Threads, x: Array, position: Sequence[Index]) -> Array:
    """The part of a vector or tensor at a position, which may differ between threads."""
    if _is_static(position, x):
        return x[tuple(position)]
    view = MemRef.of_tensor(x)
    return view.load(threads, _slice_address(threads, view, position))


def insert(threads: Threads, part: Array, x: Array, position: Sequence[Index]) -> Array:
    result = writable_copy(x, part, *position)
    if _is_static(position, x):
        result[tuple(position)] = part
    else:
        view = MemRef.of_tensor(result)
        view.store(threads, _slice_address(threads, view, position), part)
    return result


def _is_static(position: Sequence[Index], x: Array) -> bool:
    return all(isinstance(i, int) and 0 <= i < n for i, n in zip(position, x.shape, strict=False))


def _static_position(op: Operation) -> tuple[int, ...]:
    """-1 gives poison, for which any element will do."""
    return tuple(0 if i == -1 else i for i in integers(attribute(op, "static_position")))


@model("vector.extract")
def _extract(op: Operation) -> Step:
    static, shape = _static_position(op), static_shape(op.results[0])
    wraps_scalar = len(static) + len(shape) > len(static_shape(op.operands[0]))
    if DYNAMIC_INDEX not in static and not wraps_scalar:
        return lambda _, x: x[static]
    return lambda threads, x, *dynamic: with_shape(
        extract(threads, x, fill_dynamic(static, dynamic)), shape
    )


@model("vector.insert")
def _insert(op: Operation) -> Step:
    static = _static_position(op)
    if DYNAMIC_INDEX not in static:
        return _overwrite(static)
    return lambda threads, part, x, *dynamic: insert(
        threads, part, x, fill_dynamic(static, dynamic)
    )


def _overwrite(window: tuple[int | slice, ...]) -> Step:
    def overwrite(_: Threads, part: Array, x: Array) -> Array:
        result = writable_copy(x, part)
        result[window] = part
        return result

    return overwrite


@model("vector.extract_strided_slice")
def _extract_strided_slice(op: Operation) -> Step:
    bounds = zip(integers(attribute(op, "offsets")), integers(attribute(op, "sizes")), strict=True)
    window = tuple(slice(offset, offset + size) for offset, size in bounds)
    return lambda _, x: x[window]


@model("vector.insert_strided_slice")
def _insert_strided_slice(op: Operation) -> Step:
    offsets, shape = integers(attribute(op, "offsets")), static_shape(op.operands[0])
    sizes = (1,) * (len(offsets) - len(shape)) + shape
    return _overwrite(tuple(slice(at, at + n) for at, n in zip(offsets, sizes, strict=True)))


def _box_mask(shape: Sequence[int], bounds: Sequence[Index]) -> Array:
    mask = EVERYONE
    for axis, bound in enumerate(bounds):
        mask = mask & ((positions(shape[axis], axis, len(shape)) if shape else 0) < bound)
    return mask


@model("vector.create_mask")
def _create_mask(op: Operation) -> Step:
    shape = static_shape(op.results[0])
    return lambda _, *bounds: _box_mask(shape, bounds)


@model("vector.constant_mask")
def _constant_mask(op: Operation) -> Step:
    mask = _box_mask(static_shape(op.results[0]), integers(attribute(op, "mask_dim_sizes")))
    return lambda _: mask


_MASKABLE = {
    "vector.contract",
    "vector.gather",
    "vector.multi_reduction",
    "vector.outerproduct",
    "vector.reduction",
    "vector.transfer_read",
    "vector.transfer_write",
}


@model("vector.mask")
def _mask(op: Operation) -> Step:
    *masked, terminator = op.regions[0].block.ops
    inner = masked[0] if masked else terminator
    if not masked:
        run: Step = lambda _, *values, where: as_results(op, values)  # noqa: E731
    elif op_name(inner) in _MASKABLE and (inner_model := find_model(inner)) is not None:
        run = inner_model.prepare(inner)
    else:
        raise Unsupported(f"the simulator cannot mask '{op_name(inner)}'")

    def mask(threads: Threads, where: Array, passthru: Array | None = None) -> Value:
        threads.op = inner
        masked: Step = partial(run, where=where)
        if (noise := machine_of(threads).noise) is not None:
            masked = noise.around(inner, masked)
        result = masked(threads, *(threads.values[id(value)] for value in inner.operands))
        threads.op = op
        return result if passthru is None else np.where(where, result, passthru)

    return mask
