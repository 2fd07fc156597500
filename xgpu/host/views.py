"""The host's memrefs: where their elements lie, and the ops that view them anew."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from math import prod
from typing import Any, NamedTuple, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, MemRefType, NoneAttr
from xdsl.ir import Attribute, Operation

from xgpu.dialects.memref.reshapes import reassociation_groups
from xgpu.host.plan import Address
from xgpu.host.program import as_memref
from xgpu.host.scalars import bytes_in
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import StridesAndOffset, row_major_strides, strides_and_offset


class Layout(NamedTuple):
    """In elements."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @staticmethod
    def of(type: MemRefType, sizes: Sequence[int]) -> Layout:
        """What the type leaves open is row-major, at the offset 0."""
        strides, offset = declared_layout(type)
        pairs = zip(strides, row_major_strides(sizes), strict=True)
        return Layout(tuple(sizes), tuple(y if x is None else x for x, y in pairs), offset or 0)

    @property
    def extent(self) -> range:
        """The positions from the lowest element to the highest."""
        if 0 in self.sizes:
            return range(0)
        ends = [(size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True)]
        low, high = sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)
        return range(self.offset + low, self.offset + high + 1)

    @property
    def may_overlap_itself(self) -> bool:
        reach = 0
        for stride, size in sorted(zip(map(abs, self.strides), self.sizes, strict=True)):
            if size > 1 and stride <= reach and 0 not in self.sizes:
                return True
            reach += stride * (size - 1)
        return False

    @property
    def contiguous_dims(self) -> int:
        """How many of the last dimensions are row-major."""
        dims = zip(self.sizes, self.strides, row_major_strides(self.sizes), strict=True)
        gaps = [dim for dim, (size, x, y) in enumerate(dims, 1) if size != 1 and x != y]
        return len(self.sizes) - max(gaps, default=0)

    def fits(self, type: MemRefType) -> bool:
        """Whether a memref of the type can have it. A stride that is never used may be any."""
        shape = type.get_shape()
        if len(shape) != len(self.sizes) or any(
            wanted not in (size, DYNAMIC_INDEX)
            for wanted, size in zip(shape, self.sizes, strict=True)
        ):
            return False
        strides, offset = declared_layout(type)
        if isinstance(type.layout, NoneAttr):
            strides = row_major_strides(self.sizes)
        dims = zip(self.sizes, self.strides, strides, strict=True)
        return 0 in self.sizes or (
            offset in (None, self.offset) and all(n == 1 or y in (None, x) for n, x, y in dims)
        )


def declared_layout(type: MemRefType) -> StridesAndOffset:
    return cast(StridesAndOffset, strides_and_offset(type))


@dataclass(frozen=True)
class View:
    base: Address
    element: Attribute
    layout: Layout

    def at(self, position: int) -> Address:
        return self.base.plus(position * bytes_in(self.element))

    @cached_property
    def byte_extent(self) -> range:
        """Within its storage."""
        extent = self.layout.extent
        return range(self.at(extent.start).byte, self.at(extent.stop).byte)

    def runs(self, dims: int) -> Iterator[Address]:
        """Where each block of the last dimensions starts."""
        sizes, strides, offset = self.layout
        for indices in product(*map(range, sizes[: len(sizes) - dims])):
            yield self.at(offset + _dot(indices, strides))

    def element_at(self, indices: Sequence[int]) -> View:
        return self.box(indices, [1] * len(indices), [1] * len(indices))

    def box(self, starts: Sequence[int], sizes: Sequence[int], steps: Sequence[int]) -> View:
        bounds, strides, offset = self.layout
        for dim, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
            ends = (start, start + (size - 1) * step)
            if min(sizes) and not all(0 <= end < bounds[dim] for end in ends):
                what = f"indices {ends[0]} to {ends[1]} of dimension {dim}"
                raise Unsupported(f"is out of bounds: it takes {what}, whose size is {bounds[dim]}")
        steps = [step * stride for step, stride in zip(steps, strides, strict=True)]
        return self.with_layout(sizes, steps, offset + _dot(starts, strides))

    def with_layout(self, sizes: Sequence[int], strides: Sequence[int], offset: int) -> View:
        return replace(self, layout=Layout(checked_sizes(sizes), tuple(strides), offset))


def checked_sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    if min(sizes, default=0) < 0:
        raise Unsupported(f"has the negative size {min(sizes)}")
    return tuple(sizes)


def filled(static: Sequence[int], dynamic: Iterator[int]) -> list[int]:
    """The static entries, with the next operands in the place of the dynamic ones."""
    return [next(dynamic) if entry == DYNAMIC_INDEX else entry for entry in static]


def _dot(indices: Sequence[int], strides: Sequence[int]) -> int:
    return sum(index * stride for index, stride in zip(indices, strides, strict=False))


def static_entries(op: Operation, name: str) -> Sequence[int]:
    return cast(DenseArrayBase[Any], op.properties[f"static_{name}"]).get_values()


def _box(op: Operation, dynamic: Sequence[int]) -> list[list[int]]:
    numbers = iter(dynamic)
    return [filled(static_entries(op, name), numbers) for name in ("offsets", "sizes", "strides")]


def result_type(op: Operation) -> MemRefType:
    return cast(MemRefType, as_memref(op.result_types[0]))


def _cast(op: Operation, source: View) -> View:
    if isinstance(type := op.result_types[0], MemRefType) and not source.layout.fits(type):
        sizes, strides, offset = source.layout
        found = f"the shape {sizes}, the strides {strides} and the offset {offset}"
        raise Unsupported(f"takes a memref with {found} for a '{type}'")
    return source


def kept_dims(subview: Operation) -> list[int]:
    """Only sizes that are statically 1 are dropped, and their strides are never used."""
    wanted, kept = list(result_type(subview).get_shape()), list[int]()
    for dim, size in enumerate(static_entries(subview, "sizes")):
        if wanted[:1] == [size]:
            wanted.pop(0)
            kept.append(dim)
    return kept


def _subview(op: Operation, source: View, *dynamic: int) -> View:
    return _permuted(source.box(*_box(op, dynamic)), kept_dims(op))


def _permuted(source: View, dims: Sequence[int]) -> View:
    sizes, strides, offset = source.layout
    return source.with_layout([sizes[d] for d in dims], [strides[d] for d in dims], offset)


def _reinterpret_cast(op: Operation, source: View, *dynamic: int) -> View:
    (offset,), sizes, strides = _box(op, dynamic)
    return source.with_layout(sizes, strides, offset)


def _view(op: Operation, source: View, shift: int, *dynamic: int) -> View:
    type = result_type(op)
    sizes = checked_sizes(filled(type.get_shape(), iter(dynamic)))
    return View(source.at(source.layout.offset + shift), type.element_type, Layout.of(type, sizes))


def _collapse_shape(op: Any, source: View) -> View:
    sizes, strides, offset = source.layout
    merged: list[tuple[int, int]] = []
    for group in reassociation_groups(op):
        moving = [dim for dim in group if sizes[dim] != 1] or group
        if 0 not in sizes and any(
            strides[outer] != sizes[inner] * strides[inner]
            for outer, inner in pairwise(moving)
            if sizes[outer] != 1
        ):
            raise Unsupported(
                f"merges dimensions that are not contiguous: the strides are {strides}"
            )
        merged.append((prod(sizes[dim] for dim in group), strides[moving[-1]]))
    return source.with_layout([size for size, _ in merged], [step for _, step in merged], offset)


def _expand_shape(op: Any, source: View, *dynamic: int) -> View:
    sizes, strides = filled(static_entries(op, "output_shape"), iter(dynamic)), list[int]()
    for group, size, stride in zip(reassociation_groups(op), *source.layout[:2], strict=True):
        if prod(parts := [sizes[dim] for dim in group]) != size:
            raise Unsupported(f"splits a dimension of size {size} into {tuple(parts)}")
        strides += [stride * inner for inner in row_major_strides(parts)]
    return source.with_layout(sizes, strides or [1] * len(sizes), source.layout.offset)


def _dim(_: Operation, source: View, dim: int) -> int:
    if not 0 <= dim < len(sizes := source.layout.sizes):
        raise Unsupported(f"asks for dimension {dim} of {len(sizes)}")
    return sizes[dim]


def _metadata(_: Operation, source: View) -> tuple[View | int, ...]:
    sizes, strides, offset = source.layout
    return source.with_layout((), (), 0), offset, *sizes, *strides


VIEW_OPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("memref.cast", "memref.memory_space_cast"), _cast),
    **dict.fromkeys(("bufferization.to_buffer", "bufferization.to_tensor"), _cast),
    **dict.fromkeys(("memref.dim", "tensor.dim"), _dim),
    "memref.rank": lambda _, source: len(source.layout.sizes),
    "memref.extract_aligned_pointer_as_index": lambda _, source: source.base,
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret_cast,
    "memref.view": _view,
    "memref.collapse_shape": _collapse_shape,
    "memref.expand_shape": _expand_shape,
    "memref.transpose": lambda op, source: _permuted(source, op.order),
    "memref.extract_strided_metadata": _metadata,
}
"""Each takes the op and its operands, and returns the result, or a tuple of several."""
