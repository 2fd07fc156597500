"""A kernel's accesses to global memory: as wide as alignment allows, and never out of bounds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import gcd
from typing import Self

from xdsl.dialects import arith, memref, vector
from xdsl.ir import SSAValue

from xgpu.analysis.fusion import Access, FusedContraction, Parameter
from xgpu.analysis.fusion.model import bytes_of
from xgpu.dialects.vector import ExtractStridedSliceOp, InsertStridedSliceOp
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number, vector_type

Point = dict[int, Number]
"""An index along each of some loops."""


def moved(point: Point, steps: Mapping[int, Number]) -> Point:
    return point | {loop: point.get(loop, 0) + step for loop, step in steps.items()}


@dataclass(frozen=True)
class Buffers:
    """The kernel's parameters, and what some part of it knows about the extents."""

    b: KernelBuilder
    fused: FusedContraction
    values: Mapping[Parameter, SSAValue]
    extents: Sequence[Number]
    divisors: Mapping[int, int]
    """For each loop, a number that divides its extent."""
    ragged: frozenset[int]
    """The loops along which a point may lie past the end.

    Such a load takes the last element instead. Along K it then gives zero; along other loops it
    only feeds sums that are not stored.
    """
    shared_until: Point
    """Where the tile overlaps the one before it, the first index that is its own to store."""

    @classmethod
    def of(
        cls,
        b: KernelBuilder,
        fused: FusedContraction,
        arguments: Sequence[SSAValue],
        tile: Sequence[int],
    ) -> Self:
        values = dict(zip(fused.parameters, arguments, strict=True))

        def measured(loop: int) -> Index:
            access = next(each for each in fused.accesses() if loop in each.loops)
            return _size(b, values[access.buffer], access.loops.index(loop))

        known = dict(enumerate(fused.extents))
        extents = [measured(loop) if size is None else size for loop, size in known.items()]
        divisors = {loop: 1 if size is None else size for loop, size in known.items()}
        ragged = frozenset(loop for loop in fused.parallel if divisors[loop] % tile[loop])
        return cls(b, fused, values, extents, divisors, ragged, {})

    def hoping(self, wishes: Iterable[tuple[int, int]]) -> tuple[SSAValue | None, Self]:
        """The condition that each number divides its dynamic loop, and the buffers under it."""
        hoped: dict[int, int] = {}
        for loop, divisor in wishes:
            if self.fused.extents[loop] is None and divisor > hoped.get(loop, 1):
                hoped[loop] = divisor
        tests = [self.b.equal(self.extents[loop] % each, 0) for loop, each in hoped.items()]
        return self.b.all_of(tests), replace(self, divisors={**self.divisors, **hoped})

    def width(self, access: Access, loop: int, count: int) -> int:
        """Of the accesses that move `count` elements, starting at a multiple of `count`."""
        return gcd(access.widest(loop), self.divisors.get(loop, 1), count)

    def size(self, access: Access, dim: int) -> Number:
        if (loop := access.loops[dim]) is not None:
            return self.extents[loop]
        return _size(self.b, self.values[access.buffer], dim)

    def contains(self, point: Point) -> SSAValue | None:
        """The condition that the point is in bounds, and no other workgroup's."""
        b, loops = self.b, sorted(self.ragged & point.keys())
        below_end = [b.less(point[loop], self.extents[loop]) for loop in loops]
        own = [b.less(first - 1, point[loop]) for loop, first in self.shared_until.items()]
        return b.all_of(below_end + own)

    def load(self, access: Access, point: Point, loop: int, count: int) -> SSAValue:
        """A vector of `count` elements along the loop."""
        b, type = self.b, vector_type(access.element, count)
        if not access.loops:
            scalar = b.add(memref.LoadOp.get(self.values[access.buffer], []))
            return b.add(vector.BroadcastOp(scalar, type)).vector
        if loop not in access.loops and count > 1:
            return b.add(vector.BroadcastOp(self._piece(access, point, loop, 1), type)).vector
        width = self.width(access, loop, count)
        if width == count:
            return self._piece(access, point, loop, width)
        result = b.zeros(access.element, count)
        for start in range(0, count, width):
            piece = self._piece(access, moved(point, {loop: start}), loop, width)
            result = b.add(InsertStridedSliceOp(piece, result, [start])).result
        return result

    def load_rows(
        self, access: Access, point: Point, loops: Sequence[int], shape: Sequence[int]
    ) -> SSAValue:
        """A block, loaded row by row."""
        b, result = self.b, self.b.zeros(access.element, *shape)
        for row in range(shape[0]):
            values = self.load(access, moved(point, {loops[0]: row}), loops[1], shape[1])
            result = b.add(vector.InsertOp(values, result, [row])).result
        return result

    def store(self, values: SSAValue, access: Access, point: Point, loop: int, count: int) -> None:
        """All of the elements must be in bounds."""
        b, buffer = self.b, self.values[access.buffer]
        if not access.loops:
            scalar = b.add(vector.ExtractOp(values, [0], access.element))
            b.add(memref.StoreOp.get(scalar, buffer, []))
            return
        width = self.width(access, loop, count)
        for start in range(0, count, width):
            piece = values
            if width < count:
                piece = b.add(ExtractStridedSliceOp(values, [start], [width])).result
            at = moved(point, {loop: start})
            indices = [0 if each is None else at[each] for each in access.loops]
            b.store(piece, buffer, indices, _alignment(access, width))

    def _piece(self, access: Access, point: Point, loop: int, width: int) -> SSAValue:
        b, k, type = self.b, self.fused.k, vector_type(access.element, width)
        indices = self._indices(access, point, loop, width)
        piece = b.load(self.values[access.buffer], indices, type, _alignment(access, width))
        if k not in self.ragged:
            return piece
        inside = b.less(point[k], self.extents[k])
        return b.add(arith.SelectOp(inside, piece, b.zeros(access.element, width))).result

    def _indices(self, access: Access, point: Point, loop: int, width: int) -> list[Number]:
        def index(each: int | None) -> Number:
            if each is None or each not in self.ragged:
                return 0 if each is None else point[each]
            last = self.extents[each] - 1
            return self.b.minimum(point[each], last // width * width if each == loop else last)

        return [index(each) for each in access.loops]


def _size(b: KernelBuilder, buffer: SSAValue, dim: int) -> Index:
    return Index(b, b.pure(memref.DimOp, buffer, dim))


def _alignment(access: Access, width: int) -> int:
    return gcd(access.buffer.alignment, width * bytes_of(access.element))
