"""What an element is computed from, across the elementwise ops that lead to it.

Equal expressions are one object, however the program divides its work among generics, and in
whichever order it has their loops.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from xdsl.dialects import arith, cf, tensor
from xdsl.dialects.builtin import IndexType, TensorType, i1, i64
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from xgpu.analysis.linalg.generics import Generic, Point, is_scalar_arithmetic
from xgpu.analysis.linalg.inversion import point_for
from xgpu.analysis.linalg.numbers import folded, number_of, predicate_of
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.dialects.linalg import scalar_type, shape_of

_MOST_EXPRESSIONS = 400
"""No more producers are followed after that many. It keeps the time linear."""
_LARGEST_FACTOR = 2**24
"""In a subscript, which unlike an integer does not wrap around."""


@dataclass(frozen=True, eq=False)
class Expression:
    """Unless it is of a subclass, a value from outside the generics."""

    value: SSAValue
    """What stands for it in the first body that computes it."""
    point: Sequence[Subscript] = ()
    operands: Sequence[Expression] = ()
    name: str = field(default="", kw_only=True)
    """Of the op that computes it."""

    @property
    def type(self) -> Attribute:
        return self.value.type

    @cached_property
    def loops(self) -> frozenset[int]:
        """Those along which it varies."""
        own = (cast(int, x.key) for each in self.point for x in each.variables())
        return frozenset(own).union(*(each.loops for each in self.operands))

    @cached_property
    def tensors(self) -> frozenset[SSAValue]:
        """Those that it reads."""
        own = [self.value] * isinstance(self.value.type, TensorType)
        return frozenset(own).union(*(each.tensors for each in self.operands))

    @cached_property
    def number(self) -> float | None:
        return number_of(self.value)

    @cached_property
    def subscript(self) -> Subscript | None:
        """Of an integer that is an affine function of the loops."""
        number = self.number
        is_small = isinstance(number, int) and abs(number) < _LARGEST_FACTOR
        return Subscript({}, int(number or 0)) if is_small and self.type != i1 else None

    def walk(self) -> Iterator[Expression]:
        """Each once."""
        found, seen = list[Expression]([self]), set[Expression]([self])
        for each in found:  # The list grows as it is read.
            found += (new := [x for x in dict.fromkeys(each.operands) if x not in seen])
            seen.update(new)
        return iter(found)


class Element(Expression):
    """Of the tensor `value`, at `point`."""

    @property
    def type(self) -> Attribute:
        return scalar_type(self.value)


class Position(Expression):
    """The index `point[0]`."""

    @property
    def type(self) -> Attribute:
        return IndexType()

    @cached_property
    def subscript(self) -> Subscript | None:
        return self.point[0]

    @cached_property
    def number(self) -> float | None:
        return None if self.point[0].terms else self.point[0].constant


class Result(Expression):
    """Of an op. Its `operands` are for `used_by(op)`."""

    @property
    def op(self) -> Operation:
        return cast(OpResult, self.value).op

    @cached_property
    def number(self) -> float | None:
        subscripts = [
            each.subscript for each in self.operands if each.loops or each.number is not None
        ]
        if (
            isinstance(self.op, arith.CmpiOp)
            and self.loops
            and len(subscripts) == 2
            and all(subscripts)
        ):
            return _compared(predicate_of(self.op) or "", *cast(list[Subscript], subscripts))
        return None if self.op.regions else folded(self.op, [x.number for x in self.operands])

    @cached_property
    def subscript(self) -> Subscript | None:
        if self.number is not None or self.type not in (IndexType(), i64):
            return super().subscript
        match self.name, *(each.subscript for each in self.operands):
            case "arith.index_cast", Subscript() as x:
                return x
            case "arith.addi", Subscript() as x, Subscript() as y:
                return x + y
            case "arith.muli", Subscript() as x, Subscript() as y if not y.terms:
                is_small = all(
                    abs(n * y.constant) < _LARGEST_FACTOR for n in (*x.terms.values(), x.constant)
                )
                return x * y.constant if is_small else None
            case "arith.divui" | "arith.remui", Subscript() as x, Subscript() as y:
                if y.terms or y.constant <= 0 or x.least < 0:
                    return None
                return x // y.constant if self.name == "arith.divui" else x % y.constant
            case _:
                return None


def _compared(predicate: str, x: Subscript, y: Subscript) -> int | None:
    """The result, if it is the same for all values of the loops."""
    if predicate in ("eq", "ne") or (predicate[0] == "u" and min(x.least, y.least) < 0):
        return None
    margin = (y - x if predicate[1] == "l" else x - y) - (predicate[2] == "t")
    return 1 if margin.least >= 0 else 0 if margin.greatest < 0 else None


def used_by(op: Operation) -> list[SSAValue]:
    """Its operands, and what its regions take from outside."""
    if not op.regions:
        return list(op.operands)
    inner = {result for each in op.walk() for result in each.results}
    return [*dict.fromkeys(x for each in op.walk() for x in each.operands if x not in inner)]


class Tracer:
    def __init__(self, follows: Callable[[Generic, Point], bool]):
        """`follows` says whether to look into an elementwise op for its element at a point."""
        self._follows = follows
        self._known: dict[Hashable, Expression] = {}
        self.assertions: dict[tuple[Operation, tuple[Expression, ...]], None] = {}
        """The ops of the traced bodies that assert something, each with what it uses."""

    def trace(self, generic: Generic, point: Point, values: Sequence[SSAValue]) -> list[Expression]:
        """For values of its body that do not depend on an accumulator."""
        ops, used = generic.ops_behind(values)
        inputs = (each for each in generic.inputs if each.argument in used)
        known = {each.argument: self.element(each.value, each.at(point)) for each in inputs}
        for op in ops:
            if isinstance(op, IndexOp):
                position = point[op.dim.value.data]
                known[op.result] = self._shared(position, Position(op.result, [position]))
            else:
                operands = [known.get(each) or self._outer(each) for each in used_by(op)]
                known |= {each: self._result(each, operands) for each in op.results}
                holds = not op.regions and operands and operands[0].number
                if not holds and any(isinstance(each, cf.AssertOp) for each in op.walk()):
                    self.assertions[op, tuple(operands)] = None
        return [known.get(each) or self._outer(each) for each in values]

    def element(self, source: SSAValue, point: Point) -> Expression:
        if not isinstance(source.type, TensorType):
            return self._outer(source)
        if (key := (source, "at", *point)) not in self._known:
            producer = len(self._known) < _MOST_EXPRESSIONS and Generic.of(source.owner)
            if producer and producer.is_elementwise and self._follows(producer, point):
                place = cast(OpResult, source).index
                loops = point_for(producer, place, point)
                [self._known[key]] = self.trace(producer, loops, [producer.yields[place]])
            else:
                self._known[key] = Element(source, point)
        return self._known[key]

    def _outer(self, value: SSAValue) -> Expression:
        if isinstance(value, OpResult) and is_scalar_arithmetic(value.op) and not value.op.operands:
            return self._result(value, [])
        return self._shared(value, Expression(value))

    def _result(self, value: OpResult, operands: Sequence[Expression]) -> Expression:
        op = value.op
        if isinstance(op, arith.SelectOp) and (condition := operands[0].number) is not None:
            return operands[1 if condition else 2]
        if isinstance(op, tensor.ExtractOp):
            pairs = list(zip((x.subscript for x in operands[1:]), shape_of(op.tensor), strict=True))
            if all(x and size and x.least >= 0 and x.greatest < size for x, size in pairs):
                return self.element(op.tensor, [cast(Subscript, x) for x, _ in pairs])
        what = op if op.regions else op.name
        key = what, value.index, value.type, *op.properties.items(), *operands
        result = Result(value, (), operands, name=op.name)
        if result.loops and value.type == IndexType() and (position := result.subscript):
            return self._shared(position, Position(value, [position]))
        return self._shared(key, result)

    def _shared(self, key: Hashable, new: Expression) -> Expression:
        return self._known.setdefault(key, new)
