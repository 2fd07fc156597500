"""Products for which a chip has no matrix unit. Each thread multiplies small blocks of its own."""

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from xgpu.conversions.distribution.analysis import Multiply, Problem
from xgpu.conversions.distribution.pieces import name_of
from xgpu.conversions.distribution.selection import fragments_of
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.tile import INSTRUCTION
from xgpu.dialects.vector import ContractionOp
from xgpu.hardware.instructions import Family, fma_instruction
from xgpu.transforms.contraction_forms import MATMUL_ITERATORS, MATMUL_MAPS


def plain_multiply(problem: Problem, lanes: int) -> Multiply:
    instruction = fma_instruction(lanes, name_of(problem.inputs[0]), name_of(problem.accumulator))
    return Multiply(*fragments_of(instruction, (*problem.inputs, problem.accumulator)), _build)


def _build(threads: Threads, a: SSAValue, b: SSAValue, c: SSAValue) -> SSAValue:
    op = ContractionOp(a, b, c, MATMUL_MAPS, MATMUL_ITERATORS)
    op.attributes[INSTRUCTION] = StringAttr(Family.FMA.value)
    return threads.emit(op)
