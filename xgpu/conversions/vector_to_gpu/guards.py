"""Masked and out-of-bounds tiles: each lane tests the elements that it holds, one by one."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, scf, vector
from xdsl.dialects.builtin import IndexType, IntegerAttr, VectorType, i1
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.masks import Guard, Limit
from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.lane_access import (
    first_element,
    layout_of,
    register_type,
    zeros,
)
from xgpu.conversions.vector_to_gpu.pieces import Fragment
from xgpu.dialects.arith import SelectOp
from xgpu.dialects.vector import FromElementsOp

_Offset = tuple[int, int]
"""The row and column of one of a lane's elements, counted from its first."""


def guarded_load(
    builder: Builder, read: Transfer, window: Window, guard: Guard, fragment: Fragment
) -> SSAValue:
    assert isinstance(read.op, vector.TransferReadOp)
    padding, values = read.op.padding, list[SSAValue]()
    for indices, condition in _Lane(builder, fragment).accesses(read, window, guard):
        load = memref.LoadOp.get(read.buffer, indices)
        branches = [load, scf.YieldOp(load)], [scf.YieldOp(padding)]
        values += builder.insert(scf.IfOp(condition, [padding.type], *branches)).results
    return builder.insert(FromElementsOp(values, register_type(fragment))).results[0]


def guarded_store(
    builder: Builder,
    registers: SSAValue,
    write: Transfer,
    window: Window,
    guard: Guard,
    fragment: Fragment,
) -> None:
    type = register_type(fragment)
    accesses = _Lane(builder, fragment).accesses(write, window, guard)
    for number, (indices, condition) in enumerate(accesses):
        value = vector.ExtractOp(registers, divmod(number, type.get_shape()[1]), type.element_type)
        store = memref.StoreOp.get(value, write.buffer, indices)
        builder.insert(scf.IfOp(condition, [], [value, store, scf.YieldOp()]))


def cleared(
    builder: Builder, registers: SSAValue, limits: Sequence[Limit], fragment: Fragment
) -> SSAValue:
    """The registers, with zeros in the place of the elements that are past a limit."""
    lane, type = _Lane(builder, fragment), register_type(fragment)
    flags = [lane.all_of([lane.is_within(each, at) for each in limits]) for at in lane.offsets]
    mask = builder.insert(FromElementsOp(flags, VectorType(i1, type.get_shape())))
    return builder.insert(SelectOp(mask, registers, zeros(builder, type))).result


class _Lane:
    """Computes the places of a lane's elements, and each value only once."""

    def __init__(self, builder: Builder, fragment: Fragment):
        layout = layout_of(fragment)
        self.offsets = [layout.element(0, index) for index in range(layout.elements_per_lane)]
        self._builder = builder
        self._first = first_element(builder, layout)
        self._values: dict[tuple[object, ...], SSAValue] = {}

    def accesses(
        self, transfer: Transfer, window: Window, guard: Guard
    ) -> Iterator[tuple[list[SSAValue], SSAValue]]:
        """For each element, its indices in the buffer and whether the transfer touches it."""
        place = transfer.view.pull(window)
        for offset in self.offsets:
            moves = zip(transfer.indices, self._position(place, offset), strict=True)
            indices = [self._add(start, move) for start, move in moves]
            conditions = [self.is_within(limit, offset) for limit in guard.limits]
            for dim in guard.bounded:
                size = self._once(memref.DimOp, transfer.buffer, self._index(dim))
                conditions.append(self._once(arith.CmpiOp, indices[dim], size, "ult"))
            if guard.mask:
                mask, in_mask = guard.mask
                flag = vector.ExtractOp(mask, self._position(in_mask, offset), i1)
                conditions.append(self._builder.insert(flag).result)
            yield indices, self.all_of(conditions)

    def is_within(self, limit: Limit, offset: _Offset) -> SSAValue:
        coordinate = self._index(self._coordinate(limit.axis, limit.offset, offset))
        return self._once(arith.CmpiOp, coordinate, self._index(limit.size), "slt")

    def all_of(self, conditions: Sequence[SSAValue]) -> SSAValue:
        return reduce(lambda a, b: self._once(arith.AndIOp, a, b), conditions)

    def _position(self, window: Window, offset: _Offset) -> list[SSAValue | int]:
        return [
            self._coordinate(window.axis_along(dim), start, offset)
            for dim, start in enumerate(window.origin)
        ]

    def _coordinate(self, axis: int | None, start: int, offset: _Offset) -> SSAValue | int:
        return start if axis is None else self._add(self._first[axis], start + offset[axis])

    def _add(self, a: SSAValue, b: SSAValue | int) -> SSAValue:
        return a if b == 0 else self._once(arith.AddiOp, a, self._index(b))

    def _index(self, value: SSAValue | int) -> SSAValue:
        if isinstance(value, int):
            return self._once(arith.ConstantOp, IntegerAttr(value, IndexType()))
        return value

    def _once(self, make: Callable[..., Operation], *arguments: object) -> SSAValue:
        if (key := (make, *arguments)) not in self._values:
            self._values[key] = self._builder.insert(make(*arguments)).results[0]
        return self._values[key]
