"""Arrays in .npy and .npz files. A float type that NumPy lacks is stored as raw bytes."""

import io
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile, ZipInfo

import ml_dtypes
import numpy as np

from xgpu.simulator.values import Array

UNREADABLE = (
    *(OSError, ValueError, EOFError, MemoryError, OverflowError, SyntaxError, TokenError),
    *(BadZipFile, RuntimeError, zlib.error),
)
"""What reading a damaged file may raise. Nothing is ever unpickled."""

_E5M2, _RAW_BYTE = b"'descr': '<f1'", b"'descr': '|V1'"
"""NumPy saves an array of `float8_e5m2` under a name that it then cannot read."""

_HEADER_START = 64


def npy_bytes(array: Array) -> bytes:
    np.save(
        file := io.BytesIO(), array.view("V1") if array.dtype == ml_dtypes.float8_e5m2 else array
    )
    return file.getvalue()


def npz_bytes(arrays: Mapping[str, Array]) -> bytes:
    """Its members have no date, so equal arrays give equal files."""
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            archive.writestr(ZipInfo(f"{name}.npy"), npy_bytes(array))
    return file.getvalue()


def is_archive(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"PK"


def read_array(path: str) -> Array:
    with open(path, "rb") as file:
        if _E5M2 in (start := file.read(_HEADER_START)):
            return _array_in(start + file.read())
    # Mapping the file refuses a wrong shape without reading.
    return np.lib.format.open_memmap(path, mode="r")


def read_archive(path: str) -> dict[str, Array]:
    """By name, in the order of the file. It ignores folders, and the hidden files of zip tools."""
    arrays: dict[str, Array] = {}
    with ZipFile(path) as archive:
        for member in archive.infolist():
            name = PurePosixPath(member.filename)
            if name.suffix == ".npy" and not name.name.startswith("."):
                if name.stem in arrays:
                    raise ValueError(f"it holds {name.stem!a} twice")
                arrays[name.stem] = _array_in(archive.read(member))
    return arrays


def _array_in(content: bytes) -> Array:
    if _E5M2 in content[:_HEADER_START]:
        return _array_in(content.replace(_E5M2, _RAW_BYTE, 1)).view(ml_dtypes.float8_e5m2)
    return np.lib.format.read_array(io.BytesIO(content))
