"""The back end for `nvgpu.mma.sync`, whose fragments are plain vectors in each lane."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.builder import Builder
from xdsl.dialects.builtin import VectorType, f32
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.masks import guard_of
from xgpu.analysis.transfers import WRITES, Transfer
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.backend import Backend, Multiply, Problem
from xgpu.conversions.vector_to_gpu.lane_access import has_contiguous_runs, register_type
from xgpu.conversions.vector_to_gpu.lane_backend import LaneBackend
from xgpu.conversions.vector_to_gpu.ldmatrix import LdMatrix, is_aligned, plan_ldmatrix
from xgpu.conversions.vector_to_gpu.pieces import Build, Fragment, Refusal, Step, bits_of
from xgpu.conversions.vector_to_gpu.selection import select
from xgpu.dialects.nvgpu import LdMatrixOp, MmaSyncOp
from xgpu.dialects.vector import ExtractStridedSliceOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import AMPERE, Family
from xgpu.xdsl_extras.strides import strides_and_offset


class MmaSyncBackend(LaneBackend, Backend):
    splits_tiles = True

    def __init__(self, chip: Chip | None, flow: ValueFlow, allow_tf32: bool):
        super().__init__(shares_indices=chip is not None)
        self._chip = chip
        self._allow_tf32 = allow_tf32
        self._instructions = [
            replace(each, inputs=("f32",)) if each.inputs == ("tf32",) else each
            for each in (chip.instructions if chip else AMPERE)
            if each.family is Family.MMA_SYNC
        ]
        self._congruences = Congruences(flow)
        self._loaded: dict[tuple[Operation, Window, int, Fragment], SSAValue] = {}

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        offered_by = "nvgpu.mma.sync" + (f" on {self._chip.name}" if self._chip else "")
        multiplies = select(op, problem, self._instructions, offered_by)
        # To name a tf32 instruction is to ask for it.
        tf32 = multiplies[0].a.element == f32 and (self._allow_tf32 or bool(problem.instruction))
        return [each._replace(tf32=tf32) for each in multiplies]

    def load(self, read: Transfer, window: Window, fragment: Fragment) -> Step:
        if self._chip is None:
            _leave_as_mlir_does(read, window, fragment)
        load = plan_ldmatrix(read, window, fragment, wrap_spare_lanes=self._chip is not None)
        if load is None or guard_of(read, window, fragment.shape):
            return super().load(read, window, fragment)
        # Without a chip the output is MLIR's, and the lowering sees to its alignment.
        # In a lowered memref an i4 has a byte to itself, so ldmatrix finds no packed rows.
        if self._chip and (
            bits_of(fragment.element) < 8 or not is_aligned(read, load, self._congruences)
        ):
            return super().load(read, window, fragment)
        return Step(read.op, (), lambda builder, _: self._ldmatrix(builder, read, load, fragment))

    def store(self, write: Transfer, window: Window, fragment: Fragment) -> Build:
        if self._chip is None:
            _leave_as_mlir_does(write, window, fragment)
        return super().store(write, window, fragment)

    def multiply(self, multiply: Multiply) -> Build:
        shape = *multiply.c.shape, multiply.a.shape[1]

        def build(builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue:
            a, b, c = inputs
            return builder.insert(MmaSyncOp(a, b, c, shape, multiply.tf32)).res

        return build

    def view(self, op: Operation) -> Build:
        def build(builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue:
            # Registers are taken apart where the tile was.
            if isinstance(taken := inputs[0].owner, ExtractStridedSliceOp):
                return builder.insert(taken.clone()).results[0]
            return inputs[0]

        return build

    def _ldmatrix(
        self, builder: Builder, read: Transfer, load: LdMatrix, fragment: Fragment
    ) -> SSAValue:
        type = register_type(fragment)
        registers, run = type.get_shape()
        if (key := (read.op, load.start, load.blocks, fragment)) not in self._loaded:
            indices = self._lanes.indices(builder, read, load.start, load.lanes)
            loaded_type = VectorType(type.element_type, [load.blocks, run])
            op = LdMatrixOp(loaded_type, read.buffer, indices, load.blocks, load.transposed)
            self._loaded[key] = builder.insert(op).res
        if registers == load.blocks:
            return self._loaded[key]
        part = ExtractStridedSliceOp(self._loaded[key], [load.first_register, 0], [registers, run])
        return builder.insert(part).results[0]


def _leave_as_mlir_does(transfer: Transfer, window: Window, fragment: Fragment) -> None:
    """Lanes could do these one element at a time, but pipelines written for MLIR count on less."""
    strides = (strides_and_offset(transfer.memref_type) or ((None,),))[0]
    place = transfer.view.pull(window)
    if strides[-1:] == (None,):
        what = "works on a memref with no static last stride"
    elif any(axis is not None and axis < len(window.origin) - 2 for axis in window.axes):
        what = "has a batch dimension that does not lead"
    elif (
        isinstance(transfer.op, WRITES)
        and not has_contiguous_runs(transfer, place, fragment)
        and any(axis is not None and strides[axis] is None for axis in place.axes)
    ):
        what = "writes rows that are not contiguous, with a dynamic stride"
    else:
        return
    raise Refusal(transfer.op, f"{what}; it converts with chip=")
