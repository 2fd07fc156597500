"""Writes the text of a tile kernel op by op, and knows how large each float can get.

Floats hold whole numbers that their type has exactly, so no order of summing changes a result.
"""

from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from ml_dtypes import bfloat16

EXACT = {"f16": 2**11, "bf16": 2**8, "f32": 2**24, "f64": 2**24}
BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
BITS |= {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
DTYPES = {name: f"{'float' if name in EXACT else 'int'}{bits}" for name, bits in BITS.items()}
DTYPES |= {"i1": bool, "bf16": bfloat16}


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...] | None
    """None for a scalar."""
    element: str
    bound: int = 0
    """Of a float's magnitude. Integers wrap, and need none."""

    @property
    def type(self):
        return type_of(self.shape, self.element)

    def __str__(self):
        return self.name


def type_of(shape, element, kind="vector"):
    return element if shape is None else f"{kind}<{'x'.join(map(str, [*shape, element]))}>"


def listed(items):
    return ", ".join(map(str, items))


def affine_map(rank, results):
    dims = listed(f"d{dim}" for dim in range(rank))
    return f"affine_map<({dims}) -> ({listed(0 if x is None else f'd{x}' for x in results)})>"


class Writer:
    def __init__(self):
        self.lines, self.scopes, self._numbers = [], [[]], count()

    @property
    def visible(self):
        return [value for scope in self.scopes for value in scope]

    def name(self):
        return f"%v{next(self._numbers)}"

    def line(self, text):
        self.lines.append("  " * (len(self.scopes) + 1) + text)

    def op(self, text, shape, element, bound=0):
        """`$` in the text is the result's type."""
        value = Value(self.name(), shape and tuple(shape), element, bound)
        self.line(f"{value} = {text.replace('$', value.type)}")
        self.scopes[-1].append(value)
        return value

    @contextmanager
    def region(self, opening, arguments=(), closing="}"):
        self.line(opening)
        self.scopes.append(list(arguments))
        yield
        self.scopes.pop()
        if closing:
            self.line(closing)

    def constant(self, number, shape=None, element="index"):
        text = literal(number, element)
        text = f"dense<{text}> : $" if shape is not None else text + " : $" * (element != "i1")
        return self.op(f"arith.constant {text}", shape, element, abs(number))

    def arith(self, name, *operands, bound=0):
        first = operands[0]
        return self.op(f"{name} {listed(operands)} : $", first.shape, first.element, bound)

    def convert(self, name, value, shape=None, element=None, bound=None, between=""):
        """An op that is spelt `name %value : from to type`."""
        text = f"{name} {value}{between} : {value.type} to $"
        shape, bound = value.shape if shape is None else shape, bound or value.bound
        return self.op(text, shape, element or value.element, bound)

    def compare(self, predicate, a, b):
        name = "arith.cmpf" if a.element in EXACT else "arith.cmpi"
        return self.op(f"{name} {predicate}, {a}, {b} : {a.type}", a.shape, "i1")

    def transpose(self, value, order):
        if list(order) == sorted(order):
            return value
        shape = [value.shape[dim] for dim in order]
        return self.convert("vector.transpose", value, shape, between=f", {list(order)}")

    def spread(self, value, dims, shape):
        """A vector of the shape, in which the value's own dimensions are `dims`."""
        order = [*(dim for dim in range(len(shape)) if dim not in dims), *dims]
        wide = self.convert("vector.broadcast", value, [shape[dim] for dim in order])
        return self.transpose(wide, [order.index(dim) for dim in range(len(shape))])

    def within(self, value, bound):
        """A remainder keeps more of a wrong value than a clamp would."""
        if value.element not in EXACT or value.bound <= bound:
            return value
        return self._to_float(
            self.convert("arith.fptosi", value, element="i32"), value.element, bound
        )

    def _to_float(self, value, element, bound):
        rest = self.arith("arith.remsi", value, self.constant(bound + 1, value.shape, "i32"))
        return self.convert("arith.sitofp", rest, element=element, bound=bound)

    def cast(self, value, element, unsigned=False):
        source = value.element
        if source == element:
            return value
        if source in EXACT and element in EXACT:
            value = self.within(value, EXACT[element] - 2)
            if BITS[source] == BITS[element]:
                return self.cast(self.cast(value, "f32"), element)
            name = "extf" if BITS[source] < BITS[element] else "truncf"
        elif source in EXACT:
            return self.cast(self.convert("arith.fptosi", value, element="i32"), element)
        elif element in EXACT:
            return self._to_float(self.cast(value, "i32", unsigned), element, 4)
        elif "index" in (source, element):
            name = "index_castui" if unsigned else "index_cast"
        else:
            name = "trunci" if BITS[source] > BITS[element] else "extui" if unsigned else "extsi"
        return self.convert(f"arith.{name}", value, element=element)


def literal(number, element):
    if element == "i1":
        return "true" if number % 2 else "false"
    return f"{number}.0" if element in EXACT else str(number)
