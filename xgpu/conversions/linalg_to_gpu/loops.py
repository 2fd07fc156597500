"""The loops that a workgroup runs for one op of a dispatch, and what they carry."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import scf, vector
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.generics import Generic, destinations_of
from xgpu.analysis.linalg.products import Product
from xgpu.analysis.linalg.reductions import Combiner, combiners_of
from xgpu.conversions.linalg_to_gpu import transfers
from xgpu.conversions.linalg_to_gpu.contraction import Contraction
from xgpu.conversions.linalg_to_gpu.tiles import Span, Tile, Tiles
from xgpu.conversions.linalg_to_gpu.vectorization import Vectorizer
from xgpu.dialects.tile import Schedule
from xgpu.dialects.vector import MultiDimReductionOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.combining import combining_op, identity_of
from xgpu.transforms.kernel_builder import Number
from xgpu.transforms.tile.loops import STAGES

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
        self.inner[product.k] = self.inner.pop(product.k)
        op = Contraction(self.t, self._body, product, schedule, chip, self.inner)
        self.keep([op.finish(self._loop(op.step, op.start()))])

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

        values = t.b.loop(0, extent, size, body, [each.value for each in carried])
        # A gather cannot start early, so a loop with no other reads has no pipeline.
        if self.stages and depth == len(self.inner) - 1:
            for op in (x.owner for x in values[:1] if isinstance(x.owner, scf.ForOp)):
                if any(isinstance(each, vector.TransferReadOp) for each in op.walk()):
                    op.attributes[STAGES] = IntegerAttr(self.stages, i64)
        return list(map(Tile, values, shapes))

    def keep(self, tiles: Sequence[Tile]) -> None:
        generic = self.generic
        for result, output, tile in zip(generic.op.results, generic.outputs, tiles, strict=True):
            dims = cast(list[int | None], generic.loops_along(output))
            self.results[result] = Tile(tile.value, tuple(map(dims.index, tile.loops)))
            for buffer in destinations_of(result):
                transfers.store(self.t, tile, buffer, dims)
