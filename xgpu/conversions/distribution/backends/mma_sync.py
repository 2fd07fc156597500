"""The back end for `nvgpu.mma.sync`, whose fragments are plain vectors in each lane."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.transfers import WRITES, Transfer
from xgpu.conversions.distribution.analysis import Analysis, Backend, Multiply, Problem
from xgpu.conversions.distribution.backends.ldmatrix import (
    LoadByLdMatrix,
    is_aligned,
    plan_ldmatrix,
)
from xgpu.conversions.distribution.pieces import Piece, Step
from xgpu.conversions.distribution.selection import fragments_of, select
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.nvgpu import MmaSyncOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import AMPERE, Family, MatrixInstruction
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bits
from xgpu.xdsl_extras.strides import strides_and_offset


class MmaSyncBackend(Backend):
    def __init__(self, chip: Chip | None, allow_tf32: bool):
        self._chip, self._allow_tf32 = chip, allow_tf32
        self.shares_indices = chip is not None
        self._instructions = [
            replace(each, inputs=("f32",)) if each.inputs == ("tf32",) else each
            for each in (chip.instructions if chip else AMPERE)
            if each.family is Family.MMA_SYNC
        ]

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        offered_by = "nvgpu.mma.sync" + (f" on {self._chip.name}" if self._chip else "")
        instructions, elements = select(op, problem, self._instructions, offered_by)
        # To name a tf32 instruction is to ask for it.
        tf32 = elements[0] == f32 and (self._allow_tf32 or problem.instruction is not None)
        return [
            Multiply(*fragments_of(each, elements), partial(_multiply, each, tf32))
            for each in instructions
        ]

    def load(self, analysis: Analysis, read: Transfer, piece: Piece, is_whole: bool) -> Step | None:
        if self._chip is None:
            _leave_as_mlir_does(read, piece)
        load = (
            plan_ldmatrix(read, piece, wrap_spare_lanes=self._chip is not None)
            if is_whole
            else None
        )
        # Without a chip the output is MLIR's, and the lowering sees to its alignment.
        # In a lowered memref an i4 has a byte to itself, so ldmatrix finds no packed rows.
        if load is None or (
            self._chip
            and (
                element_bits(piece.fragment.element) < 8
                or not is_aligned(load, analysis.congruences)
            )
        ):
            return None
        return Step(LoadByLdMatrix, read.op, (), (load, self.shares_indices))

    def store(self, analysis: Analysis, write: Transfer, piece: Piece) -> Piece:
        if self._chip is None:
            _leave_as_mlir_does(write, piece)
        return piece


def _multiply(
    instruction: MatrixInstruction,
    tf32: bool,
    threads: Threads,
    a: SSAValue,
    b: SSAValue,
    c: SSAValue,
) -> SSAValue:
    return threads.emit(MmaSyncOp(a, b, c, (instruction.m, instruction.n, instruction.k), tf32))


def _leave_as_mlir_does(transfer: Transfer, piece: Piece) -> None:
    """Lanes could do these one element at a time, but pipelines written for MLIR count on less."""
    strides = (strides_and_offset(transfer.memref_type) or ((None,),))[0]
    in_buffer = piece.through(transfer.view).layout
    if strides[-1:] == (None,):
        what = "works on a memref with no static last stride"
    elif any(size > 1 for size in piece.layout.shape[:-2]) and None not in transfer.view.dims:
        # A read that repeats along a dimension is an operand that is broadcast to all the loops.
        what = "has a batch dimension that does not lead"
    elif (
        isinstance(transfer.op, WRITES)
        and (in_buffer.run.dim, *strides[-1:]) != (in_buffer.rank - 1, 1)
        and any(x is None and size > 1 for x, size in zip(strides, in_buffer.shape, strict=False))
    ):
        what = "writes rows that are not contiguous, with a dynamic stride"
    else:
        return
    raise Refusal(transfer.op, f"{what}; it converts with chip=")
