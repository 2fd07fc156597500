"""Checks a call's arguments, and finds its plan. The rules hold on every device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from xgpu.host.plan import CallerArray, Plan, Storage
from xgpu.host.signature import Geometry, Given, ScalarType
from xgpu.runtime.buffers import HOST_ALIGNMENT, Buffer
from xgpu.runtime.driver import LEGACY_STREAM
from xgpu.runtime.interchange import Importer, host_array, is_cpu_array
from xgpu.targets.executable import Executable


@dataclass
class Call:
    executable: Executable
    given: Given
    arrays: dict[int, Any]
    """As in the plan. A result that the caller left out is added once it is made."""
    buffers: dict[int, Buffer]
    scalars: dict[int, bytes]
    plan: Plan | None
    """If the host reads the device's memory, there is none until the last read has been made."""
    multiprocessors: int
    """Of the device that the plan is for."""

    @property
    def results(self) -> list[Any]:
        """Of a call that has been carried out."""
        dtypes = self.executable.signature.result_dtypes
        return [
            self.arrays[each] if isinstance(each, int) else np.frombuffer(each, dtype)[0]
            for each, dtype in zip(cast(Plan, self.plan).results, dtypes, strict=True)
        ]

    def fit_device(self, multiprocessors: int) -> None:
        """A persistent kernel's grid follows the device, which is not known until it runs."""
        signature = self.executable.signature
        if multiprocessors != self.multiprocessors and signature.counts_multiprocessors:
            self.multiprocessors = multiprocessors
            self.plan = self.executable.plan(self.given, multiprocessors)
            if self.plan is not None:
                self.check_arrays(self.plan)

    def carry_out(self, run: Callable[[Plan], bytes]) -> None:
        """`run` carries out a plan, and returns what it reads."""

        def checked(part: Plan) -> bytes:
            _check_promises(part, self.buffers)
            return run(part)

        if self.plan is None:
            self.plan = self.executable.plan_in_parts(self.given, self.multiprocessors, checked)
            self.check_arrays(self.plan)
        run(self.plan)

    def check_arrays(self, plan: Plan) -> None:
        required, scalars = len(self.given), len(self.scalars)
        count, whole = scalars + len(self.buffers), scalars + len(plan.arrays)
        if count not in (required, whole):
            raise _wrong_count(self.executable, whole, count)
        for position in range(required, count):
            _check_result(plan.arrays[position], self.buffers[position])
        _check_promises(plan, self.buffers)


def bind(executable: Executable, arguments: Sequence[Any], stream: int = LEGACY_STREAM) -> Call:
    """Raises `TypeError` or `ValueError`."""
    signature, importer = executable.signature, Importer(stream)
    most = (required := len(signature.scalars)) + signature.buffer_results
    if not required <= len(arguments) <= most:
        raise _wrong_count(executable, most if len(arguments) > most else 0, len(arguments))
    buffers, scalars, given = dict[int, Buffer](), dict[int, bytes](), list[Geometry | bytes]()
    parameters = zip(signature.argument_names, signature.scalars, arguments, strict=False)
    for position, (name, scalar, argument) in enumerate(parameters):
        if scalar is None:
            buffers[position] = buffer = importer.buffer(name, argument)
            given.append(buffer.geometry)
        else:
            scalars[position] = bits = _scalar(name, scalar, argument)
            given.append(bits)
    for position in range(required, len(arguments)):
        buffers[position] = importer.buffer("an array for a result", arguments[position])
    if importer.has_host_arrays and importer.has_gpu_arrays:
        raise TypeError("the arrays must all be on the CPU, or all be on the GPU")
    arrays = {
        at: x.owner if importer.has_host_arrays else arguments[at] for at, x in buffers.items()
    }
    key, units = tuple(given), executable.chip.compute_units
    call = Call(executable, key, arrays, buffers, scalars, executable.plan(key, units), units)
    if call.plan is not None:
        call.check_arrays(call.plan)
    return call


def _wrong_count(executable: Executable, whole: int, count: int) -> TypeError:
    name, required = executable.signature.name, len(executable.signature.scalars)
    optional = f" ({whole} with its results)" if required < whole else ""
    return TypeError(f"{name} takes {required} arguments{optional}, not {count}")


def _check_result(wanted: CallerArray, buffer: Buffer) -> None:
    name, found = wanted.storage.name, buffer.geometry
    found.check_dtype(name, wanted.dtype)
    if found.shape != wanted.shape:
        raise ValueError(f"{name} has the shape {wanted.shape}, but its array has {found.shape}")
    found.check_strides(name, wanted.strides, buffer.dtype.itemsize)


def _scalar(name: str, type: ScalarType, number: Any) -> bytes:
    """As it lies in memory."""
    kind, dtype = number.__class__.__name__, np.dtype(type.dtype)
    if not isinstance(number, int | float | np.generic | np.ndarray) and is_cpu_array(number):
        number = host_array(name, number)
    if isinstance(number, np.ndarray | np.generic) and number.shape == ():
        number = number.item()
    if not isinstance(number, (int, float) if type.bits is None else int):
        wanted = "a number" if type.bits is None else "an integer"
        raise TypeError(f"{name} must be {wanted}, but is a {kind}")
    if type.bits is None:
        with np.errstate(over="ignore"):
            return np.float64(number).astype(dtype).tobytes()
    # A number may be meant as unsigned, but a narrowed index would then turn negative.
    bits = 32 if type.is_narrowed else type.bits
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - type.is_narrowed):
        raise ValueError(f"{name} has {bits} bits, which cannot hold {number}")
    lowest = -(2 ** (type.bits - 1)) if dtype.kind == "i" else 0
    wrapped = (int(number) - lowest) % 2**type.bits + lowest
    return wrapped.to_bytes(dtype.itemsize, "little", signed=dtype.kind == "i")


def _check_promises(plan: Plan, buffers: dict[int, Buffer]) -> None:
    """What kernels rely on, and only their caller can know."""
    spans: list[tuple[int, int, int, Storage]] = []
    for position, buffer in buffers.items():
        if (array := plan.arrays.get(position)) is None:
            continue
        storage, extent, address = array.storage, array.extent, buffer.address
        if storage.is_written and not buffer.is_writable:
            raise ValueError(f"{storage.name} is written by the kernel, but is read-only")
        if not extent:
            continue
        if (address - extent.start) % storage.alignment:
            _check_alignment(storage, address - extent.start, buffer.is_on_host)
        spans.append((address, address + len(extent), position, storage))
    if any(storage.is_written for *_, storage in spans):
        _check_overlaps(sorted(spans))


def _check_alignment(storage: Storage, start: int, is_on_host: bool) -> None:
    alignment = min(storage.alignment, HOST_ALIGNMENT) if is_on_host else storage.alignment
    if excess := start % alignment:
        raise ValueError(
            f"{storage.name} must be aligned to {alignment} bytes,"
            f" but starts {excess} past that; pass a copy"
        )


def _check_overlaps(spans: Sequence[tuple[int, int, int, Storage]]) -> None:
    """In order of their starts. A written one that has passed reaches farther than all before."""
    reach, farthest = 0, spans[0]
    for span in spans:
        start, stop, _, storage = span
        if start < reach and (storage.is_written or farthest[3].is_written):
            pair = sorted((farthest, span), key=lambda each: (not each[3].is_written, each[2]))
            written, other = (each[3].name for each in pair)
            raise ValueError(f"{written} is written by the kernel, so it must not overlap {other}")
        if stop > reach:
            reach, farthest = stop, span
