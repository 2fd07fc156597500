"""Reads other libraries' GPU arrays and streams, with no copy."""

import sys
from typing import Any

import numpy as np

from xgpu.runtime.buffers import Buffer
from xgpu.runtime.cuda import dlpack
from xgpu.runtime.cuda.driver import LEGACY_STREAM
from xgpu.xdsl_extras.strides import row_major_strides


def is_a(value: object, library: str, name: str) -> bool:
    """Without importing the library."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name, ()))


def _array_interface(array: Any) -> dict[str, Any]:
    return getattr(array, "__cuda_array_interface__", {})


def is_gpu_array(array: Any) -> bool:
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in dlpack.CUDA_DEVICES
    return bool(_array_interface(array))


def gpu_of(array: Any) -> int | None:
    """The number of a GPU array's device, if its library tells."""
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


def gpu_buffer(array: Any, stream: int) -> Buffer:
    """A library that does not tell its stream is asked to have the array ready on `stream`."""
    # PyTorch's array interface names no stream, and in some releases gives bf16 the type of f16.
    if is_a(array, "torch", "Tensor"):
        return _from_torch(array)
    interface = _array_interface(array)
    if interface.get("stream") is not None or not hasattr(array, "__dlpack__"):
        return _from_array_interface(interface, array)
    buffer = dlpack.exported(array, stream)
    # JAX's arrays never change, which its version of DLPack has no flag to say.
    if is_a(array, "jax", "Array") or (interface and interface["data"][1]):
        return buffer._replace(is_writable=False)
    return buffer


def _from_torch(tensor: Any) -> Buffer:
    if tensor.requires_grad:
        raise TypeError("it requires grad, and autograd cannot see a kernel; pass tensor.detach()")
    with sys.modules["torch"].cuda.device(tensor.device):  # It exports only from the current GPU.
        return dlpack.exported(tensor, dlpack.NO_WAIT)._replace(stream=stream_of(tensor))


def _from_array_interface(interface: dict[str, Any], array: Any) -> Buffer:
    if interface.get("mask") is not None:
        raise TypeError("it is a masked array")
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype == np.dtype("V2"):  # The interface has no other spelling for bf16.
        dtype = np.dtype("bfloat16")
    dense = (stride * dtype.itemsize for stride in row_major_strides(shape))
    strides, (address, is_read_only) = tuple(interface.get("strides") or dense), interface["data"]
    return Buffer(address, shape, strides, dtype, not is_read_only, array, interface.get("stream"))
