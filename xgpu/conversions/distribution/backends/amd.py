"""The back end for AMD's MFMA and WMMA on plain vectors. It emits `rocdl` ops."""

from collections.abc import Sequence
from functools import partial
from math import prod

from xdsl.dialects.arith import BitcastOp
from xdsl.dialects.builtin import f16, f32, i8
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.analysis import Backend, Multiply, Problem
from xgpu.conversions.distribution.pieces import element_of, name_of
from xgpu.conversions.distribution.selection import fragments_of, select
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects import rocdl
from xgpu.dialects.arith import ExtFOp, TruncFOp
from xgpu.dialects.gpu.mma_matrix import ui8
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import MatrixInstruction
from xgpu.transforms.widen_fp8 import holds_fp8
from xgpu.xdsl_extras.shapes import with_element_type


class AMDBackend(Backend):
    def __init__(self, chip: Chip):
        self._chip = chip

    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        instructions, elements = select(op, problem, self._chip.instructions, self._chip.name)
        signed = elements[0] != ui8, elements[1] != ui8
        return [
            Multiply(*fragments_of(each, elements), partial(_multiply, each, signed))
            for each in instructions
        ]


def _multiply(
    instruction: MatrixInstruction, signed: tuple[bool, bool], threads: Threads, *inputs: SSAValue
) -> SSAValue:
    a, b, c = (threads.reshape(each, [prod(shape_of(each))]) for each in inputs)
    # The instructions sum in f32.
    is_half = element_of(c) == f16
    acc = threads.emit(ExtFOp(c, with_element_type(c.type, f32))) if is_half else c
    formats = [name_of(element_of(each)) for each in (a, b)] if holds_fp8(a) else None
    if formats:
        a, b = (threads.emit(BitcastOp(x, with_element_type(x.type, i8))) for x in (a, b))
    insert = threads.builder.insert
    acc = rocdl.multiply_accumulate(insert, instruction, a, b, acc, signed=signed, formats=formats)
    acc = threads.emit(TruncFOp(acc, c.type)) if is_half else acc
    return threads.reshape(acc, shape_of(inputs[2]))
