"""The trigonometric functions and their inverses.

An angle is first reduced to a number of quarter turns, and a rest of at most an eighth of a turn.
"""

import math
from decimal import Decimal

from xdsl.dialects.builtin import f64

from xgpu.conversions.to_llvm.elementary.fits import PI, TWO_OVER_PI_BITS, fit, pieces, series
from xgpu.conversions.to_llvm.elementary.numbers import Bits, Real, choose

MODERATE_ANGLE = 2.0**16


def reduce_moderate(x: Real) -> tuple[Bits, Real]:
    """By Cody and Waite's method."""
    quarters, rest = (x * (2 / math.pi)).rounded(), x
    for piece in pieces(PI / 2, x.element, 3):
        rest = quarters.fma(-piece, rest)
    return quarters.clamped(MODERATE_ANGLE).to_integer(), x.where("oeq", 0, x, rest)


def reduce_large(x: Real) -> tuple[Bits, Real]:
    """By Payne and Hanek's method: only 192 bits of 2 / pi give more than whole turns or dust."""
    wide = x.resized(f64)
    bits = abs(wide).bits()
    significand = bits & 2**52 - 1 | 2**52
    # Two of the bits lie before the point of the product, and a word of zeros before the table.
    high, middle, low = _bits_of_two_over_pi((bits >> 52) - (1023 + 52 + 2 - 64), x.bias)
    fraction = significand * middle + (carried := _high_product(significand, low))
    turns = significand * high + _high_product(significand, middle)
    turns = turns + fraction.where("ult", carried, 1, 0)
    lead, trail = (
        (turns << 2 | fraction >> 62).to_real(f64),
        (fraction << 2).to_real(f64, signed=False),
    )
    rest = trail.fma(2.0**-64, lead) * (math.pi / 2**65)
    quarters, sign = turns + 2**61 >> 62, wide.like(1).with_sign_of(wide)
    rest = abs(wide).where("olt", math.inf, rest * sign, math.nan)
    return (quarters * sign.to_integer()).resized(x.width), rest.resized(x.element)


def _bits_of_two_over_pi(start: Bits, largest_exponent: int) -> list[Bits]:
    """Three words from a bit on. Selects pick them, so that there is no table in memory."""
    table = int(2 / PI * 2**TWO_OVER_PI_BITS)
    words = [start.like(table >> at & 2**64 - 1) for at in range(TWO_OVER_PI_BITS, -1, -64)]
    for power in reversed(range(((largest_exponent + 10) // 64).bit_length())):
        skip, wanted = 2**power, (start & 64 << power).test("ne", 0)
        later = [*words[skip:], *[words[-1]] * skip]
        words = [choose(wanted, later[k], words[k]) for k in range(skip + 3)]
    shift = start & 63
    return [words[k] << shift | words[k + 1] >> 1 >> shift.like(63) - shift for k in range(3)]


def _high_product(x: Bits, y: Bits) -> Bits:
    """The upper 64 bits."""
    (x_high, x_low), (y_high, y_low) = ((each >> 32, each & 2**32 - 1) for each in (x, y))
    first = x_high * y_low + (x_low * y_low >> 32)
    second = x_low * y_high + (first & 2**32 - 1)
    return x_high * y_high + (first >> 32) + (second >> 32)


def _small_sine_and_cosine(r: Real) -> tuple[Real, Real]:
    square, terms = r * r, range(1, r.by_width(6, 9))
    sine = square.polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in terms])
    cosine = square.polynomial([1, *((-1) ** k / math.factorial(2 * k) for k in terms)])
    return (r * square).fma(sine, r).with_sign_of(r), cosine


def sin(quarters: Bits, rest: Real) -> Real:
    sine, cosine = _small_sine_and_cosine(rest)
    size = choose((quarters & 1).test("ne", 0), cosine, sine)
    return choose((quarters & 2).test("ne", 0), -size, size)


def cos(quarters: Bits, rest: Real) -> Real:
    return sin(quarters + 1, rest)


def tan(quarters: Bits, rest: Real) -> Real:
    (sine, cosine), is_odd = _small_sine_and_cosine(rest), (quarters & 1).test("ne", 0)
    return choose(is_odd, -cosine, sine) / choose(is_odd, sine, cosine)


def _atan_excess(square: Decimal) -> Decimal:
    """(atan(q) / q - 1) / q^2, by Euler's series."""
    ratio = series(lambda k: 2 * k * square / ((2 * k + 1) * (1 + square))) / (1 + square)
    return (ratio - 1) / square


def atan2(y: Real, x: Real) -> Real:
    is_steep = abs(y).test("ogt", abs(x))
    low, high = choose(is_steep, abs(x), abs(y)), choose(is_steep, abs(y), abs(x))
    slope = low.where("oeq", high, high.where("oeq", 0, 0, 1), low / high)
    square = slope * slope
    angle = (slope * square).fma(
        square.polynomial(fit(_atan_excess, 0, 1, x.by_width(8, 20))), slope
    )
    angle = choose(is_steep, math.pi / 2 - angle, angle)
    return choose(x.bits().test("slt", 0), math.pi - angle, angle).with_sign_of(y)


def atan(x: Real) -> Real:
    return atan2(x, x.like(1))


def asin(x: Real) -> Real:
    return atan2(x, x.fma(-x, 1).sqrt())


def acos(x: Real) -> Real:
    return atan2(x.fma(-x, 1).sqrt(), x)
