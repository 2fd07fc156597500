"""Gives the results of the source's reductions, from the sums of the normal form.

Each is a sum times the source's own expression for the largest logit, as `Softmax` explains.
"""

import math
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.attention_matching import Match, Statistic
from xgpu.analysis.linalg.expressions import Expression, Result
from xgpu.analysis.linalg.generics import Generic, Point
from xgpu.analysis.linalg.inversion import inverse, point_for
from xgpu.analysis.linalg.products import start_of
from xgpu.analysis.linalg.softmax import CASTS
from xgpu.dialects.arith import CmpfOp, CmpiOp, SelectOp
from xgpu.dialects.linalg import scalar_type, shape_of
from xgpu.transforms.combining import combining_op, identity_of
from xgpu.transforms.linalg.attention.building import Sums
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.emitting import Emitter, as_float, float_constant
from xgpu.transforms.linalg.sizes import Size, Sizes
from xgpu.xdsl_extras.constants import wrapped_integer


def finished(host: Builder, match: Match, sums: Sums, sizes: Sizes) -> dict[SSAValue, SSAValue]:
    """What replaces each result."""

    def begun(old: Generic) -> tuple[GenericBuilder, Point]:
        b = GenericBuilder(host, sizes.all(old.op.results[0]))
        return b, point_for(old, 0, b.point)

    results: dict[SSAValue, SSAValue] = {}
    for old, each in match.statistics.items():
        b, own = begun(each.generic)
        point = cast(Point, inverse(each.loops, match.output.point, own))
        results[old] = b.result(_Row(b, point, match, sums).statistic(each), old.type)
    [old], (b, point) = match.output.op.results, begun(match.output)
    value = _Row(b, point, match, sums).output(sizes.extents(match.output)[match.key])
    return results | {old: b.result(value, old.type)}


class _Row:
    def __init__(self, b: GenericBuilder, point: Point, match: Match, sums: Sums):
        self._b, self._match, self._sums = b, match, sums
        self._place = [point[loop] for loop in (*sums.rows, match.column)]
        self._wide = scalar_type(sums.output)
        self._emit = Emitter(b, point, self._if_statistic)

    def statistic(self, statistic: Statistic) -> SSAValue:
        b, kind, type = self._b, statistic.kind, statistic.term.type
        value = self._at_maximum(statistic.term)
        if kind is Kind.ADD:
            value = b.add(arith.MulfOp(self._read(self._sums.total), value))
        start = cast(float, start_of(statistic.generic))
        if isinstance(type, AnyFloat):
            value, first = as_float(b, value, type), float_constant(b, start, type)
        else:
            first = b.add(arith.ConstantOp(wrapped_integer(int(start), type)))
        is_neutral = start in (-math.inf, identity_of(kind, type).value.data)
        return value if is_neutral else b.add(combining_op(kind, first, value))

    def output(self, keys: Size) -> SSAValue:
        b, weight = self._b, self._match.weight
        factor, zero = self._at_maximum(weight), float_constant(b, 0, self._wide)
        if not isinstance(keys, int):
            factor = b.add(SelectOp(b.add(CmpiOp(keys, b.index(0), "eq")), zero, factor))
        value = b.add(arith.MulfOp(self._read(self._sums.output), factor))
        if any(x.name == "math.isnan" or _is_nan_test(x) for x in weight.walk()):
            # The source clears such a row's weights, but the sum has its NaNs already.
            return b.add(SelectOp(b.add(CmpfOp(factor, zero, "oeq")), zero, value))
        return value

    def _read(self, source: SSAValue) -> SSAValue:
        return self._b.read(source, self._place[: len(shape_of(source))])

    def _if_statistic(self, expression: Expression) -> SSAValue | None:
        statistic = self._match.statistics.get(expression.value)
        return statistic and self.statistic(statistic)

    def _at_maximum(self, expression: Expression) -> SSAValue:
        """Its floats are all as wide as the sums, since an error here is one of the whole row."""
        return self._b.remembered(expression, lambda: [self._computed(expression)])[0]

    def _computed(self, expression: Expression) -> SSAValue:
        b, softmax, wide = self._b, self._match.softmax, self._wide
        is_float = isinstance(expression.type, AnyFloat)
        if expression is softmax.logit:
            return self._read(self._sums.maximum)
        if softmax.key not in expression.loops:
            return as_float(b, self._emit(expression), wide) if is_float else self._emit(expression)
        if expression in softmax.gates:
            least, zero = (float_constant(b, x, wide) for x in (-math.inf, 0))
            is_masked = b.add(CmpfOp(self._read(self._sums.maximum), least, "oeq"))
            return b.add(SelectOp(is_masked, zero, self._at_maximum(softmax.gates[expression])))
        operands, op = list(map(self._at_maximum, expression.operands)), cast(Result, expression).op
        if expression.name in CASTS:
            return operands[0]
        types = [wide if is_float else expression.type]
        return b.add(
            op.create(operands=operands, result_types=types, properties=dict(op.properties))
        )


def _is_nan_test(expression: Expression) -> bool:
    return expression.name == "arith.cmpf" and len({*expression.operands}) == 1
