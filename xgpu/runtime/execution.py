"""Carries out a plan. The simulator and CUDA differ only in the `Device` that they give."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from typing import Protocol

import numpy as np

from xgpu.host.plan import Address, Allocate, Copy, Fill, Free, Launch, ScalarArgument, Storage
from xgpu.runtime.buffers import Array, array_over
from xgpu.runtime.calls import Call
from xgpu.runtime.cuda.driver import CudaError

Addresses = Mapping[Storage, int]


class Device(Protocol):
    """It does what it is asked in order. Only `upload` and `download` have ended on return."""

    def allocate(self, size: int) -> int: ...

    def free(self, address: int) -> None: ...

    def constant(self, storage: Storage) -> int: ...

    def upload(self, target: int, source: Array) -> None: ...

    def download(self, target: Array, source: int) -> None: ...

    def copy(self, target: int, source: int, size: int) -> None: ...

    def fill(self, target: int, element: bytes, elements: int) -> None: ...

    def launch(self, launch: Launch, arguments: list[int]) -> None: ...


def run_steps(call: Call, device: Device, arrays: Addresses) -> None:
    """`arrays` has where the storage of each of the caller's arrays starts on the device."""
    starts = {**arrays, **{storage: device.constant(storage) for storage in call.plan.constants}}

    def bits(value: Address | ScalarArgument | int) -> int:
        if isinstance(value, Address):
            return starts[value.storage] + value.byte
        if isinstance(value, ScalarArgument):
            return int.from_bytes(call.scalars[value.position], "little")
        return value

    with _freeing(device) as temporaries:
        for step in call.plan.steps:
            match step:
                case Launch():
                    device.launch(step, list(map(bits, step.arguments)))
                case Allocate(storage):
                    starts[storage] = temporaries[storage] = device.allocate(storage.size)
                case Free(storage):
                    device.free(temporaries.pop(storage))
                case Copy(target, source, size):
                    device.copy(bits(target), bits(source), size)
                case Fill(target, element, elements):
                    device.fill(bits(target), element, elements)


@contextmanager
def uploaded(call: Call, device: Device) -> Generator[Addresses]:
    """Copies of a call's host arrays, and room for its results."""
    with _freeing(device) as starts:
        for position, view in call.plan.arrays.items():
            storage, extent = view.base.storage, view.byte_extent
            starts[storage] = device.allocate(storage.size)
            if position < len(call.program.argument_names) and extent:
                memory = _bytes_from(call.arrays[position], len(extent))
                device.upload(starts[storage] + extent.start, memory)
        yield starts


def run_on_copies(call: Call, device: Device) -> None:
    """Updates the call's host arrays, and adds those for results."""
    with uploaded(call, device) as starts:
        run_steps(call, device, starts)
        for position, view in call.plan.arrays.items():
            if (storage := view.base.storage).is_written:
                # Through a copy, since the gaps in a strided array are not the kernel's to write.
                device.download(memory := np.empty(storage.size, np.uint8), starts[storage])
                array = array_over(memory, view.element, view.layout)
                if call.arrays.setdefault(position, array) is not array:
                    call.arrays[position][...] = array


@contextmanager
def _freeing(device: Device) -> Generator[dict[Storage, int]]:
    """Frees what is left in the dictionary. After a fault that fails too, and says less."""
    starts: dict[Storage, int] = {}
    try:
        yield starts
    except BaseException:
        for address in starts.values():
            with suppress(CudaError):
                device.free(address)
        raise
    for address in starts.values():
        device.free(address)


def _bytes_from(array: Array, size: int) -> Array:
    first = array[(slice(1),) * array.ndim + (None,)].reshape(1).view(np.uint8)
    return np.lib.stride_tricks.as_strided(first, (size,), writeable=False)
