"""Picks elements out of vectors of any rank.

Every op that only moves elements comes down to listing their numbers, which count from 0
in row-major order.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, count, islice, product
from typing import cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.types import row_type
from xgpu.xdsl_extras.shapes import element_type_of

Walk = tuple[int | None, Iterable[int]]
"""A dimension and the indices to visit along it. Along None, each index is the same element."""


def visited(shape: Sequence[int], walks: Iterable[Walk]) -> Iterator[int]:
    """The numbers of the elements that nested loops visit, with the outermost loop first."""
    distances = [
        [0 if dim is None else index * math.prod(shape[dim + 1 :]) for index in indices]
        for dim, indices in walks
    ]
    yield from map(sum, product(*distances))


def length_of(row: Attribute) -> int:
    return row.element_count() if isinstance(row, VectorType) else 1


class Elements:
    """The elements of some new vectors and scalars, numbered from 0 one after another."""

    def __init__(self, b: LLVMBuilder, *sources: SSAValue):
        self._b = b
        self._rows = [row for source in sources for row in b.rows(source)]
        self._starts = [0, *accumulate(length_of(row.type) for row in self._rows)]
        self._picked: dict[tuple[int, ...], SSAValue] = {}

    def scalar(self, number: int) -> SSAValue:
        row, column = self._locate(number)
        return self._b.member(row, column) if isinstance(row.type, VectorType) else row

    def row(self, numbers: Sequence[int]) -> SSAValue:
        key = tuple(numbers)
        if key not in self._picked:
            self._picked[key] = self._pick(key)
        return self._picked[key]

    def arranged(self, type: Attribute, numbers: Iterable[int] | None = None) -> SSAValue:
        """The value of the converted `type` whose elements have these numbers, or come in order."""
        numbers = count() if numbers is None else iter(numbers)
        if not isinstance(row := row_type(type), VectorType):
            return self.scalar(next(numbers))
        rows = (self.row(list(islice(numbers, length_of(row)))) for _ in count())
        return self._b.from_rows(type, rows)

    def _locate(self, number: int) -> tuple[SSAValue, int]:
        index = bisect_right(self._starts, number) - 1
        return self._rows[index], number - self._starts[index]

    def _pick(self, numbers: tuple[int, ...]) -> SSAValue:
        b, (first, column) = self._b, self._locate(numbers[0])
        is_row = isinstance(first.type, VectorType) and len(numbers) == length_of(first.type)
        if is_row and column == 0 and numbers == tuple(range(numbers[0], numbers[-1] + 1)):
            return first
        places = [self._locate(number) for number in numbers]
        rows = list(dict.fromkeys(row for row, _ in places))
        last = rows[-1]
        type = VectorType(element_type_of(first.type), [len(numbers)])
        if len(numbers) > 1 and len(set(numbers)) == 1:
            return b.splat(self.scalar(numbers[0]), type)
        is_pair = len(rows) <= 2 and first.type == last.type and isinstance(first.type, VectorType)
        if is_pair and len(numbers) > 1 and all(map(b.is_assembled, rows)):
            skip = cast(VectorType, first.type).element_count()
            return b.shuffle(first, last, [at + skip * (row is not first) for row, at in places])
        return b.aggregate(type, map(self.scalar, numbers))
