"""Loads and stores in which each lane moves the elements that its layout gives it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, memref, vector
from xdsl.dialects.builtin import AffineMapAttr, AnyDenseElement, IntegerType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.pieces import Fragment
from xgpu.dialects.affine import composed_apply
from xgpu.dialects.affine.scope import AffineScopes
from xgpu.dialects.gpu import LaneIdOp
from xgpu.hardware.layouts import Digit, LaneLayout
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul, substitute
from xgpu.xdsl_extras.splats import dense_attr
from xgpu.xdsl_extras.strides import has_unit_minor_stride

_INDEX, _LANE = AffineExpr.dimension(0), AffineExpr.dimension(1)


def layout_of(fragment: Fragment) -> LaneLayout:
    assert fragment.layout is not None
    return fragment.layout


@lru_cache(maxsize=64)
def register_type(fragment: Fragment) -> VectorType[AnyDenseElement]:
    """A lane's part of a fragment: one row for each run of its layout."""
    layout, element = layout_of(fragment), fragment.element
    run = layout.run.base
    return VectorType(_signless(element), [layout.elements_per_lane // run, run])


def zeros(builder: Builder, type: VectorType[AnyDenseElement]) -> SSAValue:
    value = dense_attr(type, bytes(type.element_type.compile_time_size))
    return builder.insert(arith.ConstantOp(value)).result


def first_element(builder: Builder, layout: LaneLayout) -> list[SSAValue]:
    """The row and column at which this lane's elements start."""
    lane = builder.insert(LaneIdOp()).results[0]
    maps = (
        AffineMap(1, 0, (substitute(each, [0, _INDEX]),)) for each in _lane_position(*layout.lanes)
    )
    return [builder.insert(affine.ApplyOp([lane], AffineMapAttr(map))).result for map in maps]


def run_axis(layout: LaneLayout, window: Window) -> int | None:
    """The buffer's dimension along which a lane's runs lie."""
    return window.axes[0 if layout.run.rows else 1]


def has_contiguous_runs(transfer: Transfer, window: Window, fragment: Fragment) -> bool:
    along_last = run_axis(layout_of(fragment), window) == len(transfer.indices) - 1
    return along_last and has_unit_minor_stride(transfer.memref_type)


class LaneAccesses:
    """Each `window` is a window of the buffer.

    Without `shares_indices` each access computes its own, as in MLIR's output.
    """

    def __init__(self, shares_indices: bool):
        self._shares_indices = shares_indices
        self._indices: dict[tuple[Operation, SSAValue, AffineExpr], SSAValue] = {}
        self._lane_ids: dict[Operation, SSAValue] = {}
        self._scopes = AffineScopes()

    def load(
        self, builder: Builder, read: Transfer, window: Window, fragment: Fragment
    ) -> SSAValue:
        whole_runs = has_contiguous_runs(read, window, fragment)
        type, layout = register_type(fragment), layout_of(fragment)
        run = VectorType(type.element_type, [layout.run.base])
        registers = zeros(builder, type)
        for position, start in _accesses(layout, window, whole_runs):
            indices = self.indices(builder, read, start, layout.lanes)
            load = builder.insert(
                vector.LoadOp(read.buffer, indices, run)
                if whole_runs
                else memref.LoadOp.get(read.buffer, indices)
            )
            registers = builder.insert(vector.InsertOp(load.results[0], registers, position)).result
        return registers

    def store(
        self,
        builder: Builder,
        registers: SSAValue,
        write: Transfer,
        window: Window,
        fragment: Fragment,
    ) -> None:
        whole_runs = has_contiguous_runs(write, window, fragment)
        element, layout = _signless(fragment.element), layout_of(fragment)
        part_type = VectorType(element, [layout.run.base]) if whole_runs else element
        self._lane_id(builder, write.op)
        for position, start in _accesses(layout, window, whole_runs):
            part = builder.insert(vector.ExtractOp(registers, position, part_type))
            indices = self.indices(builder, write, start, layout.lanes)
            store = vector.StoreOp if whole_runs else memref.StoreOp.get
            builder.insert(store(part, write.buffer, indices))

    def indices(
        self, builder: Builder, transfer: Transfer, window: Window, lanes: Sequence[Digit]
    ) -> list[SSAValue]:
        """The window's first element, moved by the digits of the lane's number."""
        moves = dict(zip(window.axes, _lane_position(*lanes), strict=True))
        indices: list[SSAValue] = []
        for dim, (index, offset) in enumerate(zip(transfer.indices, window.origin, strict=True)):
            if dim in moves or offset:
                expr = add(add(_INDEX, moves.get(dim, 0)), offset)
                index = self._apply(builder, transfer.op, index, expr)
            indices.append(index)
        return indices

    def _apply(
        self, builder: Builder, transfer: Operation, index: SSAValue, expr: AffineExpr
    ) -> SSAValue:
        if known := self._indices.get((transfer, index, expr)):
            return known
        lane = self._lane_id(builder, transfer)
        moved = builder.insert(composed_apply(expr, [index, lane], self._scopes)).result
        if self._shares_indices:
            self._indices[transfer, index, expr] = moved
        return moved

    def _lane_id(self, builder: Builder, transfer: Operation) -> SSAValue:
        if transfer not in self._lane_ids:
            self._lane_ids[transfer] = builder.insert(LaneIdOp()).results[0]
        return self._lane_ids[transfer]


def _accesses(
    layout: LaneLayout, window: Window, whole_runs: bool
) -> list[tuple[Sequence[int], Window]]:
    """For each access, its place in a lane's registers and where it starts for lane 0."""
    run = layout.run.base
    return [
        (divmod(index, run)[: 1 if whole_runs else 2], window.shifted(*layout.element(0, index)))
        for index in range(0, layout.elements_per_lane, run if whole_runs else 1)
    ]


@lru_cache(maxsize=64)
def _lane_position(*digits: Digit) -> tuple[AffineExpr, AffineExpr]:
    """`hardware.layouts.position` of the lane's number. Its last digit takes all that is left."""
    row = col = AffineExpr.constant(0)
    weight = 1
    for count, digit in enumerate(digits, start=1):
        value = floordiv(_LANE, weight)
        if count < len(digits):
            value = mod(value, digit.base)
        row = add(row, mul(value, digit.rows))
        col = add(col, mul(value, digit.cols))
        weight *= digit.base
    return row, col


def _signless(element: Attribute) -> AnyDenseElement:
    if isinstance(element, IntegerType):
        return IntegerType(element.bitwidth)
    return cast(AnyDenseElement, element)
