"""The pass `xgpu-flatten-products`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.dispatches import Axis, Dispatch
from xgpu.analysis.linalg.generics import Generic, Point, buffer_of, destinations_of, uniform_value
from xgpu.analysis.linalg.products import Product
from xgpu.analysis.linalg.programs import dispatch_functions
from xgpu.analysis.linalg.reads import Read, reads_of, window_loops
from xgpu.analysis.linalg.subscripts import Subscript, delinearize
from xgpu.dialects.linalg import FillOp
from xgpu.transforms.linalg.builder import GenericBuilder, Output
from xgpu.transforms.linalg.rewriting import erase_unused, rewriter_for
from xgpu.transforms.linalg.sizes import Sizes, empty, product, tensor_type
from xgpu.transforms.linalg.strided_views import layout_in
from xgpu.transforms.linalg.views import materialize, reinterpret, to_tensor
from xgpu.xdsl_extras.strides import strides_and_offset

_WHOLE_TILES, _WHOLE_K_TILES = 128, 32
"""A loop that is a multiple of this fills its tiles by itself."""

Run = list[Axis]
"""Loops that become one, outermost first."""


@dataclass(frozen=True)
class FlattenProductsPass(ModulePass):
    """Makes a matmul of each convolution, with no buffer for the windows.

    The loops over the pixels become one, as far as the results lie that way in memory, and so do
    those over the channels and the window. Each index is worked out from those. Other products have
    their short loops merged alike. Only the first of such loops may be dynamic, and an op that has
    a schedule keeps its own.
    """

    name = "xgpu-flatten-products"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in dispatch_functions(op):
            dispatch = Dispatch.in_block(function.body.blocks[0])
            if dispatch and dispatch.product and _can_be_rebuilt(dispatch, dispatch.product):
                flattening = _Flattening(dispatch, dispatch.product)
                if any(run[1:] for run in flattening.runs):
                    flattening.rewrite(function)
                    erase_unused(function)


def _can_be_rebuilt(dispatch: Dispatch, product: Product) -> bool:
    root, buffers = product.generic, list(_destinations(dispatch))
    return (
        uniform_value(root.outputs[0].value) is not None
        and all(op.schedule is None and (op is root or op.is_elementwise) for op in dispatch.ops)
        and bool(buffers)
        and all(strides_and_offset(cast(MemRefType, each.type)) for each in buffers)
    )


def _destinations(dispatch: Dispatch) -> dict[SSAValue, dict[Axis, int]]:
    """The buffers that it writes, each with its dimension for each axis."""
    return {
        buffer: {
            dispatch.axes[op][loop]: dim
            for dim, loop in enumerate(op.loops_along(output) or ())
            if loop is not None
        }
        for op in dispatch.ops
        for output, result in zip(op.outputs, op.op.results, strict=True)
        for buffer in destinations_of(result)
    }


class _Flattening:
    def __init__(self, dispatch: Dispatch, product: Product):
        self._dispatch, self._product, root = dispatch, product, product.generic
        self._loops = {axis: loop for loop, axis in dispatch.axes[root].items()}
        self._destinations, self._has_window = _destinations(dispatch), bool(window_loops(root))
        first = next(iter(self._destinations))
        order = sorted(self._destinations[first], key=lambda x: -(self._stride(first, x) or 2**63))
        self._parallel = _runs(order, self._are_pixels)
        terms = (dispatch.axes[root][loop] for loop in _order_of_terms(root))
        self.runs = self._parallel + _runs(terms, lambda _, x: self._gains(x, _WHOLE_K_TILES))
        self._results, self._views = dict[SSAValue, SSAValue](), dict[SSAValue, SSAValue]()

    def _extent(self, axis: Axis) -> int | None:
        return self._product.generic.extents[self._loops[axis]]

    def _stride(self, buffer: SSAValue, axis: Axis) -> int | None:
        layout = strides_and_offset(cast(MemRefType, buffer.type))
        return layout and layout[0][self._destinations[buffer][axis]]

    def _gains(self, inner: Axis, tile: int) -> bool:
        extent = self._extent(inner)
        return extent is not None and (self._has_window or extent % tile != 0)

    def _are_pixels(self, outer: Axis, inner: Axis) -> bool:
        """Whether just one operand has both, and they are like one dimension of every result."""
        loops, lhs, rhs = {self._loops[outer], self._loops[inner]}, *self._operands()
        if not (self._gains(inner, _WHOLE_TILES) and (loops <= lhs - rhs or loops <= rhs - lhs)):
            return False
        strides = ((self._stride(x, outer), self._stride(x, inner)) for x in self._destinations)
        return all(y and x == y * cast(int, self._extent(inner)) for x, y in strides)

    def _operands(self) -> tuple[frozenset[int], frozenset[int]]:
        return self._product.lhs.loops, self._product.rhs.loops

    def rewrite(self, function: FuncOp) -> None:
        end = cast(Operation, function.body.block.last_op)
        host, old = Builder(InsertPoint.before(end)), Sizes().extents(self._product.generic)
        self._sizes = [product(host, [old[self._loops[x]] for x in run]) for run in self.runs]
        for buffer, dims in self._destinations.items():
            offset, strides = layout_in(host, buffer)
            strides = [strides[dims[run[-1]]] for run in self._parallel]
            self._views[buffer] = reinterpret(
                host, buffer, offset, self._sizes[: len(strides)], strides
            )
        for op in self._dispatch.ops:
            rewriter = rewriter_for(op.op)
            rewriter.insertion_point = InsertPoint.before(end)
            self._results |= zip(op.op.results, self._rebuilt(rewriter, op).results, strict=True)
        for result, new in self._results.items():
            for buffer in destinations_of(result):
                materialize(host, new, self._views[buffer])
            for use in [each for each in result.uses if not each.operation.results]:
                Rewriter.erase_op(use.operation)

    def _rebuilt(self, host: Builder, op: Generic) -> Operation:
        rank, is_product = len(self._parallel), op is self._product.generic
        runs = self.runs if is_product else self._parallel
        b = GenericBuilder(host, self._sizes[: len(runs)], range(rank, len(runs)))
        b.attributes, digits = op.op.attributes, dict[Axis, Subscript]()
        for run, position in zip(runs, b.point, strict=True):
            inner = [cast(int, self._extent(axis)) for axis in run[1:]]
            digits |= zip(run, delinearize(position, inner), strict=True)
        positions = {loop: digits[axis] for loop, axis in self._dispatch.axes[op].items()}
        point = [positions.get(loop, Subscript({})) for loop in range(len(op.extents))]

        def read(source: SSAValue, point: Point) -> SSAValue:
            # A dispatch reads its results, and a buffer that it overwrites, only where it writes.
            if (view := self._views.get(buffer_of(source) or source)) is not None:
                return b.read(to_tensor(host, view), b.point[:rank])
            if source in self._results:
                return b.read(self._results[source], b.point[:rank])
            return b.read(source, point)

        accumulators, shape = (
            [b.accumulator(x.argument.type) for x in op.outputs],
            self._sizes[:rank],
        )
        outputs: list[Output] = []
        for value, accumulator in zip(
            b.inline(op, point, None, accumulators, read), accumulators, strict=True
        ):
            init = empty(host, tensor_type(value.type, shape), shape)
            if is_product:
                start = cast(SSAValue, uniform_value(op.outputs[0].value))
                init = host.insert(FillOp([start], [init])).results[0]
            outputs.append(Output(value, init, b.map_of(range(rank)), accumulator))
        return b.finish(outputs)


def _runs(axes: Iterable[Axis], can_join: Callable[[Axis, Axis], bool]) -> list[Run]:
    runs: list[Run] = []
    for axis in axes:
        if runs and can_join(runs[-1][-1], axis):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def _order_of_terms(generic: Generic) -> Sequence[int]:
    """That of the weights, so that they stay a plain matrix."""

    def plain_loops(read: Read) -> list[int]:
        keys = (variable.key for each in read.point if (variable := each.variable))
        return [cast(int, key) for key in keys if key in generic.reductions]

    weights = max(map(plain_loops, reads_of(generic)), key=len, default=[])
    return list(dict.fromkeys([*(x for x in generic.reductions if x not in weights), *weights]))
