"""The tensor dialect. A tensor is held like a vector, so all threads agree on its shape."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation

from xgpu.simulator.attributes import (
    attribute,
    fill_dynamic,
    integers,
    operand_groups,
    static_shape,
)
from xgpu.simulator.errors import Unsupported
from xgpu.simulator.memory import UNWRITTEN_BYTE, Space, allocate
from xgpu.simulator.memrefs import Layout, MemRef, agreed_sizes, require_value_size
from xgpu.simulator.ops.memref import Window, kept_dimensions, reassociation
from xgpu.simulator.ops.vector import extract, insert
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    Array,
    Index,
    Value,
    as_index,
    concatenated,
    positions,
    shape_of,
    spread,
    uniform,
    with_shape,
    writable_copy,
)
from xgpu.xdsl_extras.shapes import are_compatible_shapes


def _new_shape(threads: Threads, sizes: Sequence[Index]) -> tuple[int, ...]:
    require_value_size(shape := agreed_sizes(threads, sizes))
    return shape


def _result_shape(threads: Threads, dynamic: Sequence[Array]) -> tuple[int, ...]:
    return _new_shape(threads, fill_dynamic(static_shape(threads.op.results[0]), dynamic))


def _require_stated_shape(threads: Threads, shape: tuple[int, ...]) -> None:
    if not are_compatible_shapes(shape, static_shape(threads.op.results[0])):
        raise threads.fault(f"gives the shape {shape}, which is not that of its type")


def _reshaped(threads: Threads, x: Array, sizes: Sequence[Index]) -> Array:
    shape = agreed_sizes(threads, sizes)
    if prod(shape) != prod(shape_of(x)):
        raise threads.fault(f"cannot give the shape {shape} to a tensor of shape {shape_of(x)}")
    return with_shape(x, shape)


@model("tensor.empty", "ub.poison")
def _unspecified(op: Operation) -> Step:
    """The same NaNs and -1s as in fresh memory."""
    unwritten = scalar_of(op.results[0]).from_bits(uniform(UNWRITTEN_BYTE * 0x0101010101010101))
    return lambda threads, *dynamic: spread(unwritten, _result_shape(threads, dynamic))


@step("tensor.splat")
def _splat(threads: Threads, value: Array, *dynamic: Array) -> Array:
    return spread(value, _result_shape(threads, dynamic))


def _indices(shape: Sequence[int]) -> list[Array]:
    return [positions(size, axis, len(shape)) for axis, size in enumerate(shape)]


@step("tensor.cast")
def _cast(threads: Threads, x: Array) -> Array:
    target = threads.op.results[0].type
    if hasattr(target, "get_shape") and not are_compatible_shapes(
        static_shape(target), shape_of(x)
    ):
        raise threads.fault(f"casts a tensor of shape {shape_of(x)} to {target}")
    return x


@step("tensor.extract")
def _extract(threads: Threads, x: Array, *indices: Array) -> Array:
    return extract(threads, x, [as_index(index) for index in indices])


@step("tensor.insert")
def _insert(threads: Threads, value: Array, x: Array, *indices: Array) -> Array:
    return insert(threads, value, x, [as_index(index) for index in indices])


def slice_offsets(threads: Threads, view: MemRef, window: Sequence[Sequence[Index]]) -> Array:
    """The offsets of the elements that a list of offsets, sizes and strides selects."""
    starts, sizes, steps = window
    shape = _new_shape(threads, sizes)
    if 0 not in shape:
        ends = [start + (n - 1) * by for start, n, by in zip(starts, shape, steps, strict=True)]
        view.address(threads, ends)
    first = view.address(threads, starts) if 0 not in shape else 0
    strides = tuple(stride * by for stride, by in zip(view.strides, steps, strict=True))
    return replace(view, strides=strides).block(shape) + first


def store_slice(
    threads: Threads, part: Array, view: MemRef, window: Sequence[Sequence[Index]]
) -> None:
    offsets = slice_offsets(threads, view, window)
    view.store(threads, offsets, _reshaped(threads, part, shape_of(offsets)))


@model("tensor.extract_slice", "flow.dispatch.tensor.load")
def _extract_slice(op: Operation) -> Step:
    window = Window(op)
    kept = kept_dimensions(window.static[1], static_shape(op.results[0]))

    def extract_slice(threads: Threads, *operands: Value) -> Array:
        view = MemRef.of(operands[0])
        part = view.load(threads, slice_offsets(threads, view, window.resolve(operands)))
        return with_shape(part, [part.shape[dim] for dim in kept])

    return extract_slice


@model("tensor.insert_slice")
def _insert_slice(op: Operation) -> Step:
    window = Window(op)

    def insert_slice(threads: Threads, *operands: Value) -> Array:
        result = writable_copy(operands[1], operands[0], *operands[2:])
        store_slice(threads, operands[0], MemRef.of_tensor(result), window.resolve(operands))
        return result

    return insert_slice


@model("tensor.collapse_shape")
def _collapse_shape(op: Operation) -> Step:
    groups = reassociation(op)
    return lambda _, x: with_shape(x, [prod(x.shape[dim] for dim in group) for group in groups])


@model("tensor.expand_shape")
def _expand_shape(op: Operation) -> Step:
    static = integers(attribute(op, "static_output_shape"))
    return lambda threads, x, *dynamic: _reshaped(threads, x, fill_dynamic(static, dynamic))


@step("tensor.reshape")
def _reshape(threads: Threads, x: Array, shape: Array) -> Array:
    result = _reshaped(threads, x, [as_index(size) for size in shape])
    _require_stated_shape(threads, shape_of(result))
    return result


@step("tensor.concat")
def _concat(threads: Threads, *parts: Array) -> Array:
    try:
        return concatenated(parts, attribute(threads.op, "dim").value.data)
    except ValueError:
        raise threads.fault(f"cannot join the shapes {[shape_of(p) for p in parts]}") from None


@model("tensor.pad")
def _pad(op: Operation) -> Step:
    static = [integers(attribute(op, name)) for name in ("static_low", "static_high")]
    groups = operand_groups(op)[1:]

    def pad(threads: Threads, *operands: Array) -> Array:
        x = operands[0]
        low, high = (
            agreed_sizes(threads, fill_dynamic(amounts, operands[group]))
            for amounts, group in zip(static, groups, strict=True)
        )
        shape = _new_shape(threads, np.sum([low, shape_of(x), high], axis=0).tolist())
        _require_stated_shape(threads, shape)
        (padding,) = threads.run(op.regions[0], _indices(shape))
        result = writable_copy(spread(padding, shape), x)
        result[tuple(slice(n, n + size) for n, size in zip(low, shape_of(x), strict=True))] = x
        return result

    return pad


@step("bufferization.to_buffer")
def _to_buffer(threads: Threads, tensor: Array) -> MemRef:
    """A copy serves, since a program may not write to the tensor's own buffer."""
    if not isinstance(type_ := threads.op.results[0].type, MemRefType):
        raise Unsupported(f"the simulator does not model a tensor's buffer of the type {type_}")
    layout = Layout.of(type_, shape_of(tensor))
    space = Space.PRIVATE if threads.launch.is_kernel else Space.GLOBAL
    memref = layout.over(allocate(threads, layout.size, space))
    memref.store_all(threads, tensor)
    return memref


@step("bufferization.to_tensor")
def _to_tensor(threads: Threads, memref: MemRef) -> Array:
    return memref.load_all(threads)
