"""Builds affine expressions as MLIR does.

xDSL's operators refuse symbolic factors and divisors, and distribute products that MLIR keeps.
These constructors accept any operands and apply MLIR's local rewrites, so their results print
as MLIR's would.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import gcd

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

ExprLike = AffineExpr | int


def add(lhs: ExprLike, rhs: ExprLike) -> AffineExpr:
    return binary(Kind.Add, lhs, rhs)


def sub(lhs: ExprLike, rhs: ExprLike) -> AffineExpr:
    return add(lhs, mul(rhs, -1))


def mul(lhs: ExprLike, rhs: ExprLike) -> AffineExpr:
    return binary(Kind.Mul, lhs, rhs)


def floordiv(lhs: ExprLike, rhs: ExprLike) -> AffineExpr:
    return binary(Kind.FloorDiv, lhs, rhs)


def mod(lhs: ExprLike, rhs: ExprLike) -> AffineExpr:
    return binary(Kind.Mod, lhs, rhs)


def binary(kind: Kind, lhs: ExprLike, rhs: ExprLike) -> AffineExpr:
    lhs, rhs = _expression(lhs), _expression(rhs)
    if isinstance(lhs, AffineConstantExpr) and isinstance(rhs, AffineConstantExpr):
        return _fold(kind, lhs.value, rhs.value) or AffineBinaryOpExpr(kind, lhs, rhs)
    if rewritten := _REWRITES[kind](lhs, rhs):
        return rewritten
    if kind in (Kind.Add, Kind.Mul) and _are_variables_out_of_order(lhs, rhs):
        lhs, rhs = rhs, lhs
    return AffineBinaryOpExpr(kind, lhs, rhs)


def substitute(
    expr: AffineExpr, dims: Sequence[ExprLike] = (), symbols: Sequence[ExprLike] = ()
) -> AffineExpr:
    """Replaces the leading dimensions and symbols. With none, rebuilds `expr` in MLIR's form."""
    return _remembered_substitute(expr, tuple(dims), tuple(symbols))


def _substitute(
    expr: AffineExpr, dims: Sequence[ExprLike], symbols: Sequence[ExprLike]
) -> AffineExpr:
    match expr:
        case AffineDimExpr(position) if position < len(dims):
            return _expression(dims[position])
        case AffineSymExpr(position) if position < len(symbols):
            return _expression(symbols[position])
        case AffineBinaryOpExpr(kind, lhs, rhs):
            return binary(kind, _substitute(lhs, dims, symbols), _substitute(rhs, dims, symbols))
    return expr


_remembered_substitute = lru_cache(maxsize=1024)(_substitute)


def is_symbolic(expr: AffineExpr) -> bool:
    """Whether the expression is made of symbols and constants only."""
    if isinstance(expr, AffineBinaryOpExpr):
        return is_symbolic(expr.rhs) and is_symbolic(expr.lhs)
    return not isinstance(expr, AffineDimExpr)


def split_coefficient(expr: AffineExpr) -> tuple[AffineExpr, int]:
    """Reads the expression as `term * coefficient`."""
    match expr:
        case AffineBinaryOpExpr(Kind.Mul, term, AffineConstantExpr(coefficient)):
            return term, coefficient
    return expr, 1


def _expression(value: ExprLike) -> AffineExpr:
    """A number wraps, since an `index` has 64 bits."""
    return AffineConstantExpr((value + 2**63) % 2**64 - 2**63) if isinstance(value, int) else value


def _fold(kind: Kind, lhs: int, rhs: int) -> AffineExpr | None:
    """The value of a constant operation, unless it is undefined or needs more than 64 bits."""
    if (kind is Kind.Mod and rhs < 1) or (kind in (Kind.FloorDiv, Kind.CeilDiv) and rhs == 0):
        return None
    value = AffineBinaryOpExpr(kind, AffineConstantExpr(lhs), AffineConstantExpr(rhs)).eval((), ())
    return AffineConstantExpr(value) if -(2**63) <= value < 2**63 else None


def _are_variables_out_of_order(lhs: AffineExpr, rhs: AffineExpr) -> bool:
    match lhs, rhs:
        case (AffineDimExpr(i), AffineDimExpr(j)) | (AffineSymExpr(i), AffineSymExpr(j)):
            return i > j
    return False


def _known_divisor(expr: AffineExpr) -> int:
    """A number that divides the expression whatever its variables hold."""
    match expr:
        case AffineConstantExpr(value):
            return abs(value)
        case AffineBinaryOpExpr(Kind.Mul, lhs, rhs):
            return _known_divisor(lhs) * _known_divisor(rhs)
        case AffineBinaryOpExpr(Kind.Add | Kind.Mod, lhs, rhs):
            return gcd(_known_divisor(lhs), _known_divisor(rhs))
        case AffineBinaryOpExpr(_, lhs, AffineConstantExpr(divisor)) if divisor:
            quotient, remainder = divmod(_known_divisor(lhs), abs(divisor))
            return 1 if remainder else quotient
    return 1


def _is_multiple(expr: AffineExpr, factor: int) -> bool:
    return _known_divisor(expr) % factor == 0


def _belongs_on_the_right(lhs: AffineExpr, rhs: AffineExpr) -> bool:
    return isinstance(lhs, AffineConstantExpr) or (not is_symbolic(rhs) and is_symbolic(lhs))


def _move_constant_out(kind: Kind, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    """Keeps the one constant of a chain of sums, or of products, at its end."""
    match lhs:
        case AffineBinaryOpExpr(inner, rest, AffineConstantExpr(constant)) if inner is kind:
            if not isinstance(rhs, AffineConstantExpr):
                return binary(kind, binary(kind, rest, rhs), constant)
            if merged := _fold(kind, constant, rhs.value):
                return binary(kind, rest, merged)
    return None


def _rewrite_add(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    if _belongs_on_the_right(lhs, rhs):
        return add(rhs, lhs)
    if rhs == AffineConstantExpr(0):
        return lhs
    (term, coefficient), (other_term, other) = split_coefficient(lhs), split_coefficient(rhs)
    if term == other_term and (total := _fold(Kind.Add, coefficient, other)):
        return mul(term, total)
    return _move_constant_out(Kind.Add, lhs, rhs) or _as_remainder(lhs, rhs)


def _as_remainder(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    """Recognises `x - (x floordiv q) * q`, where `x` is `lhs` or its last term."""
    match split_coefficient(rhs):
        case AffineBinaryOpExpr(Kind.Mul, quotient, factor), -1:
            if quotient == AffineBinaryOpExpr(Kind.FloorDiv, lhs, factor):
                return mod(lhs, factor)
        case AffineBinaryOpExpr(Kind.FloorDiv, dividend, divisor), coefficient if coefficient != 1:
            if dividend == lhs and coefficient < 0 and divisor == AffineConstantExpr(-coefficient):
                return mod(lhs, divisor)
            match lhs:
                case AffineBinaryOpExpr(Kind.Add, rest, last) if tail := _rewrite_add(last, rhs):
                    return add(rest, tail)
    return None


def _rewrite_mul(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    if _belongs_on_the_right(lhs, rhs):
        return mul(rhs, lhs)
    if rhs == AffineConstantExpr(1):
        return lhs
    if rhs == AffineConstantExpr(0):
        return rhs
    return _move_constant_out(Kind.Mul, lhs, rhs)


def _exact_quotient(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    term, coefficient = split_coefficient(lhs)
    match rhs:
        case AffineConstantExpr(divisor) if divisor and coefficient % divisor == 0:
            return mul(term, coefficient // divisor)
    return None


def _rewrite_floordiv(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    if quotient := _exact_quotient(lhs, rhs):
        return quotient
    match lhs, rhs:
        case AffineBinaryOpExpr(Kind.Add, first, second), AffineConstantExpr(divisor) if divisor:
            if _is_multiple(first, divisor) or _is_multiple(second, divisor):
                return add(floordiv(first, divisor), floordiv(second, divisor))
    return None


def _rewrite_mod(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    if not isinstance(rhs, AffineConstantExpr) or rhs.value < 1:
        return None
    if _is_multiple(lhs, rhs.value):
        return AffineConstantExpr(0)
    match lhs:
        case AffineBinaryOpExpr(Kind.Add, first, second) if _is_multiple(first, rhs.value):
            return mod(second, rhs)
        case AffineBinaryOpExpr(Kind.Add, first, second) if _is_multiple(second, rhs.value):
            return mod(first, rhs)
        case AffineBinaryOpExpr(Kind.Mod, inner, AffineConstantExpr(period)):
            if period > 0 and period % rhs.value == 0:
                return mod(inner, rhs)
    return None


_REWRITES: dict[Kind, Callable[[AffineExpr, AffineExpr], AffineExpr | None]] = {
    Kind.Add: _rewrite_add,
    Kind.Mul: _rewrite_mul,
    Kind.FloorDiv: _rewrite_floordiv,
    Kind.CeilDiv: _exact_quotient,
    Kind.Mod: _rewrite_mod,
}
