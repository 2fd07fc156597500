"""Arrays in .npy files. A float type that NumPy lacks is stored as raw bytes."""

import io

import ml_dtypes
import numpy as np

from xgpu.simulator.values import Array

_E5M2, _RAW_BYTE = b"'descr': '<f1'", b"'descr': '|V1'"
"""NumPy saves an array of `float8_e5m2` under a name that it then cannot read."""

_HEADER_START = 64


def npy_bytes(array: Array) -> bytes:
    np.save(
        file := io.BytesIO(), array.view("V1") if array.dtype == ml_dtypes.float8_e5m2 else array
    )
    return file.getvalue()


def read_array(path: str) -> Array:
    """Raises `OSError`, `ValueError` or `EOFError`. It never unpickles."""
    with open(path, "rb") as file:
        if _E5M2 in (start := file.read(_HEADER_START)):
            readable = io.BytesIO(start.replace(_E5M2, _RAW_BYTE) + file.read())
            return np.lib.format.read_array(readable).view(ml_dtypes.float8_e5m2)
    # Mapping the file refuses a wrong shape without reading.
    return np.lib.format.open_memmap(path, mode="r")
