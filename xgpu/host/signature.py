"""What a caller must know of a program, and what a plan depends on. It is plain data, not IR."""

from collections.abc import Container, Sequence
from math import prod
from typing import NamedTuple

from xgpu.host.plan import Strides


class ScalarType(NamedTuple):
    dtype: str
    """NumPy's name for it."""
    bits: int | None
    """Of an integer, which may have fewer than its dtype."""
    is_narrowed: bool
    """Whether it is an `index`, and kernels take only 32 bits of it."""


class Signature(NamedTuple):
    name: str
    """Of the host function."""
    chip: str
    argument_names: tuple[str, ...]
    scalars: tuple[ScalarType | None, ...]
    """The type of each argument that is a scalar, and None for each buffer."""
    result_dtypes: tuple[str, ...]
    buffer_results: int
    kernel_names: tuple[str, ...]
    counts_multiprocessors: bool
    """Whether a plan depends on the device."""


class Geometry(NamedTuple):
    """All that a plan can depend on in a caller's array."""

    dtype: str
    shape: tuple[int, ...]
    strides: Strides
    misalignment: int = 0
    """How far it starts past an address that suits any kernel."""

    def check_dtype(self, name: str, dtype: str) -> None:
        if self.dtype != dtype:
            raise TypeError(f"{name} must have the dtype {dtype}, not {self.dtype}")

    def check_strides(self, name: str, strides: Strides, itemsize: int) -> None:
        """A stride that is never used may be any."""
        if strides == self.strides or 0 in self.shape:
            return
        if not _agree(self.shape, self.strides, strides):
            advice = "; pass a contiguous, row-major copy"
            raise ValueError(
                f"{name} must have the strides {strides} in bytes, not {self.strides}"
                + advice * is_row_major(self.shape, strides, itemsize)
            )


Given = tuple[Geometry | bytes | None, ...]
"""The arguments of a call. A scalar is as it lies in memory, or None where that does not matter."""


def with_only(given: Given, scalars: Container[int]) -> Given:
    """Forgets the scalars at other positions."""
    return tuple(
        None if isinstance(each, bytes) and position not in scalars else each
        for position, each in enumerate(given)
    )


def dense_strides(shape: Sequence[int], itemsize: int) -> Strides:
    return tuple(itemsize * prod(shape[dim + 1 :]) for dim in range(len(shape)))


def is_row_major(shape: Sequence[int], strides: Strides, itemsize: int) -> bool:
    return _agree(shape, strides, dense_strides(shape, itemsize))


def _agree(shape: Sequence[int], first: Strides, second: Strides) -> bool:
    return all(size == 1 or x == y for size, x, y in zip(shape, first, second, strict=True))
