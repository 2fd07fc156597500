"""Undoes the subscripts that reshapes and transposes give."""

from collections.abc import Sequence
from typing import cast

from xgpu.analysis.linalg.generics import Generic, Point
from xgpu.analysis.linalg.subscripts import Subscript, Term, Variable


def substituted(subscripts: Point, point: Point) -> list[Subscript]:
    """With these values for their loops."""
    return [each.substituted(lambda x: point[cast(int, x.key)]) for each in subscripts]


def point_for(generic: Generic, output: int, element: Point) -> list[Subscript]:
    """The point of its loops at which an op makes that element. Its reductions are at 0."""
    loops = cast(list[int | None], generic.loops_along(generic.outputs[output]))
    positions = dict(zip(loops, element, strict=True))
    return [positions.get(loop, Subscript({})) for loop in range(len(generic.extents))]


def inverse(subscripts: Point, loops: Point, values: Point) -> list[Subscript] | None:
    """Where in the loops the subscripts have these values. A loop that they lack is at 0."""
    point = [Subscript({})] * len(loops)
    for subscript, value in zip(subscripts, values, strict=True):
        rest = value - subscript.constant
        for term, factor in sorted(subscript.terms.items(), key=lambda pair: -pair[1]):
            if factor < 0 or (digit := digit_of(term)) is None:
                return None
            loop, weight = digit
            point[loop] += rest // factor * weight
            rest %= factor
    pairs = zip(point, loops, strict=True)
    is_inside = all(x.least >= 0 and x.greatest <= loop.greatest for x, loop in pairs)
    return point if is_inside and substituted(subscripts, point) == list(values) else None


def digit_of(term: Term) -> tuple[int, int] | None:
    """The loop that it is a digit of, and by how much one step of it moves that loop."""
    if isinstance(term, Variable):
        return cast(int, term.key), 1
    inner: Sequence[Term] = list(term.dividend.terms)
    if term.dividend != Subscript({inner[0]: 1}) or (digit := digit_of(inner[0])) is None:
        return None
    return digit if term.is_remainder else (digit[0], digit[1] * term.divisor)
