"""Carries out a plan. The simulator and CUDA differ only in the `Device` that they give."""

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Protocol, cast

import numpy as np

from xgpu.host.plan import (
    Address,
    Allocate,
    CallerArray,
    Constant,
    Copy,
    Fill,
    Free,
    Launch,
    Occupy,
    Plan,
    Read,
    ScalarArgument,
    Storage,
    Vacate,
)
from xgpu.runtime.buffers import Array
from xgpu.runtime.calls import Call
from xgpu.runtime.driver import CudaError

ArrayStart = Callable[[int, CallerArray], int]
"""Where on the device the storage of the caller's array at a position starts."""

_ARENA = object()


class Device(Protocol):
    """It does what it is asked in order. Only `upload` and `download` have ended on return."""

    def allocate(self, size: int) -> int: ...

    def free(self, address: int) -> None: ...

    def occupy(self, address: int, size: int) -> int:
        """The address of a temporary that takes this part of an allocation."""
        ...

    def vacate(self, address: int) -> None: ...

    def constant(self, constant: Constant) -> int: ...

    def upload(self, target: int, source: Array) -> None: ...

    def download(self, target: Array, source: int) -> None: ...

    def copy(self, target: int, source: int, size: int) -> None: ...

    def fill(self, target: int, element: bytes, elements: int) -> None: ...

    def launch(self, launch: Launch, arguments: list[int]) -> None: ...


def run_steps(call: Call, device: Device, start_of: ArrayStart) -> None:
    starts: dict[Storage, int] = {}

    def bits(value: Address | ScalarArgument | int) -> int:
        if isinstance(value, Address):
            return starts[value.storage] + value.byte
        if isinstance(value, ScalarArgument):
            return int.from_bytes(call.scalars[value.position], "little")
        return value

    def run(plan: Plan) -> bytes:
        for position, array in plan.arrays.items():
            if array.storage not in starts:
                starts[array.storage] = start_of(position, array)
        for storage in plan.constants:
            if storage not in starts:
                starts[storage] = device.constant(cast(Constant, storage.constant))
        if plan.arena_bytes:
            allocations[_ARENA] = device.allocate(plan.arena_bytes)
        read = b""
        for step in plan.steps:
            match step:
                case Launch():
                    device.launch(step, list(map(bits, step.arguments)))
                case Occupy(storage, offset):
                    starts[storage] = device.occupy(allocations[_ARENA] + offset, storage.size)
                case Vacate(storage):
                    device.vacate(starts.pop(storage))
                case Copy(target, source, size):
                    device.copy(bits(target), bits(source), size)
                case Fill(target, element, elements):
                    device.fill(bits(target), element, elements)
                case Read(source, size):
                    device.download(memory := np.empty(size, np.uint8), bits(source))
                    read = memory.tobytes()
                case Allocate(storage):
                    starts[storage] = allocations[storage] = device.allocate(storage.size)
                case Free(storage):
                    del starts[storage]
                    device.free(allocations.pop(storage))
        if plan.arena_bytes:
            device.free(allocations.pop(_ARENA))
        return read

    with freeing(device) as allocations:
        call.carry_out(run)


@contextmanager
def copies(call: Call, device: Device) -> Generator[ArrayStart]:
    """Copies a host array when it is first asked for, or makes room for a result."""

    def start_of(position: int, array: CallerArray) -> int:
        if position not in starts:
            starts[position] = device.allocate(array.storage.size)
            if position < len(call.given) and (extent := array.extent):
                memory = _bytes_from(call.arrays[position], len(extent))
                device.upload(starts[position] + extent.start, memory)
        return starts[position]

    with freeing(device) as starts:
        yield start_of


def run_on_copies(call: Call, device: Device) -> None:
    """Updates the call's host arrays, and adds those for results."""
    with copies(call, device) as start_of:
        run_steps(call, device, start_of)
        for position, planned in cast(Plan, call.plan).arrays.items():
            storage, dtype, shape, strides, extent = planned
            if storage.is_written:
                # Through a copy, since the gaps in a strided array are not the kernel's to write.
                memory = np.empty(storage.size, np.uint8)
                device.download(memory, start_of(position, planned))
                array = np.ndarray(shape, dtype, memory, extent.start, strides)
                if call.arrays.setdefault(position, array) is not array:
                    call.arrays[position][...] = array


def write_constant(device: Device, target: int, constant: Constant) -> None:
    if constant.is_splat:
        device.fill(target, constant.pattern, constant.size // len(constant.pattern))
    else:
        device.upload(target, np.frombuffer(constant.pattern, np.uint8))


@contextmanager
def freeing(device: Device) -> Generator[dict[object, int]]:
    """Frees what is left in the dictionary. After a fault that fails too, and says less."""
    allocations: dict[object, int] = {}
    try:
        yield allocations
    except BaseException:
        for address in allocations.values():
            with suppress(CudaError):
                device.free(address)
        raise
    for address in allocations.values():
        device.free(address)


def _bytes_from(array: Array, size: int) -> Array:
    first = array[(slice(1),) * array.ndim + (None,)].reshape(1).view(np.uint8)
    return np.lib.stride_tricks.as_strided(first, (size,), writeable=False)
