"""The arithmetic of subscripts, against plain integers."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.ir.affine import AffineExpr

from xgpu.analysis.linalg.subscripts import Subscript, delinearize, linearize

EXTENTS = 5, 4, 6
POINT = [Subscript.below(loop, extent) for loop, extent in enumerate(EXTENTS)]
DIVISORS = st.sampled_from([1, 2, 3, 4, 6, 8, 12, 24])


def combined(parts):
    return st.one_of(
        st.builds(lambda x, y: x + y, parts, parts),
        st.builds(lambda x, n: x * n, parts, DIVISORS | st.integers(-4, 0)),
        st.builds(lambda x, n: x + n, parts, st.integers(-9, 9)),
        st.builds(lambda x, n: x // n, parts, DIVISORS),
        st.builds(lambda x, n: x % n, parts, DIVISORS),
        st.builds(lambda x, n: x // n * n + x % n, parts, DIVISORS),
    )


@settings(max_examples=settings.default.max_examples * 5)
@given(st.recursive(st.builds(AffineExpr.dimension, st.integers(0, 2)), combined, max_leaves=8))
def test_simplifying_keeps_every_value(expr):
    subscript = Subscript.of(expr, POINT)
    simplified = subscript.to_affine()
    for point in product(*map(range, EXTENTS)):
        assert simplified.eval(point, ()) == (value := expr.eval(point, ()))
        assert subscript.least <= value <= subscript.greatest


@given(st.lists(st.integers(1, 7), max_size=3))
def test_a_reshape_and_its_inverse_cancel(sizes):
    digits = [Subscript.below(place, size) for place, size in enumerate([None, *sizes])]
    assert delinearize(linearize(digits, sizes), sizes) == digits
    assert linearize(delinearize(digits[0], sizes), sizes) == digits[0]
