"""What an integer is in each thread of a workgroup, and arithmetic on that knowledge."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from math import gcd
from typing import NamedTuple

from xgpu.analysis.launches import BlockSize

_BITS_OF_AN_ID = 32
"""An unknown offset is taken not to overflow an integer of this width."""


class Threads(NamedTuple):
    """Those of one workgroup of each of these sizes, in a row."""

    blocks: Sequence[BlockSize]
    subgroup_size: int


@dataclass(frozen=True)
class LaneValue:
    """In each thread, its sample plus a multiple of `modulus` that the whole subgroup shares."""

    samples: tuple[int, ...]
    """None at all, if the lanes differ in an unknown way."""
    modulus: int = 0
    threads: Threads | None = None
    """None, if one sample stands for every thread."""

    @cached_property
    def varies(self) -> bool:
        """Whether the lanes of some subgroup may differ."""
        samples, size = self.samples, self.threads.subgroup_size if self.threads else 1
        subgroups = (samples[start : start + size] for start in range(0, len(samples), size))
        return not samples or any(len(set(each)) > 1 for each in subgroups)

    def __add__(self, other: "LaneValue") -> "LaneValue":
        return _per_thread(operator.add, (self, other), gcd(self.modulus, other.modulus))

    def __sub__(self, other: "LaneValue") -> "LaneValue":
        return _per_thread(operator.sub, (self, other), gcd(self.modulus, other.modulus))

    def __mul__(self, other: "LaneValue") -> "LaneValue":
        m, n = self.modulus, other.modulus
        if (m and other.varies) or (n and self.varies):
            return VARYING
        modulus = gcd(m * gcd(*other.samples), n * gcd(*self.samples), m * n)
        return _per_thread(operator.mul, (self, other), modulus)

    def __floordiv__(self, other: "LaneValue") -> "LaneValue":
        if not other.is_divisor_for(self):
            return only_uniformity(self, other)
        if not self.modulus:
            return _per_thread(operator.floordiv, (self, other))
        part = gcd(self.modulus, other.samples[0])
        quotient = _per_thread(lambda x: x // part, (self,), self.modulus // part)
        return quotient if part == other.samples[0] else only_uniformity(quotient)

    def __mod__(self, other: "LaneValue") -> "LaneValue":
        if not other.is_divisor_for(self):
            return only_uniformity(self, other)
        if not self.modulus or self.modulus % other.samples[0] == 0:
            return _per_thread(operator.mod, (self, other))
        return _below(gcd(self.modulus, other.samples[0]), int, (self,))

    def __or__(self, other: "LaneValue") -> "LaneValue":
        """One of the two, where the whole subgroup takes the same."""
        gap = self - other
        if gap.varies:
            return VARYING
        # Samples below zero must stay in sight, since unsigned ops depend on them.
        kept = other if min(other.samples) < 0 <= min(self.samples) else self
        return replace(kept, modulus=gcd(gap.modulus, *gap.samples))

    def is_divisor_for(self, dividend: "LaneValue") -> bool:
        is_known = not self.modulus and min(self.samples, default=0) > 0
        return is_known and (not dividend.modulus or len(set(self.samples)) == 1)

    def held_in(self, bits: int) -> "LaneValue":
        """As a signed integer of that width. One that wraps around is not followed further."""
        limit, may_wrap = 2**bits // 2, self.modulus and bits < _BITS_OF_AN_ID
        if may_wrap or not all(-limit <= f(self.samples, default=0) < limit for f in (min, max)):
            return only_uniformity(self)
        return replace(self, modulus=gcd(self.modulus, limit)) if self.modulus > limit else self


UNIFORM = LaneValue((0,), 1)
VARYING = LaneValue((), 1)


def constant(value: int) -> LaneValue:
    return LaneValue((value,))


def only_uniformity(*operands: LaneValue) -> LaneValue:
    """The result of an unknown function of them."""
    return VARYING if any(each.varies for each in operands) else UNIFORM


def exactly(function: Callable[..., int], *operands: LaneValue) -> LaneValue:
    """The result of a function that an unknown offset may change in any way."""
    if any(each.modulus for each in operands):
        return only_uniformity(*operands)
    return _per_thread(function, operands)


def bitwise(function: Callable[[int, int], int], a: LaneValue, b: LaneValue) -> LaneValue:
    modulus = gcd(a.modulus, b.modulus)
    return _below(modulus & -modulus, function, (a, b)) if modulus else exactly(function, a, b)


def _below(unit: int, function: Callable[..., int], operands: Sequence[LaneValue]) -> LaneValue:
    """For a function that keeps the operands' remainders by `unit` apart from their quotients."""
    if any((each // constant(unit)).varies for each in operands):
        return VARYING
    return _per_thread(lambda *values: function(*values) % unit, operands, unit)


def _per_thread(
    function: Callable[..., int], operands: Sequence[LaneValue], modulus: int = 0
) -> LaneValue:
    threads = {each.threads for each in operands if each.threads}
    if len(threads) > 1 or not all(each.samples for each in operands):
        return only_uniformity(*operands)
    count = max(len(each.samples) for each in operands)
    columns = (x.samples if x.threads else repeat(x.samples[0], count) for x in operands)
    return LaneValue(tuple(map(function, *columns)), modulus, next(iter(threads), None))
