"""Arithmetic that trades accuracy for speed."""

from enum import auto
from typing import ClassVar

from xdsl.dialects.builtin import Float32Type, UnitAttr, VectorType
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum


class RcpRounding(StrEnum):
    APPROX = auto()
    RN = auto()
    RZ = auto()
    RM = auto()
    RP = auto()


@irdl_attr_definition
class RcpRoundingAttr(EnumAttribute[RcpRounding], SpacedOpaqueSyntaxAttribute):
    name = "nvgpu.rcp_rounding_mode"


@irdl_op_definition
class RcpOp(IRDLOperation):
    """1 / x for each element, within one ULP. Subnormal inputs and results become zeros."""

    name = "nvgpu.rcp"

    T: ClassVar = VarConstraint("T", base(VectorType[Float32Type]))

    input = operand_def(T)
    out = result_def(T)
    rounding = prop_def(RcpRoundingAttr)
    ftz = opt_prop_def(UnitAttr)

    traits = traits_def(Pure())
    assembly_format = (
        "$input `` `{` `rounding` `=` $rounding (`,` `ftz` $ftz^)? `}` attr-dict `:` type($out)"
    )

    def __init__(self, input: SSAValue):
        properties = {"rounding": RcpRoundingAttr(RcpRounding.APPROX), "ftz": UnitAttr()}
        super().__init__(operands=[input], result_types=[input.type], properties=properties)

    def verify_(self) -> None:
        if self.rounding.data is not RcpRounding.APPROX or self.ftz is None:
            raise VerifyException(
                f"has a limitation. {self.rounding} or non-ftz is not supported yet."
            )
