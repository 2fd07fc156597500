"""Recognises an argmax or an argmin by trying its body on each order of two values."""

import math
import operator
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Self, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, i1
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.generics import Generic, uniform_value
from xgpu.analysis.linalg.numbers import folded, number_of, predicate_of

_EXTREMES: dict[str, Callable[[float, float], float]] = {
    **dict.fromkeys(("arith.maximumf", "arith.maxnumf", "arith.maxsi"), max),
    **dict.fromkeys(("arith.minimumf", "arith.minnumf", "arith.minsi"), min),
}
_OLD, _NEW = 1, 2
"""The indices in a trial."""


class NaNs(Enum):
    WIN = auto()
    """The first one is the result."""
    STOP = auto()
    """The value becomes NaN, and the index stays that of the best before it."""
    LOSE = auto()


class Selection(NamedTuple):
    """It keeps the best value so far and its index, and of equal values the first."""

    value_output: int
    index_output: int
    term: SSAValue
    position: SSAValue
    is_maximum: bool
    nans: NaNs

    @classmethod
    def of(cls, generic: Generic) -> Self | None:
        if len(generic.outputs) != 2 or len(generic.reductions) != 1:
            return None
        accumulators = {each.argument for each in generic.outputs}
        ops = [
            x for x in generic.body.ops if x.results and _uses(generic, x.results[0], accumulators)
        ]
        inner = accumulators.union(result for op in ops for result in op.results)
        terms = {x for op in ops for x in op.operands if x not in inner and number_of(x) is None}
        positions = [each for each in terms if _is_position(generic, each)]
        if len(terms) != 2 or len(positions) != 1 or generic.ops_behind([])[0]:
            return None
        [position], [term] = positions, terms.difference(positions)
        for value, index in ((0, 1), (1, 0)):
            best, where = generic.outputs[value], generic.outputs[index]
            starts = [x and number_of(x) for x in map(uniform_value, (best.value, where.value))]
            if (best.argument.type, where.argument.type) != (term.type, position.type):
                continue
            if best.map != where.map or None in starts:
                continue
            if math.isnan(cast(float, starts[0])) or cast(int, starts[1]) > 0:
                continue
            trial = _Trial(generic, value, term, position)
            if kind := trial.kind():
                return cls(value, index, term, position, *kind)
        return None


class _Trial(NamedTuple):
    generic: Generic
    value: int
    term: SSAValue
    position: SSAValue

    def kind(self) -> tuple[bool, NaNs] | None:
        """The body only compares and selects, so these few trials stand for all."""
        ordered = [self.run(best, 0) for best in (-1, 0, 1)]
        is_maximum = ordered == [("0", _NEW), ("0", _OLD), ("1", _OLD)]
        if not is_maximum and ordered != [("-1", _OLD), ("0", _OLD), ("0", _NEW)]:
            return None
        if not isinstance(self.term.type, AnyFloat):
            return is_maximum, NaNs.LOSE
        first = self.run(0, math.nan)
        stays = all(self.run(math.nan, x) == ("nan", _OLD) for x in (0, math.nan))
        nans = {("nan", _NEW): NaNs.WIN, ("nan", _OLD): NaNs.STOP} if stays else {}
        kinds: dict[object, NaNs] = {("0", _OLD): NaNs.LOSE}
        found = (kinds | nans).get(first)
        return found and (is_maximum, found)

    def run(self, best: float, term: float) -> tuple[str, float] | None:
        """The next value, as text so that NaNs compare, and the next index."""
        generic = self.generic
        values = {generic.outputs[self.value].argument: best, self.term: term}
        indices: dict[SSAValue, float] = {
            generic.outputs[1 - self.value].argument: _OLD,
            self.position: _NEW,
        }
        truths: dict[SSAValue, float] = {}
        for op in (op for op in generic.body.ops if len(op.results) == 1):
            result, last = op.results[0], op.operands[-2:]
            known = next((x for x in (values, indices) if last and all(y in x for y in last)), None)
            flags = [truths.get(x, number_of(x)) for x in op.operands if x.type == i1]
            if result in values or result in indices:
                continue
            if known is None:
                if len(flags) == len(op.operands) and (truth := folded(op, flags)) is not None:
                    truths[result] = truth
            elif isinstance(op, arith.SelectOp) and flags[0] is not None:
                known[result] = known[op.lhs if flags[0] else op.rhs]
            elif op.name in _EXTREMES and known is values:
                numbers = [x for x in map(known.__getitem__, last) if not math.isnan(x)]
                is_nan = len(numbers) < (1 if "num" in op.name else 2)
                known[result] = math.nan if is_nan else _EXTREMES[op.name](numbers[0], numbers[-1])
            elif (truth := _compared(op, *map(known.__getitem__, last))) is not None:
                truths[result] = truth
        value, index = generic.yields[self.value], generic.yields[1 - self.value]
        return (
            (f"{values[value]:g}", indices[index]) if value in values and index in indices else None
        )


def _compared(op: object, x: float = 0, y: float = 0) -> int | None:
    predicate = predicate_of(op)
    if predicate is None or (isinstance(op, arith.CmpiOp) and predicate[0] == "u"):
        return None
    if math.isnan(x) or math.isnan(y):
        return int(predicate[0] == "u" or predicate == "true")
    compare = getattr(operator, predicate[-2:], None)
    return int(compare(x, y) if compare else predicate in ("ord", "true"))


def _uses(generic: Generic, value: SSAValue, arguments: set[SSAValue]) -> bool:
    return not arguments.isdisjoint(generic.ops_behind([value])[1])


def _is_position(generic: Generic, value: SSAValue) -> bool:
    """Along the reduction, in a type that holds it."""
    op, type = generic.op_of(value), value.type
    if isinstance(op, arith.IndexCastOp) and isinstance(type, IntegerType) and type.bitwidth >= 32:
        op, type = generic.op_of(op.input), op.input.type
    is_index = isinstance(op, IndexOp) and isinstance(type, IndexType)
    return is_index and [cast(IndexOp, op).dim.value.data] == generic.reductions
