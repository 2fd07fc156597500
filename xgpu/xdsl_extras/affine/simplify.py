"""MLIR's normal form for affine expressions: one flat sum with like terms collected."""

from collections import Counter
from math import gcd

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from xgpu.xdsl_extras.affine.expressions import add, binary, mul

# The coefficient of each term. The constant is the coefficient of `_ONE`.
_Sum = Counter[AffineExpr]
_ONE = AffineConstantExpr(1)


def simplify(expr: AffineExpr) -> AffineExpr:
    """An equal expression that lists dimensions, symbols, quotients and a constant, in that order.

    `x mod c` counts as `x - (x floordiv c) * c`, so it cancels against quotients of `x`.
    """
    flattener = _Flattener()
    return flattener.expression(flattener.flatten(expr))


class _Flattener:
    def __init__(self):
        # Terms that are not linear, numbered as they are met.
        self._opaque: dict[AffineExpr, int] = {}

    def flatten(self, expr: AffineExpr) -> _Sum:
        if isinstance(expr, AffineConstantExpr):
            return _Sum({_ONE: expr.value})
        if not isinstance(expr, AffineBinaryOpExpr):
            return _Sum({expr: 1})
        lhs, rhs = self.flatten(expr.lhs), self.flatten(expr.rhs)
        match expr.kind, _as_constant(lhs), _as_constant(rhs):
            case Kind.Add, _, _:
                lhs.update(rhs)
                return lhs
            case Kind.Mul, _, int(factor):
                return _scaled(lhs, factor)
            case Kind.Mul, int(factor), _:
                return _scaled(rhs, factor)
            case Kind.Mod, _, int(divisor) if divisor > 0:
                lhs.subtract(_scaled(self._quotient(Kind.FloorDiv, lhs, divisor), divisor))
                return lhs
            case kind, _, int(divisor) if divisor > 0:
                return self._quotient(kind, lhs, divisor)
        return self._term(binary(expr.kind, self.expression(lhs), self.expression(rhs)))

    def expression(self, terms: _Sum) -> AffineExpr:
        total: AffineExpr = AffineConstantExpr(0)
        for term in sorted(terms, key=self._rank):
            total = add(total, mul(term, terms[term]))
        return total

    def _quotient(self, kind: Kind, dividend: _Sum, divisor: int) -> _Sum:
        common = gcd(divisor, *dividend.values())
        reduced = _Sum({term: coefficient // common for term, coefficient in dividend.items()})
        if common == divisor:
            return reduced
        return self._term(binary(kind, self.expression(reduced), divisor // common))

    def _term(self, expr: AffineExpr) -> _Sum:
        if not isinstance(expr, AffineBinaryOpExpr):
            return self.flatten(expr)
        self._opaque.setdefault(expr, len(self._opaque))
        return _Sum({expr: 1})

    def _rank(self, term: AffineExpr) -> tuple[int, int]:
        match term:
            case AffineDimExpr(position):
                return 0, position
            case AffineSymExpr(position):
                return 1, position
            case AffineBinaryOpExpr():
                return 2, self._opaque[term]
        return 3, 0


def _as_constant(terms: _Sum) -> int | None:
    varies = any(coefficient for term, coefficient in terms.items() if term != _ONE)
    return None if varies else terms[_ONE]


def _scaled(terms: _Sum, factor: int) -> _Sum:
    return _Sum({term: coefficient * factor for term, coefficient in terms.items()})
