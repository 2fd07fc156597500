"""Where an array's elements are, whichever library made it."""

from functools import cache
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  # It gives NumPy the names of its types.
import numpy as np

from xgpu.host.signature import Geometry

Array = np.ndarray[Any, Any]

HOST_ALIGNMENT = 16
"""That of a new NumPy array. A host array needs no more, since kernels work on a copy of it."""

_BASE_ALIGNMENT = 32
"""A dynamic offset counts from the multiple of this before the array, which suits any kernel."""

_name_of = cache(str)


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
    gpu: int | None = None
    """The number of a GPU array's device, if its library tells."""

    @staticmethod
    def of_host(array: Array) -> "Buffer":
        writable = array.flags.writeable
        return Buffer(array.ctypes.data, array.shape, array.strides, array.dtype, writable, array)

    @property
    def is_on_host(self) -> bool:
        return isinstance(self.owner, np.ndarray)

    @property
    def geometry(self) -> Geometry:
        address, shape, strides, dtype, _, owner, _, _ = self
        alignment = HOST_ALIGNMENT if isinstance(owner, np.ndarray) else _BASE_ALIGNMENT
        return Geometry(_name_of(dtype), shape, strides, address % alignment)
