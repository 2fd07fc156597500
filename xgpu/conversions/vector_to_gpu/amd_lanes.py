"""The back end for what `!gpu.mma_matrix` cannot do on AMD. It emits `rocdl` ops."""

from collections.abc import Sequence
from math import prod

from xdsl.builder import Builder
from xdsl.dialects.builtin import VectorType, f16, f32
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.windows import shape_of
from xgpu.conversions.vector_to_gpu.backend import Backend, Multiply, Problem
from xgpu.conversions.vector_to_gpu.lane_backend import LaneBackend
from xgpu.conversions.vector_to_gpu.pieces import Build, element_of
from xgpu.conversions.vector_to_gpu.selection import select
from xgpu.dialects import rocdl
from xgpu.dialects.arith import ExtFOp, TruncFOp
from xgpu.dialects.gpu.mma_matrix import ui8
from xgpu.dialects.vector import ShapeCastOp
from xgpu.hardware.chips import Chip
from xgpu.xdsl_extras.shapes import with_element_type


class AMDLaneBackend(LaneBackend, Backend):
    splits_tiles = True

    def __init__(self, chip: Chip):
        super().__init__()
        self._chip = chip

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        return select(op, problem, self._chip.instructions, self._chip.name)

    def multiply(self, multiply: Multiply) -> Build:
        instruction, is_half = multiply.instruction, multiply.c.element == f16
        signed = multiply.a.element != ui8, multiply.b.element != ui8

        def build(builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue:
            assert instruction is not None
            a, b, c = (_reshape(builder, each, [prod(shape_of(each))]) for each in inputs)
            # The instructions sum in f32.
            wide = (
                builder.insert(ExtFOp(c, with_element_type(c.type, f32))).result if is_half else c
            )
            total = rocdl.multiply_accumulate(
                builder.insert, instruction, a, b, wide, signed=signed
            )
            total = builder.insert(TruncFOp(total, c.type)).result if is_half else total
            return _reshape(builder, total, shape_of(inputs[2]))

        return build


def _reshape(builder: Builder, value: SSAValue, shape: Sequence[int]) -> SSAValue:
    return builder.insert(ShapeCastOp(value, VectorType(element_of(value), shape))).results[0]
