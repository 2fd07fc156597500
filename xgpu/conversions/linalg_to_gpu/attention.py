"""The loop of an attention over its keys, with an online softmax.

It carries each query's largest logit so far, and accumulators that are relative to that. When the
maximum grows, they shrink to match. Tiles of keys that no mask touches come first, in a loop
without masks.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from math import inf, nan
from typing import NamedTuple, cast

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType, i64
from xdsl.dialects.utils import FastMathFlag
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.linalg.attention import Attention
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.key_bounds import Assuming, Bound, key_bounds
from xgpu.analysis.linalg.products import Product, ProductOperand
from xgpu.conversions.linalg_to_gpu.contraction import as_operand, contracted
from xgpu.conversions.linalg_to_gpu.indices import Value
from xgpu.conversions.linalg_to_gpu.key_ranges import KeyRanges, Range, is_certain
from xgpu.conversions.linalg_to_gpu.loops import OpLoops
from xgpu.conversions.linalg_to_gpu.tiles import Span, Tile, Tiles
from xgpu.conversions.linalg_to_gpu.vectorization import Vectorizer
from xgpu.dialects.arith import CmpfOp, SelectOp, TruncFOp
from xgpu.dialects.tile import Schedule
from xgpu.dialects.vector import MultiDimReductionOp
from xgpu.hardware.attention import padded_head
from xgpu.hardware.chips import Chip
from xgpu.transforms.kernel_builder import Number
from xgpu.transforms.tile.loops import STAGES
from xgpu.xdsl_extras.constants import wrapped_integer

_APPROXIMATE = arith.FastMathFlagsAttr([FastMathFlag.APPROX_FUNC])
_FEWEST_TILES = 3
"""With fewer tiles of keys, a loop without masks is not worth its code."""


class _Accumulators(NamedTuple):
    maximum: Tile
    total: Tile
    output: Tile


class OnlineSoftmax:
    def __init__(
        self,
        t: Tiles,
        attention: Attention,
        keys: Number,
        schedule: Schedule,
        chip: Chip,
        results: dict[SSAValue, Tile],
        written: Collection[SSAValue],
    ):
        """`t` has the spans of the rows."""
        self.attention, self.keys, self.schedule, self.chip = attention, keys, schedule, chip
        self.results, self.written, self.size = results, written, schedule.tile[attention.key]
        self.first, self.second = attention.products
        self.wide, head = cast(AnyFloat, self.second.accumulator), attention.head
        key_size, value_size = (x.generic.points([head]) for x in attention.products)
        # The two products differ in their last loop.
        self.t = replace(t, spans=t.spans | {head: Span(0, schedule.tile[head], value_size)})
        self.t_scores = replace(t, spans=t.spans | {head: Span(0, padded_head(key_size), key_size)})
        self.rows = t.long([attention.query])
        self.query = self._operand(self.t_scores, self.first, self.first.lhs)

    def build(self) -> None:
        attention, t, bounds = self.attention, self.t, key_bounds(self.attention)
        visible = Assuming.of(attention.logits, {x.comparison: x.if_visible for x in bounds})
        body = self._body(t, attention.logits)
        ranges = KeyRanges(t, attention.query, self.keys, self.size, body.compute_alone)
        certain = list(filter(is_certain, bounds))
        visited = every = ranges.visited(certain)
        # With no other mask, a query that sees a key has a logit far above the finite masks.
        is_plain = len(visible.inputs_of(attention.logits.yields[0])) == 1
        if len(certain) < len(bounds) and is_plain:
            sees, fewer = cast(SSAValue, ranges.sees_a_key(bounds)), ranges.visited(bounds)
            visited = Range(*(t.b.select(sees, x, y) for x, y in zip(fewer, every, strict=True)))
        elif len(certain) < len(bounds):
            visited = ranges.visited([x for x in bounds if x.is_upper or is_certain(x)])

        shapes = self.rows, self.rows, (*self.rows, attention.head)
        starts = zip((-inf, 0, 0), shapes, strict=True)
        accumulators = _Accumulators(
            *(Tile(t.along(self._number(x), loops), loops) for x, loops in starts)
        )
        is_even = not bounds and not Span(0, self.size, self.keys).is_ragged
        if is_even:
            accumulators = self._unmasked(accumulators, visited, visible)
        elif isinstance(self.keys, int) and self.keys <= (_FEWEST_TILES - 1) * self.size:
            accumulators = self._masked(accumulators, visited)
        else:
            inner = ranges.unmasked(bounds, visited)
            accumulators = self._masked(
                self._unmasked(accumulators, inner, visible), visited, but=inner
            )
        if len(certain) < len(bounds) and not is_plain and visited.stop != every.stop:
            stop = t.b.select(self._is_any_masked(accumulators, bounds), every.stop, visited.stop)
            accumulators = self._masked(accumulators, Range(visited.stop, stop), stages=1)
        self._keep(accumulators)

    def _unmasked(
        self, accumulators: _Accumulators, keys: Range, visible: Assuming
    ) -> _Accumulators:
        """A constant scale joins the exponent's, so here the maximum is that of unscaled logits."""
        logits = self.attention.logits
        unscaled, scale = visible.scaled(logits.yields[0])

        def step(origin: Number, old: _Accumulators) -> _Accumulators:
            self._enter(Span(origin, self.size, self.keys, is_inside=True))
            body = _Simplifier(visible, self.t, logits, self.results, self.written)
            return self._updated(old, body.compute([unscaled])[0], scale)

        accumulators = self._loop(accumulators, keys, step, self.schedule.stages)
        if scale == 1:
            return accumulators
        return accumulators._replace(
            maximum=self.t.map(arith.MulfOp, accumulators.maximum, self._number(scale))
        )

    def _masked(
        self,
        accumulators: _Accumulators,
        keys: Range,
        but: Range | None = None,
        stages: int | None = None,
    ) -> _Accumulators:
        t, logits, gap = self.t, self.attention.logits, None
        if but and but.start == keys.start:
            keys = Range(but.stop, keys.stop)
        elif but:
            gap = but.stop - but.start
            keys = Range(keys.start, keys.stop - gap)

        def step(origin: Number, old: _Accumulators) -> _Accumulators:
            if but and gap is not None:
                origin = t.b.select(t.b.less(origin, but.start), origin, origin + gap)
            self._enter(Span(origin, self.size, self.keys))
            [tile] = self._body(t, logits).compute(logits.yields)
            inside = t.inside((self.attention.key,))
            return self._updated(old, t.masked(tile, inside, self._number(-inf)), 1)

        # After a loop without masks, only a tile or two are left.
        return self._loop(accumulators, keys, step, 1 if but else stages or self.schedule.stages)

    def _loop(
        self,
        accumulators: _Accumulators,
        keys: Range,
        step: Callable[[Number, _Accumulators], _Accumulators],
        stages: int | None,
    ) -> _Accumulators:
        def as_accumulators(values: Sequence[SSAValue]) -> _Accumulators:
            return _Accumulators(
                *(Tile(x, old.loops) for x, old in zip(values, accumulators, strict=True))
            )

        def body(origin: Number, *values: SSAValue) -> list[SSAValue]:
            return [each.value for each in step(origin, as_accumulators(values))]

        attributes: dict[str, Attribute] = {STAGES: IntegerAttr(stages, i64)} if stages else {}
        return as_accumulators(
            self.t.b.loop(*keys, self.size, body, [x.value for x in accumulators], attributes)
        )

    def _enter(self, keys: Span) -> None:
        """Computes the scores of these keys."""
        t, loops = self.t_scores, (*self.rows, self.attention.key)
        self.t.spans[self.attention.key] = t.spans[self.attention.key] = keys
        key = self._operand(t, self.first, self.first.rhs)
        zeros = Tile(t.along(t.zero(self.first.accumulator), loops), loops)
        scores = contracted(t, self.first, self.schedule, self.query, key, zeros)
        self._loops(t, self.attention.scores).keep([scores])

    def _updated(self, old: _Accumulators, logits: Tile, scale: float) -> _Accumulators:
        t, loops = self.t, (*self.rows, self.attention.key)
        logits = Tile(t.along(logits, loops), loops)
        # This kind is the faster one, and `_keep` makes up for the NaNs that it drops.
        maximum = self._reduced(Kind.MAXNUMF, logits, old.maximum)
        shift = t.map(SelectOp, self._compare(maximum, "oeq", -inf), self._number(0), maximum)
        rate = self._number(cast(float, self.attention.rate) * scale)

        def power(x: Tile) -> Tile:
            exponent = t.map(arith.MulfOp, t.map(arith.SubfOp, x, shift), rate)
            return t.map(lambda value: math.Exp2Op(value, _APPROXIMATE), exponent)

        decay, powers = power(old.maximum), power(logits)
        total = self._reduced(Kind.ADD, powers, t.map(arith.MulfOp, old.total, decay))
        element = self.second.element(self.chip)
        weights = t.cast(TruncFOp, powers, element)
        value = self._operand(t, self.second, self.second.rhs)
        kept = t.map(arith.MulfOp, old.output, decay)
        return _Accumulators(
            maximum, total, contracted(t, self.second, self.schedule, weights, value, kept)
        )

    def _is_any_masked(self, accumulators: _Accumulators, bounds: Sequence[Bound]) -> SSAValue:
        """Whether a query has seen nothing that outweighs the keys behind a finite mask."""
        t, least = self.t, max(each.hidden for each in bounds) / 2
        maxima = t.masked(accumulators.maximum, t.inside(self.rows), self._number(0))
        lowest = self._reduced(Kind.MINNUMF, maxima, self._number(0)) if self.rows else maxima
        return self._compare(lowest, "olt", least).value

    def _keep(self, accumulators: _Accumulators) -> None:
        t, attention = self.t, self.attention
        has_nan = t.map(lambda x: CmpfOp(x, x, "uno"), accumulators.total)
        has_nan = t.map(arith.AndIOp, has_nan, self._compare(accumulators.maximum, "one", inf))
        accumulators = accumulators._replace(
            maximum=t.map(SelectOp, has_nan, self._number(nan), accumulators.maximum)
        )
        ops = attention.maximum, attention.total, attention.output
        for generic, tile in zip(ops, accumulators, strict=True):
            self._loops(t, generic).keep([tile])

    def _operand(self, t: Tiles, product: Product, operand: ProductOperand) -> Tile:
        [tile] = self._body(t, product.generic).compute([operand.value])
        element = product.element(self.chip)
        return as_operand(t, product, operand, tile, element)

    def _reduced(self, kind: Kind, tile: Tile, start: Tile) -> Tile:
        """Along its last dimension."""
        op = MultiDimReductionOp(tile.value, start.value, [len(tile.loops) - 1], kind)
        return Tile(self.t.b.add(op).dest, start.loops)

    def _compare(self, tile: Tile, predicate: str, number: float) -> Tile:
        return self.t.map(lambda x, y: CmpfOp(x, y, predicate), tile, self._number(number))

    def _number(self, number: float) -> Tile:
        return self.t.constant(FloatAttr(float(number), self.wide))

    def _body(self, t: Tiles, generic: Generic) -> Vectorizer:
        return Vectorizer(t, generic, self.results, self.written)

    def _loops(self, t: Tiles, generic: Generic) -> OpLoops:
        return OpLoops(t, generic, {}, self.results, self.written)


class _Simplifier(Vectorizer):
    """Leaves out what follows from the assumptions."""

    def __init__(
        self,
        assuming: Assuming,
        t: Tiles,
        generic: Generic,
        results: dict[SSAValue, Tile],
        written: Collection[SSAValue],
    ):
        super().__init__(t, generic, results, written)
        self._assuming = assuming

    def _results_of(self, op: Operation) -> Sequence[Value]:
        result = op.results[0] if len(op.results) == 1 else None
        if result and (alias := self._assuming.aliases.get(result)):
            return [self._value(alias)]
        if result and (number := self._assuming.numbers.get(result)) is not None:
            if isinstance(type := result.type, AnyFloat):
                return [self._t.constant(FloatAttr(number, type))]
            if isinstance(type, IntegerType):
                return [self._t.constant(wrapped_integer(int(number), type))]
        return super()._results_of(op)
