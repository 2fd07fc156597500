"""Carries NumPy arrays into a function's parameters, and back out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType, UnrankedTensorType
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.ir import Attribute

from xgpu.simulator.attributes import static_shape
from xgpu.simulator.errors import SimulationError
from xgpu.simulator.functions import Function
from xgpu.simulator.memory import Heap
from xgpu.simulator.memrefs import Layout, MemRef, space_of
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, uniform
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import are_compatible_shapes


@dataclass(frozen=True)
class Parameter:
    position: int
    type: Attribute
    name: str | None

    def __str__(self) -> str:
        return f"argument {self.position}" + (f" (%{self.name})" if self.name else "")

    @property
    def is_buffer(self) -> bool:
        return isinstance(self.type, MemRefType | UnrankedMemRefType)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """That of its array, with `DYNAMIC_INDEX` for an open size. None if it is unranked."""
        if isinstance(self.type, UnrankedMemRefType | UnrankedTensorType):
            return None
        element = self.type.element_type if isinstance(self.type, MemRefType) else None
        return static_shape(self.type) + (static_shape(element) if element else ())


def parameters_of(function: Function) -> list[Parameter]:
    parameters = [Parameter(arg.index, arg.type, arg.name_hint) for arg in function.parameters]
    for parameter in parameters:
        if isinstance(parameter.type, LLVMPointerType):
            message = f"{parameter} is a pointer, so inputs cannot be made up; give them all"
            raise SimulationError.at(function.op, message)
        try:
            scalar_of(parameter.type)
            static_shape(parameter.type)
        except Unsupported as reason:
            raise SimulationError.at(function.op, f"{parameter}: {reason}") from None
    return parameters


def checked_inputs(function: Function, inputs: Sequence[ArrayLike]) -> list[Array]:
    """The inputs as arrays of exactly the parameters' types."""
    parameters = parameters_of(function)
    if len(inputs) != len(parameters):
        count = f"@{function.name} takes {len(parameters)} argument{'s' * (len(parameters) != 1)}"
        if len(inputs) > len(parameters):
            problem = f"there is no argument {len(parameters)}"
        else:
            missing = parameters[len(inputs)]
            problem = f"{missing} of type {missing.type} is missing"
        raise SimulationError.at(function.op, f"{count}, but got {len(inputs)}: {problem}")
    arrays: list[Array] = []
    for parameter, given in zip(parameters, inputs, strict=True):
        try:
            arrays.append(_checked(parameter, given))
        except ValueError as problem:
            message = (
                f"{parameter} of @{function.name} has the type {parameter.type}, but {problem}"
            )
            raise SimulationError.at(function.op, message) from None
    return arrays


def _checked(parameter: Parameter, given: Any) -> Array:
    scalar, shape = scalar_of(parameter.type), parameter.shape
    if type(given) in (bool, int, float):
        if shape or parameter.is_buffer:
            raise ValueError(f"the input is the scalar {given}")
        return _literal(given, scalar)
    array = np.asarray(given)
    if shape is not None and not are_compatible_shapes(shape, array.shape):
        raise ValueError(f"the input has the shape {array.shape}")
    if array.dtype.name == "int4":
        array = array.astype(np.int8)
    array = (
        array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.dtype.byteorder == ">"
        else array
    )
    if array.dtype != scalar.dtype and not _is_stand_in(array.dtype, scalar):
        raise ValueError(f"the input has the dtype {array.dtype}, not {scalar.dtype}")
    array = array.view(scalar.dtype)
    if scalar.bits > 1 and scalar.padding:
        _check_range(int(array.min(initial=0)), scalar)
        _check_range(int(array.max(initial=0)), scalar)
        return np.asarray(scalar.convert(array))
    return array


def _is_stand_in(dtype: np.dtype[Any], scalar: Scalar) -> bool:
    """Unsigned integers for signless ones, and the raw bytes that a .npy file has for bf16."""
    if dtype.itemsize != scalar.dtype.itemsize:
        return False
    if scalar.is_float:
        return dtype.type is np.void and not issubclass(scalar.dtype.type, np.floating)
    return dtype.kind == "u" and scalar.dtype.kind == "i"


def _literal(number: float, scalar: Scalar) -> Array:
    if scalar.is_float:
        return np.array(float(number)).astype(scalar.dtype)
    if isinstance(number, float):
        raise ValueError(f"the input {number} is not an integer")
    _check_range(int(number), scalar)
    return scalar.convert(np.array([number % 2**64], np.uint64)).reshape(())


def _check_range(number: int, scalar: Scalar) -> None:
    if not -(2 ** (scalar.bits - 1)) <= number < 2**scalar.bits:
        raise ValueError(f"the input {number} does not fit in {scalar.bits} bits")


def bind(heap: Heap, parameter: Parameter, array: Array, slack: int) -> tuple[Value, Array]:
    """The value that the function gets, and an array that shows what it has become."""
    memref_type = parameter.type
    if isinstance(memref_type, UnrankedMemRefType):
        memref_type = MemRefType(memref_type.element_type, array.shape)
    if not isinstance(memref_type, MemRefType):
        return uniform(array), array
    layout = Layout.of(memref_type, array.shape[: memref_type.get_num_dims()], slack)
    space = Space.WORKGROUP if space_of(memref_type) is Space.WORKGROUP else Space.GLOBAL
    buffer = heap.allocate(layout.size, space)
    if buffer.history is not None:
        buffer.history.assume_written()
    contents = layout.host_view(buffer)
    contents[...] = array
    return layout.over(buffer), contents


def to_host(threads: Threads, value: Value) -> Array:
    """A result, with a last axis over the workgroup's threads if they do not agree on it."""
    if isinstance(value, MemRef):
        threads.shares_global_memory = False  # It is the host that reads.
        value = value.load_all(threads)
    if not isinstance(value, np.ndarray):
        raise Unsupported("the simulator can return only numbers, vectors, tensors and memrefs")
    each = np.broadcast_to(value[..., :1, :, :], (*value.shape[:-3], *threads.thread.shape))
    if value.shape[-2:] != (1, 1):
        each = each[..., np.broadcast_to(threads.existing, threads.thread.shape)]
        bits = each.view(f"u{each.itemsize}")
        if (bits != bits[..., :1]).any():
            return each.copy()
    return value[..., 0, 0, 0].copy()
