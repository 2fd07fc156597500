"""Which keys the masks of an attention hide, where comparisons of indices decide it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.attention import Attention
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.numbers import folded, number_of, predicate_of

HIDDEN = -65504.0
"""A mask of this or less hides its key. It is the least f16."""

_LARGEST_CONSTANT = 2**28
_MOST_COMPARISONS = 16
_CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")

Form = Counter[SSAValue | int | None]
"""A sum. It has a factor for each loop, for each other value, and under None a constant."""


class Bound(NamedTuple):
    """Visible keys lie below `limit`, or else from it on."""

    comparison: SSAValue
    if_visible: int
    """What the comparison then gives."""
    is_upper: bool
    limit: Form
    """Only the query's loop makes it vary within a tile."""
    hidden: float
    """About what the other keys' logits are."""


def key_bounds(attention: Attention) -> list[Bound]:
    comparisons = [op for op in attention.logits.body.ops if isinstance(op, arith.CmpiOp)]
    return [x for op in comparisons[:_MOST_COMPARISONS] for x in _bounds(attention, op)]


@dataclass
class Assuming:
    """A body in which some values are known."""

    generic: Generic
    numbers: dict[SSAValue, float]
    aliases: dict[SSAValue, SSAValue]
    """The results that then equal an earlier value."""

    @classmethod
    def of(cls, generic: Generic, known: Mapping[SSAValue, float]) -> "Assuming":
        self = cls(generic, dict(known), {})
        for op in generic.body.ops:
            if len(op.results) != 1 or op.regions or (result := op.results[0]) in known:
                continue
            operands = list(map(self.number, op.operands))
            if (number := folded(op, operands)) is not None:
                self.numbers[result] = number
            elif isinstance(op, arith.SelectOp) and operands[0] is not None:
                self.aliases[result] = self.resolved(op.lhs if operands[0] else op.rhs)
            elif op.name in ("arith.addf", "arith.subf") and operands[1] == 0:
                self.aliases[result] = self.resolved(op.operands[0])
            elif op.name == "arith.addf" and operands[0] == 0:
                self.aliases[result] = self.resolved(op.operands[1])
        return self

    def resolved(self, value: SSAValue) -> SSAValue:
        return self.aliases.get(value, value)

    def number(self, value: SSAValue) -> float | None:
        return self.numbers.get(value) if self.generic.op_of(value) else number_of(value)

    def scaled(self, value: SSAValue) -> tuple[SSAValue, float]:
        """As another value times a positive constant, which may be 1."""
        op = self.generic.op_of(value := self.resolved(value))
        if op is None or op.name not in ("arith.mulf", "arith.divf"):
            return value, 1
        for other, place in ((0, 1), (1, 0))[: 1 + (op.name == "arith.mulf")]:
            if 2**-32 < (number := self.number(op.operands[place]) or 0) < 2**32:
                inner, factor = self.scaled(op.operands[other])
                return inner, factor * (number if op.name == "arith.mulf" else 1 / number)
        return value, 1

    def inputs_of(self, value: SSAValue) -> set[SSAValue]:
        """The elements and indices that it still depends on."""
        needed = {self.resolved(value)}
        for op in reversed(self.generic.body.ops):
            if not needed.isdisjoint(op.results) and not isinstance(op, IndexOp):
                needed.difference_update(op.results)
                if self.numbers.keys().isdisjoint(op.results):
                    needed.update(self.resolved(x) for each in op.walk() for x in each.operands)
        return set(filter(self.generic.loops_of, needed))

    def offset_of(self, value: SSAValue) -> float:
        """About how large it is, if all that is not known is near 0."""
        offsets: dict[SSAValue, float] = {}

        def offset(value: SSAValue) -> float:
            number = self.number(value)
            return offsets.get(self.resolved(value), 0) if number is None else number

        for op in (op for op in self.generic.body.ops if len(op.results) == 1):
            result, parts = op.results[0], list(map(offset, op.operands))
            inner, factor = self.scaled(result)
            if inner is not result:
                offsets[result] = offset(inner) * factor
            elif op.name in ("arith.addf", "arith.extf", "arith.truncf"):
                offsets[result] = sum(parts)
            elif op.name == "arith.subf":
                offsets[result] = parts[0] - parts[1]
            elif op.name in ("arith.select", "arith.maximumf", "arith.maxnumf"):
                offsets[result] = max(parts[-2:])
        return offset(value)


def _bounds(attention: Attention, op: arith.CmpiOp) -> Iterator[Bound]:
    logits, key, predicate = attention.logits, attention.key, predicate_of(op) or ""
    varying = {key} if attention.query is None else {key, attention.query}
    lhs, rhs = (_form(logits, each, varying) for each in op.operands)
    if lhs is None or rhs is None or predicate in ("eq", "ne"):
        return
    terms = [*lhs.items(), *rhs.items()]
    if predicate[0] == "u" and any(n < 0 or isinstance(x, SSAValue) for x, n in terms):
        return
    for if_visible in (0, 1):
        hidden = Assuming.of(logits, {op.result: 1 - if_visible}).offset_of(logits.yields[0])
        # Visible keys have `form < 0`.
        is_less, is_strict = predicate[1] == "l", predicate[2] == "t"
        form = _sum(lhs, rhs, -1) if is_less == if_visible else _sum(rhs, lhs, -1)
        form[None] -= is_strict != if_visible
        sign = form.pop(key, 0)
        is_small = abs(form[None]) < _LARGEST_CONSTANT
        if max(hidden, hidden * (attention.rate or 0)) <= HIDDEN and abs(sign) == 1 and is_small:
            limit = _sum(Form(), form, -1) if sign > 0 else _sum(form, Form({None: 1}), 1)
            yield Bound(op.result, if_visible, sign > 0, limit, hidden)


def _form(generic: Generic, value: SSAValue, varying: set[int], depth: int = 8) -> Form | None:
    """Narrow integers may wrap around, so their arithmetic is not followed."""
    op, type = generic.op_of(value), value.type
    if not (isinstance(type, IndexType) or (isinstance(type, IntegerType) and type.bitwidth >= 32)):
        return None
    if (number := number_of(value)) is not None:
        return Form({None: int(number)})
    if isinstance(op, IndexOp):
        return Form({op.dim.value.data: 1})
    if op and depth and op.name in (*_CASTS, "arith.addi", "arith.subi", "arith.muli"):
        match [_form(generic, each, varying, depth - 1) for each in op.operands]:
            case [Counter() as x] if not any(isinstance(term, SSAValue) for term in x):
                return x
            case [Counter() as x] if op.name == "arith.extsi" or isinstance(type, IndexType):
                return x
            case [Counter() as x, Counter() as y] if op.name != "arith.muli":
                return _sum(x, y, 1 if op.name == "arith.addi" else -1)
            case [Counter() as x, Counter() as y] if {*y} == {None} and abs(y[None]) == 1:
                return _sum(Form(), x, y[None])
            case _:
                pass
    return Form({value: 1}) if varying.isdisjoint(generic.loops_of(value)) else None


def _sum(x: Form, y: Form, factor: int) -> Form:
    return Form({term: x[term] + y[term] * factor for term in (*x, *y)})
