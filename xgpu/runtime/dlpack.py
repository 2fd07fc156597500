"""Reads and makes DLPack capsules, as `dlpack.h` lays it out."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from xgpu.host.signature import dense_strides
from xgpu.runtime.buffers import Array, Buffer

CPU_DEVICES = (1, 3)
"""kDLCPU, and kDLCUDAHost for pinned memory."""
CUDA_DEVICES = (2, 13)
"""kDLCUDA and kDLCUDAManaged."""
NO_WAIT = -1

_VERSION = (1, 1)
_READ_ONLY, _IS_COPIED = 1, 2
_KINDS = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 6: "bool"} | {
    code: f"float8_{name}"
    for code, name in {8: "e4m3", 10: "e4m3fn", 11: "e4m3fnuz", 12: "e5m2", 13: "e5m2fnuz"}.items()
}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def exported(array: Any, stream: int | None) -> Buffer:
    """The array's library has it ready for work on the stream. The CPU has none."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # The protocol's way to find a library from before DLPack 1.0.
        capsule = array.__dlpack__(stream=stream)
    # The capsule is only borrowed: it keeps its name, so its own destructor frees the tensor.
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _buffer(_Tensor.from_address(address), True, capsule)
    if name != b"dltensor_versioned":
        raise TypeError("its library gave no DLPack tensor")
    if (managed := _VersionedTensor.from_address(address)).major != _VERSION[0]:
        raise TypeError(f"its library gave a tensor of DLPack {managed.major}")
    return _buffer(managed.tensor, not managed.flags & (_READ_ONLY | _IS_COPIED), capsule)


def as_integers(buffer: Buffer) -> Array:
    """An array over its elements, which keeps its owner alive. Only the CPU's may be read."""
    interface = {
        "data": (buffer.address, not buffer.is_writable),
        "shape": buffer.shape,
        "strides": buffer.strides,
        "typestr": f"<u{buffer.dtype.itemsize}",
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=buffer.owner))


def capsule_for(
    buffer: Buffer, device: tuple[int, int], max_version: tuple[int, int] | None
) -> Any:
    """NumPy makes it for integers at that address, since a capsule needs a destructor in C."""
    capsule = as_integers(buffer).__dlpack__(max_version=max_version)
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    is_plain = name == b"dltensor"
    tensor = (
        _Tensor.from_address(address) if is_plain else _VersionedTensor.from_address(address).tensor
    )
    tensor.device_type, tensor.device_id = device
    tensor.code = next(
        x for x, kind in _KINDS.items() if kind.format(tensor.bits) == buffer.dtype.name
    )
    return capsule


def _buffer(tensor: _Tensor, is_writable: bool, capsule: object) -> Buffer:
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError("its elements are not plain integers or floats")
    dtype = np.dtype(_KINDS[tensor.code].format(tensor.bits))
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else dense_strides(shape, 1)
    strides = tuple(step * dtype.itemsize for step in steps)
    address = (tensor.data or 0) + tensor.byte_offset
    return Buffer(address, shape, strides, dtype, is_writable, capsule)
