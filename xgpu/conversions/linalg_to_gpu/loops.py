"""The loops that a workgroup runs for one op of a dispatch, and what they carry."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import AnyFloat, IntegerAttr, IntegerType, StringAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xgpu.analysis.linalg.generics import Generic, destinations_of
from xgpu.analysis.linalg.products import Product, ProductOperand
from xgpu.analysis.linalg.reductions import Combiner, combiners_of
from xgpu.conversions.linalg_to_gpu import transfers
from xgpu.conversions.linalg_to_gpu.tiles import Loops, Span, Tile, Tiles
from xgpu.conversions.linalg_to_gpu.vectorization import Vectorizer
from xgpu.dialects.arith import ExtFOp, ExtSIOp, ExtUIOp, SIToFPOp, UIToFPOp
from xgpu.dialects.tile import INSTRUCTION, SUBGROUP_GRID, Schedule
from xgpu.dialects.tile.hints import SubgroupGrid
from xgpu.dialects.vector import ContractionOp, GatherOp, MultiDimReductionOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.combining import combining_op, identity_of
from xgpu.transforms.kernel_builder import Number
from xgpu.transforms.tile.loops import STAGES
from xgpu.xdsl_extras.positions import inherit_span

Step = Callable[[Sequence[Tile]], Sequence[Tile]]
"""One iteration, from the accumulators to their next values."""


@dataclass
class OpLoops:
    t: Tiles
    """It has the spans of the grid's loops."""
    generic: Generic
    inner: dict[int, tuple[int, Number]]
    """The tile size and the extent of each other loop, outermost first."""
    results: dict[SSAValue, Tile]
    """Of the dispatch's ops so far. Their dimensions go by those of the tensor."""
    written: Collection[SSAValue]
    stages: int | None = None

    def elementwise(self) -> None:
        def step(_: Sequence[Tile]) -> Sequence[Tile]:
            self.keep(self._body().compute(self.generic.yields))
            return ()

        self._loop(step, ())

    def reduction(self) -> None:
        t, generic = self.t, self.generic
        inits, loops = list(map(self._body().read, generic.outputs)), t.long(generic.parallel)
        if (combiners := combiners_of(generic)) is None:
            inits = [Tile(t.along(each, loops), loops) for each in inits]
            last = self._loop(lambda old: self._body().compute(generic.yields, old), inits)
            return self.keep(last)
        # Each thread combines its own elements in the loop, and the threads meet only once.
        every = tuple(sorted((*loops, *(x for x, (size, _) in self.inner.items() if size > 1))))
        across = [place for place, loop in enumerate(every) if loop not in loops]
        identities = [t.constant(identity_of(kind, term.type)) for kind, term in combiners]
        is_once = all(isinstance(n, int) and n <= size for size, n in self.inner.values())

        def step(old: Sequence[Tile]) -> Sequence[Tile]:
            terms = self._body().compute([each.term for each in combiners])
            inside = t.inside(every, self.inner)
            terms = [t.masked(x, inside, y) for x, y in zip(terms, identities, strict=True)]
            return terms if is_once and across else list(map(self._combined, combiners, old, terms))

        self._enter_at_start()
        starts = [Tile(t.along(each, every), every) for each in (identities if across else inits)]
        partial = self._loop(step, starts)
        if not across:
            return self.keep(partial)
        kept = tuple(loop for loop in every if loop in loops)
        ops = (
            MultiDimReductionOp(x.value, t.along(init, kept), across, each.kind)
            for x, init, each in zip(partial, inits, combiners, strict=True)
        )
        return self.keep([Tile(t.b.add(op).dest, kept) for op in ops])

    def contraction(self, product: Product, schedule: Schedule, chip: Chip) -> None:
        t, generic, element = self.t, self.generic, product.element(chip)
        is_unsigned = product.lhs.is_unsigned or product.rhs.is_unsigned
        if isinstance(element, IntegerType) and is_unsigned:
            element = product.accumulator  # A contraction would extend its operands with a sign.
        batch = t.long(loop for loop in generic.parallel if loop not in (product.m, product.n))
        loops, self.inner[product.k] = (*batch, product.m, product.n), self.inner.pop(product.k)
        reduced = tuple(loop for loop, (size, _) in self.inner.items() if size > 1)

        def step(old: Sequence[Tile]) -> Sequence[Tile]:
            operands = product.lhs, product.rhs
            tiles = self._body().compute([each.value for each in operands], unused=generic.parallel)
            lhs, rhs = (
                self.operand(*pair, element, reduced) for pair in zip(operands, tiles, strict=True)
            )
            return [contracted(t, product, schedule, lhs, rhs, old[0], reduced)]

        for each in generic.inputs:  # What is the same for all of K is read once.
            if each.argument.uses and generic.loops_of(each.argument).isdisjoint(self.inner):
                self._body().read(each, generic.parallel)
        init = self._body().read(generic.outputs[0])
        self.keep(self._loop(step, [Tile(t.along(init, loops), loops)]))

    def operand(
        self, operand: ProductOperand, tile: Tile, element: Attribute, reduced: Loops
    ) -> Tile:
        t = self.t
        if isinstance(tile.element, AnyFloat):
            kind = ExtFOp
        elif isinstance(element, AnyFloat):
            kind = UIToFPOp if operand.is_unsigned else SIToFPOp
        else:
            kind = ExtUIOp if operand.is_unsigned else ExtSIOp
        is_read = self.generic.op_of(operand.value) is None or isinstance(
            tile.value.owner, GatherOp
        )
        is_padded = is_read and {*reduced} <= {*tile.loops}
        loops = (*tile.loops, *(loop for loop in reduced if loop not in tile.loops))
        tile = Tile(t.along(t.cast(kind, tile, element), loops), loops)
        return tile if is_padded else t.masked(tile, t.inside(loops, reduced), t.zero(element))

    def _combined(self, combiner: Combiner, accumulator: Tile, term: Tile) -> Tile:
        return self.t.map(lambda x, y: combining_op(combiner.kind, x, y), accumulator, term)

    def _body(self) -> Vectorizer:
        return Vectorizer(self.t, self.generic, self.results, self.written)

    def _enter_at_start(self) -> None:
        self.t.spans |= {loop: Span(0, size, extent) for loop, (size, extent) in self.inner.items()}

    def _loop(self, step: Step, carried: Sequence[Tile], depth: int = 0) -> Sequence[Tile]:
        t, shapes = self.t, [each.loops for each in carried]
        if depth == len(self.inner):
            return list(map(Tile, map(t.along, step(carried), shapes), shapes))
        loop, (size, extent) = list(self.inner.items())[depth]

        def body(origin: Number, *values: SSAValue) -> Sequence[SSAValue]:
            t.spans[loop] = Span(origin, size, extent)
            tiles = self._loop(step, list(map(Tile, values, shapes)), depth + 1)
            return [each.value for each in tiles]

        attributes: dict[str, Attribute] = {}
        if self.stages and depth == len(self.inner) - 1:
            attributes[STAGES] = IntegerAttr(self.stages, i64)
        values = t.b.loop(0, extent, size, body, [each.value for each in carried], attributes)
        return list(map(Tile, values, shapes))

    def keep(self, tiles: Sequence[Tile]) -> None:
        generic = self.generic
        for result, output, tile in zip(generic.op.results, generic.outputs, tiles, strict=True):
            dims = cast(list[int | None], generic.loops_along(output))
            self.results[result] = Tile(tile.value, tuple(map(dims.index, tile.loops)))
            for buffer in destinations_of(result):
                transfers.store(self.t, tile, buffer, dims)


def contracted(
    t: Tiles,
    product: Product,
    schedule: Schedule,
    lhs: Tile,
    rhs: Tile,
    accumulator: Tile,
    reduced: Loops = (),
) -> Tile:
    """It sums along the `reduced` loops, by default along K."""
    loops, reduced = accumulator.loops, reduced or (product.k,)
    missing = tuple(loop for loop in loops if loop not in (*lhs.loops, *rhs.loops))
    lhs = Tile(t.along(lhs, (*missing, *lhs.loops)), (*missing, *lhs.loops))
    order = [*loops, *reduced]
    maps = [
        AffineMap(len(order), 0, tuple(AffineDimExpr(order.index(x)) for x in each.loops))
        for each in (lhs, rhs, accumulator)
    ]
    iterators = ["parallel"] * len(loops) + ["reduction"] * len(reduced)
    op = ContractionOp(lhs.value, rhs.value, accumulator.value, maps, iterators)
    if schedule.instruction:
        op.attributes[INSTRUCTION] = StringAttr(schedule.instruction)
    if (counts := schedule.subgroups)[1:]:
        grid = SubgroupGrid(1, counts[product.m], counts[product.n], counts[product.k])
        op.attributes[SUBGROUP_GRID] = grid.as_attribute()
    inherit_span(op, product.generic.op)
    return Tile(t.b.add(op).result, loops)
