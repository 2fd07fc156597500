"""What an integer is in each thread of a workgroup, and arithmetic on that knowledge.

The arithmetic is that of unbounded integers. A sum, product or bitwise result has the same low
bits as the machine's, so a value is wrapped, by `held_in`, only where an op reads it as a number.
"""

import operator
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product, repeat
from math import gcd
from typing import NamedTuple

from xgpu.analysis.launches import BlockSize

_FAR = 2**66
"""Bounds this far out, which no type holds, stand for none."""


class Threads(NamedTuple):
    """Those of one workgroup of each of these sizes, in a row."""

    blocks: Sequence[BlockSize]
    subgroup_size: int


@dataclass(frozen=True)
class LaneValue:
    """In each thread, its sample plus a multiple of `modulus` that the whole subgroup shares."""

    samples: Sequence[int]
    """None at all, if the lanes differ in an unknown way."""
    modulus: int = 0
    threads: Threads | None = None
    """None, if one sample stands for every thread."""
    low: int = -_FAR
    high: int = _FAR
    doubt: str | None = field(default=None, compare=False)
    """What would have to be known to tell whether the lanes really differ."""

    @cached_property
    def varies(self) -> bool:
        """Whether the lanes of some subgroup may differ."""
        samples, size = self.samples, self.threads.subgroup_size if self.threads else 1
        firsts = samples[::size]
        return not samples or any(samples[lane::size] != firsts for lane in range(1, size))

    def __add__(self, other: "LaneValue") -> "LaneValue":
        total = _per_thread(operator.add, (self, other), gcd(self.modulus, other.modulus))
        return total.within(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "LaneValue") -> "LaneValue":
        gap = _per_thread(operator.sub, (self, other), gcd(self.modulus, other.modulus))
        return gap.within(self.low - other.high, self.high - other.low)

    def __mul__(self, other: "LaneValue") -> "LaneValue":
        m, n = self.modulus, other.modulus
        if (m and other.varies) or (n and self.varies):
            result = only_uniformity(self, other)
        else:
            modulus = gcd(m and m * gcd(*other.samples), n and n * gcd(*self.samples), m * n)
            result = _per_thread(operator.mul, (self, other), modulus)
        return result.within(*_extremes(operator.mul, self, other))

    def __floordiv__(self, other: "LaneValue") -> "LaneValue":
        if other.low < 0 or other.high == 0:
            return only_uniformity(self, other)
        if not other._is_divisor_for(self):
            result = only_uniformity(self, other)
        elif not self.modulus:
            result = _per_thread(operator.floordiv, (self, other))
        else:
            part = gcd(self.modulus, other.low)
            result = _in_units(self, part)
            result = result if part == other.low else only_uniformity(result)
        return result.within(*_extremes(lambda a, b: a // max(b, 1), self, other))

    def __mod__(self, other: "LaneValue") -> "LaneValue":
        if other.low < 0 or other.high == 0:
            return only_uniformity(self, other)
        if not other._is_divisor_for(self):
            result = only_uniformity(self, other)
        elif self.modulus % other.low == 0:
            result = _per_thread(operator.mod, (self, other))
        else:
            result = _below(gcd(self.modulus, other.low), int, (self,))
        return result.within(0, other.high - 1)

    def __or__(self, other: "LaneValue") -> "LaneValue":
        """One of the two, where the whole subgroup takes the same."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        if (gap := self - other).varies:
            return only_uniformity(gap).within(low, high)
        modulus = gcd(self.modulus, other.modulus, gap.modulus, *gap.samples)
        return replace(self, modulus=modulus, low=low, high=high)

    def within(self, low: int, high: int) -> "LaneValue":
        """The same, where it is known to be between the two, both included."""
        if low < -_FAR or high > _FAR:
            return self
        low, high = max(low, self.low), min(high, self.high)
        return constant(low) if low >= high else replace(self, low=low, high=high)

    def unbounded(self) -> "LaneValue":
        return replace(self, low=-_FAR, high=_FAR)

    def held_in(self, widths: Sequence[int], signed: bool = True) -> "LaneValue":
        """The number that an integer of any of these widths makes of it."""
        low, high = _limits(min(widths), signed)
        if low <= self.low and self.high <= high:
            return self
        # It wraps at multiples of this unit, so lanes within one unit wrap together.
        coarse = replace(self, modulus=gcd(self.modulus, 2 ** (min(widths) - 1))).unbounded()
        together = _in_units(coarse, coarse.modulus)
        result = only_uniformity(together) if together.varies else coarse
        return result.within(*_limits(max(widths), signed))

    def is_negative(self) -> "LaneValue":
        """True is -1, as an i1 is when it is read as signed."""
        if self.modulus:
            result = only_uniformity(_in_units(self, self.modulus))
        else:
            result = _per_thread(lambda x: -(x < 0), (self,))
        return result.within(-(self.low < 0), -(self.high < 0))

    def _is_divisor_for(self, dividend: "LaneValue") -> bool:
        is_known = not self.modulus and min(self.samples) > 0
        return is_known and (not dividend.modulus or self.low == self.high)


UNIFORM = LaneValue((0,), 1)
VARYING = LaneValue((), 1)


def constant(value: int) -> LaneValue:
    if abs(value) >= _FAR:
        return LaneValue((value % _FAR,), _FAR)
    return LaneValue((value,), low=value, high=value)


def in_doubt(doubt: str | None) -> LaneValue:
    """A value that is not proven to be the same in all lanes."""
    return replace(VARYING, doubt=doubt)


def sampled(samples: Sequence[int], threads: Threads, modulus: int = 0) -> LaneValue:
    """The samples are packed, since every op on a thread id keeps up to a thousand."""
    low, high = min(samples), max(samples)
    if (largest := max(-low, high)) >= 2**31:
        return only_uniformity(LaneValue(samples, modulus, threads))
    value = LaneValue(array("h" if largest < 2**15 else "i", samples), modulus, threads)
    return value if modulus else value.within(low, high)


def only_uniformity(*operands: LaneValue) -> LaneValue:
    """The result of an unknown function of them."""
    if not any(each.varies for each in operands):
        return UNIFORM
    return next((in_doubt(each.doubt) for each in operands if each.doubt), VARYING)


def exactly(function: Callable[..., int], *operands: LaneValue) -> LaneValue:
    """The result of a function that an unknown offset may change in any way."""
    if any(each.modulus for each in operands):
        return only_uniformity(*operands)
    return _per_thread(function, operands)


def bitwise(function: Callable[[int, int], int], a: LaneValue, b: LaneValue) -> LaneValue:
    modulus = gcd(a.modulus, b.modulus)
    result = _below(modulus & -modulus, function, (a, b)) if modulus else exactly(function, a, b)
    highs = [each.high for each in (a, b) if each.low >= 0]
    if function is operator.and_ and highs:
        return result.within(0, min(highs))
    return result.within(0, 2 ** max(highs).bit_length() - 1) if len(highs) == 2 else result


def _extremes(function: Callable[..., int], *operands: LaneValue) -> tuple[int, int]:
    """Of a function that is monotonic in each operand."""
    corners = [function(*corner) for corner in product(*((x.low, x.high) for x in operands))]
    return min(corners), max(corners)


def _limits(bits: int, signed: bool) -> tuple[int, int]:
    low = -(2 ** (bits - 1)) if signed else 0
    return low, low + 2**bits - 1


def _in_units(value: LaneValue, unit: int) -> LaneValue:
    """Its quotient by a divisor of its modulus."""
    return _per_thread(unit.__rfloordiv__, (value,), value.modulus // unit)


def _below(unit: int, function: Callable[..., int], operands: Sequence[LaneValue]) -> LaneValue:
    """For a function that keeps the operands' remainders by `unit` apart from their quotients."""
    if (above := only_uniformity(*(_in_units(each, unit) for each in operands))).varies:
        return above
    return _per_thread(lambda *values: function(*values) % unit, operands, unit)


def _per_thread(
    function: Callable[..., int], operands: Sequence[LaneValue], modulus: int = 0
) -> LaneValue:
    threads = {each.threads for each in operands if each.threads}
    if len(threads) > 1 or not all(each.samples for each in operands):
        return only_uniformity(*operands)
    modulus = gcd(modulus, _FAR) if modulus > _FAR else modulus  # Squaring must stay cheap.
    if threads:
        columns = (x.samples if x.threads else repeat(x.samples[0]) for x in operands)
        return sampled(list(map(function, *columns)), threads.pop(), modulus)
    sample = function(*(each.samples[0] for each in operands))
    return LaneValue((sample % modulus,), modulus) if modulus else constant(sample)
