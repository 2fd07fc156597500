"""Merges two vectors element by element along their last dimension, and parts them again."""

from typing import ClassVar

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.shapes import Dim, dims_of, element_type_of, vector_of


def _doubled(type: Attribute) -> VectorType:
    *outer, last = dims_of(type) or (Dim(1),)
    return vector_of(element_type_of(type), [*outer, last._replace(size=2 * last.size)])


@irdl_op_definition
class InterleaveOp(IRDLOperation):
    """Takes elements from `lhs` and `rhs` in turn."""

    name = "vector.interleave"

    T: ClassVar = VarConstraint("T", base(VectorType))

    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(VectorType)

    traits = traits_def(Pure())

    assembly_format = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"

    def verify_(self) -> None:
        if self.result.type != _doubled(self.lhs.type):
            raise VerifyException(
                "failed to verify that type of 'result' is double the width of the inputs"
            )


@irdl_op_definition
class DeinterleaveOp(IRDLOperation):
    """The elements at even places, and those at odd ones."""

    name = "vector.deinterleave"

    T: ClassVar = VarConstraint("T", base(VectorType))

    source = operand_def(VectorType)
    res1 = result_def(T)
    res2 = result_def(T)

    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source) `->` type($res1)"

    def verify_(self) -> None:
        failed = "failed to verify that the trailing dimension of the"
        if not (dims := dims_of(self.source.type)):
            raise VerifyException(
                f"operand #0 must be vector of any type values, but got '{self.source.type}'"
            )
        if dims[-1].size % 2:
            raise VerifyException(f"{failed} source vector has an even number of elements")
        if not dims_of(self.res1.type) or _doubled(self.res1.type) != self.source.type:
            raise VerifyException(
                f"{failed} results is half the width of source trailing dimension"
            )
