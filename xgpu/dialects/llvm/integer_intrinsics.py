"""The intrinsics on integers that MLIR makes of `math` and `arith` ops."""

from abc import ABC

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    BoolAttr,
    IntegerAttr,
    SignlessIntegerConstraint,
    VectorType,
    i1,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm.intrinsics import CALL_FORMAT, IntrinsicCall, IntrinsicOp
from xgpu.xdsl_extras.shapes import with_element_type

_SAME = VarConstraint("T", SignlessIntegerConstraint | VectorType.constr(SignlessIntegerConstraint))


class _UnaryOp(IntrinsicOp, ABC):
    a = operand_def(_SAME)
    res = result_def(_SAME)

    traits = traits_def(Pure())

    def intrinsic(self) -> IntrinsicCall:
        flags = [flag for flag in self.properties.values() if isinstance(flag, IntegerAttr)]
        return IntrinsicCall(super().intrinsic().name, [self.a, *flags])


class _BinaryOp(IntrinsicOp, ABC):
    a = operand_def(_SAME)
    b = operand_def(_SAME)
    res = result_def(_SAME)

    assembly_format = CALL_FORMAT
    traits = traits_def(Pure())

    def __init__(self, a: SSAValue, b: SSAValue):
        super().__init__(operands=[a, b], result_types=[a.type])


@irdl_op_definition
class SMaxOp(_BinaryOp):
    """The larger of two signed integers."""

    name = "llvm.intr.smax"


@irdl_op_definition
class SMinOp(_BinaryOp):
    """The smaller of two signed integers."""

    name = "llvm.intr.smin"


@irdl_op_definition
class UMaxOp(_BinaryOp):
    """The larger of two unsigned integers."""

    name = "llvm.intr.umax"


@irdl_op_definition
class UMinOp(_BinaryOp):
    """The smaller of two unsigned integers."""

    name = "llvm.intr.umin"


@irdl_op_definition
class AbsOp(_UnaryOp):
    """The magnitude of a signed integer."""

    name = "llvm.intr.abs"

    is_int_min_poison = prop_def(BoolAttr)


@irdl_op_definition
class CtPopOp(_UnaryOp):
    """The number of bits that are set."""

    name = "llvm.intr.ctpop"

    assembly_format = CALL_FORMAT


@irdl_op_definition
class CountLeadingZerosOp(_UnaryOp):
    """The number of zeros above the highest bit that is set."""

    name = "llvm.intr.ctlz"

    is_zero_poison = prop_def(BoolAttr)


@irdl_op_definition
class CountTrailingZerosOp(_UnaryOp):
    """The number of zeros below the lowest bit that is set."""

    name = "llvm.intr.cttz"

    is_zero_poison = prop_def(BoolAttr)


@irdl_op_definition
class UAddWithOverflowOp(IntrinsicOp):
    """A struct of the sum and its carry."""

    name = "llvm.intr.uadd.with.overflow"

    a = operand_def(_SAME)
    b = operand_def(_SAME)
    res = result_def(llvm.LLVMStructType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.res.type.types.data != (self.a.type, with_element_type(self.a.type, i1)):
            raise VerifyException("expected result type to be a struct of the sum and its carry")
