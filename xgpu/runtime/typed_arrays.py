"""NumPy arrays for the types of the IR."""

from typing import Any

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from xgpu.host.scalars import dtype_name
from xgpu.host.views import Layout
from xgpu.runtime.buffers import Array


def dtype_of(type: Attribute) -> np.dtype[Any]:
    """Of a scalar type."""
    return np.dtype(dtype_name(type))


def laid_out(array: Array, type: MemRefType) -> Array:
    """A copy with the strides and the alignment that a memref of the type needs."""
    layout, dtype = Layout.of(type, array.shape), dtype_of(type.element_type)
    memory = np.zeros(layout.extent.stop * dtype.itemsize, np.uint8)
    strides = [stride * dtype.itemsize for stride in layout.strides]
    copy = np.ndarray(layout.sizes, dtype, memory, layout.extent.start * dtype.itemsize, strides)
    copy[...] = array
    return copy
