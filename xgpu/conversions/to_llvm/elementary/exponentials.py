"""Exponentials, logarithms and powers, and the hyperbolic functions that follow from them."""

import math
from fractions import Fraction

from xdsl.dialects import llvm
from xdsl.dialects.builtin import f64

from xgpu.conversions.to_llvm.elementary.fits import LN2, pieces
from xgpu.conversions.to_llvm.elementary.numbers import Bits, Real, choose

# ln 2 in two parts, of which the first times any exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = float(LN2 - Fraction(_LN2_HIGH))
_LOG2_E = float(1 / LN2)


def _scaled(x: Real, n: Real) -> Real:
    """x * 2**n, in two steps so that the result can overflow or be subnormal."""
    exponent = n.to_integer()
    half = exponent.apply(llvm.AShrOp, 1)
    for part in (half, exponent - half):
        x = x * (part + x.bias << x.fraction_bits).as_real(x.element)
    return x


def _small_expm1(r: Real) -> Real:
    """For |r| <= ln 2 / 2."""
    series = r.polynomial([1 / math.factorial(k) for k in range(2, r.by_width(8, 14))])
    return (r * r).fma(series, r)


def _reduced(x: Real, low: Real | None = None) -> tuple[Real, Real]:
    """n and exp(r) - 1, where x + low = n ln 2 + r."""
    x = x.clamped(x.bias)
    n = (x * _LOG2_E).rounded()
    r = n.fma(-_LN2_HIGH, x)
    return n, _small_expm1(n.fma(-_LN2_LOW, r) if low is None else r + n.fma(-_LN2_LOW, low))


def exp_of_sum(x: Real, low: Real | None) -> Real:
    """`low` is what x lacks."""
    n, rest = _reduced(x, low)
    return _scaled(rest + 1, n)


def exp2(x: Real) -> Real:
    """Both vendors have an instruction for f32."""
    if x.width == 32:
        return x.apply(llvm.FExp2Op)
    x = x.clamped(1.5 * x.bias)
    n = x.rounded()
    return _scaled(_small_expm1((x - n) * math.log(2)) + 1, n)


def rough_exp(x: Real) -> Real:
    """In f32 its error grows with x, to about |x| units in the last place."""
    return exp2(x * _LOG2_E) if x.width == 32 else exp(x)


def exp(x: Real) -> Real:
    if x.width == 64:
        return exp_of_sum(x, None)
    product = x * _LOG2_E
    high, low = pieces(LN2, x.element, 2)
    lost = product.fma(-low, product.fma(-high, x))
    return exp2(product) * abs(x).where("olt", x.bias, lost + 1, 1)


def _bounded_expm1(x: Real) -> Real:
    """For x whose exponential is finite."""
    n, rest = _reduced(x)
    power = _scaled(x.like(1), n)
    return power.fma(rest, power - 1)


def expm1(x: Real) -> Real:
    return x.where("ogt", 40, exp_of_sum(x, None), _bounded_expm1(x)).with_sign_of(x)


def _half_exp(x: Real) -> Real:
    n, rest = _reduced(x)
    return _scaled(rest + 1, n - 1)


def cosh(x: Real) -> Real:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def sinh(x: Real) -> Real:
    half, square = _half_exp(abs(x)), x * x
    series = square.polynomial([1 / math.factorial(k) for k in range(3, x.by_width(12, 20), 2)])
    near_zero = (x * square).fma(series, x)
    return square.where("olt", 1, near_zero, half - 0.25 / half).with_sign_of(x)


def tanh(x: Real) -> Real:
    grown = _bounded_expm1(abs(x).at_most(20) * 2)
    return (grown / (grown + 2)).with_sign_of(x)


def _split(x: Real) -> tuple[Real, Real]:
    """e and f, where x = (1 + f) * 2**e and 1 + f is within a factor of sqrt 2 of 1."""
    tiny, lift = 2.0 ** (1 - x.bias), x.fraction_bits
    bits = x.where("olt", tiny, x * 2.0**lift, x).bits()
    root_of_half = int((x.bias - 2 + math.sqrt(2)) * 2**lift)
    exponent = (bits - root_of_half).apply(llvm.AShrOp, lift)
    e = exponent.to_real(x.element)
    return x.where("olt", tiny, e - lift, e), (bits - (exponent << lift)).as_real(x.element) - 1


def _small_log1p(f: Real) -> Real:
    """ln(1 + f) = 2 atanh s = f - s * (f - 2 s^2 / 3 - 2 s^4 / 5 - ...)"""
    s = f / (f + 2)
    square = s * s
    series = square.polynomial([2 / (2 * k + 3) for k in range(f.by_width(4, 10))])
    return s.fma(square * series - f, f)


def _with_log_limits(x: Real, logarithm: Real) -> Real:
    not_positive = x.where("oeq", 0, -math.inf, math.nan)
    return x.where("ogt", 0, x.where("oeq", math.inf, x, logarithm), not_positive)


def log(x: Real, correction: Real | None = None) -> Real:
    e, f = _split(x)
    rest = _small_log1p(f) if correction is None else _small_log1p(f) + correction
    return _with_log_limits(x, e.fma(_LN2_HIGH, e.fma(_LN2_LOW, rest)))


def log2(x: Real) -> Real:
    e, f = _split(x)
    return _with_log_limits(x, _small_log1p(f).fma(_LOG2_E, e))


def log10(x: Real) -> Real:
    return log(x) * math.log10(math.e)


def log1p(x: Real) -> Real:
    """The quotient makes up for the rounding of 1 + x."""
    u = x + 1
    return x.where("oeq", 0, x, log(u, (x - (u - 1)) / u))


def _inverse_hyperbolic(x: Real, less_one: Real) -> Real:
    """ln(1 + less_one), or ln 2x where a square would overflow."""
    large = 2.0 ** (x.fraction_bits + 2)
    return log1p(x.where("ogt", large, x, less_one)) + x.where("ogt", large, math.log(2), 0)


def asinh(x: Real) -> Real:
    size = abs(x)
    less_one = size.fma(size / (size.fma(size, 1).sqrt() + 1), size)
    return _inverse_hyperbolic(size, less_one).with_sign_of(x)


def acosh(x: Real) -> Real:
    less_one = x - 1 + x.fma(x, -1).sqrt()
    return x.where("olt", 1, math.nan, _inverse_hyperbolic(x, less_one))


def atanh(x: Real) -> Real:
    return (log1p(abs(x) * 2 / (1 - abs(x))) * 0.5).with_sign_of(x)


def cbrt(x: Real) -> Real:
    """One of Newton's steps doubles the bits of the estimate."""
    estimate = exp2(log2(abs(x)) * (1 / 3)).with_sign_of(x)
    root = (x / (estimate * estimate) - estimate).fma(1 / 3, estimate)
    return (x + x).where("oeq", x, x, root)


def _long_log(x: Real) -> tuple[Real, Real]:
    """ln x as a sum of two, by ln(1 + f) = 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f)."""
    e, f = _split(x)
    s = f / (f + 2)
    s_low = s.fma(-f, s.fma(-2, f)) / (f + 2)
    square, square_low = s.times_exactly(s)
    cube, cube_low = square.times_exactly(s)
    cube_low = square_low.fma(s, (square * 3).fma(s_low, cube_low))
    two_thirds, two_thirds_low = pieces(Fraction(2, 3), x.element, 2)
    series = square.polynomial([two_thirds_low, *(2 / k for k in range(5, x.by_width(14, 26), 2))])
    term, low = cube.times_exactly(two_thirds)
    low = e.fma(_LN2_LOW, s_low.fma(2, cube.fma(series, cube_low.fma(two_thirds, low))))
    total, first_error = (s * 2).plus_exactly(term)
    total, second_error = (e * _LN2_HIGH).plus_exactly(total)
    return total.plus_exactly(low + (first_error + second_error))


def _power_of_size(x: Real, y: Real) -> Real:
    high, low = _long_log(abs(x))
    product, error = _with_log_limits(abs(x), high).times_exactly(y)
    power = exp_of_sum(product, abs(product).where("olt", x.bias, low.fma(y, error), 0))
    return y.where("oeq", 0, 1, abs(x).where("oeq", 1, 1, power))


def _fraction(x: Real) -> Real:
    return abs(x) - abs(x).apply(llvm.FFloorOp)


def power(x: Real, y: Real) -> Real:
    size = _power_of_size(x, y)
    signed = _fraction(y * 0.5).where("oeq", 0.5, size.with_sign_of(x), size)
    of_negative = x.where("oeq", -math.inf, signed, _fraction(y).where("ogt", 0, math.nan, signed))
    return x.where("olt", 0, y.where("uno", 0, y, of_negative), signed)


def whole_power(x: Real, n: Bits) -> Real:
    """In f64, since an f32 does not hold every exponent that matters."""
    size = _power_of_size(x.resized(f64), n.to_real(f64)).resized(x.element)
    return choose((n & 1).test("ne", 0), size.with_sign_of(x), size)
