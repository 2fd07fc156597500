"""Checks a call's arguments, and finds its plan. The rules hold on every device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, IndexType, MemRefType, NoneAttr
from xdsl.ir import Attribute

from xgpu.host.plan import Storage
from xgpu.host.planner import CACHED_PLANS, Argument, Plan, Planner
from xgpu.host.program import Program, as_memref
from xgpu.host.scalars import as_type, bits_in, to_bytes
from xgpu.host.views import Layout, View, declared_layout
from xgpu.runtime.buffers import HOST_ALIGNMENT, Buffer, dtype_of
from xgpu.runtime.cuda.driver import LEGACY_STREAM
from xgpu.runtime.cuda.interchange import gpu_buffer, is_gpu_array

_BASE_ALIGNMENT = 32
"""A dynamic offset counts from the multiple of this before the array, which suits any kernel."""


@dataclass
class Call:
    planner: Planner
    known: list[Argument]
    arrays: dict[int, Any]
    """As in the plan. A result that the caller left out is added once it is made."""
    buffers: dict[int, Buffer]
    scalars: dict[int, bytes]
    plan: Plan | None
    """If the host reads the device's memory, there is none until the last read has been made."""
    multiprocessors: int
    """Of the device that the plan is for."""

    @property
    def program(self) -> Program:
        return self.planner.program

    @property
    def results(self) -> list[Any]:
        """Of a call that has been carried out."""
        types = self.program.function.function_type.outputs
        return [
            self.arrays[each] if isinstance(each, int) else np.frombuffer(each, dtype_of(type))[0]
            for each, type in zip(cast(Plan, self.plan).results, types, strict=True)
        ]

    def fit_device(self, multiprocessors: int) -> None:
        """A persistent kernel's grid follows the device, which is not known until it runs."""
        if multiprocessors != self.multiprocessors and self.program.counts_multiprocessors:
            self.multiprocessors = multiprocessors
            self.plan = self.planner.plan(self.known, multiprocessors)
            if self.plan is not None:
                self.check_arrays(self.plan)

    def carry_out(self, run: Callable[[Plan], bytes]) -> None:
        """`run` carries out a plan, and returns what it reads."""

        def checked(part: Plan) -> bytes:
            _check_promises(part, self.buffers)
            return run(part)

        if self.plan is None:
            self.plan = self.planner.plan_in_parts(self.known, self.multiprocessors, checked)
            self.check_arrays(self.plan)
        run(self.plan)

    def check_arrays(self, plan: Plan) -> None:
        required, name = len(self.known), self.program.name
        given, whole = (len(self.scalars) + len(each) for each in (self.buffers, plan.arrays))
        if given not in (required, whole):
            optional = f" ({whole} with its results)" if required < whole else ""
            raise TypeError(f"{name} takes {required} arguments{optional}, not {given}")
        for position in range(required, given):
            _check_result(plan.arrays[position], self.buffers[position])
        _check_promises(plan, self.buffers)


class Binder:
    def __init__(self, program: Program):
        self.program = program
        self.planner = Planner(program)
        self._parameters = list(zip(program.argument_names, program.argument_types, strict=True))
        results = map(as_memref, program.function.function_type.outputs)
        self._buffer_results = sum(isinstance(each, MemRefType) for each in results)
        self._layouts = [
            lru_cache(CACHED_PLANS)(partial(_layout, name, type)) for name, type in self._parameters
        ]

    def bind(self, arguments: Sequence[Any], stream: int = LEGACY_STREAM) -> Call:
        """Raises `TypeError` or `ValueError`."""
        program, required = self.program, len(self._parameters)
        if len(arguments) < required:
            raise TypeError(f"{program.name} takes {required} arguments, not {len(arguments)}")
        buffers, scalars, known = dict[int, Buffer](), dict[int, bytes](), list[Argument]()
        for position, (name, type) in enumerate(self._parameters):
            if isinstance(type, MemRefType):
                buffers[position] = _buffer(name, arguments[position], stream)
                _check_dtype(name, type.element_type, buffers[position])
                known.append(self._layouts[position](_geometry(buffers[position])))
            else:
                scalars[position] = _scalar(name, type, arguments[position], program.index_bitwidth)
                known.append(scalars[position])
        if len(arguments) > (most := required + self._buffer_results):
            optional = f" ({most} with its results)" if required < most else ""
            raise TypeError(
                f"{program.name} takes {required} arguments{optional}, not {len(arguments)}"
            )
        for position, array in enumerate(arguments[required:], required):
            buffers[position] = _buffer("an array for a result", array, stream)
        if len({buffer.is_on_host for buffer in buffers.values()}) > 1:
            raise TypeError("the arrays must all be NumPy arrays, or all be on the GPU")
        arrays, plan = {at: arguments[at] for at in buffers}, self.planner.plan(known)
        call = Call(self.planner, known, arrays, buffers, scalars, plan, program.chip.compute_units)
        if plan is not None:
            call.check_arrays(plan)
        return call


def _buffer(name: str, array: Any, stream: int) -> Buffer:
    if isinstance(array, np.ndarray):
        return Buffer.of_host(array)
    if not is_gpu_array(array):
        kind = type(array).__name__
        raise TypeError(f"{name} must be a NumPy array or be on a CUDA GPU, but is a {kind}")
    try:
        return gpu_buffer(array, stream)
    except (TypeError, BufferError) as error:
        raise TypeError(f"{name} cannot be used: {error}") from error


def _check_dtype(name: str, element: Attribute, buffer: Buffer) -> None:
    if buffer.dtype != (dtype := dtype_of(element)):
        raise TypeError(f"{name} must have the dtype {dtype}, not {buffer.dtype}")


def _geometry(buffer: Buffer) -> Buffer:
    """Only what its layout depends on."""
    address, shape, strides, dtype, *_ = buffer
    alignment = HOST_ALIGNMENT if buffer.is_on_host else _BASE_ALIGNMENT
    return Buffer(address % alignment, shape, strides, dtype, True, None)


def _layout(name: str, type: Any, buffer: Buffer) -> Layout:
    shape, itemsize = type.get_shape(), buffer.dtype.itemsize
    if shape != buffer.shape and (
        len(shape) != len(buffer.shape)
        or any(x not in (y, DYNAMIC_INDEX) for x, y in zip(shape, buffer.shape, strict=True))
    ):
        raise ValueError(f"{name} has the type {type}, not the shape {buffer.shape}")
    layout = Layout.of(type, buffer.shape)
    if not isinstance(type.layout, NoneAttr) and 0 not in buffer.shape:
        strides, offset = declared_layout(type)
        dims = zip(strides, buffer.shape, buffer.strides, layout.strides, strict=True)
        # An array's stride cannot serve if it is negative, or is not a number of elements.
        strides = tuple(
            found // itemsize if static is None and size > 1 and found >= 0 else default
            for static, size, found, default in dims
        )
        if offset is None:
            offset = buffer.address // itemsize
        layout = Layout(buffer.shape, strides, offset)
    _check_strides(name, layout, buffer)
    return layout


def _check_result(view: View, buffer: Buffer) -> None:
    name, sizes = view.base.storage.name, view.layout.sizes
    _check_dtype(name, view.element, buffer)
    if buffer.shape != sizes:
        raise ValueError(f"{name} has the shape {sizes}, but its array has {buffer.shape}")
    _check_strides(name, view.layout, buffer)


def _check_strides(name: str, layout: Layout, buffer: Buffer) -> None:
    strides = tuple(stride * buffer.dtype.itemsize for stride in layout.strides)
    if strides == buffer.strides or 0 in buffer.shape:
        return
    axes = zip(buffer.shape, buffer.strides, strides, strict=True)
    if any(size > 1 and found != needed for size, found, needed in axes):
        raise ValueError(
            f"{name} must have the strides {strides} in bytes, not {buffer.strides}"
            + "; pass a contiguous, row-major copy" * (layout.contiguous_dims == len(strides))
        )


def _scalar(name: str, kind: Attribute, number: Any, index_bitwidth: int) -> bytes:
    is_float = isinstance(kind, AnyFloat)
    if isinstance(number, np.ndarray | np.generic) and number.shape == ():
        number = number.item()
    if not isinstance(number, (int, float) if is_float else int):
        wanted = "a number" if is_float else "an integer"
        raise TypeError(f"{name} must be {wanted}, but is a {type(number).__name__}")
    if is_float:
        return to_bytes(float(number), kind)
    bits = index_bitwidth if isinstance(kind, IndexType) else bits_in(kind)
    # A number may be meant as unsigned, but a narrowed index would then turn negative.
    stop = 2**bits if bits == bits_in(kind) else 2 ** (bits - 1)
    if not -(2 ** (bits - 1)) <= number < stop:
        raise ValueError(f"{name} has {bits} bits, which cannot hold {number}")
    return to_bytes(as_type(number, kind), kind)


def _check_promises(plan: Plan, buffers: dict[int, Buffer]) -> None:
    """What kernels rely on, and only their caller can know."""
    spans: list[tuple[int, int, Storage]] = []
    for position, buffer in buffers.items():
        if (view := plan.arrays.get(position)) is None:
            continue
        storage, extent = view.base.storage, view.byte_extent
        if storage.is_written and not buffer.is_writable:
            raise ValueError(f"{storage.name} is written by the kernel, but is read-only")
        if not extent:
            continue
        alignment = (
            min(storage.alignment, HOST_ALIGNMENT) if buffer.is_on_host else storage.alignment
        )
        if excess := (buffer.address - extent.start) % alignment:
            raise ValueError(
                f"{storage.name} must be aligned to {alignment} bytes,"
                f" but starts {excess} past that; pass a copy"
            )
        spans.append((buffer.address, buffer.address + len(extent), storage))
    for start, stop, storage in spans:
        for other_start, other_stop, other in spans if storage.is_written else ():
            if other is not storage and start < other_stop and other_start < stop:
                names = storage.name, other.name
                raise ValueError(
                    "{} is written by the kernel, so it must not overlap {}".format(*names)
                )
