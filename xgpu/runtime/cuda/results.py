"""Makes GPU arrays for the results that a caller has not passed."""

import sys
from typing import Any

from xgpu.host.views import View
from xgpu.runtime.buffers import Buffer, dtype_of
from xgpu.runtime.cuda import dlpack, driver
from xgpu.runtime.cuda.interchange import is_a, stream_of


class GpuArray:
    """A result in memory of xgpu's own. Any library takes it, by DLPack or the array interface."""

    def __init__(self, view: View, stream: int):
        self.shape, self.dtype = view.layout.sizes, dtype_of(view.element)
        self._memory = memory = driver.Memory(view.base.storage.size)
        address = memory.address + view.byte_extent.start
        strides = tuple(stride * self.dtype.itemsize for stride in view.layout.strides)
        self.buffer = Buffer(address, self.shape, strides, self.dtype, True, memory, stream)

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
        return dlpack.capsule_for(self.buffer, self._memory.gpu, max_version)


def new_array(model: Any, view: View, stream: int) -> Any:
    """An array of the model's library, if that names the stream that it works on."""
    layout, dtype = view.layout, dtype_of(view.element)
    is_row_major = layout.contiguous_dims == len(layout.sizes) and not layout.offset
    if is_row_major and is_a(model, "cupy", "ndarray") and dtype.isbuiltin == 1:
        with model.device:
            return sys.modules["cupy"].empty(layout.sizes, dtype)
    library: Any = _library(model) if is_row_major and stream_of(model) is not None else None
    if (theirs := getattr(library, dtype.name, None)) is None:
        return GpuArray(view, stream)
    return library.empty(layout.sizes, dtype=theirs, device=model.device)


def handed_over(array: Any, model: Any) -> Any:
    """Once its kernels are queued, any other library can take it and wait for them, as JAX does."""
    is_taken = isinstance(array, GpuArray) and stream_of(model) is None and _library(model)
    return _library(model).from_dlpack(array) if is_taken else array


def _library(array: Any) -> Any:
    """Its namespace in the array API standard. PyTorch has one, which its tensors do not name."""
    if is_a(array, "torch", "Tensor"):
        return sys.modules["torch"]
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else None
