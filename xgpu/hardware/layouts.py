"""Layouts, which say what element of a tile each register, lane and subgroup holds.

Write a lane's number in mixed radix, lowest digit first. Each digit moves along one dimension of
the tile, by its own stride, and so do the digits of the register's and the subgroup's numbers. The
accumulator of `mma.sync.m16n8k16` is

    Layout(
        rank=2,
        registers=(Digit(2, dim=1, stride=1), Digit(2, dim=0, stride=8)),
        lanes=(Digit(4, dim=1, stride=2), Digit(8, dim=0, stride=1)),
    )

Lane 6 has the digits 2 and 1, so it starts at row 1, column 4. Register 3 has the digits 1 and 1,
which add 8 rows and a column. So register 3 of lane 6 holds the element (9, 5).
"""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, TypeVar

Point = tuple[int, ...]
_Number = TypeVar("_Number", bound=Any)


class Digit(NamedTuple):
    """It counts to `size`, and each step moves by `stride` along `dim`."""

    size: int
    dim: int | None = None
    """None where all its values hold copies of the same element."""
    stride: int = 0


Digits = tuple[Digit, ...]


class Layout(NamedTuple):
    rank: int
    registers: Digits = ()
    lanes: Digits = ()
    subgroups: Digits = ()

    @property
    def threads(self) -> Digits:
        """The digits of a thread's number in its workgroup."""
        return self.lanes + self.subgroups

    @property
    def shape(self) -> Point:
        """Of the smallest box around its elements."""
        return _shape(self)

    @property
    def run(self) -> Digit:
        """The first registers that hold neighbours along one dimension."""
        digits = merged(self.registers)
        if digits and digits[0].stride == 1:
            return digits[0]
        return Digit(1, self.registers[0].dim if self.registers else None, 1)

    def element(self, register: int = 0, thread: int = 0) -> Point:
        own = position(self.registers, register, self.rank)
        return shifted(position(self.threads, thread, self.rank), own)

    def is_dense(self) -> bool:
        """Whether it holds every element of its shape once, but for the digits that hold copies."""
        reach = [1] * self.rank
        for size, dim, stride in sorted(self.registers + self.threads, key=lambda x: x.stride):
            if dim is not None and size > 1:
                if stride != reach[dim]:
                    return False
                reach[dim] *= size
        return True

    def compose(self, outer: "Layout") -> "Layout":
        """A grid of copies of this layout, which `outer` lays out as if each were one element."""
        shape = self.shape

        def scaled(digits: Digits) -> Digits:
            return tuple(
                each if each.dim is None else each._replace(stride=each.stride * shape[each.dim])
                for each in digits
            )

        levels = zip(self[1:], outer[1:], strict=True)
        return Layout(self.rank, *(inner + scaled(more) for inner, more in levels))

    def remap(self, dims: Iterable[int | None], rank: int) -> "Layout":
        """In a tile of that rank, where dimension `d` is `dims[d]`. Along None it holds copies."""
        return _remap(self, tuple(dims), rank)

    def transpose(self, permutation: Sequence[int] = (1, 0)) -> "Layout":
        """Dimension `i` of the result is dimension `permutation[i]` of this one."""
        return self.remap(map(list(permutation).index, range(self.rank)), self.rank)

    def drop(self, dims: Collection[int]) -> "Layout":
        """What is left of it by a reduction along the dimensions: fewer registers, and copies."""
        kept = [dim for dim in range(self.rank) if dim not in dims]
        rest = self._replace(registers=tuple(x for x in self.registers if x.dim not in dims))
        return rest.remap(
            (None if x in dims else kept.index(x) for x in range(self.rank)), len(kept)
        )

    def repeated(self, shape: Sequence[int]) -> "Layout":
        """With more registers, so that it covers the shape. It may reach past its end."""
        counts = [-(-size // own) for size, own in zip(shape, self.shape, strict=True)]
        grid = tuple(digit for digit in row_major(counts) if digit.size > 1)
        return self.compose(Layout(self.rank, grid))


def count(digits: Iterable[Digit]) -> int:
    """How many numbers the digits can spell."""
    return prod(digit.size for digit in digits)


def counts(digits: Digits, rank: int) -> Point:
    """How many places the digits tell apart along each dimension."""
    return tuple(count(each for each in digits if each.dim == dim) for dim in range(rank))


def position(digits: Iterable[Digit], number: _Number, rank: int) -> tuple[_Number | int, ...]:
    """How far the digits of a number move. It is below their count.

    The number may also be an object that builds code for its arithmetic.
    """
    point: list[Any] = [0] * rank
    moves = [digit for digit in digits if digit.size > 1]
    for place, (size, dim, stride) in enumerate(moves, start=1):
        if dim is not None:
            point[dim] += (number if place == len(moves) else number % size) * stride
        number //= size
    return tuple(point)


def number_at(digits: Iterable[Digit], point: Sequence[int]) -> int:
    """The lowest number that holds an element. The digits are one level of a dense layout."""
    number, weight = 0, 1
    for size, dim, stride in digits:
        if dim is not None:
            number += point[dim] // stride % size * weight
        weight *= size
    return number


def shifted(point: Sequence[int], distance: Sequence[int]) -> Point:
    return tuple(map(sum, zip(point, distance, strict=True)))


def row_major(shape: Sequence[int]) -> Digits:
    """The digits that count through a shape, along its last dimension first."""
    return tuple(Digit(shape[dim], dim, 1) for dim in reversed(range(len(shape))))


def merged(digits: Iterable[Digit]) -> Digits:
    """The same moves with the fewest digits: one that only counts on joins the one before."""
    kept: list[Digit] = []
    for digit in digits:
        if kept and digit[1:] == (kept[-1].dim, kept[-1].size * kept[-1].stride):
            kept[-1] = kept[-1]._replace(size=kept[-1].size * digit.size)
        elif digit.size > 1:
            kept.append(digit)
    return tuple(kept)


def without(digits: Iterable[Digit], part: Iterable[Digit]) -> Digits | None:
    """The digits that make the same moves as `digits` when `part` is added, if there are such.

    `digits` are one level of a dense layout, and neither argument holds copies.
    """
    rest = list(merged(sorted(digits, key=lambda each: (each.dim is None, each.dim, each.stride))))
    for size, dim, stride in merged(part):
        for place, (whole, along, unit) in enumerate(rest):
            if along == dim and unit and stride % unit == 0 and whole * unit % (size * stride) == 0:
                below, above = stride // unit, whole * unit // (size * stride)
                rest[place : place + 1] = Digit(below, dim, unit), Digit(above, dim, size * stride)
                break
        else:
            return None
    return merged(rest)


@lru_cache(maxsize=4096)
def _shape(layout: Layout) -> Point:
    digits = layout.registers + layout.threads
    return shifted(position(digits, count(digits) - 1, layout.rank), (1,) * layout.rank)


@lru_cache(maxsize=4096)
def _remap(layout: Layout, dims: tuple[int | None, ...], rank: int) -> Layout:
    def moved(digit: Digit) -> Digit:
        dim = None if digit.dim is None else dims[digit.dim]
        return Digit(digit.size) if dim is None else digit._replace(dim=dim)

    return Layout(rank, *(tuple(map(moved, digits)) for digits in layout[1:]))
