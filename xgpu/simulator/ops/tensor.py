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
from xgpu.simulator.memory import UNWRITTEN_BYTE, allocate
from xgpu.simulator.memrefs import Layout, MemRef, agreed_sizes, require_value_size
from xgpu.simulator.ops.memref import Window, kept_dimensions, reassociation
from xgpu.simulator.ops.vector import extract, insert
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalar_code import tabulate
from xgpu.simulator.scalars import bitcast, scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    UNIFORM,
    Array,
    Index,
    Value,
    as_index,
    concatenated,
    from_index,
    shape_of,
    spread,
    uniform,
    with_shape,
    writable_copy,
)
from xgpu.xdsl_extras.refusals import Unsupported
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


@step("tensor.generate")
def _generate(threads: Threads, *dynamic: Array) -> Array:
    return tabulate(threads, _result_shape(threads, dynamic))


@step("tensor.rank")
def _rank(_: Threads, x: Array) -> Array:
    return from_index(len(shape_of(x)))


@model("tensor.bitcast")
def _bitcast(op: Operation) -> Step:
    source, target = scalar_of(op.operands[0]), scalar_of(op.results[0])
    return lambda threads, x: _cast(threads, bitcast(x, source, target))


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
        result = concatenated(parts, attribute(threads.op, "dim").value.data)
    except ValueError:
        raise threads.fault(f"cannot join the shapes {[shape_of(p) for p in parts]}") from None
    _require_stated_shape(threads, shape_of(result))
    return result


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
        shape = _new_shape(threads, [*map(sum, zip(low, shape_of(x), high, strict=True))])
        _require_stated_shape(threads, shape)
        inside = tuple(slice(n, n + size) for n, size in zip(low, shape_of(x), strict=True))
        is_border = np.ones(shape + UNIFORM, bool)
        is_border[inside] = False
        result = writable_copy(tabulate(threads, shape, is_border), x)
        result[inside] = x
        return result

    return pad


def _picked(threads: Threads, view: MemRef, indices: Array, dims: Sequence[int]) -> Array:
    """The offsets of the slices whose coordinates along `dims` are the rows of `indices`."""
    coordinates = scalar_of(threads.op.operands[-1]).widened(indices)
    start: list[Index] = [0] * len(view.sizes)
    sizes = [1 if dim in dims else size for dim, size in enumerate(view.shape(threads))]
    for column, dim in enumerate(dims):
        start[dim] = with_shape(
            coordinates[..., column, :, :, :], [*shape_of(indices)[:-1], *[1] * len(sizes)]
        )
    first = sum(index * 0 for index in start) if 0 in sizes else view.address(threads, start)
    return view.block(sizes) + first


@step("tensor.gather")
def _gather(threads: Threads, x: Array, indices: Array) -> Array:
    view, dims = MemRef.of_tensor(x), integers(attribute(threads.op, "gather_dims"))
    slices = view.load(threads, _picked(threads, view, indices, dims))
    if len(shape_of(slices)) == len(static_shape(threads.op.results[0])):
        return slices
    return slices.squeeze(tuple(len(shape_of(indices)) - 1 + dim for dim in dims))


@step("tensor.scatter")
def _scatter(threads: Threads, slices: Array, x: Array, indices: Array) -> Array:
    view = MemRef.of_tensor(result := writable_copy(x, slices, indices))
    offsets = _picked(threads, view, indices, integers(attribute(threads.op, "scatter_dims")))
    if np.unique(offsets).size < offsets.size:
        raise threads.fault("has the same coordinates twice")
    view.store(threads, offsets, _reshaped(threads, slices, shape_of(offsets)))
    return result


@model("tensor.parallel_insert_slice")
def _parallel_insert_slice(op: Operation) -> Step:
    """The `scf.forall` has made a copy of the shared tensor, which this changes in place."""
    window = Window(op)

    def insert_slice(threads: Threads, *operands: Value) -> None:
        part, shared = operands[:2]
        if any(np.shape(x)[-3:] != UNIFORM for x in operands):
            raise Unsupported("the simulator needs a shared output to be the same in all threads")
        store_slice(threads, part, MemRef.of_tensor(shared), window.resolve(operands))

    return insert_slice


@step("bufferization.alloc_tensor")
def _alloc_tensor(threads: Threads, *operands: Array) -> Array:
    sizes, copied, _ = (operands[group] for group in operand_groups(threads.op))
    return copied[0] if copied else _unspecified(threads.op)(threads, *sizes)


@step("bufferization.materialize_in_destination")
def _materialize(threads: Threads, x: Array, destination: MemRef | Array) -> Array | None:
    is_buffer = isinstance(destination, MemRef)
    if (shape := destination.shape(threads) if is_buffer else shape_of(destination)) != shape_of(x):
        raise threads.fault(f"copies the shape {shape_of(x)} into {shape}")
    return destination.store_all(threads, x) if is_buffer else x


@step("bufferization.clone")
def _clone(threads: Threads, memref: MemRef) -> MemRef:
    return _to_buffer(threads, memref.load_all(threads))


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
    """A snapshot: later stores to the buffer do not show in the tensor."""
    return memref.load_all(threads)
