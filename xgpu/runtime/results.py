"""Makes the results that a caller has not passed, in the library of its arguments."""

import sys
from typing import Any

import numpy as np

from xgpu.host.plan import CallerArray
from xgpu.host.signature import is_row_major
from xgpu.runtime import dlpack, driver
from xgpu.runtime.buffers import Array, Buffer
from xgpu.runtime.interchange import is_a


class GpuArray:
    """A result in memory of xgpu's own. Any library takes it, by DLPack or the array interface."""

    def __init__(self, planned: CallerArray, stream: int):
        self.shape, self.dtype = planned.shape, np.dtype(planned.dtype)
        self._memory = memory = driver.Memory(planned.storage.size)
        layout = memory.address + planned.extent.start, self.shape, planned.strides, self.dtype
        self.buffer = Buffer(*layout, True, memory, stream, memory.gpu)

    def __repr__(self) -> str:
        return f"<xgpu array of {self.dtype}{list(self.shape)} on GPU {self._memory.gpu}>"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.dtype.name.startswith("float8"):
            raise AttributeError("the array interface has no 8-bit floats; use DLPack")
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.buffer.strides,
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else self.buffer.address, False),
            "stream": self.buffer.stream,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA_DEVICES[0], self._memory.gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an xgpu array is only shared, on its own GPU")
        ours, theirs = self.buffer.stream or driver.LEGACY_STREAM, stream or driver.LEGACY_STREAM
        if theirs not in (ours, dlpack.NO_WAIT):
            with driver.context(self._memory.gpu):
                driver.order_streams(ours, theirs)
        return dlpack.capsule_for(self.buffer, self.__dlpack_device__(), max_version)


class _CpuArray:
    """Shares a NumPy array of any type. NumPy's own DLPack refuses those that it lacks, as bf16."""

    def __init__(self, array: Array):
        self._buffer = Buffer.of_host(array)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU_DEVICES[0], 0

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: object) -> Any:
        return dlpack.capsule_for(self._buffer, self.__dlpack_device__(), max_version)


def new_gpu_array(model: Any, names_stream: bool, planned: CallerArray, stream: int) -> Any:
    """An array of the model's library, if that names the stream that it works on."""
    shape, dtype = planned.shape, np.dtype(planned.dtype)
    is_plain = not planned.extent.start and is_row_major(shape, planned.strides, dtype.itemsize)
    if is_plain and is_a(model, "cupy", "ndarray") and dtype.isbuiltin == 1:
        with model.device:
            return sys.modules["cupy"].empty(shape, dtype)
    library: Any = _library(model) if is_plain and names_stream else None
    if (theirs := getattr(library, planned.dtype, None)) is None:
        return GpuArray(planned, stream)
    return library.empty(shape, dtype=theirs, device=model.device)


def handed_over(array: Any, model: Any) -> Any:
    """The model's library takes it by DLPack, if it has one and can hold the type.

    The kernels of an array on a GPU must be queued by now, so that the library can wait for them.
    """
    if isinstance(model, np.ndarray) or (library := _library(model)) is None:
        return array
    if isinstance(array, GpuArray):
        return library.from_dlpack(array)
    if not hasattr(library, array.dtype.name):
        return array
    return library.from_dlpack(_CpuArray(np.require(array, requirements="C")))


def _library(array: Any) -> Any:
    """Its namespace in the array API standard. PyTorch has one, which its tensors do not name."""
    if is_a(array, "torch", "Tensor"):
        return sys.modules["torch"]
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else None
