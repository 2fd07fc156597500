"""The pass `xgpu-decompose-argmax`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.func import FuncOp
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.linalg.generics import Generic, uniform_value
from xgpu.analysis.linalg.programs import host_ops
from xgpu.analysis.linalg.selections import NaNs, Selection
from xgpu.dialects.arith import CmpfOp, CmpiOp, SelectOp
from xgpu.dialects.linalg import FillOp
from xgpu.transforms.combining import identity_of
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.decomposition.structured import accumulated
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order
from xgpu.transforms.linalg.sizes import SizedPattern, Sizes, empty

_SHORTEST_ROW = 32
"""One thread goes through a shorter one as quickly."""

Term = Callable[[GenericBuilder, SSAValue, SSAValue], SSAValue]
"""From an element and its position."""


@dataclass(frozen=True)
class DecomposeArgmaxPass(ProgramPass):
    """Rewrites an argmax or an argmin as reductions whose order is free, for threads to share.

    The first finds the best value, and the second the least index that has it. Ties and NaNs give
    what they gave in order.
    """

    name = "xgpu-decompose-argmax"

    def rewrite(self, function: FuncOp) -> None:
        apply_in_order(DecomposeArgmax(Sizes()), host_ops(function))


class DecomposeArgmax(SizedPattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        generic = Generic.of(op) if len(op.results) == 2 else None
        if not generic or generic.schedule or generic.points(generic.reductions) < _SHORTEST_ROW:
            return
        if selection := Selection.of(generic):
            results = _Rows(rewriter, generic, selection, self.sizes).results()
            rewriter.replace(op, [], results[:: 1 if selection.value_output == 0 else -1])


@dataclass
class _Rows:
    host: Builder
    generic: Generic
    selection: Selection
    sizes: Sizes

    def results(self) -> list[SSAValue]:
        """The value and the index."""
        selection, outputs = self.selection, self.generic.outputs
        start = cast(SSAValue, uniform_value(outputs[selection.value_output].value))
        best = value = self._best(lambda _, x, __: x, start)
        if selection.nans is NaNs.STOP:

            def is_nan(b: GenericBuilder, x: SSAValue, _: SSAValue) -> SSAValue:
                """Reading the row's value makes the two reductions one kernel."""
                own, row = (b.add(CmpfOp(y, y, "uno")) for y in (x, self._read(b, value)))
                return b.add(arith.AndIOp(own, row))

            first_nan = self._first(is_nan)

            def is_before_nans(b: GenericBuilder, _: SSAValue, position: SSAValue) -> SSAValue:
                return b.add(CmpiOp(position, self._read(b, first_nan), "slt"))

            best = self._best(
                lambda b, *x: b.add(SelectOp(is_before_nans(b, *x), x[0], start)), start
            )

        def is_best(b: GenericBuilder, x: SSAValue, position: SSAValue) -> SSAValue:
            is_equal = _equal(b, x, self._read(b, best))
            if selection.nans is NaNs.WIN:
                return b.add(arith.OrIOp(is_equal, b.add(CmpfOp(x, x, "uno"))))
            return is_equal

        first = self._first(is_best)
        b = GenericBuilder(self.host, self.sizes.all(first))
        # An element that only equals the initial value does not replace it.
        is_initial = _equal(b, b.read(best, b.point), start)
        initial = cast(SSAValue, uniform_value(outputs[selection.index_output].value))
        index = b.add(SelectOp(is_initial, initial, b.read(first, b.point)))
        return [value, b.result(index, outputs[selection.index_output].value.type)]

    def _best(self, term: Term, start: SSAValue) -> SSAValue:
        kinds = Kind.MINSI, Kind.MAXSI
        if isinstance(start.type, AnyFloat):
            ignores_nans = self.selection.nans is NaNs.LOSE
            kinds = (Kind.MINNUMF, Kind.MAXNUMF) if ignores_nans else (Kind.MINIMUMF, Kind.MAXIMUMF)
        return self._reduced(
            kinds[self.selection.is_maximum], term, self.selection.value_output, start
        )

    def _first(self, test: Term) -> SSAValue:
        none = identity_of(Kind.MINSI, self.selection.position.type)
        start = self.host.insert(arith.ConstantOp(none)).result

        def position_if(b: GenericBuilder, x: SSAValue, position: SSAValue) -> SSAValue:
            return b.add(SelectOp(test(b, x, position), position, start))

        return self._reduced(Kind.MINSI, position_if, self.selection.index_output, start)

    def _reduced(self, kind: Kind, term: Term, place: int, start: SSAValue) -> SSAValue:
        generic, selection = self.generic, self.selection
        b = GenericBuilder(self.host, self.sizes.extents(generic), generic.reductions)
        value = term(b, *b.inline(generic, b.point, [selection.term, selection.position]))
        old = generic.outputs[place]
        shape = empty(self.host, old.value.type, self.sizes.all(old.value))
        init = self.host.insert(FillOp([start], [shape])).results[0]
        return b.finish([accumulated(b, kind, value, init, old.map)]).results[0]

    def _read(self, b: GenericBuilder, result: SSAValue) -> SSAValue:
        return b.read(result, cast(Generic, Generic.of(result.owner)).outputs[0].at(b.point))


def _equal(b: GenericBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    return b.add(CmpfOp(x, y, "oeq") if isinstance(x.type, AnyFloat) else CmpiOp(x, y, "eq"))
