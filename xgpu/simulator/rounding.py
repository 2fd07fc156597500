"""Results that are rounded once, where NumPy would round twice.

A number that is first rounded to an odd neighbour, with two or more bits to spare, then rounds to
what it would have rounded to at once.
"""

import math
from fractions import Fraction

import numpy as np

from xgpu.simulator.values import Array

_SPLITTER = 2.0**27 + 1
_MODERATE = 2.0**400
"""Between this and its inverse, no step of an f64 `fma` overflows or underflows."""


def _to_odd(nearest: Array, error: Array) -> Array:
    """Rounds `nearest + error` to odd. An error that is NaN counts as none."""
    bits, is_inexact = nearest.view(f"i{nearest.itemsize}"), np.abs(error) > 0
    is_beyond = is_inexact & (np.signbit(error) != np.signbit(nearest))
    return (bits - is_beyond | is_inexact).view(nearest.dtype)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its error."""
    total = a + b
    added = total - a
    return total, (a - (total - added)) + (b - added)


def odd_f32(x: Array) -> Array:
    """Integers or f64s, rounded to odd."""
    if x.dtype.kind in "iu" and x.itemsize == 8:
        low = x & 0xFFFFFFFF
        x = _to_odd(*_two_sum((x - low).astype(np.float64), low.astype(np.float64)))
    nearest = x.astype(np.float32)
    return np.asarray(_to_odd(nearest, x.astype(np.float64, copy=False) - nearest))


def narrow_fma(a: Array, b: Array, c: Array) -> Array:
    """For f64s that hold narrower floats, whose product is exact. It rounds to odd."""
    total, error = _two_sum(a * b, c)
    return _to_odd(total, error) if error.any() else total


def fma(a: Array, b: Array, c: Array) -> Array:
    """For any f64s, by Dekker's exact product and Boldo and Melquiond's sum of three."""
    a, b, c = np.broadcast_arrays(a, b, c)
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    rest = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _two_sum(product, c)
    correction = _to_odd(*_two_sum(error, rest))
    result = np.where(correction == 0, total, total + correction)
    sizes = np.abs([a, b, c])
    extreme = ~((sizes < _MODERATE) & ((sizes > 1 / _MODERATE) | (sizes == 0))).all(axis=0)
    result[extreme] = [*map(_slow_fma, a[extreme], b[extreme], c[extreme])]
    return result


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high


def _slow_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
