"""What an SSA value is at run time, for many threads at once.

A scalar, vector, tensor or subgroup matrix is an array of its own shape followed by three
*thread axes*: workgroup, subgroup and lane. An axis has length 1 where all threads along it
agree, so NumPy's broadcasting computes a uniform value once. Arrays are never changed in place.
"""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from xgpu.xdsl_extras.refusals import Unsupported

Array = NDArray[Any]

Value = Any
"""An `Array`, a dataclass such as `MemRef`, a tuple of values, or None for a token."""

Index = int | Array
"""An index, kept as a Python integer while every thread has the same one."""

UNIFORM = (1, 1, 1)

EVERYONE = np.ones(UNIFORM, bool)
"""The mask under which every thread is active."""


def uniform(value: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """The value as held by every thread."""
    return np.asarray(value, dtype)[..., None, None, None]


def shape_of(x: Array) -> tuple[int, ...]:
    return x.shape[:-3]


def with_shape(x: Array, shape: Sequence[int]) -> Array:
    return x.reshape(*shape, *x.shape[-3:])


def spread(x: Array, shape: Sequence[int]) -> Array:
    """Broadcasts to a vector shape."""
    return np.broadcast_to(x, (*shape, *x.shape[-3:]))


def permuted(x: Array, order: Sequence[int]) -> Array:
    return x.transpose(*order, -3, -2, -1)


def writable_copy(x: Array, *others: Index) -> Array:
    """A copy with room for the threads to differ as they do in any of the others."""
    threads = x.shape[-3:]
    for other in others:
        if not isinstance(other, int) and other.shape[-3:] != threads:
            threads = np.broadcast_shapes(threads, other.shape[-3:])
    copy = np.empty(x.shape[:-3] + threads, x.dtype)
    copy[...] = x
    return copy


def concatenated(parts: Sequence[Array], axis: int = 0) -> Array:
    threads = np.broadcast_shapes(*(part.shape[-3:] for part in parts))
    return np.concatenate([np.broadcast_to(p, shape_of(p) + threads) for p in parts], axis)


def positions(size: int, axis: int, rank: int) -> Array:
    """0 to size - 1 along one axis of a vector."""
    return np.arange(size).reshape(size, *(1,) * (rank - axis + 2))


def as_index(x: Array) -> Index:
    return x.item() if x.size == 1 else x


def from_index(index: Index) -> Array:
    return np.array(index, np.int64, ndmin=3) if isinstance(index, int) else index


def highest_as_unsigned(indices: Array) -> int:
    """One number to check against a bound: as unsigned numbers, negative indices are too large."""
    unsigned = indices.view(np.uint64)
    return unsigned.item(unsigned.argmax()) if unsigned.size else 0


def narrowed(x: Array) -> Array:
    """Drops the lane axis if the lanes of each subgroup agree."""
    return x[..., :1] if x.shape[-1] > 1 and (x == x[..., :1]).all() else x


def any_along(mask: Array, shape: Sequence[int]) -> Array:
    """Folds the mask's thread axes that have length 1 in the shape."""
    axes = tuple(axis for axis in (-3, -2, -1) if shape[axis] < mask.shape[axis])
    return np.asarray(mask.any(axis=axes, keepdims=True)) if axes else mask


def merge(mask: Array, new: Value, old: Value) -> Value:
    """The value that is `new` in the threads of the mask and `old` in the others."""
    if new is old or old is None:
        return new
    if new is None:
        return old
    if isinstance(new, int) and isinstance(old, int) and new == old:
        return new
    if isinstance(new, int | np.ndarray):
        try:
            return np.where(mask, new, old)
        except ValueError:
            raise Unsupported("threads that diverge hold tensors of different shapes") from None
    if isinstance(new, tuple) and isinstance(old, tuple):
        return tuple(merge(mask, a, b) for a, b in zip(new, old, strict=True))
    if is_dataclass(new) and not isinstance(new, type):
        names = [field.name for field in fields(new)]
        return replace(new, **{n: merge(mask, getattr(new, n), getattr(old, n)) for n in names})
    if new == old:
        return new
    raise Unsupported("threads that diverge refer to different buffers through one value")
