"""The error function and its complement."""

from decimal import Decimal

from xgpu.conversions.to_llvm.elementary.exponentials import exp_of_sum, rough_exp
from xgpu.conversions.to_llvm.elementary.fits import fit, root_of_pi, series
from xgpu.conversions.to_llvm.elementary.numbers import Real

_POLE = 4
"""erfc(x) * exp(x * x) * (1 + 2 x) is nearly constant, and smooth in (x - 4) / (x + 4)."""


def _erf_over_root(square: Decimal) -> Decimal:
    return 2 / root_of_pi() * (-square).exp() * series(lambda k: 2 * square / (2 * k + 1))


def _scaled_erfc(x: Decimal) -> Decimal:
    """erfc(x) * exp(x * x), by Laplace's continued fraction where that converges quickly."""
    if x < 3:
        return (1 - x * _erf_over_root(x * x)) * (x * x).exp()
    fraction = x
    for k in range(100, 0, -1):
        fraction = x + k / (2 * fraction)
    return 1 / (fraction * root_of_pi())


def _erf_excess(square: Decimal) -> Decimal:
    return _erf_over_root(square) - 1


def _log_erfc(beyond_one: Decimal) -> Decimal:
    return _scaled_erfc(beyond_one + 1).ln() - (beyond_one + 1) ** 2


def _flattened_erfc(t: Decimal) -> Decimal:
    x = _POLE * (1 + t) / (1 - t)
    return _scaled_erfc(x) * (1 + 2 * x) - 1


def erf(x: Real) -> Real:
    saturation = x.by_width(4, 6)
    size = abs(x).at_most(saturation)
    near_zero = (size * size).polynomial(fit(_erf_excess, 0, 1, x.by_width(6, 11))).fma(size, size)
    exponent = (size - 1).polynomial(fit(_log_erfc, 0, saturation - 1, x.by_width(8, 24)))
    return size.where("olt", 1, near_zero, 1 - rough_exp(exponent)).with_sign_of(x)


def erfc(x: Real) -> Real:
    underflow = x.by_width(11, 28)
    size = abs(x).at_most(underflow)
    t = (size - _POLE) / (size + _POLE)
    # The residual makes up for the roundings of the sum and the difference.
    t = t + t.fma(-size, (t + 1).fma(-_POLE, size)) / (size + _POLE)
    end = (underflow - _POLE) / (underflow + _POLE)
    excess = t.polynomial(fit(_flattened_erfc, -1, end, x.by_width(10, 24)))
    divisor = size.fma(2, 1)
    quotient = (excess + 1) / divisor
    quotient = quotient + (quotient.fma(size * -2, 1) + (excess - quotient)) / divisor
    tail = exp_of_sum(*size.times_exactly(-size)) * quotient
    return x.where("olt", 0, 2 - tail, tail)
