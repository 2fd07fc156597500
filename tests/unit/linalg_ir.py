"""Writes the text of a linalg function op by op, and knows how exact each value is.

Most floats hold whole numbers that their type has exactly, so that no order of summing and no
wider type changes a result. For the others, `error` bounds how far two right programs may differ.
"""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import ml_dtypes
from tile_ir import BITS, DTYPES, listed

FP8 = {"f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz}
BITS, DTYPES = BITS | dict.fromkeys(FP8, 8), DTYPES | FP8
EXACT = {"f16": 2**11, "bf16": 2**8, "f32": 2**20, "f64": 2**45, **dict.fromkeys(FP8, 8)}
"""Whole numbers up to this are exact, and its inverse bounds the relative error of an op."""
SMALL = 4
"""The largest magnitude of an input, and of what `tamed` gives."""


def is_float(element):
    return element in EXACT


def capacity(element):
    return EXACT.get(element) or 2 ** (min(BITS[element], 46) - 1)


class Size(NamedTuple):
    number: int
    query: str | None = None
    """For a dynamic size, the op that gives it."""

    def __str__(self):
        return "?" if self.query else str(self.number)


@dataclass
class Range:
    """What bounds the magnitudes and their errors. The views of one buffer share it."""

    limit: float = SMALL
    error: float = 0

    def rounded(self, element, steps=1):
        if not is_float(element):
            return Range(min(self.limit, 2 ** (BITS[element] - 1)))
        is_exact = not self.error and self.limit <= EXACT[element]
        return self if is_exact else self.inexact(element, steps)

    def inexact(self, element, steps=1):
        least = 2.0**-14 if element == "f16" else 2.0**-100
        return Range(self.limit, self.error + 2 * steps * max(self.limit, least) / EXACT[element])

    def __add__(self, other):
        return Range(self.limit + other.limit, self.error + other.error)

    def __mul__(self, other):
        error = self.error * other.limit + other.error * self.limit + self.error * other.error
        return Range(self.limit * other.limit, error)

    def __or__(self, other):
        return Range(max(self.limit, other.limit), max(self.error, other.error))


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    element: str
    range: Range
    shape: tuple[Size, ...] | None = None
    """None for a scalar."""
    kind: str = "tensor"
    layout: str = ""

    @property
    def type(self):
        if self.shape is None:
            return self.element
        return f"{self.kind}<{'x'.join(map(str, [*self.shape, self.element]))}{self.layout}>"

    @property
    def numbers(self):
        return tuple(size.number for size in self.shape)

    @property
    def rank(self):
        return len(self.shape)

    def __str__(self):
        return self.name


def typed(values):
    return f"{listed(values)} : {listed(value.type for value in values)}"


def affine_map(rank, results):
    """A number among the results is a loop."""
    indices = listed(f"d{each}" if isinstance(each, int) else each for each in results)
    return f"affine_map<({listed(f'd{loop}' for loop in range(rank))}) -> ({indices})>"


class Writer:
    def __init__(self):
        self.lines, self.visible, self.named, self._numbers, self._depth = [], [], {}, count(), 1

    def line(self, text):
        self.lines.append("  " * self._depth + text)

    def value(self, element, range, shape=None, kind="tensor", layout=""):
        """A new name, which its dynamic sizes are then asked of."""
        value = Value(f"%v{next(self._numbers)}", element, range, shape, kind, layout)
        if shape is not None:
            queries = (f"{kind}.dim {value}, %c{dim} : {value.type}" for dim in count())
            sizes = (
                Size(n, query and new) for (n, query), new in zip(shape, queries, strict=False)
            )
            value = replace(value, shape=tuple(sizes))
        self.named[value.name] = value
        return value

    def op(self, text, *description):
        """`$` in the text is the result's type."""
        value = self.value(*description)
        self.line(f"{value} = {text.replace('$', value.type)}")
        return value

    @contextmanager
    def region(self, opening, closing="}"):
        self.line(opening)
        visible, self._depth = len(self.visible), self._depth + 1
        yield
        self._depth -= 1
        del self.visible[visible:]
        self.line(closing)

    @contextmanager
    def aside(self):
        """Collects the lines of a region whose first line is not known yet."""
        outer, self.lines, visible = self.lines, [], len(self.visible)
        self._depth += 1
        yield self.lines
        self._depth -= 1
        self.lines = outer
        del self.visible[visible:]

    # Scalars

    def constant(self, number, element):
        text = (
            f"{float(number)}" if is_float(element) else number & 1 if element == "i1" else number
        )
        return self.op(f"arith.constant {text} : $", element, Range(abs(number)))

    def index(self, text, limit=0):
        return self.op(text, "index", Range(limit))

    def size(self, size):
        """As an entry of a list of static and dynamic ones."""
        return self.index(size.query) if size.query else size.number

    def size_value(self, size):
        return self.size(size) if size.query else self.constant(size.number, "index")

    def derived(self, expression, number, *sizes):
        """The size that an affine expression of others, `s0` and on, gives."""
        if not any(size.query for size in sizes):
            return Size(number)
        symbols = listed(f"s{n}" for n in range(len(sizes)))
        operands = listed(map(self.size_value, sizes))
        return Size(
            number, f"affine.apply affine_map<()[{symbols}] -> ({expression})>()[{operands}]"
        )

    def tamed(self, x):
        """An exact scalar, made small in a way that every digit of it affects."""
        if x.range.limit <= SMALL:
            return x
        op = "remf" if is_float(x.element) else "remsi"
        divisor = self.constant(SMALL + 1, x.element)
        return self.op(f"arith.{op} {x}, {divisor} : $", x.element, Range())

    def cast(self, x, element):
        """A value that is not exact may only become another float."""
        if x.element == element:
            return x
        if element == "i1":
            op = "cmpf ogt" if is_float(x.element) else "cmpi sgt"
            return self.op(
                f"arith.{op}, {x}, {self.constant(0, x.element)} : {x.type}", "i1", Range(1)
            )
        if not x.range.error and x.range.limit >= capacity(element):
            x = self.tamed(x)
        kinds, widens = (is_float(x.element), is_float(element)), BITS[element] > BITS[x.element]
        if "index" in (x.element, element):
            if any(kinds) or x.element == "i1":
                return self.cast(self.cast(x, "i64"), element)
            op = "index_cast"
        elif all(kinds) and BITS[element] == BITS[x.element]:
            return self.cast(self.cast(x, "f32"), element)
        else:
            sign = "u" if x.element == "i1" else "s"
            op = {
                (True, True): "extf" if widens else "truncf",
                (True, False): "fptosi",
                (False, True): f"{sign}itofp",
                (False, False): f"ext{sign}i" if widens else "trunci",
            }[kinds]
        return self.op(f"arith.{op} {x} : {x.type} to $", element, x.range.rounded(element))

    def combined(self, kind, x, y):
        """By `add`, `sub`, `mul`, `max` or `min`."""
        op = arith_op(kind, x.element)
        if is_float(x.element) and joined(kind, x.range, y.range).limit > EXACT[x.element]:
            x, y = (each if each.range.error else self.tamed(each) for each in (x, y))
        return self.op(
            f"{op} {x}, {y} : $", x.element, joined(kind, x.range, y.range).rounded(x.element)
        )


def arith_op(kind, element):
    if kind in ("max", "min"):
        return f"arith.{kind}{'imumf' if is_float(element) else 'si'}"
    return f"arith.{kind}{'f' if is_float(element) else 'i'}"


def joined(kind, x, y):
    return x * y if kind == "mul" else x + y if kind in ("add", "sub") else x | y
