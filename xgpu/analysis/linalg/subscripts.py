"""Affine indices that know the ranges of their variables, and so can simplify divisions.

That is what makes a reshape and its inverse cancel: `(i * 8 + j) // 8` is `i` only if `j < 8`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, inf, prod
from typing import NamedTuple

from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineDimExpr, AffineExpr
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul


class Variable(NamedTuple):
    key: Hashable
    """A loop's number, or whatever else its maker tells variables apart by."""
    least: float
    greatest: float


class Division(NamedTuple):
    """It rounds down, so a remainder is never negative."""

    dividend: Subscript
    divisor: int
    is_remainder: bool

    @property
    def least(self) -> float:
        return 0 if self.is_remainder else _floor(self.dividend.least, self.divisor)

    @property
    def greatest(self) -> float:
        is_remainder, divisor = self.is_remainder, self.divisor
        return divisor - 1 if is_remainder else _floor(self.dividend.greatest, divisor)


Term = Variable | Division


@dataclass(frozen=True)
class Subscript:
    """A constant plus multiples of terms. No coefficient is 0."""

    terms: Mapping[Term, int]
    constant: int = 0

    @staticmethod
    def below(key: Hashable, extent: int | None) -> Subscript:
        """A variable that counts from 0. None is an extent that is not known."""
        greatest = inf if extent is None else extent - 1
        return Subscript({Variable(key, 0, greatest): 1} if greatest > 0 else {})

    @staticmethod
    def of(expr: AffineExpr, point: Sequence[Subscript]) -> Subscript:
        """The expression with these values of its dimensions. It must be `is_affine`."""
        if isinstance(expr, AffineDimExpr):
            return point[expr.position]
        if isinstance(expr, AffineConstantExpr):
            return Subscript({}, expr.value)
        assert isinstance(expr, AffineBinaryOpExpr)
        lhs, rhs = Subscript.of(expr.lhs, point), Subscript.of(expr.rhs, point)
        match expr.kind:
            case Kind.Add:
                return lhs + rhs
            case Kind.Mul:
                return rhs * lhs.constant if rhs.terms else lhs * rhs.constant
            case Kind.Mod:
                return lhs % rhs.constant
            case Kind.FloorDiv:
                return lhs // rhs.constant
            case Kind.CeilDiv:
                return (lhs + (rhs.constant - 1)) // rhs.constant

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    @cached_property
    def least(self) -> float:
        ends = (n * (term.least if n > 0 else term.greatest) for term, n in self.terms.items())
        return self.constant + sum(ends)

    @cached_property
    def greatest(self) -> float:
        return -(self * -1).least

    @property
    def variable(self) -> Variable | None:
        """The one that it is equal to."""
        term = self._only_term()
        return term if isinstance(term, Variable) and not self.constant else None

    @property
    def is_linear(self) -> bool:
        return all(isinstance(term, Variable) for term in self.terms)

    def variables(self) -> Iterator[Variable]:
        for term in self.terms:
            yield from (term,) if isinstance(term, Variable) else term.dividend.variables()

    def substituted(self, value_of: Callable[[Variable], Subscript]) -> Subscript:
        total = Subscript({}, self.constant)
        for term, coefficient in self.terms.items():
            if isinstance(term, Variable):
                total += value_of(term) * coefficient
            else:
                inner, divisor = term.dividend.substituted(value_of), term.divisor
                total += (inner % divisor if term.is_remainder else inner // divisor) * coefficient
        return total

    def to_affine(self) -> AffineExpr:
        """The keys of its variables must be the numbers of loops."""
        total: AffineExpr = AffineConstantExpr(self.constant)
        for term, coefficient in self.terms.items():
            if isinstance(term, Variable):
                assert isinstance(term.key, int)
                expr = AffineDimExpr(term.key)
            else:
                divide = mod if term.is_remainder else floordiv
                expr = divide(term.dividend.to_affine(), term.divisor)
            total = add(total, mul(expr, coefficient))
        return total

    def __add__(self, other: Subscript | int) -> Subscript:
        if isinstance(other, int):
            return Subscript(self.terms, self.constant + other)
        return _recombined(_sum(self, other))

    def __sub__(self, other: Subscript | int) -> Subscript:
        return self + other * -1

    def __mul__(self, factor: int) -> Subscript:
        terms = {term: n * factor for term, n in self.terms.items() if factor}
        return Subscript(terms, self.constant * factor)

    def __floordiv__(self, divisor: int) -> Subscript:
        whole, rest = self._split(divisor)
        if (quotient := rest.constant_quotient(divisor)) is not None:
            return whole + quotient
        if digits := rest._digits(divisor):
            high, base, _ = digits
            return whole + high // (divisor // base)
        match rest._only_term():
            case Division(inner, first, False):
                return whole + (inner + rest.constant * first) // (first * divisor)
            case Division(inner, period, True) if period % divisor == 0 and not rest.constant:
                return whole + inner // divisor % (period // divisor)
            case _:
                return whole + Subscript({Division(rest, divisor, False): 1})

    def __mod__(self, divisor: int) -> Subscript:
        _, rest = self._split(divisor)
        if (quotient := rest.constant_quotient(divisor)) is not None:
            return rest - quotient * divisor
        if digits := rest._digits(divisor):
            high, base, low = digits
            return high % (divisor // base) * base + low
        match rest._only_term():
            case Division(inner, period, True) if period % divisor == 0:
                return (inner + rest.constant) % divisor
            case _:
                return Subscript({Division(rest, divisor, True): 1})

    def _only_term(self) -> Term | None:
        return next(iter(self.terms)) if list(self.terms.values()) == [1] else None

    def _split(self, base: int) -> tuple[Subscript, Subscript]:
        """`high` and `low`, such that it is `high * base + low`."""
        high = {term: n // base for term, n in self.terms.items() if n % base == 0}
        low = {term: n for term, n in self.terms.items() if n % base}
        return Subscript(high), Subscript(low, self.constant)

    def constant_quotient(self, divisor: int) -> int | None:
        quotient = _floor(self.least, divisor)
        return int(quotient) if quotient == _floor(self.greatest, divisor) else None

    def _digits(self, divisor: int) -> tuple[Subscript, int, Subscript] | None:
        """`high * base + low`, where the base divides the divisor and `0 <= low < base`."""
        for base in sorted({gcd(divisor, n) for n in self.terms.values()} - {1}, reverse=True):
            high, low = self._split(base)
            if (carry := low.constant_quotient(base)) is not None:
                return high + carry, base, low - carry * base
        return None


def _sum(*parts: Subscript) -> Subscript:
    terms: dict[Term, int] = {}
    for part in parts:
        for term, coefficient in part.terms.items():
            terms[term] = terms.get(term, 0) + coefficient
    return Subscript({x: n for x, n in terms.items() if n}, sum(x.constant for x in parts))


def _recombined(total: Subscript) -> Subscript:
    """Finds `x` in `x // n * n + x % n`."""
    divisions = [term for term in total.terms if isinstance(term, Division)]
    for term in divisions if len(divisions) > 1 else ():
        if term.is_remainder:
            quotient = term.dividend // term.divisor
            zero = _sum(term.dividend, quotient * -term.divisor, Subscript({term: -1}))
            other = _sum(total, zero * total.terms[term])
            if _divisions_in(other) < _divisions_in(total):
                return _recombined(other)
    return total


def _divisions_in(subscript: Subscript) -> int:
    return sum(1 + _divisions_in(x.dividend) for x in subscript.terms if isinstance(x, Division))


def _floor(end: float, divisor: int) -> float:
    return end if abs(end) == inf else end // divisor


def is_affine(expr: AffineExpr) -> bool:
    """Whether it has no symbol, and only multiplies and divides by constants."""
    if not isinstance(expr, AffineBinaryOpExpr):
        return isinstance(expr, AffineDimExpr | AffineConstantExpr)
    if expr.kind is Kind.Add:
        return is_affine(expr.lhs) and is_affine(expr.rhs)
    if not isinstance(expr.rhs, AffineConstantExpr):
        return False
    return is_affine(expr.lhs) and (expr.kind is Kind.Mul or expr.rhs.value > 0)


def folded(name: str, x: Subscript, y: Subscript) -> Subscript | None:
    """What the `arith` op of this name gives, if that is a subscript and nothing wraps."""
    name, number = name.removeprefix("arith."), None if y.terms else y.constant
    if name in ("addi", "subi"):
        return x + y if name == "addi" else x - y
    if name == "muli" and not (x.terms and y.terms):
        return y * x.constant if y.terms else x * y.constant
    if number is None or number < 0 or not (x.least >= 0 or name == "floordivsi"):
        return None
    if name in ("shrui", "shrsi") and number < 32:
        return x // 2**number
    if name == "andi" and (number + 1).bit_count() == 1:
        return x % (number + 1)
    if name in ("divui", "divsi", "floordivsi", "remui", "remsi") and number:
        return x % number if name.startswith("rem") else x // number
    return None


def linearize(digits: Sequence[Subscript], inner_sizes: Sequence[int]) -> Subscript:
    """The row-major position. The size of the first dimension plays no part."""
    total = Subscript({})
    for place, digit in enumerate(digits):
        total += digit * prod(inner_sizes[place:])
    return total


def delinearize(position: Subscript, inner_sizes: Sequence[int]) -> list[Subscript]:
    """The inverse of `linearize`."""
    digits = [position // prod(inner_sizes[place:]) for place in range(len(inner_sizes) + 1)]
    return [digits[0], *(x % size for x, size in zip(digits[1:], inner_sizes, strict=True))]
