"""Reads the expressions of a softmax in terms of its logits.

A *weight* is a function of a logit `x` and of its row, with `w(x) = w(m) * exp(rate * (x - m))`.
That holds for `exp(x - c)` with any `c` that is the same along the row, before or after a division
by the sum. So a kernel may sum `exp(rate * (x - m))` for the largest logit `m`, and multiply by
`w(m)` afterwards. Since `w` is the source's own, so is the result for a row that is wholly masked.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.expressions import Expression
from xgpu.analysis.linalg.numbers import predicate_of
from xgpu.xdsl_extras.refusals import Unsupported

CASTS = ("arith.extf", "arith.truncf")

_BASES = {"math.exp": 1.0, "math.exp2": math.log(2)}
_FEWEST_BITS = 16
"""A rounding to fewer is not one that a kernel may leave out."""


@dataclass
class Softmax:
    key: int
    """The loop along the rows."""
    statistics: Collection[SSAValue]
    """The tensors that reductions along the rows make."""
    sums: Collection[SSAValue]
    """Those of them that add."""
    logit: Expression | None = None
    rate: float | None = None
    gates: dict[Expression, Expression] = field(default_factory=dict[Expression, Expression])
    """The selects that clear the weights of masked keys once more, each with the weight."""

    def add_maximum(self, term: Expression) -> None:
        term = without_extensions(term)
        if not term.tensors.isdisjoint(self.statistics) or self.logit not in (None, term):
            raise Unsupported
        self.logit = term

    def add_weight(self, weight: Expression) -> None:
        name, operands = weight.name, weight.operands
        varying = [each for each in operands if self.key in each.loops]
        if name in _BASES:
            rate = _BASES[name] * self._slope(operands[0])
            if not math.isclose(rate, self.rate or rate, rel_tol=1e-12):
                raise Unsupported
            self.rate = rate
        elif _is_fine_cast(weight) or (name == "arith.mulf" and len(varying) == 1):
            self.add_weight(varying[0])
        elif name == "arith.divf" and varying == [operands[0]]:
            self.add_weight(operands[0])
        elif name == "arith.select":
            self._add_choice(weight)
        else:
            raise Unsupported

    def is_true_if_masked(self, test: Expression) -> bool:
        """For a test of whether a logit is minus infinity. False stands for the opposite test."""
        varying = [each for each in test.operands if self.key in each.loops]
        others = [each.number for each in test.operands if each not in varying]
        predicate = predicate_of(test.value.owner)
        if len(varying) == 1 and predicate in ("oeq", "une") and others == [-math.inf]:
            if without_extensions(varying[0]) is self.logit:
                return predicate == "oeq"
        elif len(varying) == 1 and (keeps := _keeps_truth(test, others)) is not None:
            return self.is_true_if_masked(varying[0]) == keeps
        raise Unsupported

    def _add_choice(self, choice: Expression) -> None:
        condition, then, otherwise = choice.operands
        weights = [each for each in (then, otherwise) if each.number != 0]
        if self.key not in condition.loops:
            for each in weights:
                self.add_weight(each)
        elif self._replaces_non_numbers(condition, then, otherwise):
            self.add_weight(otherwise)
        elif len(weights) == 1:
            self.add_weight(weights[0])
            logit = self.logit
            if not (logit and logit.name == "arith.select" and logit.operands[0] is condition):
                raise Unsupported
            if logit.operands[2 if weights[0] is then else 1].number != -math.inf:
                raise Unsupported
            self.gates[choice] = weights[0]
        else:
            raise Unsupported

    def _replaces_non_numbers(self, test: Expression, new: Expression, old: Expression) -> bool:
        """Once a row is divided by its sum, it is NaN throughout or nowhere, and never infinite."""
        predicate, tested = (
            predicate_of(test.value.owner),
            [*map(without_extensions, test.operands)],
        )
        is_nan = test.name == "math.isnan" or (
            predicate in ("une", "uno") and not {*tested[1:]} - {tested[0]}
        )
        is_infinite = predicate == "oeq" and tested[1].number in (math.inf, -math.inf)
        if not ((is_nan and new.number == 0) or is_infinite):
            return False
        self.add_weight(tested[0])
        return self.key in old.loops and not tested[0].tensors.isdisjoint(self.sums)

    def _slope(self, exponent: Expression) -> float:
        """By how much it grows with the logit."""
        if self.logit is None and exponent.tensors.isdisjoint(self.statistics):
            self.logit = without_extensions(exponent)
        if exponent is self.logit:
            return 1
        name, operands = exponent.name, exponent.operands
        varying = [each for each in operands if self.key in each.loops]
        if len(varying) != 1 or (name in ("arith.subf", "arith.divf") and varying != [operands[0]]):
            raise Unsupported
        if _is_fine_cast(exponent) or name in ("arith.addf", "arith.subf"):
            return self._slope(varying[0])
        factor = operands[operands[0] is varying[0]].number if len(operands) == 2 else None
        if name not in ("arith.mulf", "arith.divf") or not 0 < (factor or 0) < math.inf:
            raise Unsupported
        assert factor is not None
        return self._slope(varying[0]) * (factor if name == "arith.mulf" else 1 / factor)


def without_extensions(expression: Expression) -> Expression:
    while expression.name == "arith.extf":
        expression = expression.operands[0]
    return expression


def _is_fine_cast(expression: Expression) -> bool:
    type = expression.type
    return expression.name in CASTS and isinstance(type, AnyFloat) and type.bitwidth >= _FEWEST_BITS


def _keeps_truth(expression: Expression, constants: list[float | None]) -> bool | None:
    """Whether it gives its operand's truth or the opposite, if it does one of these."""
    predicate = predicate_of(expression.value.owner)
    if expression.name == "arith.extui" or (predicate == "ne" and constants == [0]):
        return True
    is_negation = expression.name == "arith.xori" and str(expression.type) == "i1"
    if (is_negation and constants == [1]) or (predicate == "eq" and constants == [0]):
        return False
    return None
