"""Builds the body of a kernel: index arithmetic as Python operators, and structured control flow.

Arithmetic on plain integers stays in Python. The rest is computed once, outside every loop and
branch that it does not depend on.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from math import gcd
from typing import TypeVar, cast

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import (
    AnyDenseElement,
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    VectorType,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.dialects import gpu, vector
from xgpu.dialects.scf import ForOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.splats import dense_attr

_OpT = TypeVar("_OpT", bound=Operation)
_MAX_KNOWN_CONSTANTS = 128
"""A builder reuses no more of those that are there, so that making one is cheap."""
_NO_SIGNED_WRAP = arith.IntegerOverflowAttr([arith.IntegerOverflowFlag.NSW])


@dataclass(frozen=True)
class Index:
    """`base + offset`. The constant is added last, where it can become an immediate offset.

    What is divided must not be negative.
    """

    builder: KernelBuilder
    base: SSAValue
    offset: int = 0

    def __add__(self, other: Number) -> Index:
        if isinstance(other, int):
            return Index(self.builder, self.base, self.offset + other)
        total = self.builder.pure(add_indices, self.base, other.base)
        return Index(self.builder, total, self.offset + other.offset)

    def __sub__(self, other: Number) -> Index:
        return self + -other if isinstance(other, int) else self._with(arith.SubiOp, self, other)

    def __rsub__(self, other: int) -> Index:
        return self._with(arith.SubiOp, other, self)

    def __mul__(self, other: Number) -> Number:
        if not isinstance(other, int):
            return self._with(multiply_indices, self, other)
        if other in (0, 1):
            return self if other else 0
        return self._with(multiply_indices, self.base, other) + self.offset * other

    def __floordiv__(self, other: Number) -> Index:
        return self if other == 1 else self._with(arith.DivUIOp, self, other)

    def __mod__(self, other: Number) -> Number:
        return 0 if other == 1 else self._with(arith.RemUIOp, self, other)

    def __rfloordiv__(self, other: int) -> Index:
        return self._with(arith.DivUIOp, other, self)

    def __rmod__(self, other: int) -> Index:
        return self._with(arith.RemUIOp, other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def _with(self, make: _Make, *operands: Number | SSAValue) -> Index:
        return Index(self.builder, self.builder.pure(make, *operands))


Number = Index | int
_Make = Callable[..., Operation]


def add_indices(x: SSAValue, y: SSAValue) -> Operation:
    return arith.AddiOp(x, y, overflow=_NO_SIGNED_WRAP)


def multiply_indices(x: SSAValue, y: SSAValue) -> Operation:
    return arith.MuliOp(x, y, overflow=_NO_SIGNED_WRAP)


def _less(x: SSAValue, y: SSAValue) -> Operation:
    return arith.CmpiOp(x, y, "slt")


def _equal(x: SSAValue, y: SSAValue) -> Operation:
    return arith.CmpiOp(x, y, "eq")


def ceil_div(number: Number, divisor: Number) -> Number:
    return (number + (divisor - 1)) // divisor


def vector_type(element: Attribute, *shape: int) -> VectorType[AnyDenseElement]:
    return VectorType(cast(AnyDenseElement, element), shape)


@dataclass
class _Scope:
    point: InsertPoint
    computed: dict[tuple[object, ...], SSAValue] = field(default_factory=dict)


class KernelBuilder:
    def __init__(self, entry: Block, point: InsertPoint | None = None):
        """Constants join those at the start of `entry`. Ops go to `point`, or to its end."""
        self._entry = entry
        self._scopes = [_Scope(point or InsertPoint.at_end(entry))]
        self._constants: dict[Attribute, SSAValue] = {}
        self._last_constant: Operation | None = None
        for op in islice(entry.ops, _MAX_KNOWN_CONSTANTS):
            if not isinstance(op, arith.ConstantOp):
                break
            self._constants[op.value], self._last_constant = op.result, op

    def add(self, op: _OpT) -> _OpT:
        Rewriter.insert_op(op, self._scopes[-1].point)
        return op

    def constant(self, value: Attribute) -> SSAValue:
        if value not in self._constants:
            op = arith.ConstantOp(cast(IntegerAttr, value))
            last = self._last_constant
            point = InsertPoint.after(last) if last else InsertPoint.at_start(self._entry)
            Rewriter.insert_op(op, point)
            self._constants[value], self._last_constant = op.result, op
        return self._constants[value]

    def zeros(self, element: Attribute, *shape: int) -> SSAValue:
        type = vector_type(element, *shape)
        return self.constant(dense_attr(type, bytes(type.element_type.compile_time_size)))

    def zero(self, element: Attribute) -> SSAValue:
        if isinstance(element, IntegerType):
            return self.constant(IntegerAttr(0, element))
        return self.constant(FloatAttr(0.0, cast(AnyFloat, element)))

    def number(self, value: SSAValue) -> Number:
        constant = integer_constant(value)
        return Index(self, value) if constant is None else constant

    def value(self, number: Number | SSAValue) -> SSAValue:
        if isinstance(number, int):
            return self.constant(IntegerAttr(number, IndexType()))
        if isinstance(number, Index):
            return (
                self.pure(add_indices, number.base, number.offset) if number.offset else number.base
            )
        return number

    def values(self, numbers: Sequence[Number | SSAValue]) -> list[SSAValue]:
        return [self.value(number) for number in numbers]

    def pure(self, make: _Make, *operands: Number | SSAValue) -> SSAValue:
        """The result of an op without effects, in the outermost block that has its operands."""
        values = self.values(operands)
        blocks = {v.owner if isinstance(v.owner, Block) else v.owner.parent for v in values}
        inner = [scope for scope in self._scopes if scope.point.block in blocks]
        scope, key = inner[-1] if inner else self._scopes[0], (make, *values)
        if key not in scope.computed:
            Rewriter.insert_op(op := make(*values), scope.point)
            scope.computed[key] = op.results[0]
        return scope.computed[key]

    def shared(self, op: Operation) -> Sequence[SSAValue]:
        """The results of an op without effects, or of an equal one that comes before."""
        key = op.name, *op.operands, *op.properties.items(), *op.result_types
        for scope in self._scopes:
            if key in scope.computed:
                op.drop_all_references()
                return cast(Operation, scope.computed[key].owner).results
        self._scopes[-1].computed[key] = self.add(op).results[0]
        return op.results

    def outermost(self) -> Builder:
        """It puts ops before all the loops and branches that are being built."""
        return Builder(self._scopes[0].point)

    def minimum(self, x: Number, y: Number) -> Number:
        if isinstance(x, int) and isinstance(y, int):
            return min(x, y)
        return Index(self, self.pure(arith.MinSIOp, x, y))

    def less(self, x: Number, y: Number) -> SSAValue:
        return self.pure(_less, x, y)

    def equal(self, x: Number, y: Number) -> SSAValue:
        return self.pure(_equal, x, y)

    def select(self, condition: SSAValue, x: Number, y: Number) -> Number:
        return x if x == y else Index(self, self.pure(arith.SelectOp, condition, x, y))

    def all_of(self, conditions: Sequence[SSAValue]) -> SSAValue | None:
        """None where there is no condition."""
        result = None
        for condition in conditions:
            result = condition if result is None else self.pure(arith.AndIOp, result, condition)
        return result

    def repeated(self, value: SSAValue, dim: int, times: int) -> SSAValue:
        """With each element so many times along a dimension. `repetition_of` finds it again."""
        if times == 1:
            return value
        type = cast(VectorType, value.type)
        *head, size = type.get_shape()[: dim + 1]

        def with_sides(*sides: int) -> VectorType[AnyDenseElement]:
            return vector_type(type.element_type, *head, *sides, *type.get_shape()[dim + 1 :])

        (value,) = self.shared(vector.ShapeCastOp(value, with_sides(size, 1)))
        (value,) = self.shared(vector.BroadcastOp(value, with_sides(size, times)))
        return self.shared(vector.ShapeCastOp(value, with_sides(size * times)))[0]

    def load(
        self, buffer: SSAValue, indices: Sequence[Number], type: VectorType, alignment: int
    ) -> SSAValue:
        op = vector.LoadOp(buffer, self.values(indices), type)
        op.properties["alignment"] = IntegerAttr(gcd(alignment, 16), i64)
        return self.add(op).result

    def store(
        self, value: SSAValue, buffer: SSAValue, indices: Sequence[Number], alignment: int
    ) -> None:
        op = vector.StoreOp(value, buffer, self.values(indices))
        op.properties["alignment"] = IntegerAttr(gcd(alignment, 16), i64)
        self.add(op)

    def barrier(self) -> None:
        self.add(gpu.BarrierOp())

    def loop(
        self,
        start: Number,
        stop: Number,
        step: Number,
        body: Callable[..., Sequence[Number | SSAValue] | None],
        carried: Sequence[Number | SSAValue] = (),
        attributes: dict[str, Attribute] | None = None,
    ) -> Sequence[SSAValue]:
        """`body` takes the index and the carried values, and returns their next values."""
        values = self.values(carried)
        match start, stop, step:
            case int(first), int(end), int(stride) if first + stride >= end:
                return self.values(body(first, *values) or ()) if first < end else values
            case _:
                bounds = self.values([start, stop, step])
        block = Block(arg_types=[IndexType(), *(value.type for value in values)])
        with self._inside(block):
            self.add(
                scf.YieldOp(*self.values(body(Index(self, block.args[0]), *block.args[1:]) or ()))
            )
        op = self.add(ForOp(bounds[0], bounds[1], bounds[2], values, block))
        op.attributes |= attributes or {}
        return op.results

    def branch(
        self,
        condition: SSAValue,
        then: Callable[[], Sequence[SSAValue] | None],
        otherwise: Callable[[], Sequence[SSAValue] | None],
    ) -> Sequence[SSAValue]:
        regions: list[Region] = []
        results: Sequence[SSAValue] = ()
        for build in (then, otherwise):
            with self._inside(block := Block()):
                self.add(scf.YieldOp(*(results := build() or ())))
            regions.append(Region(block))
        types = [result.type for result in results]
        return self.add(scf.IfOp(condition, types, regions[0], regions[1])).results

    @contextmanager
    def only_if(self, condition: SSAValue | None) -> Generator[None]:
        if condition is None:
            yield
            return
        with self._inside(block := Block()):
            yield
            self.add(scf.YieldOp())
        self.add(scf.IfOp(condition, [], Region(block)))

    @contextmanager
    def _inside(self, block: Block) -> Generator[None]:
        self._scopes.append(_Scope(InsertPoint.at_end(block)))
        yield
        self._scopes.pop()
