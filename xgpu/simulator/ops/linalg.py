"""Every structured linalg op, through its indexing maps and body.

The body runs once for all points of the parallel loops, which it sees as vector axes, and in
order for each point of the other loops. So a reduction rounds at every step, as its body says.
"""

from collections.abc import Sequence
from itertools import product
from math import prod

from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr

from xgpu.dialects.linalg import StructuredView
from xgpu.simulator.attributes import attribute
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memrefs import MemRef, require_value_size
from xgpu.simulator.ops.affine import evaluator
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalar_code import is_scalar_code
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    EVERYONE,
    Array,
    Index,
    Value,
    from_index,
    positions,
    shape_of,
    spread,
    writable_copy,
)
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.refusals import Unsupported

_POINT = "linalg point"


@step("linalg.yield")
def _yield(_: Threads, *values: Array) -> Sequence[Array]:
    return values


@step("linalg.index")
def _index(threads: Threads) -> Array:
    return from_index(threads.state[_POINT][attribute(threads.op, "dim").value.data])


@model("linalg.*")
def _structured(op: Operation) -> Step:
    if (view := StructuredView.of(op)) is None:
        raise Unsupported(f"the simulator does not model '{op_name(op)}'")
    return _LoopNest(view).run


class _LoopNest:
    def __init__(self, view: StructuredView):
        self.view = view
        self.outputs = range(len(view.inputs), len(view.maps))
        self.subscripts = [[evaluator(e, m.num_dims) for e in m.results] for m in view.maps]
        written = view.maps[len(view.inputs) :]
        loops = range(len(view.iterators))
        self.parallel = [d for d in loops if all(AffineDimExpr(d) in m.results for m in written)]
        if not is_scalar_code(view.op.regions[0]):
            self.parallel = []
        used = {d for m in written for expr in m.results for d in expr.used_dims()}
        self.outer = [d for d in loops if d in used and d not in self.parallel]
        self.inner = [d for d in loops if d not in used and d not in self.parallel]

    def run(self, threads: Threads, *operands: Value) -> Value:
        sizes = [size for x in operands if isinstance(x, MemRef) for size in x.sizes]
        results: list[Array] = []
        for _ in threads.cases(sizes):
            results = self._compute(
                threads, [self._read(threads, n, x) for n, x in enumerate(operands)]
            )
            for position, result in zip(self.outputs, results, strict=True):
                if isinstance(operands[position], MemRef):
                    operands[position].store_all(threads, result)
        return as_results(self.view.op, results) if self.view.op.results else None

    def _read(self, threads: Threads, position: int, operand: Value) -> Array:
        """Leaves alone the memory that the body overwrites or ignores."""
        if not isinstance(operand, MemRef):
            return operand
        require_value_size(operand.shape(threads))
        is_overwritten = len(self.parallel) == len(operand.sizes) and not (self.outer + self.inner)
        if self.view.body.args[position].uses or (position in self.outputs and not is_overwritten):
            return operand.load_all(threads)
        return spread(EVERYONE.astype(operand.dtype), operand.shape(threads))

    def _compute(self, threads: Threads, arrays: list[Array]) -> list[Array]:
        extents = self._extents(threads, arrays)
        point: list[Index] = [0] * len(extents)
        for axis, dim in enumerate(self.parallel):
            point[dim] = positions(extents[dim], axis, len(self.parallel))
        if 0 in extents:
            return arrays[self.outputs.start :]
        enclosing, copied = threads.state.get(_POINT), set[int]()
        threads.state[_POINT] = point
        for outer in product(*(range(extents[dim]) for dim in self.outer)):
            for dim, index in zip(self.outer, outer, strict=True):
                point[dim] = index
            totals = self._reduce(threads, arrays, point, extents)
            for position, total in zip(self.outputs, totals, strict=True):
                if not self.subscripts[position]:
                    arrays[position] = total
                    continue
                if position not in copied or total.shape[-3:] != arrays[position].shape[-3:]:
                    arrays[position] = writable_copy(arrays[position], total)
                    copied.add(position)
                arrays[position][self._subscript(threads, position, point)] = total
        threads.state[_POINT] = enclosing
        return arrays[self.outputs.start :]

    def _reduce(
        self, threads: Threads, arrays: list[Array], point: list[Index], extents: Sequence[int]
    ) -> Sequence[Array]:
        region = self.view.body.parent
        assert region is not None
        totals = [arrays[n][self._subscript(threads, n, point)] for n in self.outputs]
        loop = machine_of(threads).begin_loop(threads, prod(extents[dim] for dim in self.inner))
        for loop.done, inner in enumerate(product(*(range(extents[dim]) for dim in self.inner))):
            for dim, index in zip(self.inner, inner, strict=True):
                point[dim] = index
            inputs = [
                arrays[n][self._subscript(threads, n, point)] if element.first_use else None
                for n, element in enumerate(self.view.body.args[: self.outputs.start])
            ]
            totals = threads.run(region, [*inputs, *totals])
        machine_of(threads).loops.pop()
        return totals

    def _subscript(
        self, threads: Threads, position: int, point: Sequence[Index]
    ) -> tuple[Index, ...]:
        indices = (subscript(threads, point) for subscript in self.subscripts[position])
        return tuple(i if isinstance(i, int) else i[..., 0, 0, 0] for i in indices)

    def _extents(self, threads: Threads, arrays: Sequence[Array]) -> list[int]:
        """The trip counts, after checking that the operands' shapes agree with them."""
        found: dict[int, int] = {}
        for affine_map, array in zip(self.view.maps, arrays, strict=True):
            for expr, size in zip(affine_map.results, array.shape, strict=False):
                if (
                    isinstance(expr, AffineDimExpr)
                    and found.setdefault(expr.position, size) != size
                ):
                    shapes = ", ".join(str(shape_of(array)) for array in arrays)
                    raise threads.fault(f"has operands whose shapes do not agree: {shapes}")
        extents = [found[dim] for dim in range(len(self.view.iterators))]
        everywhere = [positions(size, dim, len(extents)) for dim, size in enumerate(extents)]
        for position, array in enumerate(arrays):
            for subscript, size in zip(self.subscripts[position], array.shape, strict=False):
                indices = from_index(subscript(threads, everywhere))
                if 0 not in extents and (indices.min() < 0 or indices.max() >= size):
                    raise threads.fault(f"accesses operand {position} out of bounds")
        return extents
