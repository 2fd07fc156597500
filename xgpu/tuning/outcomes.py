"""Runs a kernel on copies of its arguments, and tells whether two kernels compute the same."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.dialects.builtin import ModuleOp

from xgpu.host.scalars import FLOAT_FORMATS
from xgpu.runtime import Kernel, driver
from xgpu.runtime.buffers import Array
from xgpu.runtime.interchange import Importer, gpu_of, host_array, is_cpu_array, is_gpu_array
from xgpu.xdsl_extras.shapes import element_type_of

Outcome = dict[str, Array]

_ALIGNMENT = 256
_LAST_PLACES = 8
_MOST_BITS = 16
"""Of those that another order of a long sum in f32 leaves alone."""
_TENSOR_CORE_BITS = 10
"""Of tf32, and about those of the sums of 8-bit floats."""


def on_host(argument: Any) -> Any:
    """Any library's array becomes a NumPy array with the same strides."""
    if isinstance(argument, np.ndarray | np.generic):
        return argument
    if not is_gpu_array(argument):
        return host_array("an array", argument) if is_cpu_array(argument) else argument
    with driver.context(gpu_of(argument)):
        buffer = Importer(driver.LEGACY_STREAM).buffer("an array", argument)
        driver.call("cuStreamSynchronize", buffer.stream or driver.LEGACY_STREAM)
        array = _laid_out(buffer.address, buffer.shape, buffer.strides, buffer.dtype)
        if array.size:
            start, stop = byte_bounds(array)
            source = buffer.address + start - array.ctypes.data
            driver.call("cuMemcpyDtoH", start, source, stop - start)
    return array


def _laid_out(address: int, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Array:
    """A new array that is aligned as that address is, since kernels are chosen by that."""
    ends = [max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True)]
    memory = np.zeros(sum(map(abs, ends)) + dtype.itemsize + _ALIGNMENT, np.uint8)
    first = -sum(min(end, 0) for end in ends)
    first += (address - memory.ctypes.data - first) % _ALIGNMENT
    return np.ndarray(shape, dtype, memory, first, strides)


def outcome_of(kernel: Kernel, arguments: Sequence[Any]) -> Outcome:
    """The results, and the arguments that the call has changed."""
    copies = list(arguments)
    arrays = {at: each for at, each in enumerate(arguments) if isinstance(each, np.ndarray)}
    for at, array in arrays.items():
        copies[at] = _laid_out(array.ctypes.data, array.shape, array.strides, array.dtype)
        copies[at][...] = array
    returned = kernel(*copies, device="cuda")
    results = () if returned is None else returned if isinstance(returned, tuple) else [returned]
    outcome = {f"result {at}": np.asarray(each) for at, each in enumerate(results)}
    return outcome | {
        f"argument {at}": copies[at]
        for at, each in arrays.items()
        if not _is_same(each, copies[at])
    }


def _is_same(x: Array, y: Array) -> bool:
    bits = f"u{x.itemsize}"
    return np.array_equal(x.view(bits), y.view(bits))


class Judge:
    """Schedules differ in the order of their sums, which may tip a rounding to a narrow float."""

    def __init__(self, module: ModuleOp, allow_tf32: bool, expected: Outcome):
        self._expected, self._bits = expected, _TENSOR_CORE_BITS if allow_tf32 else _MOST_BITS
        for op in module.walk():
            for value in (*op.operands, *op.results):
                if (format := FLOAT_FORMATS.get(element_type_of(value.type).name)) is None:
                    continue
                is_rounded = value.owner is op and op.operands and op.dialect_name() != "tensor"
                if is_rounded and op.dialect_name() != "memref":
                    self._bits = min(self._bits, format.mantissa_bits)
                elif format.dtype.startswith("float8"):
                    self._bits = min(self._bits, _TENSOR_CORE_BITS)

    def difference(self, found: Outcome) -> str | None:
        if names := found.keys() ^ self._expected.keys():
            return f"{min(names)} is changed by only one of it and the untuned function"
        for name, expected in self._expected.items():
            if (
                not _is_same(found[name], expected)
                and (wrong := self._wrong(found[name], expected)).any()
            ):
                index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
                values = f"{found[name][index]} at {list(index)}, and untuned {expected[index]}"
                return f"{name} has {values} ({wrong.sum()} of {wrong.size} elements differ)"
        return None

    def _wrong(self, found: Array, expected: Array) -> Array:
        if expected.dtype.kind in "biu":
            return np.asarray(found != expected)
        tolerance = _LAST_PLACES * 2.0 ** -min(self._bits, ml_dtypes.finfo(expected.dtype).nmant)
        wide = np.float64 if expected.itemsize == 8 else np.float32
        found, expected = found.astype(wide), expected.astype(wide)
        # A sum that cancels keeps the error of a typical one.
        sizes = np.abs(expected[np.isfinite(expected)])
        typical = float(sizes.mean(dtype=np.float64)) if sizes.size else 0
        tolerance = min(tolerance, 0.25)
        return ~np.isclose(found, expected, tolerance, tolerance * typical, equal_nan=True)
