"""Which tiles of keys a tile of queries must visit, and which of those no mask touches."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import inf
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.key_bounds import Bound
from xgpu.conversions.linalg_to_gpu.tiles import INDEX, Tile, Tiles
from xgpu.dialects.arith import ExtSIOp, IndexCastOp
from xgpu.transforms.kernel_builder import Index, Number, ceil_div
from xgpu.xdsl_extras.constants import wrapped_integer

_FAR = 2**30
"""Beyond any key. A limit that depends on data is cut to it, so that 32 bits hold the sums."""


class Range(NamedTuple):
    start: Number
    stop: Number


class KeyRanges:
    """All ranges are in whole tiles, so the last may pass the end."""

    def __init__(
        self,
        t: Tiles,
        query: int | None,
        keys: Number,
        size: int,
        compute: Callable[[SSAValue], Tile],
    ):
        """`compute` gives the values of a limit that are no loops."""
        self._t, self._query, self._keys, self._size, self._compute = t, query, keys, size, compute
        self._rows: list[Number] = [0]
        if query is not None:
            origin, rows, extent, *_ = t.spans[query]
            end = t.b.minimum(origin + rows, extent) if t.spans[query].is_ragged else origin + rows
            self._rows = [origin, end - 1]

    def visited(self, bounds: Sequence[Bound]) -> Range:
        """Where some query may see a key."""
        start, stop = self._between(bounds, lambda bound: self._row(bound, bound.is_upper))
        return self._ordered(
            start // self._size * self._size, ceil_div(stop, self._size) * self._size
        )

    def unmasked(self, bounds: Sequence[Bound], within: Range) -> Range:
        """Where each query sees all keys."""
        start, stop = self._between(bounds, lambda bound: self._row(bound, not bound.is_upper))
        if start != 0:
            start = self._t.b.minimum(ceil_div(start, self._size) * self._size, within.stop)
        return self._ordered(start, stop // self._size * self._size)

    def sees_a_key(self, bounds: Sequence[Bound]) -> SSAValue | None:
        """Whether each query does. Limits are linear, so the first and the last decide it."""
        ranges = [self._between(bounds, lambda _, row=row: row) for row in self._rows]
        return self._t.b.all_of([self._t.b.less(*each) for each in ranges])

    def _row(self, bound: Bound, is_greatest: bool) -> Number:
        """That with the greatest limit, or the least."""
        rises = self._query is not None and bound.limit[self._query] > 0
        return self._rows[-(rises == is_greatest)]

    def _between(self, bounds: Sequence[Bound], row_for: Callable[[Bound], Number]) -> Range:
        def limits(is_upper: bool) -> Iterable[Number]:
            return (self._limit(x, row_for(x)) for x in bounds if x.is_upper == is_upper)

        stop = reduce(self._t.b.minimum, (self._maximum(x, 0) for x in limits(True)), self._keys)
        return Range(reduce(self._maximum, limits(False), 0), stop)

    def _ordered(self, start: Number, stop: Number) -> Range:
        return Range(start, stop if start == 0 else self._maximum(start, stop))

    def _limit(self, bound: Bound, row: Number) -> Number:
        t, total, data = self._t, bound.limit[None], list[Tile]()
        for term, factor in bound.limit.items():
            if isinstance(term, int) and term in t.spans:
                total += (row if term == self._query else t.spans[term].origin) * factor
            elif isinstance(term, SSAValue):
                wide = t.cast(ExtSIOp, self._compute(term), i64)
                data.append(wide if factor == 1 else t.map(arith.MuliOp, wide, self._i64(factor)))
        if not data:
            return total
        offset = reduce(lambda x, y: t.map(arith.AddiOp, x, y), data)
        offset = t.map(
            arith.MinSIOp, t.map(arith.MaxSIOp, offset, self._i64(-_FAR)), self._i64(_FAR)
        )
        return Index(t.b, t.cast(IndexCastOp, offset, INDEX).value) + total

    def _i64(self, number: int) -> Tile:
        return self._t.constant(wrapped_integer(number, i64))

    def _maximum(self, x: Number, y: Number) -> Number:
        if isinstance(x, int) and isinstance(y, int):
            return max(x, y)
        return Index(self._t.b, self._t.b.pure(arith.MaxSIOp, x, y))


def is_certain(bound: Bound) -> bool:
    """A finite mask hides nothing from a query that sees no other key."""
    return bound.hidden == -inf
