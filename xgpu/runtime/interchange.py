"""Reads other libraries' arrays and streams, with no copy."""

import sys
from functools import cache, lru_cache
from typing import Any

import numpy as np

from xgpu.host.signature import dense_strides
from xgpu.runtime import dlpack
from xgpu.runtime.buffers import Array, Buffer
from xgpu.runtime.driver import LEGACY_STREAM

_CACHED_LAYOUTS = 4096
_REFUSALS = (TypeError, BufferError, RuntimeError)
"""What libraries raise for an array that they cannot share, such as a sparse one."""


def is_a(value: object, library: str, name: str) -> bool:
    """Without importing the library."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name, ()))


def _array_interface(array: Any) -> dict[str, Any]:
    return getattr(array, "__cuda_array_interface__", {})


def is_cpu_array(array: Any) -> bool:
    if is_a(array, "torch", "Tensor"):
        return array.is_cpu
    return hasattr(array, "__dlpack__") and array.__dlpack_device__()[0] in dlpack.CPU_DEVICES


def is_gpu_array(array: Any) -> bool:
    if is_a(array, "torch", "Tensor"):
        return array.is_cuda
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in dlpack.CUDA_DEVICES
    return bool(_array_interface(array))


def gpu_of(array: Any) -> int | None:
    """The number of a GPU array's device, if its library tells."""
    if is_a(array, "torch", "Tensor"):
        return array.get_device()
    return int(array.__dlpack_device__()[1]) if hasattr(array, "__dlpack_device__") else None


def stream_handle(stream: Any) -> int:
    """That of an integer, or of a stream object of PyTorch, CuPy or cuda-python."""
    if is_a(stream, "torch", "Stream") and not hasattr(stream, "cuda_stream"):
        if stream.device.type != "cuda":
            raise TypeError(f"the stream is on the {stream.device.type}, not on a CUDA GPU")
        fields = {key: getattr(stream, key) for key in ("stream_id", "device_index", "device_type")}
        stream = sys.modules["torch"].cuda.Stream(**fields)
    if hasattr(stream, "__cuda_stream__"):
        _version, handle = stream.__cuda_stream__()
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    return int(handle) or LEGACY_STREAM


def stream_of(array: Any) -> int | None:
    """The stream on which its library now works, if it tells."""
    if is_a(array, "torch", "Tensor"):
        return stream_handle(sys.modules["torch"].cuda.current_stream(array.device))
    return _array_interface(array).get("stream")


class Importer:
    """Reads the arrays of one call, whose work on a GPU goes to `stream`."""

    def __init__(self, stream: int):
        self.has_host_arrays = self.has_gpu_arrays = False
        self._stream = stream
        self._tensor_class = getattr(sys.modules.get("torch"), "Tensor", ())
        self._torch_streams: dict[int, int | None] = {}

    def buffer(self, name: str, array: Any) -> Buffer:
        """Raises `TypeError`."""
        is_torch = isinstance(array, self._tensor_class)
        if array.is_cuda if is_torch else not isinstance(array, np.ndarray) and is_gpu_array(array):
            self.has_gpu_arrays = True
            try:
                return self._from_torch(array) if is_torch else _from_gpu(array, self._stream)
            except _REFUSALS as error:
                raise TypeError(f"{name} cannot be used: {error}") from error
        self.has_host_arrays = True
        return Buffer.of_host(array if isinstance(array, np.ndarray) else host_array(name, array))

    def _from_torch(self, tensor: Any) -> Buffer:
        """A model has hundreds of weights, and DLPack would take ten times as long for each."""
        _check_tensor(tensor)
        if (gpu := tensor.get_device()) not in self._torch_streams:
            self._torch_streams[gpu] = stream_of(tensor)
        dtype, shape, address = _torch_dtype(tensor.dtype), tuple(tensor.shape), tensor.data_ptr()
        if not address and 0 not in shape:
            raise TypeError("it has no memory of its own")
        strides = _in_bytes(tensor.stride(), dtype.itemsize)
        return Buffer(address, shape, strides, dtype, True, tensor, self._torch_streams[gpu], gpu)


def host_array(name: str, array: Any) -> Array:
    """A NumPy array over the elements of another library's array on the CPU."""
    if not is_cpu_array(array):
        wanted = "a NumPy array, or another library's on the CPU or on a CUDA GPU"
        raise TypeError(f"{name} must be {wanted}, but is a {type(array).__name__}")
    try:
        if is_a(array, "torch", "Tensor"):
            _check_tensor(array)
        buffer = _exported(array, None)
    except _REFUSALS as error:
        raise TypeError(f"{name} cannot be used: {error}") from error
    if 0 in buffer.shape:  # It may have no address.
        return np.empty(buffer.shape, buffer.dtype)
    return dlpack.as_integers(buffer).view(buffer.dtype)


def _check_tensor(tensor: Any) -> None:
    if tensor.requires_grad:
        raise TypeError("it requires grad, and autograd cannot see a kernel; pass tensor.detach()")
    if tensor.is_neg():
        raise TypeError("its negation is still to be done; pass tensor.resolve_neg()")


@cache
def _torch_dtype(dtype: object) -> np.dtype[Any]:
    return np.dtype(str(dtype).removeprefix("torch."))


@lru_cache(_CACHED_LAYOUTS)
def _in_bytes(strides: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(stride * itemsize for stride in strides)


def _exported(array: Any, stream: int | None) -> Buffer:
    buffer = dlpack.exported(array, stream)
    # JAX's arrays never change, which its version of DLPack has no flag to say.
    return buffer._replace(is_writable=False) if is_a(array, "jax", "Array") else buffer


def _from_gpu(array: Any, stream: int) -> Buffer:
    """A library that does not tell its stream is asked to have the array ready on `stream`."""
    interface = _array_interface(array)
    if interface.get("stream") is not None or not hasattr(array, "__dlpack__"):
        return _from_array_interface(interface, array)
    buffer, is_read_only = _exported(array, stream), interface and interface["data"][1]
    return buffer._replace(is_writable=buffer.is_writable and not is_read_only, gpu=gpu_of(array))


def _from_array_interface(interface: dict[str, Any], array: Any) -> Buffer:
    if interface.get("mask") is not None:
        raise TypeError("it is a masked array")
    shape, (address, is_read_only) = tuple(interface["shape"]), interface["data"]
    dtype, strides = _dense_layout(shape, interface["typestr"])
    strides, stream = tuple(interface.get("strides") or strides), interface.get("stream")
    return Buffer(address, shape, strides, dtype, not is_read_only, array, stream, gpu_of(array))


@lru_cache(_CACHED_LAYOUTS)
def _dense_layout(shape: tuple[int, ...], typestr: str) -> tuple[np.dtype[Any], tuple[int, ...]]:
    if (dtype := np.dtype(typestr)) == np.dtype("V2"):  # It is the only spelling for bf16.
        dtype = np.dtype("bfloat16")
    return dtype, dense_strides(shape, dtype.itemsize)
