"""The constants and polynomials of the elementary functions, worked out in decimal arithmetic."""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import count

from xdsl.dialects.builtin import AnyFloat

_PRECISE = Context(prec=60)
_NEGLIGIBLE = Decimal("1e-45")

TWO_OVER_PI_BITS = 1216
"""Enough to take whole turns out of the largest f64."""


def _scaled_arccot(n: int, one: int) -> int:
    total, power = 0, one // n
    for k in count():
        if not power:
            break
        total, power = total + (-1) ** k * (power // (2 * k + 1)), power // n**2
    return total


_ONE = 1 << TWO_OVER_PI_BITS + 64
PI = Fraction(16 * _scaled_arccot(5, _ONE) - 4 * _scaled_arccot(239, _ONE), _ONE)
"""By Machin's formula."""
LN2 = Fraction(Decimal(2).ln(_PRECISE))


def pieces(number: Fraction, type: AnyFloat, length: int) -> Iterator[float]:
    """Floats of the type whose sum is the number. Each is what those before it lack."""
    for _ in range(length):
        (piece,) = type.unpack(type.pack([float(number)]), 1)
        number -= Fraction(piece)
        yield piece


@cache
def fit(
    function: Callable[[Decimal], Decimal], low: float, high: float, degree: int
) -> Sequence[float]:
    """The polynomial that agrees with a function at Chebyshev's nodes, lowest power first."""
    angles = (math.pi * (k + 0.5) / (degree + 1) for k in range(degree + 1))
    nodes = [Decimal((low + high + (high - low) * math.cos(angle)) / 2) for angle in angles]
    with localcontext(_PRECISE):
        differences = [function(node) for node in nodes]
        for order in range(1, degree + 1):
            for k in range(degree, order - 1, -1):
                step = differences[k] - differences[k - 1]
                differences[k] = step / (nodes[k] - nodes[k - order])
        coefficients: list[Decimal] = []
        for node, difference in zip(nodes[::-1], differences[::-1], strict=True):
            pairs = zip([difference, *coefficients], [*coefficients, 0], strict=True)
            coefficients = [lower - node * same for lower, same in pairs]
    return [*map(float, coefficients)]


def series(ratio: Callable[[int], Decimal]) -> Decimal:
    """The sum whose first term is 1, and whose k-th is `ratio(k)` times the one before."""
    total = term = Decimal(1)
    for k in count(1):
        total += (term := term * ratio(k))
        if abs(term) < _NEGLIGIBLE:
            break
    return total


def root_of_pi() -> Decimal:
    return (Decimal(PI.numerator) / PI.denominator).sqrt()
