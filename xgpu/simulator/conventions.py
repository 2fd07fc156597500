"""Calls an `llvm.func` with the memrefs and vectors that it took before it was lowered.

A memref is passed as a descriptor: two pointers, then the offset, sizes and strides. Or it is a
bare pointer, and its dynamic sizes follow all other arguments. The count tells which.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerType, MemRefType, i64
from xdsl.dialects.llvm import FuncOp, LLVMArrayType, LLVMPointerType
from xdsl.ir import Attribute, Block, BlockArgument

from xgpu.dialects.chip_targets import INDEX_BITWIDTH
from xgpu.dialects.gpu import MMAMatrixType
from xgpu.simulator.attributes import static_shape
from xgpu.simulator.errors import SimulationError
from xgpu.simulator.functions import Function
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.pointers import member_types, pointer_to
from xgpu.simulator.scalars import Scalar, scalar_of, type_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    Array,
    Value,
    as_index,
    concatenated,
    from_index,
    with_shape,
)
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import strides_and_offset

_INDEX = IndexType()
_POINTER = LLVMPointerType()


@dataclass(frozen=True)
class LoweredFunction(Function):
    """An `llvm.func` behind the signature that it was lowered from."""

    source_parameters: Sequence[BlockArgument]
    source_results: Sequence[Attribute]
    bare_pointers: bool

    @staticmethod
    def of(
        function: Function, parameters: Sequence[BlockArgument], results: Sequence[Attribute]
    ) -> LoweredFunction | None:
        """None if neither convention makes the function's parameters of these."""
        if not isinstance(function.op, FuncOp) or bool(results) != bool(function.result_types):
            return None
        types = [parameter.type for parameter in parameters]
        if any(isinstance(type_, MMAMatrixType) for type_ in (*types, *results)):
            message = f"@{function.name} cannot be checked: a matrix in its signature turns opaque"
            raise SimulationError.at(function.op, message)
        actual = [parameter.type for parameter in function.parameters]
        for bare in (False, True):
            fields = _field_types(types, bare)
            if len(fields) == len(actual) and all(map(_stands_for, actual, fields)):
                _refuse_narrow_indices(function, types, zip(actual, fields, strict=True))
                return LoweredFunction(function.op, parameters, results, bare)
        return None

    @property
    def parameters(self) -> Sequence[BlockArgument]:
        return self.source_parameters

    @property
    def result_types(self) -> Sequence[Attribute]:
        return self.source_results

    def call(self, threads: Threads, arguments: Sequence[Value]) -> Sequence[Value]:
        fields: list[Value] = []
        extents: list[Value] = []
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            if not isinstance(type_ := parameter.type, MemRefType):
                fields.append(argument)
            elif self.bare_pointers:
                fields.append(_descriptor(argument, type_)[0])
                extents += (from_index(argument.sizes[dim]) for dim in _dynamic_dims(type_))
            else:
                fields += _descriptor(argument, type_)
        lowered = Function(self.op)
        pairs = zip(fields + extents, lowered.parameters, strict=True)
        results = lowered.call(threads, [as_llvm(x, parameter.type) for x, parameter in pairs])
        results = results[0] if len(self.result_types) > 1 else results
        return [_from_llvm(x, type_) for x, type_ in zip(results, self.result_types, strict=True)]


def with_arrays_for_pointers(function: Function, inputs: Sequence[ArrayLike] | None) -> Function:
    """Lets each array stand for a pointer or, if there are too few inputs, for a descriptor."""
    types = [parameter.type for parameter in function.parameters]
    if inputs is None or not any(isinstance(type_, LLVMPointerType) for type_ in types):
        return function
    source: list[Attribute] = []
    position = 0
    for given in inputs:
        if position < len(types) and not isinstance(types[position], LLVMPointerType):
            source.append(types[position])
            position += 1
            continue
        array = np.asarray(given)
        try:
            source.append(MemRefType(type_of(array.dtype), array.shape))
        except Unsupported as reason:
            raise SimulationError.at(function.op, f"argument {len(source)}: {reason}") from None
        position += 1 if len(inputs) == len(types) else 3 + 2 * array.ndim
    lowered = LoweredFunction.of(function, Block(arg_types=source).args, function.result_types)
    if lowered is None:
        raise SimulationError.at(
            function.op,
            f"@{function.name} takes {len(types)} arguments, which the {len(inputs)} inputs do "
            "not fit: an array stands for a pointer, or for a descriptor of its rank",
        )
    return lowered


def _refuse_narrow_indices(
    function: Function, types: Sequence[Attribute], fields: Iterable[tuple[Attribute, Attribute]]
) -> None:
    """A buffer holds each index in 64 bits."""
    is_marked = INDEX_BITWIDTH in function.op.attributes
    if is_marked or any(source == _INDEX and lowered != i64 for lowered, source in fields):
        for type_ in types:
            if isinstance(type_, MemRefType) and type_.element_type == _INDEX:
                message = f"the simulator can pass {type_} only if an index has 64 bits"
                raise SimulationError.at(function.op, message)


def _dynamic_dims(type_: MemRefType) -> list[int]:
    return [dim for dim, size in enumerate(type_.get_shape()) if size == DYNAMIC_INDEX]


def _field_types(types: Sequence[Attribute], bare: bool) -> list[Attribute]:
    fields: list[Attribute] = []
    extents = 0
    for type_ in types:
        if not isinstance(type_, MemRefType):
            fields.append(_POINTER if type_.name == "nvgpu.tensormap.descriptor" else type_)
        elif bare:
            fields.append(_POINTER)
            extents += len(_dynamic_dims(type_))
        else:
            fields += [_POINTER, _POINTER, *[_INDEX] * (1 + 2 * type_.get_num_dims())]
    return fields + [_INDEX] * extents


def _stands_for(lowered: Attribute, source: Attribute) -> bool:
    if isinstance(source, LLVMPointerType) or isinstance(lowered, LLVMPointerType):
        return type(source) is type(lowered)
    if source == _INDEX:
        return isinstance(lowered, IntegerType)
    return (array_shape(lowered)[0] or (1,)) == (static_shape(source) or (1,))


def array_shape(type_: Attribute) -> tuple[tuple[int, ...], Attribute]:
    """The shape of nested arrays and the vector within, and the innermost type."""
    sizes: list[int] = []
    while isinstance(type_, LLVMArrayType):
        sizes.append(type_.size.data)
        type_ = type_.type
    return (*sizes, *static_shape(type_)), type_


def _descriptor(memref: MemRef, type_: MemRefType) -> list[Value]:
    if memref.element_shape and memref.element_shape[-1].bit_count() > 1:
        raise Unsupported(f"the simulator does not pad the elements of {type_} as LLVM does")
    layout = strides_and_offset(type_)
    # Lowered code trusts a static offset, so the pointer makes up any difference.
    offset = memref.offset - memref.origin if layout is None or layout[1] is None else layout[1]
    pointer = pointer_to(memref, memref.offset - offset)
    return [pointer, pointer, *map(from_index, (offset, *memref.sizes, *memref.strides))]


def as_llvm(value: Value, type_: Attribute) -> Value:
    """Splits a vector into the rows of an array, and narrows an index."""
    if not isinstance(value, np.ndarray):
        return value
    if (members := member_types(type_)) is not None:
        return tuple(map(as_llvm, value, members))
    return with_shape(_held_as(scalar_of(type_), value), static_shape(type_))


def _held_as(scalar: Scalar, value: Array) -> Array:
    """LLVM holds a float of eight bits as an integer with those bits."""
    is_alike = scalar.is_float == (value.dtype.kind not in "biu")
    return scalar.convert(value) if is_alike or value.itemsize > 1 else value.view(scalar.dtype)


def _from_llvm(value: Value, type_: Attribute) -> Value:
    if isinstance(type_, MemRefType):
        return _memref(value, type_)
    return with_shape(_held_as(scalar_of(type_), _stacked(value)), static_shape(type_))


def _stacked(value: Value) -> Array:
    if isinstance(value, np.ndarray):
        return value
    return concatenated([_stacked(row)[None] for row in value])


def _memref(descriptor: Value, type_: MemRefType) -> MemRef:
    if not isinstance(descriptor, tuple) or (pointer := descriptor[1]) is None:
        raise Unsupported("the simulator needs a returned memref to be a descriptor")
    dtype, element_shape = scalar_of(type_).dtype, static_shape(type_.element_type)
    sizes, strides = (
        tuple(as_index(x.astype(np.int64)) for x in part) for part in descriptor[3:] or ((), ())
    )
    origin = as_index(pointer.offset // (dtype.itemsize * prod(element_shape)))
    offset = origin + as_index(descriptor[2].astype(np.int64))
    return MemRef(pointer.buffer, dtype, offset, sizes, strides, element_shape, origin)
