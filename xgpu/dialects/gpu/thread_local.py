"""Access to the elements of a `gpu.mma_matrix` that one lane holds.

A lane of S holds M * N / S of them. Which they are is not specified.
"""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu.mma_matrix import MMAMatrixType
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError


def _verify_element(matrix: SSAValue, value: SSAValue) -> None:
    if cast(MMAMatrixType, matrix.type).element_type != value.type:
        raise VerifyException("failed to verify that value type matches element type of mma_matrix")


@irdl_op_definition
class SubgroupMmaExtractThreadLocalOp(IRDLOperation):
    """One of the elements of a matrix that this lane holds."""

    name = "gpu.subgroup_mma_extract_thread_local"

    matrix = operand_def(MMAMatrixType)
    indices = var_operand_def(IndexType)
    res = result_def(IntegerType | AnyFloat)

    traits = traits_def(NoMemoryEffect())

    assembly_format = "$matrix `` `[` $indices `]` attr-dict `:` type($matrix) `->` type($res)"

    def __init__(self, matrix: SSAValue, indices: Sequence[SSAValue]):
        element = cast(MMAMatrixType, matrix.type).element_type
        super().__init__(operands=[matrix, indices], result_types=[element])

    def verify_(self) -> None:
        _verify_element(self.matrix, self.res)


@irdl_op_definition
class SubgroupMmaInsertThreadLocalOp(IRDLOperation):
    """The matrix with one of each lane's elements replaced by that lane's value."""

    name = "gpu.subgroup_mma_insert_thread_local"

    value = operand_def(IntegerType | AnyFloat)
    matrix = operand_def(MMAMatrixType)
    indices = var_operand_def(IndexType)
    res = result_def(MMAMatrixType)

    traits = traits_def(NoMemoryEffect())

    assembly_format = (
        "$value `,` $matrix `` `[` $indices `]` attr-dict `:` type($value) `,` type($matrix) "
        "`->` type($res)"
    )

    def __init__(self, value: SSAValue, matrix: SSAValue, indices: Sequence[SSAValue]):
        super().__init__(operands=[value, matrix, indices], result_types=[matrix.type])

    def verify_(self) -> None:
        _verify_element(self.matrix, self.value)


ThreadLocalOp = SubgroupMmaExtractThreadLocalOp | SubgroupMmaInsertThreadLocalOp


def element_number(op: ThreadLocalOp) -> SSAValue:
    """A lane's elements are one list, so all indices but this one must be the constant 0."""
    chosen = [each for each in op.indices if integer_constant(each) != 0] or op.indices[:1]
    if len(chosen) != 1:
        raise LocatedError.at(op, f"'{op.name}' op needs one index among the lane's elements")
    if isinstance(op, SubgroupMmaInsertThreadLocalOp) and op.res.type != op.matrix.type:
        raise LocatedError.at(op, f"'{op.name}' op must return the type of its matrix")
    return chosen[0]
