"""Integers as polynomials in sizes, which shows when two spellings of a size are equal.

PyTorch computes each size of a reshape with selects and divisions, in case that one is -1.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Operation

Monomial = tuple[int, ...]
"""The numbers of the sizes that it multiplies, in order."""

WIDE_INTEGERS = (IndexType(), i64)

_LARGEST_SIZE = 2**48
_MOST_TERMS, _HIGHEST_DEGREE = 8, 8


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...]
    """Sorted, and no coefficient is 0."""

    @staticmethod
    def of(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        totals = Counter[Monomial]()
        for monomial, coefficient in terms:
            totals[tuple(sorted(monomial))] += coefficient
        return Polynomial(tuple(sorted(each for each in totals.items() if each[1])))

    @staticmethod
    def constant(number: int) -> Polynomial:
        return Polynomial.of([((), number)])

    @property
    def bounds(self) -> tuple[int, int]:
        ends = [n * _LARGEST_SIZE ** len(monomial) for monomial, n in self.terms if monomial]
        constant = dict(self.terms).get((), 0)
        return constant + sum(min(x, 0) for x in ends), constant + sum(max(x, 0) for x in ends)

    @property
    def is_small(self) -> bool:
        """Whether it is worth working with, and a size could have its coefficients."""
        fits = all(len(x) <= _HIGHEST_DEGREE and -(2**63) <= n < 2**63 for x, n in self.terms)
        return fits and len(self.terms) <= _MOST_TERMS

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of([*self.terms, *other.terms])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other * Polynomial.constant(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of((x + y, m * n) for x, m in self.terms for y, n in other.terms)

    def quotient(self, divisor: Polynomial) -> Polynomial | None:
        """If the divisor is one term, which leaves no remainder."""
        if len(divisor.terms) != 1:
            return None
        ((sizes, factor),) = divisor.terms
        terms = (((*(Counter(x) - Counter(sizes)).elements(),), n // factor) for x, n in self.terms)
        return result if (result := Polynomial.of(terms)) * divisor == self else None


def evaluate(op: Operation, operands: Sequence[Polynomial | None]) -> Polynomial | None:
    """The result of an op on integers of 64 bits, if none overflows. A condition is 0 or 1."""
    is_wide = all(type in WIDE_INTEGERS for type in op.operand_types)
    if not isinstance(op, arith.CmpiOp) and op.result_types[0] not in WIDE_INTEGERS:
        return None
    match op.name, *operands:
        case "arith.select", Polynomial(terms), then, otherwise:
            return then if terms else otherwise
        case "arith.extui", x:
            return x
        case "arith.index_cast", x if is_wide:
            return x
        case name, Polynomial() as x, Polynomial() as y if is_wide:
            return _compared(op, x - y) if isinstance(op, arith.CmpiOp) else _binary(name, x, y)
        case _:
            return None


def _binary(name: str, x: Polynomial, y: Polynomial) -> Polynomial | None:
    least, greatest = (x - y).bounds
    match name:
        case "arith.addi":
            return x + y
        case "arith.subi":
            return x - y
        case "arith.muli":
            return x * y
        case "arith.divsi" | "arith.floordivsi" | "arith.ceildivsi":
            return x.quotient(y)
        case "arith.maxsi" | "arith.minsi" if least >= 0 or greatest <= 0:
            return x if (least >= 0) == (name == "arith.maxsi") else y
        case _:
            return None


def _compared(op: arith.CmpiOp, difference: Polynomial) -> Polynomial | None:
    least, greatest = difference.bounds
    signs = {sign for sign in (-1, 0, 1) if _sign(least) <= sign <= _sign(greatest)}
    holding = _SIGNS.get(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data])
    if holding is None or not (signs <= holding or signs.isdisjoint(holding)):
        return None
    return Polynomial.constant(int(signs <= holding))


_SIGNS = {"eq": {0}, "ne": {-1, 1}, "slt": {-1}, "sle": {-1, 0}, "sgt": {1}, "sge": {0, 1}}
"""Those of the difference for which a predicate holds."""


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
