"""Recognises attention by what its ops compute: a product, a softmax and another product.

All is stated in the loops of the second product, and one more for the first product's sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.attention import ATTENTION
from xgpu.analysis.linalg.expressions import Element, Expression, Tracer
from xgpu.analysis.linalg.generics import Generic, Point
from xgpu.analysis.linalg.inversion import inverse, point_for
from xgpu.analysis.linalg.products import factors_of, is_sum_of_products, start_of
from xgpu.analysis.linalg.reductions import combiners_of
from xgpu.analysis.linalg.scales import is_scaling
from xgpu.analysis.linalg.softmax import Softmax
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.xdsl_extras.refusals import Unsupported

LONGEST_KEY, LONGEST_VALUE = 576, 512
"""The head sizes that a workgroup has room for."""

_MOST_OPS = 32
_MAXIMA = (Kind.MAXIMUMF, Kind.MAXNUMF)


class Statistic(NamedTuple):
    """A reduction along the keys."""

    generic: Generic
    kind: Kind
    term: Expression
    loops: Point
    """Its own, in those of the second product."""


@dataclass(frozen=True)
class Match:
    scores: Generic
    output: Generic
    ops: Sequence[Operation]
    """All that depend on the scores, up to the last one that reduces them."""
    key: int
    column: int
    """The loop along each value."""
    factors: Sequence[Expression]
    """The query and the key."""
    score: Element
    softmax: Softmax
    statistics: dict[SSAValue, Statistic]
    weight: Expression
    value: Expression
    assertions: Sequence[tuple[Operation, Sequence[Expression]]]
    """Those of the masks and biases."""

    @classmethod
    def starting_at(cls, scores: Generic) -> Self | None:
        if not _is_sum_of_products(scores) or ATTENTION in scores.op.attributes:
            return None
        if not 0 < (scores.extents[scores.reductions[0]] or 0) <= LONGEST_KEY:
            return None
        try:
            return cls._matched(scores, _reductions_of(scores))
        except Unsupported:
            return None

    @classmethod
    def _matched(cls, scores: Generic, reductions: Sequence[Generic]) -> Self:
        products = [each for each in reductions if _is_second_product(each)]
        _require(len(products) == 1 and len(reductions) > 1)
        [output], others = products, [each for each in reductions if each not in products]
        ops, [key], [source] = _dependents(scores, reductions), output.reductions, scores.op.results
        derived: set[SSAValue] = {result for op in ops for result in op.results}

        def follows(producer: Generic, point: Point) -> bool:
            """A mask is computed where it is needed, since it may be as large as the scores."""
            is_mask = any(x.key == key for each in point for x in each.variables())
            return producer.op.results[0] in derived or (is_mask and not _follows_sum(producer))

        tracer, operands = Tracer(follows), Tracer(lambda producer, _: is_scaling(producer))
        factors = factors_of(output)
        weights = [x for x in factors if _reads(output, x, derived)]
        _require(len(weights) == 1)
        [weight] = tracer.trace(output, output.point, weights)
        [value] = operands.trace(output, output.point, [factors[factors[0] is weights[0]]])
        score = _only_element(weight, source)
        columns = [x for x in output.parallel if x in value.loops - weight.loops]
        _require(bool(columns) and 0 < (output.extents[columns[-1]] or 0) <= LONGEST_VALUE)

        point = point_for(scores, 0, score.point)
        [k] = scores.reductions
        point[k] = Subscript.below(len(output.extents), scores.extents[k])
        pair = operands.trace(scores, point, factors_of(scores))
        pair.sort(key=lambda each: key in each.loops)
        _require([key in each.loops for each in (*pair, value)] == [False, True, True])
        _require(all(len(output.extents) in each.loops for each in pair))

        statistics: dict[SSAValue, Statistic] = {
            x.op.results[0]: _statistic(x, output, score, tracer, derived) for x in others
        }
        softmax = _softmax(key, weight, statistics)
        logit, assertions = cast(Expression, softmax.logit), list(tracer.assertions)
        checked = [x for _, used in assertions for x in used]
        _require(not operands.assertions)
        _require(all(derived.isdisjoint(x.tensors) and columns[-1] not in x.loops for x in checked))
        _require(source in logit.tensors and _bits(logit) <= _bits(weight))
        for each in (
            x for term in (weight, *(x.term for x in statistics.values())) for x in term.walk()
        ):
            if each.value in statistics:
                own = statistics[each.value]
                _require(isinstance(each, Element))
                _require(list(each.point) == own.generic.outputs[0].at(own.loops))
            else:
                _require(each is score or each.value not in derived)
        return cls(
            scores,
            output,
            ops,
            key,
            columns[-1],
            pair,
            score,
            softmax,
            statistics,
            weight,
            value,
            assertions,
        )

    @property
    def rows(self) -> list[int]:
        """The loops of the batches, the heads and the queries."""
        return [loop for loop in self.output.parallel if loop != self.column]


def _require(holds: bool) -> None:
    if not holds:
        raise Unsupported


def _is_sum_of_products(generic: Generic) -> bool:
    return len(generic.reductions) == 1 and is_sum_of_products(generic)


def _is_second_product(generic: Generic) -> bool:
    if not _is_sum_of_products(generic):
        return False
    lhs, rhs = map(generic.loops_of, factors_of(generic))
    return generic.reductions[0] in lhs & rhs


def _reductions_of(scores: Generic) -> list[Generic]:
    """Only they, and the elementwise ops on the way, may use the scores."""
    values, users = list(scores.op.results), dict[Operation, Generic]()
    for value in values:  # The list grows as it is read.
        for op in (use.operation for use in value.uses if use.operation not in users):
            generic = op.parent is scores.op.parent and Generic.of(op)
            _require(bool(generic) and len(users) < _MOST_OPS)
            users[op] = generic = cast(Generic, generic)
            _require(generic.schedule is None)
            values += op.results if generic.is_elementwise else ()
    return [each for each in users.values() if not each.is_elementwise]


def _dependents(scores: Generic, reductions: Sequence[Generic]) -> list[Operation]:
    ops, derived, missing = [scores.op], {*scores.op.results}, {each.op for each in reductions}
    op = scores.op
    while missing:
        op = cast(Operation, op.next_op)
        if any(value in derived for inner in op.walk() for value in inner.operands):
            _require(op.dialect_name() in ("linalg", "tensor") and bool(op.results))
            ops.append(op)
            derived.update(op.results)
            missing.discard(op)
    return ops


def _follows_sum(generic: Generic) -> bool:
    producers = (Generic.of(each.value.owner) for each in generic.inputs)
    return any(each and each.reductions for each in producers)


def _reads(generic: Generic, value: SSAValue, tensors: set[SSAValue]) -> bool:
    _, used = generic.ops_behind([value])
    return not tensors.isdisjoint([*used, *(x.value for x in generic.inputs if x.argument in used)])


def _only_element(expression: Expression, tensor: SSAValue) -> Element:
    found = [each for each in expression.walk() if each.value is tensor]
    _require(len(found) == 1 and isinstance(found[0], Element))
    return cast(Element, found[0])


def _statistic(
    generic: Generic, output: Generic, score: Element, tracer: Tracer, derived: set[SSAValue]
) -> Statistic:
    """Its loops follow from which score it wants where."""
    combiners = combiners_of(generic) or []
    _require(len(combiners) == len(generic.reductions) == 1 and start_of(generic) is not None)
    [(kind, term)], [reduced], [key] = combiners, generic.reductions, output.reductions
    own = Tracer(lambda producer, _: producer.op.results[0] in derived)
    wanted = _only_element(own.trace(generic, generic.point, [term])[0], score.value).point
    loops = inverse(wanted, generic.point, score.point)
    _require(loops is not None and generic.extents[reduced] == output.extents[key])
    assert loops is not None
    _require(loops[reduced] == output.point[key])
    # What is computed from the statistic needs the way back.
    _require(inverse(loops, output.point, generic.point) is not None)
    return Statistic(generic, kind, tracer.trace(generic, loops, [term])[0], loops)


def _softmax(key: int, weight: Expression, statistics: dict[SSAValue, Statistic]) -> Softmax:
    sums = [value for value, each in statistics.items() if each.kind is Kind.ADD]
    softmax = Softmax(key, statistics, sums)
    for each in (each for each in statistics.values() if each.kind in _MAXIMA):
        softmax.add_maximum(each.term)
    softmax.add_weight(weight)
    for _, kind, term, _ in statistics.values():
        if kind is Kind.ADD:
            softmax.add_weight(term)
        elif kind not in _MAXIMA:
            _require(kind in (Kind.AND, Kind.OR))
            _require(softmax.is_true_if_masked(term) == (kind is Kind.AND))
    _require(softmax.rate is not None)
    return softmax


def _bits(expression: Expression) -> int:
    return cast(AnyFloat, expression.type).bitwidth
