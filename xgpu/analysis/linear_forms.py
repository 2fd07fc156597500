"""Indices as sums of multiples of unknown values, so that two of them can be subtracted."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import gcd
from typing import NamedTuple

from xdsl.dialects import affine, arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import BlockArgument, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from xgpu.xdsl_extras.constants import integer_constant

_MAX_DEPTH = 32
_MAX_TERMS = 12
_MAX_NUMBER = 2**48


class Unknown(NamedTuple):
    """An integer that stays the same for as long as the values do."""

    values: tuple[SSAValue, ...]
    function: object = None


class Terms(NamedTuple):
    """A sum of multiples of unknowns, plus any multiple of `modulus`."""

    factors: frozenset[tuple[Unknown, int]] = frozenset()
    modulus: int = 0

    @property
    def divisor(self) -> int:
        return gcd(self.modulus, *(factor for _, factor in self.factors))

    def gap_to(self, other: "Terms") -> int:
        """What divides the difference, which is 0 if that is."""
        if self.factors == other.factors:
            return gcd(self.modulus, other.modulus)
        return (Linear(self, 0) + Linear(other, 0).times(-1)).terms.divisor

    def forgetting(self, changes: Callable[[SSAValue], bool]) -> "Terms":
        """As seen once some values have been computed anew."""
        lost = {term for term in self.factors if any(map(changes, term[0].values))}
        return Terms(self.factors - lost, gcd(self.modulus, *(factor for _, factor in lost)))


class Linear(NamedTuple):
    terms: Terms
    constant: int

    def __add__(self, other: "Linear") -> "Linear":  # pyright: ignore[reportIncompatibleMethodOverride]
        factors = dict(self.terms.factors)
        for unknown, factor in other.terms.factors:
            factors[unknown] = factors.get(unknown, 0) + factor
        kept = frozenset(term for term in factors.items() if term[1])
        modulus = gcd(self.terms.modulus, other.terms.modulus)
        return Linear(Terms(kept, modulus), self.constant + other.constant)

    def times(self, number: int) -> "Linear":
        factors = frozenset((unknown, n * number) for unknown, n in self.terms.factors if number)
        return Linear(Terms(factors, abs(self.terms.modulus * number)), self.constant * number)

    @property
    def divisor(self) -> int:
        return gcd(self.terms.divisor, self.constant)


_NO_TERMS = Terms()


def constant(number: int) -> Linear:
    return Linear(_NO_TERMS, number)


def _multiple(factor: int, unknown: Unknown) -> Linear:
    return Linear(Terms(frozenset([(unknown, 1)])), 0).times(factor)


def _product(a: Linear, b: Linear, unknown: Unknown) -> Linear:
    if _NO_TERMS in (a.terms, b.terms):
        return a.times(b.constant) if b.terms == _NO_TERMS else b.times(a.constant)
    return _multiple(a.divisor * b.divisor, unknown)


class LinearForms:
    """Of indices that address memory, and so do not wrap around."""

    def __init__(self) -> None:
        self._known: dict[SSAValue, Linear] = {}

    def of(self, index: SSAValue | int, depth: int = 0) -> Linear:
        if isinstance(index, int):
            return constant(index)
        if (form := self._known.get(index)) is None:
            form = self._derive(index, depth + 1) if depth < _MAX_DEPTH else None
            numbers = (form.constant, *(n for _, n in form.terms.factors)) if form else ()
            if form is None or len(numbers) > _MAX_TERMS or max(map(abs, numbers)) > _MAX_NUMBER:
                form = _multiple(1, Unknown((index,)))
            self._known[index] = form
        return form

    def _derive(self, index: SSAValue, depth: int) -> Linear | None:
        if (number := integer_constant(index)) is not None:
            return constant(number)
        if not isinstance(index.type, IndexType):
            return None
        owner, own = index.owner, Unknown((index,), "a part of it")
        loop = owner.parent_op() if isinstance(index, BlockArgument) and not index.index else None
        if isinstance(loop, scf.ForOp):
            return self.of(loop.lb, depth) + _multiple(self.of(loop.step, depth).divisor, own)
        if isinstance(loop, affine.ForOp):
            start = self._of_map(loop.lowerBoundMap.data, loop.lowerBoundOperands, depth)
            return start and start + _multiple(loop.step.value.data, own)
        if isinstance(owner, affine.ApplyOp):
            return self._of_map(owner.map.data, owner.operands, depth)
        if isinstance(owner, arith.AddiOp | arith.SubiOp | arith.MuliOp):
            a, b = (self.of(operand, depth) for operand in owner.operands)
            if isinstance(owner, arith.MuliOp):
                return _product(a, b, own)
            return a + (b if isinstance(owner, arith.AddiOp) else b.times(-1))
        return None

    def _of_map(self, map: AffineMap, operands: Sequence[SSAValue], depth: int) -> Linear | None:
        def evaluate(expr: AffineExpr) -> Linear:
            match expr:
                case AffineConstantExpr():
                    return constant(expr.value)
                case AffineDimExpr():
                    return self.of(operands[expr.position], depth)
                case AffineSymExpr():
                    return self.of(operands[map.num_dims + expr.position], depth)
                case _:
                    assert isinstance(expr, AffineBinaryOpExpr)
            sides = evaluate(expr.lhs), evaluate(expr.rhs)
            if expr.kind is AffineBinaryOpKind.Add:
                return reduce(Linear.__add__, sides)
            values = {
                x: None for side in sides for each, _ in side.terms.factors for x in each.values
            }
            unknown = Unknown(tuple(values), (expr, map.num_dims, *operands))
            is_product = expr.kind is AffineBinaryOpKind.Mul
            return _product(*sides, unknown) if is_product else _multiple(1, unknown)

        return evaluate(map.results[0]) if len(map.results) == 1 else None
