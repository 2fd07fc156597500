"""Structured ops as generics in a normal form, in which only a reduction reads its outputs."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, math, tensor
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, f32
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from xgpu.analysis.linalg.generics import Generic, Operand, uniform_value
from xgpu.analysis.linalg.reductions import Combiner, combiners_of
from xgpu.dialects.arith import ExtFOp, TruncFOp
from xgpu.dialects.linalg import FillOp, SoftmaxOp, StructuredView, scalar_type
from xgpu.transforms.combining import combining_op, identity_of
from xgpu.transforms.linalg.builder import GenericBuilder, Output
from xgpu.transforms.linalg.sizes import Size, SizedPattern, empty, refined, tensor_type
from xgpu.transforms.linalg.views import cast_to
from xgpu.xdsl_extras.shapes import with_element_type

Number = IntegerAttr | FloatAttr


class Generalize(SizedPattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not op.results or (view := StructuredView.of(op)) is None:
            return
        if 0 in (generic := Generic(view)).extents:
            return rewriter.replace(op, [], view.outputs)
        if (groups := _regular_groups(generic)) is None:
            return None
        if 0 in (extents := self.sizes.extents(generic)):
            return rewriter.replace(op, [], view.outputs)
        new = {
            place: cast_to(rewriter, result, op.result_types[place])
            for places in groups
            for place, result in zip(
                places, self._rebuilt(rewriter, generic.only(places), extents), strict=True
            )
        }
        return rewriter.replace(op, [], [new.get(place) for place in range(len(op.results))])

    def _rebuilt(
        self, host: Builder, generic: Generic, extents: Sequence[Size]
    ) -> Sequence[SSAValue]:
        reductions = generic.reductions
        if _repeats_itself(generic):
            extents, reductions = [1 if x in reductions else n for x, n in enumerate(extents)], []
        generic.outputs = [_with_known_sizes(host, each, extents) for each in generic.outputs]
        b = GenericBuilder(host, extents, reductions)
        b.attributes = generic.op.attributes
        if not reductions:
            values, overwritten = b.inline(generic, b.point), partial(self._overwritten, host)
            return b.finish([*map(overwritten, values, generic.outputs)]).results
        if combiners := combiners_of(generic):
            return self._in_any_order(b, generic, combiners)
        return self._in_order(b, generic)

    def _overwritten(self, host: Builder, value: SSAValue, output: Operand) -> Output:
        return Output(value, self._fresh(host, output.value, value.type), output.map)

    def _in_any_order(
        self, b: GenericBuilder, generic: Generic, combiners: Sequence[Combiner]
    ) -> Sequence[SSAValue]:
        outputs, later = list[Output](), list[Kind | None]()
        for old, (kind, term) in zip(generic.outputs, combiners, strict=True):
            wide, start = widened(term.type), _constant_in(old.value)
            later.append(kind if start is None else None)
            if isinstance(product := generic.op_of(term), arith.MulfOp) and wide != term.type:
                x, y = b.inline(generic, b.point, product.operands)
                value = b.add(arith.MulfOp(cast_float(b, x, wide), cast_float(b, y, wide)))
            else:
                value = cast_float(b, b.inline(generic, b.point, [term])[0], wide)
            if start is None:
                start = identity_of(kind, wide)
            elif wide != term.type:
                start = FloatAttr(start.value.data, f32)
            init = filled(b.host, start, self._fresh(b.host, old.value, wide))
            outputs.append(accumulated(b, kind, value, init, old.map))
        results = zip(b.finish(outputs).results, generic.outputs, later, strict=True)
        return [self._finished(b.host, result, old.value, kind) for result, old, kind in results]

    def _finished(
        self, host: Builder, result: SSAValue, init: SSAValue, kind: Kind | None
    ) -> SSAValue:
        """With a `kind`, the initial value is still to be combined."""
        if kind is None and result.type == init.type:
            return result
        b = GenericBuilder(host, self.sizes.all(init))
        value = b.read(result, b.point)
        if kind is not None:
            value = b.add(
                combining_op(kind, cast_float(b, b.read(init, b.point), value.type), value)
            )
        return b.result(cast_float(b, value, scalar_type(init)), init.type)

    def _in_order(self, b: GenericBuilder, generic: Generic) -> Sequence[SSAValue]:
        accumulators = [b.accumulator(each.argument.type) for each in generic.outputs]
        values = b.inline(generic, b.point, None, accumulators)
        outputs: list[Output] = []
        for (init, map, _), value, old in zip(generic.outputs, values, accumulators, strict=True):
            if (start := _constant_in(init)) is not None:
                init = filled(b.host, start, self._fresh(b.host, init, value.type))
            outputs.append(Output(value, init, map, old))
        return b.finish(outputs).results

    def _fresh(self, host: Builder, like: SSAValue, element: Attribute) -> SSAValue:
        if isinstance(like.owner, tensor.EmptyOp) and scalar_type(like) == element:
            return like
        return empty(host, with_element_type(like.type, element), self.sizes.all(like))


class Softmax(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SoftmaxOp, rewriter: PatternRewriter) -> None:
        if op.result is None:
            return
        sizes, dim = self.sizes.all(op.input), op.dimension.value.data
        element = scalar_type(op.input)
        rows, wide = [loop for loop in range(len(sizes)) if loop != dim], widened(element)
        if 0 in sizes:
            return rewriter.replace(op, [], [op.output])

        def element_of(b: GenericBuilder, source: SSAValue) -> SSAValue:
            point = b.point if source in full else [b.point[loop] for loop in rows]
            return cast_float(b, b.read(source, point), wide)

        def reduced(kind: Kind, source: SSAValue) -> SSAValue:
            b, shape = GenericBuilder(rewriter, sizes, [dim]), [sizes[loop] for loop in rows]
            init = empty(rewriter, tensor_type(wide, shape), shape)
            init = filled(rewriter, identity_of(kind, wide), init)
            output = accumulated(b, kind, element_of(b, source), init, b.map_of(rows))
            return b.finish([output]).results[0]

        full = [op.input]
        largest, b = reduced(Kind.MAXIMUMF, op.input), GenericBuilder(rewriter, sizes)
        shifted = b.add(arith.SubfOp(element_of(b, op.input), element_of(b, largest)))
        full.append(powers := b.result(b.add(math.ExpOp(shifted))))
        total, b = reduced(Kind.ADD, powers), GenericBuilder(rewriter, sizes)
        quotient = b.add(arith.DivfOp(element_of(b, powers), element_of(b, total)))
        return rewriter.replace(
            op, [], [b.result(cast_float(b, quotient, element), op.result.type)]
        )


def accumulated(
    b: GenericBuilder, kind: Kind, term: SSAValue, init: SSAValue, map: AffineMap
) -> Output:
    accumulator = b.accumulator(term.type)
    return Output(b.append(combining_op(kind, accumulator, term))[0], init, map, accumulator)


def filled(host: Builder, number: Number, shape: SSAValue) -> SSAValue:
    value = host.insert(arith.ConstantOp(number)).result
    return host.insert(FillOp([value], [shape])).results[0]


def _with_known_sizes(host: Builder, output: Operand, extents: Sequence[Size]) -> Operand:
    """A loop of one iteration is left out of the new op, so its types must tell which those are."""
    sizes = [extents[x.position] if isinstance(x, AffineDimExpr) else 1 for x in output.map.results]
    return output._replace(value=cast_to(host, output.value, refined(output.value.type, sizes)))


def _regular_groups(generic: Generic) -> list[list[int]] | None:
    """The outputs that are used, in groups that can each be one op.

    Exporters write a maximum as an argmax, and a pool's sums and their counts in one op.
    """
    live = [place for place, result in enumerate(generic.op.results) if result.uses] or [0]
    for groups in ([live], [[place] for place in live]):
        groups = [_with_needed(generic, places) for places in groups]
        if all(generic.only(places).is_regular for places in groups):
            return groups
    return None


def _with_needed(generic: Generic, places: list[int]) -> list[int]:
    """These outputs, and those that they depend on."""
    while True:
        _, used = generic.ops_behind([generic.yields[place] for place in places])
        needed = [n for n, x in enumerate(generic.outputs) if x.argument in used or n in places]
        if needed == places:
            return places
        places = needed


def _repeats_itself(generic: Generic) -> bool:
    """Whether each iteration of its reductions writes the same results over the last."""
    _, used = generic.ops_behind(generic.yields)
    runs = all(generic.extents[loop] for loop in generic.reductions)
    is_undefined = all(isinstance(each.value.owner, tensor.EmptyOp) for each in generic.outputs)
    varies = any(generic.loops_of(value).intersection(generic.reductions) for value in used)
    return (runs or is_undefined) and not varies


def _constant_in(init: SSAValue) -> Number | None:
    value = uniform_value(init)
    op = value and value.owner
    return cast(Number, op.value) if isinstance(op, arith.ConstantOp) else None


def widened(element: Attribute) -> Attribute:
    return f32 if isinstance(element, AnyFloat) and element.bitwidth < f32.bitwidth else element


def cast_float(b: GenericBuilder, value: SSAValue, type: Attribute) -> SSAValue:
    if value.type == type:
        return value
    return b.add((ExtFOp if type == f32 else TruncFOp)(value, type))
