"""The back end for bf16 on AMD, which `!gpu.mma_matrix` cannot hold. It emits `rocdl` ops."""

from collections.abc import Sequence
from math import prod

from xdsl.builder import Builder
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.windows import shape_of
from xgpu.conversions.vector_to_gpu.backend import Multiply, Problem
from xgpu.conversions.vector_to_gpu.lane_backend import LaneBackend
from xgpu.conversions.vector_to_gpu.pieces import Build, element_of
from xgpu.conversions.vector_to_gpu.selection import select
from xgpu.dialects import rocdl
from xgpu.dialects.vector import ShapeCastOp
from xgpu.hardware.chips import Chip


class AMDLaneBackend(LaneBackend):
    def __init__(self, chip: Chip):
        super().__init__(chip)
        self._chip = chip
        self._instructions = [each for each in chip.instructions if "bf16" in each.inputs]

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        offered_by = f"the bf16 path on {self._chip.name}"
        return select(op, problem, self._instructions, offered_by)

    def multiply(self, multiply: Multiply) -> Build:
        def build(builder: Builder, inputs: Sequence[SSAValue]) -> SSAValue:
            assert multiply.instruction is not None
            a, b, c = (_reshape(builder, each, [prod(shape_of(each))]) for each in inputs)
            total = rocdl.multiply_accumulate(builder.insert, multiply.instruction, a, b, c)
            return _reshape(builder, total, shape_of(inputs[2]))

        return build


def _reshape(builder: Builder, value: SSAValue, shape: Sequence[int]) -> SSAValue:
    return builder.insert(ShapeCastOp(value, VectorType(element_of(value), shape))).results[0]
