"""Makes the six ops of `Attention` from a match."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, bf16, f16
from xdsl.dialects.math import Exp2Op
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, SSAValue

from xgpu.analysis.linalg.attention import ATTENTION
from xgpu.analysis.linalg.attention_matching import Match
from xgpu.analysis.linalg.expressions import Expression
from xgpu.analysis.linalg.generics import Point
from xgpu.analysis.linalg.products import is_exact_cast
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.dialects.arith import CmpfOp, CmpiOp, DivUIOp, SelectOp
from xgpu.dialects.linalg import scalar_type
from xgpu.hardware.attention import KEY_MULTIPLE, parts_of_keys
from xgpu.hardware.chips import Chip
from xgpu.transforms.combining import identity_of
from xgpu.transforms.linalg.attention.bands import band_in
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.decomposition.structured import accumulated, filled
from xgpu.transforms.linalg.emitting import Emitter, as_float, float_constant
from xgpu.transforms.linalg.sizes import Size, Sizes, add, empty, index, multiply, tensor_type
from xgpu.xdsl_extras.shapes import element_bits

Body = Callable[[GenericBuilder], SSAValue]


class Sums(NamedTuple):
    """Each has a dimension for each loop in `rows`, and may have one more for the columns."""

    rows: Sequence[int]
    maximum: SSAValue
    total: SSAValue
    output: SSAValue


class NormalForm:
    def __init__(self, host: Builder, match: Match, sizes: Sizes, chip: Chip):
        self.host, self.match, output = host, match, match.output
        extents, (query, key) = sizes.extents(output), match.factors
        self.keys, self.columns = extents[match.key], extents[match.column]
        self.head = cast(int, match.scores.extents[match.scores.reductions[0]])
        self.wide = scalar_type(output.outputs[0].value)
        self.rate = cast(float, match.softmax.rate) / math.log(2)
        # Workgroups that share their keys run one after the other.
        shared = {*match.rows} & query.loops - key.loops - match.value.loops
        self.rows = sorted(match.rows, key=lambda x: output.points([x]) * (x in shared))
        self.queries = output.points(self.rows[-1:]) if shared else 1
        batch = output.points([x for x in self.rows if output.extents[x]]) // self.queries
        is_static = not shared or output.extents[self.rows[-1]] is not None
        self.parts = (
            parts_of_keys(batch, self.queries, output.extents[match.key], chip) if is_static else 1
        )
        self.sizes = [self.parts] * (self.parts > 1) + [extents[loop] for loop in self.rows]

    def build(self) -> Sums:
        match, keys, wide = self.match, self.keys, self.wide
        chunk = self._keys_in_part() if self.parts > 1 else None

        def score(b: GenericBuilder) -> SSAValue:
            query, key = map(Emitter(b, self._point(b)), match.factors)
            return b.add(arith.MulfOp(query, key))

        def logit(b: GenericBuilder) -> SSAValue:
            def given(x: Expression) -> SSAValue | None:
                return b.read(scores, b.point) if x is match.score else band_in(emit, x)

            emit = Emitter(b, self._point(b), given)
            for op, used in match.assertions:
                emit.copy(op, used)
            value = as_float(b, emit(cast(Expression, match.softmax.logit)), wide)
            return value if chunk is None else _within_part(b, value, chunk)

        def power(b: GenericBuilder) -> SSAValue:
            return self._power(b, b.read(logits, b.point), b.read(maximum, b.point[:-1]))

        def weighted(b: GenericBuilder) -> SSAValue:
            rounded = as_float(b, b.read(powers, b.point[:-1]), self._probability_type())
            value = Emitter(b, self._point(b))(match.value)
            return b.add(arith.MulfOp(as_float(b, rounded, wide), value))

        scores = self._reduced("scores", [keys, self.head], 1, Kind.ADD, score)
        logits = self._elementwise("logits", logit)
        maximum = self._reduced("maximum", [keys], 0, Kind.MAXIMUMF, _element_of(logits))
        powers = self._elementwise("powers", power)
        total = self._reduced("total", [keys], 0, Kind.ADD, _element_of(powers))
        output = self._reduced("output", [keys, self.columns], 0, Kind.ADD, weighted)
        sums = Sums(self.rows, maximum, total, output)
        return sums if chunk is None else self._combined(sums)

    def _point(self, b: GenericBuilder) -> Point:
        """The loops of the match, in those of a new op."""
        match, own = self.match, b.point[self.parts > 1 :]
        point = [Subscript({})] * (len(match.output.extents) + 1)
        for loop, position in zip((*self.rows, match.key, match.column), own, strict=False):
            point[loop] = position
        return [*point[:-1], own[-1]]

    def _elementwise(self, role: str, body: Body) -> SSAValue:
        b = GenericBuilder(self.host, [*self.sizes, self.keys])
        b.attributes = {ATTENTION: StringAttr(role)}
        return b.result(body(b))

    def _reduced(
        self, role: str, inner: Sequence[Size], along: int, kind: Kind, term: Body
    ) -> SSAValue:
        b = GenericBuilder(self.host, [*self.sizes, *inner], [loop := len(self.sizes) + along])
        b.attributes = {ATTENTION: StringAttr(role)}
        return _reduction(b, loop, kind, term(b))

    def _power(self, b: GenericBuilder, logit: SSAValue, maximum: SSAValue) -> SSAValue:
        least, zero, rate = (float_constant(b, x, self.wide) for x in (-math.inf, 0, self.rate))
        shift = b.add(SelectOp(b.add(CmpfOp(maximum, least, "oeq")), zero, maximum))
        return b.add(Exp2Op(b.add(arith.MulfOp(b.add(arith.SubfOp(logit, shift)), rate))))

    def _probability_type(self) -> Attribute:
        """That which the source rounds them to, or else that of the queries, keys and values."""
        match = self.match
        weight, *operands = map(_narrowest, (match.weight, match.value, *match.factors))
        if not all(element_bits(type) <= 16 for type in operands):
            operands = []
        halves = [type for type in (weight, *operands) if type in (f16, bf16)]
        # A single query does not use the matrix units.
        return halves[0] if halves and self.queries > 1 else self.wide

    def _keys_in_part(self) -> Size:
        host, step = self.host, self.parts * KEY_MULTIPLE
        if isinstance(self.keys, int):
            return -(-self.keys // step) * KEY_MULTIPLE
        rounded_up = index(host, add(host, self.keys, step - 1))
        tiles = host.insert(DivUIOp(rounded_up, index(host, step))).result
        return multiply(host, tiles, KEY_MULTIPLE)

    def _combined(self, parts: Sums) -> Sums:
        """Each column has a maximum and a total of its own, so that all three are one kernel."""
        sizes = [*self.sizes, self.columns]
        b = GenericBuilder(self.host, sizes, [0])
        maximum = _reduction(b, 0, Kind.MAXIMUMF, b.read(parts.maximum, b.point[:-1]))

        def summed(source: SSAValue, rank: int) -> SSAValue:
            b = GenericBuilder(self.host, sizes, [0])
            own, largest = b.read(parts.maximum, b.point[:-1]), b.read(maximum, b.point[1:])
            term = arith.MulfOp(b.read(source, b.point[:rank]), self._power(b, own, largest))
            return _reduction(b, 0, Kind.ADD, b.add(term))

        total = summed(parts.total, len(self.sizes))
        return Sums(self.rows, maximum, total, summed(parts.output, len(sizes)))


def _element_of(source: SSAValue) -> Body:
    return lambda b: b.read(source, b.point)


def _reduction(b: GenericBuilder, along: int, kind: Kind, term: SSAValue) -> SSAValue:
    kept = [loop for loop in range(len(b.sizes)) if loop != along]
    shape = [b.sizes[loop] for loop in kept]
    init = empty(b.host, tensor_type(term.type, shape), shape)
    init = filled(b.host, identity_of(kind, term.type), init)
    return b.finish([accumulated(b, kind, term, init, b.map_of(kept))]).results[0]


def _within_part(b: GenericBuilder, logit: SSAValue, length: Size) -> SSAValue:
    """A part is a mask like any other, so the kernel skips the keys of the other parts."""
    start = b.add(arith.MuliOp(b.index(b.point[0]), b.index(length)))
    position = b.add(arith.SubiOp(b.index(b.point[-1]), start))
    has_begun = b.add(CmpiOp(position, b.index(0), "sge"))
    is_inside = b.add(arith.AndIOp(has_begun, b.add(CmpiOp(position, b.index(length), "slt"))))
    return b.add(SelectOp(is_inside, logit, float_constant(b, -math.inf, logit.type)))


def _narrowest(expression: Expression) -> Attribute:
    while expression.operands and is_exact_cast(cast(arith.ExtFOp, expression.value.owner)):
        expression = expression.operands[0]
    return expression.type
