"""`tile.store`. Each subgroup sends its rows off by itself, a panel at a time, so none waits for
another. It writes a panel into its next slot, as soon as TMA has read what was there."""

from typing import Any, NamedTuple, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, MemRefType, VectorType, i32, i64
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.barriers import ALL_LANES
from xgpu.analysis.launches import code_of
from xgpu.conversions.distribution.hopper.panels import Panels
from xgpu.conversions.distribution.hopper.products import Mma
from xgpu.conversions.distribution.hopper.tensor_maps import Box
from xgpu.conversions.distribution.hopper.tensor_memory import TmemRead
from xgpu.conversions.distribution.pieces import Piece, Step
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads, thread_position
from xgpu.dialects import nvvm, vector
from xgpu.dialects.affine import composed_apply
from xgpu.dialects.gpu import SubgroupIdOp
from xgpu.dialects.hopper import StMatrixOp
from xgpu.dialects.nvgpu import TmaAsyncStoreOp
from xgpu.dialects.tile.bulk import StoreOp
from xgpu.dialects.tile.products import MmaOp
from xgpu.dialects.tile.tensor_memory import TmemReadOp
from xgpu.dialects.vector import ExtractStridedSliceOp
from xgpu.hardware.layouts import Digit, Layout, count
from xgpu.hardware.wgmma import SUBGROUP_ROWS, panel_swizzle
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul
from xgpu.xdsl_extras.diagnostics import LocatedError

_STMATRIX_ELEMENT_BYTES, _STMATRIX_RUNS = 2, 4
_STMATRIX_LANES = Digit(SUBGROUP_ROWS, 0, 1), Digit(2, 1, 8)


class Store(Rule[StoreOp]):
    def roots(self, op: StoreOp) -> list[Step]:
        kernel, shape = cast(Operation, code_of(op)), cast(VectorType, op.value.type).get_shape()
        products = (each for each in kernel.walk() if isinstance(each, MmaOp | TmemReadOp))
        product = next((x for x in products if x.result.type.get_shape() == shape), None)
        rule: Any = (Mma if isinstance(product, MmaOp) else TmemRead)(self.analysis)
        tiling = product and rule.own_tiling(product)
        subgroups, _, rows, columns = cast(MemRefType, op.staging.type).get_shape()
        fits = (subgroups, rows) == (self.analysis.scope.subgroups, SUBGROUP_ROWS)
        if not (tiling and fits and _own(tiling.piece).shape[1] % columns == 0):
            raise LocatedError.at(op, "needs a product of its shape, and slots that suit that")
        host = Host(self.analysis.flow.launches, kernel)
        return [Step(DistributeStore, op, tiling.pieces(op.value), host)]


class _Panel(NamedTuple):
    piece: Piece
    registers: SSAValue
    column: int
    """The first, counted in the piece."""


class DistributeStore(DistributionPattern[StoreOp]):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        assert isinstance(op, StoreOp)
        threads, [(_, step)] = (
            self.distribution.threads(rewriter, op),
            self.distribution.take_work(op, type(self)),
        )
        _, slots, _, columns = cast(MemRefType, op.staging.type).get_shape()
        box = Box(op.target, op.row_dim.value.data, SUBGROUP_ROWS, columns)
        tensor_map, is_leader = box.tensor_map(step.choice, op), threads.emit(nvvm.ElectSyncOp())
        panels = [
            _Panel(piece, self.distribution.value_of(piece), column)
            for piece in step.inputs
            for column in range(0, _own(piece.layout).shape[1], columns)
        ]
        for number, panel in enumerate(panels):
            if number == 0 or number >= slots:
                pending = slots - 1 if number else 0
                threads.builder.insert(nvvm.CpAsyncBulkWaitGroupOp(pending, read=True))
                _meet(threads)
            _fill_slot(threads, op.staging, number % slots, panel)
            threads.builder.insert(nvvm.FenceProxyOp())
            _meet(threads)
            view = threads.emit(box.view(op.staging, _offset(threads, op.staging, number % slots)))
            # With a branch here, LLVM would sink the epilogue past it, and hold all its inputs.
            place = _coordinates(threads, op, panel)[::-1]
            threads.builder.insert(TmaAsyncStoreOp(view, tensor_map, place, is_leader))
            threads.builder.insert(nvvm.CpAsyncBulkCommitGroupOp())
        self.distribution.replace(op)


def _own(layout: Layout) -> Layout:
    """What one subgroup holds."""
    return layout._replace(subgroups=())


def _meet(threads: Threads) -> None:
    threads.builder.insert(
        nvvm.SyncWarpOp(threads.once(arith.ConstantOp, IntegerAttr(ALL_LANES, i32)))
    )


def _of_subgroup(threads: Threads, expr: AffineExpr, start: SSAValue) -> SSAValue:
    """As `Threads.evaluate`, of the subgroup's number, which the compiler knows to be uniform."""
    subgroup, expr = threads.once(SubgroupIdOp), add(AffineExpr.dimension(0), expr)
    return threads.remembered((expr, start), lambda: composed_apply(expr, [start, subgroup]))


def _offset(threads: Threads, staging: SSAValue, slot: int) -> SSAValue:
    _, slots, rows, columns = cast(MemRefType, staging.type).get_shape()
    number = add(mul(AffineExpr.dimension(1), slots), slot)
    return _of_subgroup(threads, mul(number, rows * columns), threads.index(0))


def _coordinates(threads: Threads, op: StoreOp, panel: _Panel) -> list[SSAValue]:
    indices, (row, column) = list(op.indices), panel.piece.origin
    own = thread_position(panel.piece.layout.subgroups, 2)
    for dim, start, offset in (
        (op.row_dim.value.data, own[0], row),
        (-1, own[1], column + panel.column),
    ):
        indices[dim] = _of_subgroup(threads, add(start, offset), indices[dim])
    return indices


def _fill_slot(threads: Threads, staging: SSAValue, slot: int, panel: _Panel) -> None:
    """With `stmatrix` a lane names one row of the square that its subgroup stores at once."""
    layout, panels = panel.piece.layout, Panels.of(staging)
    by_matrix, run = panels.element_bytes == _STMATRIX_ELEMENT_BYTES, layout.registers[0].size
    lanes = _STMATRIX_LANES if by_matrix else layout.lanes
    own_row, own_column = thread_position((*lanes, Digit(count(layout.subgroups))), 2)
    unit, rows, phases = panel_swizzle(panels.row_bytes)
    flips = mul(mod(floordiv(own_row, rows), phases), unit // panels.element_bytes)
    runs = _STMATRIX_RUNS if by_matrix else 1
    for first in range(0, count(layout.registers) // run, runs):
        row, column = layout.element(first * run)
        if not 0 <= (column := column - panel.column) < panels.columns:
            continue
        place = threads.evaluate(add(own_column, column)), threads.evaluate(flips)
        indices = [
            *(threads.once(SubgroupIdOp), threads.index(slot)),
            *(threads.evaluate(add(own_row, row)), threads.once(arith.XOrIOp, *place)),
        ]
        part = threads.emit(ExtractStridedSliceOp(panel.registers, [first, 0], [runs, run]))
        if by_matrix:
            threads.builder.insert(StMatrixOp(part, staging, indices))
        else:
            store = vector.StoreOp(threads.reshape(part, [run]), staging, indices)
            store.properties["alignment"] = IntegerAttr(run * panels.element_bytes, i64)
            threads.builder.insert(store)
