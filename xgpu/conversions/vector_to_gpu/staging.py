"""The back end for `gpu.subgroup_mma_*` where those ops alone do not suffice.

An opaque fragment cannot be masked, narrowed or loaded with a dynamic stride. Lanes can do all
that to plain vectors, so a piece changes between the two forms, through a scratch tile.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IndexType, IntegerAttr, VectorType, bf16, f16, f32
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.vector_to_gpu.backend import Conversion, Fragments, Multiply, Problem
from xgpu.conversions.vector_to_gpu.lane_access import (
    first_element,
    layout_of,
    register_type,
    zeros,
)
from xgpu.conversions.vector_to_gpu.lane_backend import LaneBackend
from xgpu.conversions.vector_to_gpu.pieces import Fragment, Refusal
from xgpu.conversions.vector_to_gpu.subgroup_mma import SubgroupMmaBackend
from xgpu.dialects.gpu import MMAMatrixType, SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import blocked_layout
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.transforms.subgroup_scratch import ScratchTile, SubgroupScratch

_MAX_ELEMENTS = 1024
"""Of a tile that is staged. Each subgroup of a block needs room for one."""


class StagingBackend(SubgroupMmaBackend):
    def __init__(self, chip: Chip | None, flow: ValueFlow, allow_tf32: bool):
        super().__init__(chip, flow, allow_tf32)
        self._lanes = LaneBackend()
        self._scratch = SubgroupScratch(flow.launches)

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        if self._chip:
            return super().multiplies(op, problem)
        # Small tiles of narrow inputs take the least scratch memory.
        inputs = (f16, f16) if problem.narrow_inputs == (f16, f16) else problem.inputs
        steps = 16, 16, 8 if f32 in inputs else 16
        m, n, k = (size if size % x else x for size, x in zip(problem[:3], steps, strict=True))
        multiplies = super().multiplies(op, problem._replace(m=m, n=n, k=k, inputs=inputs))
        if problem.narrow_inputs == (bf16, bf16):  # tf32 holds them exactly.
            return [each._replace(tf32=each.a.element == f32) for each in multiplies]
        return multiplies

    def form_of(self, fragment: Fragment) -> Fragments:
        return self if fragment.layout is None else self._lanes

    def other_form(self, fragment: Fragment) -> Fragment | None:
        if fragment.layout is not None:
            return fragment._replace(layout=None)
        is_small = prod(fragment.shape) <= _MAX_ELEMENTS
        return fragment._replace(layout=blocked_layout(*fragment.shape)) if is_small else None

    def conversion(self, op: Operation, fragment: Fragment) -> Conversion | None:
        try:
            type = self.type_of(op, fragment._replace(layout=None))
        except Refusal:
            return None
        if (source := self.other_form(fragment)) is None:
            return None
        if fragment.layout is None:
            order = "rows" if self._is_wmma and fragment.role is not Role.C else None
            return Conversion(source, partial(self._from_lanes, op, source, type), order)
        # Only an accumulator can be stored.
        is_stored = fragment.role is Role.C
        return Conversion(source, partial(self._to_lanes, op, fragment)) if is_stored else None

    def _from_lanes(
        self,
        op: Operation,
        in_lanes: Fragment,
        type: MMAMatrixType,
        builder: Builder,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        tile = self._free_tile(builder, op, in_lanes)
        for row, indices in enumerate(_rows(builder, in_lanes)):
            part = builder.insert(vector.ExtractOp(inputs[0], [row], _row_type(in_lanes)))
            builder.insert(vector.StoreOp(part, tile.memref, indices))
        self._meet(builder)
        load = SubgroupMmaLoadMatrixOp(type, tile.memref, tile.indices, tile.lead_dimension)
        return builder.insert(load).res

    def _to_lanes(
        self, op: Operation, in_lanes: Fragment, builder: Builder, inputs: Sequence[SSAValue]
    ) -> SSAValue:
        tile = self._free_tile(builder, op, in_lanes)
        store = SubgroupMmaStoreMatrixOp(inputs[0], tile.memref, tile.indices, tile.lead_dimension)
        builder.insert(store)
        self._meet(builder)
        registers = zeros(builder, register_type(in_lanes))
        for row, indices in enumerate(_rows(builder, in_lanes)):
            part = builder.insert(vector.LoadOp(tile.memref, indices, _row_type(in_lanes)))
            registers = builder.insert(vector.InsertOp(part.result, registers, [row])).result
        return registers

    def _free_tile(self, builder: Builder, op: Operation, fragment: Fragment) -> ScratchTile:
        """The scratch tile, once all lanes are done with what it held."""
        self._meet(builder)
        return self._scratch.tile(builder, op, fragment.shape, fragment.element)

    def _meet(self, builder: Builder) -> None:
        for op in subgroup_barrier(self._chip and self._chip.vendor):
            builder.insert(op)


def _row_type(fragment: Fragment) -> VectorType:
    type = register_type(fragment)
    return VectorType(type.element_type, type.get_shape()[1:])


def _rows(builder: Builder, fragment: Fragment) -> Iterator[list[SSAValue]]:
    """Where each row of this lane's box starts in the tile."""
    row, col = first_element(builder, layout_of(fragment))
    yield [row, col]
    for distance in range(1, register_type(fragment).get_shape()[0]):
        offset = builder.insert(arith.ConstantOp(IntegerAttr(distance, IndexType())))
        yield [builder.insert(arith.AddiOp(row, offset)).result, col]
