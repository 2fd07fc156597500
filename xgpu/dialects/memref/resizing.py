"""Gives a buffer a shape that is known only at run time."""

from typing import cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    UnrankedMemRefType,
)
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.alignment import verify_alignment
from xgpu.dialects.memref.claims import AnyMemRef, verify_same_buffer
from xgpu.xdsl_extras.definition.type_checks import TypeCheck

_FLAT = TypeCheck(
    "1D memref of any type values",
    lambda type: isinstance(type, MemRefType) and type.get_num_dims() == 1,
)


@irdl_op_definition
class ReallocOp(IRDLOperation):
    """A buffer of another size that starts with the same elements. The source is freed."""

    name = "memref.realloc"

    source = operand_def(MemRefType)
    size = opt_operand_def(IndexType)
    alignment = opt_prop_def(IntegerAttr[I64])
    result = result_def(MemRefType)

    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = "$source (`` `(` $size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        verify_alignment(self.alignment)
        _FLAT.verify_operand(self, 0)
        _FLAT.verify_result(self)
        source, result = cast(MemRefType, self.source.type), self.result.type
        for role, type in (("source", source), ("result", result)):
            if not isinstance(type.layout, NoneAttr):
                raise VerifyException(f"unsupported layout for {role} memref type '{type}'")
        verify_same_buffer(source, result)
        if (self.size is None) != result.has_static_shape():
            problem = "missing" if self.size is None else "unnecessary"
            raise VerifyException(f"{problem} dimension operand for result type '{result}'")


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    """The same elements, with the sizes that another memref holds."""

    name = "memref.reshape"

    source = operand_def(MemRefType | UnrankedMemRefType)
    shape = operand_def(MemRefType.constr(IntegerType | IndexType))
    result = result_def(MemRefType | UnrankedMemRefType)

    traits = traits_def(Pure())

    assembly_format = "$source `` `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        _FLAT.verify_operand(self, 1)
        source, result = cast(AnyMemRef, self.source.type), self.result.type
        if source.element_type != result.element_type:
            raise VerifyException(
                "element types of source and destination memref types should be the same"
            )
        for role, type in (("source", source), ("result", result)):
            if isinstance(type, MemRefType) and not isinstance(type.layout, NoneAttr):
                raise VerifyException(f"{role} memref type should have identity affine map")
        (rank,) = cast(MemRefType, self.shape.type).get_shape()
        if isinstance(result, MemRefType) and rank != result.get_num_dims():
            raise VerifyException(
                "cannot use shape operand with dynamic length to reshape to statically-ranked "
                "memref type"
                if rank == DYNAMIC_INDEX
                else "length of shape operand differs from the result's memref rank"
            )
