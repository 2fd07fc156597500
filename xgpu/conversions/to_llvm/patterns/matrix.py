"""The ops on the elements of a `gpu.mma_matrix`, whatever registers a vendor packs them into."""

from collections.abc import Mapping
from math import prod
from typing import cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.conversions.to_llvm.lowering import Lowering
from xgpu.conversions.to_llvm.types import is_float
from xgpu.dialects.gpu import MMAElementwiseOp as Kind
from xgpu.dialects.gpu import MMAMatrixType, SubgroupMmaInsertThreadLocalOp
from xgpu.dialects.gpu.thread_local import ThreadLocalOp, element_number
from xgpu.dialects.llvm import ExtractElementOp, MaximumOp, MinimumOp
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of

_ON_FLOATS: Mapping[Kind, type[Operation]] = {
    Kind.ADDF: llvm.FAddOp,
    Kind.DIVF: llvm.FDivOp,
    Kind.MAXF: MaximumOp,
    Kind.MINF: MinimumOp,
    Kind.MULF: llvm.FMulOp,
    Kind.NEGATEF: llvm.FNegOp,
    Kind.SUBF: llvm.FSubOp,
}
_ON_INTEGERS: Mapping[Kind, type[Operation]] = {
    Kind.ADDI: llvm.AddOp,
    Kind.DIVS: llvm.SDivOp,
    Kind.DIVU: llvm.UDivOp,
    Kind.MULI: llvm.MulOp,
    Kind.NEGATES: llvm.SubOp,
    Kind.SUBI: llvm.SubOp,
}


def elementwise(b: Lowering, kind: Kind, *operands: SSAValue) -> SSAValue:
    """Any kind but `extf`, on scalars or rows."""
    arity = 1 if kind in (Kind.NEGATEF, Kind.NEGATES) else 2
    if len(operands) != arity:
        raise Unsupported(f"'{kind}' takes {arity} operand{'s' * (arity - 1)}")
    type, element = operands[0].type, element_type_of(operands[0].type)
    if (op := (_ON_FLOATS if is_float(type) else _ON_INTEGERS).get(kind)) is None:
        raise Unsupported(f"'{kind}' does not apply to {element}")
    if kind is Kind.NEGATES:
        return b.pure(op, b.constant(0, type), *operands)
    return b.pure(op, *operands)


def thread_local(b: Lowering, op: ThreadLocalOp, elements: SSAValue) -> SSAValue:
    """The op on a lane's elements, as one row."""
    row, matrix = cast(VectorType, elements.type), cast(MMAMatrixType, op.matrix.type)
    if row.element_count() * b.backend.subgroup_size != prod(matrix.get_shape()):
        raise Unsupported(f"the chip holds each element of '{matrix}' more than once")
    number = b.value(element_number(op))
    if isinstance(op, SubgroupMmaInsertThreadLocalOp):
        return b.pure(llvm.InsertElementOp, elements, b.value(op.value), number)
    return b.pure(ExtractElementOp, elements, number, type=row.element_type)
