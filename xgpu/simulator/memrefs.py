"""Memrefs: strided views of buffers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr

from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.simulator.attributes import static_shape
from xgpu.simulator.limits import MAX_VALUE_ELEMENTS
from xgpu.simulator.memory import Buffer, Records
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, Index, from_index, highest_as_unsigned, positions, shape_of
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import row_major_strides, strides_and_offset


@dataclass(frozen=True, slots=True)
class MemRef:
    """The offset, sizes and strides count elements, and may differ between threads."""

    buffer: Buffer
    dtype: np.dtype[Any]
    offset: Index
    sizes: tuple[Index, ...]
    strides: tuple[Index, ...]
    element_shape: tuple[int, ...] = ()
    """The shape of an element that is itself a vector."""
    origin: Index = 0
    """The part of the offset that MLIR counts as the base pointer: the shift of a view."""
    records: Records | None = None
    """For a fat buffer. They are checked in the place of its sizes."""

    @staticmethod
    def of(value: MemRef | Array) -> MemRef:
        return value if isinstance(value, MemRef) else MemRef.of_tensor(value)

    @staticmethod
    def of_tensor(tensor: Array) -> MemRef:
        """A view of a tensor's elements. Stores show in the array if it is contiguous."""
        tensor = np.ascontiguousarray(tensor)
        owners = tensor.shape[-3:]
        data = tensor.reshape(-1).view(np.uint8) if tensor.size else np.zeros(8, np.uint8)
        strides = tuple(stride * prod(owners) for stride in row_major_strides(shape_of(tensor)))
        offset = np.arange(prod(owners)).reshape(owners)
        buffer = Buffer(data, tensor.nbytes, Space.GLOBAL)
        return MemRef(buffer, tensor.dtype, offset, shape_of(tensor), strides)

    def address(
        self,
        threads: Threads,
        indices: Sequence[Index],
        extents: Sequence[int] = (),
        where: Array | None = None,
    ) -> Array:
        """The offsets of the indexed elements, which must be in bounds.

        `extents` say how many elements from there must fit along the last dimensions.
        """
        if len(indices) != len(self.sizes):
            raise threads.fault(f"has {len(indices)} indices for {len(self.sizes)} dimensions")
        offset = self.offset
        first_extent = len(indices) - len(extents)
        for dim, (index, size, stride) in enumerate(
            zip(indices, self.sizes, self.strides, strict=True)
        ):
            extent = extents[dim - first_extent] if dim >= first_extent else 1
            if self.records is None and not _surely_within(index, size - extent):
                self._check(threads, dim, index, extent, where)
            offset = offset + (index if isinstance(stride, int) and stride == 1 else index * stride)
        return from_index(offset)

    def _check(
        self, threads: Threads, dim: int, index: Index, extent: int, where: Array | None
    ) -> None:
        size = self.sizes[dim]
        outside = ((index < 0) | (index > size - extent)) & threads.active(where)
        if outside.any():
            start, size = first_where(index, outside), first_where(size, outside)
            what = f"index {start}" if extent == 1 else f"indices {start} to {start + extent - 1}"
            raise threads.out_of_bounds(f"{what} in dimension {dim}, of size {size}", outside)

    def block(self, shape: Sequence[int]) -> Array:
        """The offsets, from its first element, of a block that spans the last dimensions."""
        require_value_size(shape)
        strides = self.strides[len(self.strides) - len(shape) :]
        steps = (positions(n, axis, len(shape)) * strides[axis] for axis, n in enumerate(shape))
        return reduce(np.add, steps) if shape else from_index(0)

    def load(self, threads: Threads, offsets: Array, where: Array | None = None) -> Array:
        offsets, where = self._in_scalars(offsets, where)
        if self.records is None:
            return self.buffer.load(threads, self.dtype, offsets, where)
        return self.records.load(threads, self.buffer, self.dtype, offsets, where)

    def store(
        self, threads: Threads, offsets: Array, values: Array, where: Array | None = None
    ) -> None:
        offsets, where = self._in_scalars(offsets, where)
        if self.records is not None:
            where = self.records.cover(threads, offsets, values.itemsize, where)
        self.buffer.store(threads, offsets, values, where)

    def _in_scalars(self, offsets: Array, where: Array | None) -> tuple[Array, Array | None]:
        if not self.element_shape:
            return offsets, where
        count = prod(self.element_shape)
        axes = tuple(range(-3 - len(self.element_shape), -3))
        within = np.arange(count).reshape(*self.element_shape, 1, 1, 1)
        offsets = np.expand_dims(offsets, axes) * count + within
        return offsets, None if where is None else np.expand_dims(where, axes)

    def load_all(self, threads: Threads) -> Array:
        return self.load(threads, self.block(self.shape(threads)) + self.offset)

    def store_all(self, threads: Threads, values: Array) -> None:
        self.store(threads, self.block(values.shape[: len(self.sizes)]) + self.offset, values)

    def shape(self, threads: Threads) -> tuple[int, ...]:
        return agreed_sizes(threads, self.sizes)

    def span(self) -> tuple[Index, Index]:
        """The lowest and highest offset of an element."""
        low = high = self.offset
        for size, stride in zip(self.sizes, self.strides, strict=True):
            reach = (size - 1) * stride
            low, high = low + reach * (stride < 0), high + reach * (stride > 0)
        return low, high


def _surely_within(index: Index, last: Index) -> bool:
    if not isinstance(last, int):
        return False
    if isinstance(index, int):
        return 0 <= index <= last
    return highest_as_unsigned(index) <= last


def require_value_size(shape: Sequence[int]) -> None:
    if prod(shape) > MAX_VALUE_ELEMENTS:
        limit = f"the limit of {MAX_VALUE_ELEMENTS} elements in a value"
        raise Unsupported(f"the shape {tuple(shape)} is past {limit}")


def agreed_sizes(threads: Threads, sizes: Sequence[Index]) -> tuple[int, ...]:
    shape: list[int] = []
    for size in map(threads.agreed, sizes):
        if size is None:
            raise Unsupported("the simulator needs this size to be the same in all threads")
        if size < 0:
            raise threads.fault(f"has the negative size {size}")
        shape.append(size)
    return tuple(shape)


def space_of(memref_type: MemRefType) -> Space:
    if is_workgroup_memory(memref_type):
        return Space.WORKGROUP
    return Space.PRIVATE if is_private_memory(memref_type) else Space.GLOBAL


@dataclass(frozen=True)
class Layout:
    """Where a new memref of some type and shape lies in its buffer."""

    dtype: np.dtype[Any]
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    element_shape: tuple[int, ...]

    @staticmethod
    def of(memref_type: MemRefType, sizes: Sequence[int], slack: int = 0) -> Layout:
        """`slack` is the gap that each dynamic stride and a dynamic offset leave."""
        if (static := strides_and_offset(memref_type)) is None:
            raise Unsupported(f"the simulator models only strided layouts, not {memref_type}")
        strides, offset = list(static[0]), static[1]
        if not isinstance(memref_type.layout, StridedLayoutAttr):
            slack = 0
        # Dynamic strides step over all that the other dimensions cover so far.
        covered = max((abs(s) * n for s, n in zip(strides, sizes, strict=True) if s), default=0)
        for dim in reversed(range(len(sizes))):
            if strides[dim] is None:
                stride = max(covered, 1) + (slack if covered else min(slack, 1))
                strides[dim], covered = stride, stride * sizes[dim]
        return Layout(
            scalar_of(memref_type).dtype,
            slack if offset is None else offset,
            tuple(sizes),
            tuple(stride or 0 for stride in strides),
            static_shape(memref_type.element_type),
        )

    @property
    def size(self) -> int:
        """The bytes that the buffer needs."""
        if 0 in self.sizes:
            return 0
        reach = sum(max(s, 0) * (n - 1) for s, n in zip(self.strides, self.sizes, strict=True))
        return (self.offset + reach + 1) * prod(self.element_shape) * self.dtype.itemsize

    def over(self, buffer: Buffer) -> MemRef:
        return MemRef(buffer, self.dtype, self.offset, self.sizes, self.strides, self.element_shape)

    def host_view(self, buffer: Buffer) -> Array:
        """The elements as an ordinary array that shares the buffer's memory."""
        element = np.empty(self.element_shape, self.dtype)
        strides = (*(stride * element.nbytes for stride in self.strides), *element.strides)
        offset = self.offset * element.nbytes if self.size else 0
        try:
            return np.ndarray(self.sizes + element.shape, self.dtype, buffer.data, offset, strides)
        except ValueError:
            raise Unsupported("the layout puts elements before the start of the buffer") from None
