"""The llvm dialect on memory: globals, the stack, addresses, loads and stores."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np
from xdsl.dialects.builtin import IntAttr, StringAttr, VectorType
from xdsl.dialects.llvm import GEP_USE_SSA_VAL, LLVMArrayType, LLVMPointerType, LLVMStructType
from xdsl.ir import Attribute, Operation

from xgpu.dialects.llvm import AtomicRMWOp
from xgpu.simulator.attributes import attribute, constant_value, integers, static_shape
from xgpu.simulator.conventions import array_shape
from xgpu.simulator.functions import lookup
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memory import Buffer, allocate
from xgpu.simulator.memrefs import MemRef, agreed_sizes
from xgpu.simulator.ops.arith import binary
from xgpu.simulator.ops.gpu import dynamic_shared_memory
from xgpu.simulator.pointers import (
    ANY_ALIGNMENT,
    NULL,
    Pointer,
    address_of,
    at_address,
    dereference,
    element_offsets,
    filled,
    footprint,
    in_workgroup_memory,
    loader,
    storer,
)
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, as_index, positions
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import row_major_strides

_SPACES = {
    1: Space.GLOBAL,
    3: Space.WORKGROUP,
    4: Space.GLOBAL,
    5: Space.PRIVATE,
    7: Space.WORKGROUP,
}
"""Both vendors' numbers. 4 is constant memory, 7 is a cluster's, and 0 is generic."""


def _alignment(op: Operation, default: int) -> int:
    attr = attribute(op, "alignment")
    return default if attr is None else attr.value.data or default


@model("llvm.mlir.addressof")
def _address_of(op: Operation) -> Step:
    definition = lookup(op, name := attribute(op, "global_name"))
    if definition is None or definition.name != "llvm.mlir.global":
        raise Unsupported(f"there is no global named {name}")
    space = _SPACES.get(attribute(definition, "addr_space").value.data, Space.GLOBAL)
    is_dynamic = space is Space.WORKGROUP and not footprint(attribute(definition, "global_type"))[0]
    alignment = _alignment(definition, ANY_ALIGNMENT)

    def address(threads: Threads) -> Pointer:
        made = machine_of(threads).globals if space is Space.GLOBAL else threads.state
        if definition not in made:
            made[definition] = (
                dynamic_shared_memory(threads)
                if is_dynamic
                else _new_global(threads, definition, space)
            )
        return Pointer(made[definition].buffer, NULL.offset, alignment)

    return address


def _new_global(threads: Threads, definition: Operation, space: Space) -> MemRef:
    """As a memref, so that `check` can compare it with the global that it was lowered from."""
    type_, value = attribute(definition, "global_type"), attribute(definition, "value")
    if any(region.blocks for region in definition.regions):
        raise Unsupported("the simulator does not model a global with an initializer region")
    buffer = allocate(threads, size := footprint(type_).size, space)
    shape, element = array_shape(type_)
    if isinstance(element, LLVMStructType | LLVMPointerType):
        shape, dtype = (size,), np.dtype(np.int8)
    else:
        dtype = scalar_of(element).dtype
    if value is not None and space is Space.GLOBAL:
        if prod(shape) * dtype.itemsize != size:
            raise Unsupported(f"the simulator cannot initialise {type_}, which has padding")
        _initialise(buffer, value, dtype)
    buffer.read_only = attribute(definition, "constant") is not None
    return MemRef(buffer, dtype, 0, shape, row_major_strides(shape))


def _initialise(buffer: Buffer, value: Attribute, dtype: np.dtype[np.generic]) -> None:
    if isinstance(value, StringAttr):
        contents = np.frombuffer(value.data.encode(), np.int8)
    else:
        contents = constant_value(value).ravel()
    elements = buffer.data[: buffer.size].view(dtype)
    if contents.size not in (1, elements.size):
        raise Unsupported("the global's value does not fit its type")
    is_float = contents.dtype.kind not in "biu"
    elements[:] = contents.view(dtype) if is_float and dtype.kind == "i" else contents


@model("llvm.alloca")
def _alloca(op: Operation) -> Step:
    size, alignment = footprint(attribute(op, "elem_type")).size, _alignment(op, ANY_ALIGNMENT)

    def alloca(threads: Threads, count: Array) -> Pointer:
        (elements,) = agreed_sizes(threads, [as_index(count)])
        return Pointer(allocate(threads, elements * size, Space.PRIVATE), NULL.offset, alignment)

    return alloca


@step("llvm.intr.stacksave", "llvm.intr.stackrestore")
def _stack_mark(*_: Value) -> Pointer:
    """Each `alloca` has a buffer of its own, which goes with its last pointer."""
    return NULL


@step("llvm.fence")
def _fence(_: Threads) -> None:
    """Every store is visible at once."""


@model("llvm.getelementptr")
def _element_pointer(op: Operation) -> Step:
    type_: Attribute = LLVMArrayType(0, attribute(op, "elem_type"))
    distance, scales = 0, list[np.int64]()
    for index in integers(attribute(op, "rawConstantIndices")):
        if isinstance(type_, LLVMStructType):
            distance += footprint(type_).offsets[index]
            type_ = type_.types.data[index]
            continue
        if not isinstance(type_, LLVMArrayType | VectorType):
            raise Unsupported(f"'{op.name}' indexes into {type_}, which has no members")
        type_ = type_.type if isinstance(type_, LLVMArrayType) else type_.element_type
        if index == GEP_USE_SSA_VAL:
            scales.append(np.int64(footprint(type_).size))
        else:
            distance += index * footprint(type_).size

    def advance(_: Threads, pointer: Pointer | None, *indices: Array) -> Pointer | None:
        return pointer and pointer.plus(sum(map(np.multiply, indices, scales), distance))

    return advance


def _space_of(type_: Attribute) -> Space | None:
    number = type_.addr_space if isinstance(type_, LLVMPointerType) else None
    return _SPACES.get(number.data) if isinstance(number, IntAttr) else None


@model("llvm.addrspacecast")
def _address_space_cast(op: Operation) -> Step:
    space = _space_of(type_ := op.results[0].type)

    def cast(threads: Threads, pointer: Pointer | None) -> Pointer | None:
        if space and pointer and pointer.buffer and pointer.buffer.space is not space:
            raise threads.fault(f"casts a pointer to {pointer.buffer.space} memory to {type_}")
        return pointer

    return cast


@model("llvm.ptrtoint")
def _pointer_to_integer(op: Operation) -> Step:
    result = scalar_of(op.results[0])
    return lambda threads, pointer: result.convert(address_of(threads, pointer))


@step("llvm.inttoptr")
def _integer_to_pointer(threads: Threads, address: Array) -> Pointer:
    pointer = at_address(threads, address.astype(np.int64))
    is_shared = _space_of(threads.op.results[0].type) is Space.WORKGROUP
    if is_shared and pointer.buffer is None and threads.among_active(address).all():
        return in_workgroup_memory(threads, pointer.offset)
    return pointer


@model("llvm.load")
def _load(op: Operation) -> Step:
    type_ = op.results[0].type
    return loader(type_, _alignment(op, footprint(type_).alignment))


@model("llvm.store")
def _store(op: Operation) -> Step:
    type_ = op.operands[0].type
    return storer(type_, _alignment(op, footprint(type_).alignment))


def _masked_locator(
    op: Operation, vector: Attribute
) -> Callable[[Threads, Pointer, Array], tuple[Buffer, Array]]:
    scalar, alignment = scalar_of(vector), _alignment(op, 1)
    if scalar.padding:
        raise Unsupported(f"the simulator does not model a masked access of {vector}")
    steps = positions(static_shape(vector)[0], 0, 1)

    def locate(threads: Threads, pointer: Pointer, mask: Array) -> tuple[Buffer, Array]:
        target = dereference(threads, pointer, alignment, np.logical_or.reduce(mask))
        return target.buffer, element_offsets(threads, target, scalar.dtype) + steps

    return locate


@model("llvm.intr.masked.load")
def _masked_load(op: Operation) -> Step:
    type_ = op.results[0].type
    locate, poison = _masked_locator(op, type_), filled(type_, -1, None)

    def load(threads: Threads, pointer: Pointer, mask: Array, others: Array = poison) -> Array:
        buffer, offsets = locate(threads, pointer, mask)
        read = (
            buffer.load if pointer.records is None else partial(pointer.records.load, buffer=buffer)
        )
        return np.where(
            mask, read(threads, dtype=others.dtype, offsets=offsets, where=mask), others
        )

    return load


@model("llvm.intr.masked.store")
def _masked_store(op: Operation) -> Step:
    locate = _masked_locator(op, op.operands[0].type)

    def store(threads: Threads, values: Array, pointer: Pointer, mask: Array) -> None:
        buffer, offsets = locate(threads, pointer, mask)
        if pointer.records is not None:
            mask = pointer.records.cover(threads, offsets, values.itemsize, mask)
        buffer.store(threads, offsets, values, mask)

    return store


_ATOMIC_ARITHMETIC = {
    "_and": "andi",
    "_or": "ori",
    "_xor": "xori",
    "add": "addi",
    "fadd": "addf",
    "fmax": "maxnumf",
    "fmaximum": "maximumf",
    "fmin": "minnumf",
    "fminimum": "minimumf",
    "fsub": "subf",
    "max": "maxsi",
    "min": "minsi",
    "sub": "subi",
    "umax": "maxui",
    "umin": "minui",
}


def _atomic_step(operation: str, scalar: Scalar) -> Step:
    if operation == "xchg":
        return lambda _, old, new: new
    if operation == "nand":
        return lambda _, old, new: ~(old & new)
    if operation not in _ATOMIC_ARITHMETIC:
        raise Unsupported(f"the simulator does not model the atomic operation '{operation}'")
    return binary(_ATOMIC_ARITHMETIC[operation], scalar)


@model("llvm.atomicrmw", rounds=True)
def _atomic_rmw(op: AtomicRMWOp) -> Step:
    if static_shape(op.res):
        raise Unsupported("the simulator does not model atomic operations on vectors")
    combine = _atomic_step(op.operation, scalar_of(op.res))

    def update(threads: Threads, pointer: Pointer, value: Array) -> Array:
        buffer, offset, _ = dereference(threads, pointer, value.itemsize)
        elements = offset // value.itemsize
        return buffer.update(threads, elements, value, lambda old, new: combine(threads, old, new))

    return update
