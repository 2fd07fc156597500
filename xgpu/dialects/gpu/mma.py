"""The `gpu.subgroup_mma_*` ops, which all lanes of a subgroup execute together."""

from collections.abc import Sequence
from enum import auto
from functools import cache
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    IndexType,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    VectorType,
    f16,
    f32,
    f64,
    i8,
    i32,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, Operation, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.gpu.mma_matrix import MMAMatrixType, si8, ui8
from xgpu.xdsl_extras.definition.op_syntax import print_plain_form
from xgpu.xdsl_extras.definition.type_checks import TypeCheck
from xgpu.xdsl_extras.strides import has_unit_minor_stride

ALLOW_TF32 = "xgpu.allow_tf32"
"""A unit attribute that lets a `gpu.subgroup_mma_compute` truncate f32 operands to tf32."""

_TYPE_NAMES: dict[Attribute, str] = {
    si8: "8-bit signed integer",
    ui8: "8-bit unsigned integer",
    i8: "8-bit signless integer",
    i32: "32-bit signless integer",
    f16: "16-bit float",
    f32: "32-bit float",
    f64: "64-bit float",
}
_MEMORY_ELEMENTS = (i8, i32, f16, f32, f64)
_SPLAT_ELEMENTS = (si8, ui8, i32, f16, f32)


def _any_of(types: Sequence[Attribute]) -> str:
    return " or ".join(_TYPE_NAMES[type] for type in types)


def _matrix_of(*elements: Attribute) -> TypeCheck:
    return TypeCheck(
        f"gpu.mma_matrix of {_any_of(elements)} values",
        lambda type: isinstance(type, MMAMatrixType) and type.element_type in elements,
    )


def _is_matrix_memory(type: Attribute) -> bool:
    if not isinstance(type, MemRefType):
        return False
    element = type.element_type
    if isinstance(element, VectorType) and element.get_num_dims() == 1:
        element = element.element_type
    return element in _MEMORY_ELEMENTS


_MEMORY = TypeCheck(
    f"memref of {_any_of(_MEMORY_ELEMENTS)} or vector of {_any_of(_MEMORY_ELEMENTS)} "
    "values of ranks 1 values",
    _is_matrix_memory,
)
_STORED = _matrix_of(si8, ui8, i32, f16, f32, f64)
_MULTIPLICAND = _matrix_of(si8, ui8, f16, f32, f64)
_ACCUMULATOR = _matrix_of(i32, f16, f32, f64)
_SPLAT = TypeCheck(_any_of(_SPLAT_ELEMENTS), _SPLAT_ELEMENTS.__contains__)


def _matrix_type(value: SSAValue | Operation) -> MMAMatrixType:
    return SSAValue.get(value, type=MMAMatrixType).type


@cache
def _layout(lead_dimension: int, transpose: bool) -> dict[str, Attribute | None]:
    return {
        "leadDimension": IntegerAttr(lead_dimension, IndexType()),
        "transpose": UnitAttr() if transpose else None,
    }


@irdl_op_definition
class SubgroupMmaLoadMatrixOp(IRDLOperation):
    """Loads a matrix whose rows (columns, with `transpose`) are `leadDimension` elements apart."""

    name = "gpu.subgroup_mma_load_matrix"

    src_memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    lead_dimension = prop_def(IntegerAttr[IndexType], prop_name="leadDimension")
    transpose = opt_prop_def(UnitAttr)
    res = result_def(MMAMatrixType)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryReadEffect())
    assembly_format = (
        "$src_memref `` `[` $indices `]` attr-dict `:` type($src_memref) `->` type($res)"
    )

    def __init__(
        self,
        result_type: MMAMatrixType,
        src_memref: SSAValue | Operation,
        indices: Sequence[SSAValue | Operation],
        lead_dimension: int,
        transpose: bool = False,
    ):
        super().__init__(
            operands=[src_memref, indices],
            properties=_layout(lead_dimension, transpose),
            result_types=[result_type],
        )

    def verify_(self) -> None:
        _MEMORY.verify_operand(self, 0)
        if not has_unit_minor_stride(SSAValue.get(self.src_memref, type=MemRefType).type):
            raise VerifyException("expected source memref most minor dim must have unit stride")


@irdl_op_definition
class SubgroupMmaStoreMatrixOp(IRDLOperation):
    """Stores a matrix with its rows (columns, with `transpose`) `leadDimension` elements apart."""

    name = "gpu.subgroup_mma_store_matrix"

    src = operand_def(MMAMatrixType)
    dst_memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    lead_dimension = prop_def(IntegerAttr[IndexType], prop_name="leadDimension")
    transpose = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryWriteEffect())
    assembly_format = (
        "$src `,` $dst_memref `` `[` $indices `]` attr-dict `:` type($src) `,` type($dst_memref)"
    )

    def __init__(
        self,
        src: SSAValue | Operation,
        dst_memref: SSAValue | Operation,
        indices: Sequence[SSAValue | Operation],
        lead_dimension: int,
        transpose: bool = False,
    ):
        super().__init__(
            operands=[src, dst_memref, indices], properties=_layout(lead_dimension, transpose)
        )

    def verify_(self) -> None:
        _STORED.verify_operand(self, 0)
        _MEMORY.verify_operand(self, 1)
        if not has_unit_minor_stride(SSAValue.get(self.dst_memref, type=MemRefType).type):
            raise VerifyException(
                "expected destination memref most minor dim must have unit stride"
            )
        if _matrix_type(self.src).get_operand() != "COp":
            raise VerifyException(
                "expected the operand matrix being stored to have 'COp' operand type"
            )


@irdl_op_definition
class SubgroupMmaComputeOp(IRDLOperation):
    """Computes A * B + C. `a_transpose` and `b_transpose` say how A and B were loaded."""

    name = "gpu.subgroup_mma_compute"

    C: ClassVar = VarConstraint("C", base(MMAMatrixType))

    op_a = operand_def(MMAMatrixType)
    op_b = operand_def(MMAMatrixType)
    op_c = operand_def(C)
    a_transpose = opt_prop_def(UnitAttr)
    b_transpose = opt_prop_def(UnitAttr)
    res = result_def(C)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())
    assembly_format = (
        "$op_a `,` $op_b `,` $op_c attr-dict `:` type($op_a) `,` type($op_b) `->` type($res)"
    )

    def __init__(
        self,
        op_a: SSAValue | Operation,
        op_b: SSAValue | Operation,
        op_c: SSAValue | Operation,
        a_transpose: bool = False,
        b_transpose: bool = False,
    ):
        super().__init__(
            operands=[op_a, op_b, op_c],
            properties={
                "a_transpose": UnitAttr() if a_transpose else None,
                "b_transpose": UnitAttr() if b_transpose else None,
            },
            result_types=[SSAValue.get(op_c).type],
        )

    def verify_(self) -> None:
        for index, check in enumerate((_MULTIPLICAND, _MULTIPLICAND, _ACCUMULATOR)):
            check.verify_operand(self, index)
        a, b, c = map(_matrix_type, self.operands)
        if (a.get_operand(), b.get_operand(), c.get_operand()) != ("AOp", "BOp", "COp"):
            raise VerifyException("operands must be in the order AOp, BOp, COp")
        (m, k), (b_rows, n) = a.get_shape(), b.get_shape()
        if b_rows != k or c.get_shape() != (m, n):
            raise VerifyException("operand shapes do not satisfy matmul constraints")


@irdl_op_definition
class SubgroupMmaConstantMatrixOp(IRDLOperation):
    """A matrix with the same scalar in every element."""

    name = "gpu.subgroup_mma_constant_matrix"

    value = operand_def()
    res = result_def(MMAMatrixType)

    traits = traits_def(Pure())

    def __init__(self, result_type: MMAMatrixType, value: SSAValue | Operation):
        super().__init__(operands=[value], result_types=[result_type])

    def verify_(self) -> None:
        _SPLAT.verify_operand(self, 0)
        if self.value.type != self.res.type.element_type:
            raise VerifyException(
                "failed to verify that value type matches element type of mma_matrix"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, result_type = parser.pos, parser.parse_type()
        if not isinstance(result_type, MMAMatrixType):
            parser.raise_error(f"expected a !gpu.mma_matrix, but got '{result_type}'", start)
        op = cls(result_type, parser.resolve_operand(value, result_type.element_type))
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        print_plain_form(printer, self, [self.res.type])


class MMAElementwiseOp(StrEnum):
    ADDF = auto()
    MULF = auto()
    SUBF = auto()
    MAXF = auto()
    MINF = auto()
    DIVF = auto()
    ADDI = auto()
    MULI = auto()
    SUBI = auto()
    DIVS = auto()
    DIVU = auto()
    NEGATEF = auto()
    NEGATES = auto()
    EXTF = auto()


@irdl_attr_definition
class MMAElementwiseOpAttr(EnumAttribute[MMAElementwiseOp], SpacedOpaqueSyntaxAttribute):
    name = "gpu.mma_element_wise"


@irdl_op_definition
class SubgroupMmaElementwiseOp(IRDLOperation):
    """Applies a scalar operation to each element of matrices of one type."""

    name = "gpu.subgroup_mma_elementwise"

    args = var_operand_def(VarConstraint("T", base(MMAMatrixType)))
    op_type = prop_def(MMAElementwiseOpAttr, prop_name="opType")
    res = result_def(MMAMatrixType)

    traits = traits_def(Pure())
    assembly_format = "$opType $args attr-dict `:` functional-type($args, $res)"

    def __init__(
        self,
        result_type: MMAMatrixType,
        args: Sequence[SSAValue | Operation],
        op_type: MMAElementwiseOp,
    ):
        super().__init__(
            operands=[args],
            properties={"opType": MMAElementwiseOpAttr(op_type)},
            result_types=[result_type],
        )
