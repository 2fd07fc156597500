"""Where an array's elements are, whichever library made it."""

from functools import cache
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  # It gives NumPy the names of its types.
import numpy as np
from xdsl.dialects.builtin import IntegerType, MemRefType
from xdsl.ir import Attribute

from xgpu.host.scalars import FLOAT_FORMATS, bytes_in, is_unsigned
from xgpu.host.views import Layout

Array = np.ndarray[Any, Any]

HOST_ALIGNMENT = 16
"""That of a new NumPy array. A host array needs no more, since kernels work on a copy of it."""


class Buffer(NamedTuple):
    address: int
    """Of the first element."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    dtype: np.dtype[Any]
    is_writable: bool
    owner: Any
    """What keeps the memory alive. For host memory it is the NumPy array."""
    stream: int | None = None
    """The one on which a GPU array's library now works, if it tells."""

    @staticmethod
    def of_host(array: Array) -> "Buffer":
        writable = array.flags.writeable
        return Buffer(array.ctypes.data, array.shape, array.strides, array.dtype, writable, array)

    @property
    def is_on_host(self) -> bool:
        return isinstance(self.owner, np.ndarray)


@cache
def dtype_of(type: Attribute) -> np.dtype[Any]:
    """Of a scalar type."""
    if type.name in FLOAT_FORMATS:
        return np.dtype(FLOAT_FORMATS[type.name].dtype)
    if type == IntegerType(1):
        return np.dtype(bool)
    return np.dtype(f"{'u' if is_unsigned(type) else 'i'}{bytes_in(type)}")


def array_over(memory: Array, element: Attribute, layout: Layout) -> Array:
    """The elements that lie so in these bytes."""
    dtype = dtype_of(element)
    strides = [stride * dtype.itemsize for stride in layout.strides]
    return np.ndarray(layout.sizes, dtype, memory, layout.extent.start * dtype.itemsize, strides)


def laid_out(array: Array, type: MemRefType) -> Array:
    """A copy with the strides and the alignment that a memref of the type needs."""
    layout = Layout.of(type, array.shape)
    memory = np.zeros(layout.extent.stop * array.itemsize, np.uint8)
    copy = array_over(memory, type.element_type, layout)
    copy[...] = array
    return copy
