"""Checks a call's arguments against the kernel's parameters. The rules hold on every device."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IndexType

from xgpu.analysis.fusion import Parameter, Source
from xgpu.conversions.compilation import CompiledKernel
from xgpu.runtime.buffers import Buffer, row_major_strides
from xgpu.runtime.cuda.driver import LEGACY_STREAM
from xgpu.runtime.cuda.interchange import gpu_buffer, is_gpu_array
from xgpu.simulator.limits import MAX_MEMORY_BYTES, MAX_VALUE_ELEMENTS
from xgpu.simulator.scalars import scalar_of


@dataclass(frozen=True)
class Call:
    """All that one launch needs."""

    values: dict[Parameter, Buffer | np.generic]
    """In the kernel's order."""
    extents: Sequence[int]
    grid: tuple[int, int, int]

    @property
    def buffers(self) -> dict[Parameter, Buffer]:
        return {key: value for key, value in self.values.items() if isinstance(value, Buffer)}

    @property
    def host_values(self) -> dict[Parameter, Any]:
        """The NumPy arrays and scalars of a call on the host."""
        return self.values | {key: buffer.owner for key, buffer in self.buffers.items()}


def calling_order(kernel: CompiledKernel) -> list[Parameter]:
    """The function's own arguments, or a dispatch's bindings and constants; then the results."""
    ranks = {Source.ARGUMENT: 0, Source.RESULT: 2}
    return sorted(
        kernel.parameters,
        key=lambda each: (ranks.get(each.source, 1), each.position * (each.source in ranks)),
    )


def bind(
    kernel: CompiledKernel,
    arguments: Sequence[Any],
    stream: int = LEGACY_STREAM,
    *,
    simulated: bool = False,
) -> Call:
    """Makes host arrays for results that were left out. Raises `TypeError` or `ValueError`."""
    order = calling_order(kernel)
    required = sum(parameter.source is not Source.RESULT for parameter in order)
    if len(arguments) not in (required, len(order)):
        optional = f" ({len(order)} with its results)" if required < len(order) else ""
        raise TypeError(f"{kernel.name} takes {required} arguments{optional}, not {len(arguments)}")
    given: dict[Parameter, Buffer | np.generic] = {}
    for parameter, argument in zip(order, arguments, strict=False):
        if parameter.is_buffer:
            given[parameter] = _buffer(parameter, argument, stream)
        else:
            given[parameter] = _scalar(parameter, argument, kernel.index_bitwidth)
    places = {value.is_on_host for value in given.values() if isinstance(value, Buffer)}
    if len(places) > 1:
        raise TypeError("the arrays must all be NumPy arrays, or all be on the GPU")
    if places == {False} and len(arguments) < len(order):
        raise TypeError(f"with arrays on the GPU, pass one for each result of {kernel.name} too")

    launch = kernel.launch([given[p].shape if p in given else None for p in kernel.parameters])
    values = {
        parameter: given[parameter]
        if parameter in given
        else Buffer.of_host(zeros(parameter, shape, simulated=simulated))
        for parameter, shape in zip(kernel.parameters, launch.shapes, strict=True)
    }
    call = Call(values, launch.extents, launch.grid)
    for parameter, buffer in call.buffers.items():
        _check_layout(parameter, buffer)
    _check_overlap(call.buffers)
    return call


def offset_bytes(parameter: Parameter) -> int:
    """How far the first element is from the pointer that the kernel takes."""
    return parameter.layout[1] * scalar_of(parameter.type).dtype.itemsize


def zeros(
    parameter: Parameter, shape: Sequence[int], *, simulated: bool = False
) -> np.ndarray[Any, Any]:
    """A host array with the strides and alignment that the parameter needs.

    One that is to be `simulated` is held to the simulator's limits before it takes any memory.
    """
    dtype, strides = scalar_of(parameter.type).dtype, _strides(parameter, shape)
    span = Buffer(0, tuple(shape), strides, dtype, True, None).span
    if simulated:
        _check_simulator_limits(parameter, prod(shape), span)
    storage = np.zeros(parameter.alignment + span, np.uint8)
    start = (offset_bytes(parameter) - storage.ctypes.data) % parameter.alignment
    return np.ndarray(shape, dtype, storage, start, strides)


def _check_simulator_limits(parameter: Parameter, elements: int, span: int) -> None:
    if span > MAX_MEMORY_BYTES:
        limit = f"the limit of {MAX_MEMORY_BYTES >> 30} GiB of simulated memory"
        raise ValueError(f"{parameter} takes {span} bytes, which is past {limit}")
    if elements > MAX_VALUE_ELEMENTS:
        limit = f"the simulator's limit of {MAX_VALUE_ELEMENTS} in a value"
        raise ValueError(f"{parameter} has {elements} elements, which is past {limit}")


def _strides(parameter: Parameter, shape: Sequence[int]) -> tuple[int, ...]:
    itemsize = scalar_of(parameter.type).dtype.itemsize
    return tuple(stride * itemsize for stride in parameter.strides(shape))


def _buffer(parameter: Parameter, array: Any, stream: int) -> Buffer:
    if isinstance(array, np.ndarray):
        buffer = Buffer.of_host(array)
    elif is_gpu_array(array):
        try:
            buffer = gpu_buffer(array, stream)
        except (TypeError, BufferError) as error:
            raise TypeError(f"{parameter} cannot be used: {error}") from error
    else:
        kind = type(array).__name__
        raise TypeError(f"{parameter} must be a NumPy array or be on a CUDA GPU, but is a {kind}")
    if buffer.dtype != (dtype := scalar_of(parameter.type).dtype):
        raise TypeError(f"{parameter} must have the dtype {dtype}, not {buffer.dtype}")
    return buffer


def _scalar(parameter: Parameter, number: Any, index_bitwidth: int) -> np.generic:
    scalar = scalar_of(parameter.type)
    if isinstance(number, np.ndarray | np.generic) and number.shape == ():
        number = number.item()
    if not isinstance(number, (int, float) if scalar.is_float else int):
        wanted = "a number" if scalar.is_float else "an integer"
        raise TypeError(f"{parameter} must be {wanted}, but is a {type(number).__name__}")
    if scalar.is_float:
        return scalar.dtype.type(float(number))
    bits = index_bitwidth if isinstance(parameter.type, IndexType) else scalar.bits
    # A number may be meant as unsigned, but a narrowed index would then turn negative.
    stop = 2**bits if bits == scalar.bits else 2 ** (bits - 1)
    if not -(2 ** (bits - 1)) <= int(number) < stop:
        raise ValueError(f"{parameter} has {bits} bits, which cannot hold {number}")
    return scalar.convert(np.array([int(number) % 2**64], np.uint64))[0]


def _check_layout(parameter: Parameter, buffer: Buffer) -> None:
    if parameter.is_written and not buffer.is_writable:
        raise ValueError(f"{parameter} is written by the kernel, but is read-only")
    if 0 in buffer.shape:
        return
    strides = _strides(parameter, buffer.shape)
    axes = zip(buffer.shape, buffer.strides, strides, strict=True)
    if any(size > 1 and found != needed for size, found, needed in axes):
        is_dense = strides == row_major_strides(buffer.shape, buffer.dtype.itemsize)
        raise ValueError(
            f"{parameter} must have the strides {strides} in bytes, not {buffer.strides}"
            + "; pass a contiguous, row-major copy" * is_dense
        )
    if excess := (buffer.address - offset_bytes(parameter)) % parameter.alignment:
        raise ValueError(
            f"{parameter} must be aligned to {parameter.alignment} bytes,"
            f" but starts {excess} past that; pass a copy"
        )


def _check_overlap(buffers: dict[Parameter, Buffer]) -> None:
    for written, other in product(buffers, repeat=2):
        if written.is_written and written != other and buffers[written].overlaps(buffers[other]):
            raise ValueError(f"{written} is written by the kernel, so it must not overlap {other}")
