"""Builds traced expressions into the body of a new generic."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.linalg.expressions import Element, Expression, Position, Result, used_by
from xgpu.analysis.linalg.generics import Point
from xgpu.analysis.linalg.inversion import substituted
from xgpu.dialects.arith import ExtFOp, TruncFOp
from xgpu.transforms.linalg.builder import GenericBuilder


class Emitter:
    def __init__(
        self,
        b: GenericBuilder,
        point: Point,
        given: Callable[[Expression], SSAValue | None] = lambda _: None,
    ):
        """`point` has a value for each loop of the expressions. `given` may replace any of them."""
        self.b, self.point, self._given = b, point, given
        self._known: dict[Expression, SSAValue] = {}

    def __call__(self, expression: Expression) -> SSAValue:
        if expression not in self._known:
            self._known[expression] = self._given(expression) or self._built(expression)
        return self._known[expression]

    def copy(self, op: Operation, operands: Sequence[Expression]) -> dict[SSAValue, SSAValue]:
        """Gives the new value for each of its results."""
        pairs = zip(used_by(op), map(self, operands), strict=True)
        self.b.copy([op], known := {old: new for old, new in pairs if old is not new})
        return known

    def _built(self, expression: Expression) -> SSAValue:
        point = substituted(expression.point, self.point)
        if isinstance(expression, Element):
            return self.b.read(expression.value, point)
        if isinstance(expression, Position):
            return self.b.index(point[0])
        if not isinstance(expression, Result):
            return expression.value
        return self.copy(expression.op, expression.operands)[expression.value]


def as_float(b: GenericBuilder, value: SSAValue, type: Attribute) -> SSAValue:
    """Rounded or extended. One of the two types must hold all values of the other."""
    if value.type == type:
        return value
    is_wider = cast(AnyFloat, type).bitwidth > cast(AnyFloat, value.type).bitwidth
    return b.add((ExtFOp if is_wider else TruncFOp)(value, type))


def float_constant(b: GenericBuilder, number: float, type: Attribute) -> SSAValue:
    return b.add(arith.ConstantOp(FloatAttr(number, cast(AnyFloat, type))))
