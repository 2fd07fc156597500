"""The intrinsics on floats that MLIR makes of `math` and `arith` ops, and xDSL lacks."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    I32,
    I64,
    AnyFloatConstr,
    IntegerAttr,
    SignlessIntegerConstraint,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import AttributeVariable, irdl_custom_directive
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm.intrinsics import CALL_FORMAT, IntrinsicCall, IntrinsicOp
from xgpu.xdsl_extras.definition.op_syntax import KeywordDirective, verify_enum_code
from xgpu.xdsl_extras.shapes import with_element_type

FLOATS = AnyFloatConstr | VectorType.constr(AnyFloatConstr)
_SAME = VarConstraint("T", FLOATS)


class _FloatOp(IntrinsicOp, ABC):
    fastmathFlags = prop_def(llvm.FastMathAttr, default_value=llvm.FastMathAttr(None))

    assembly_format = CALL_FORMAT
    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())

    def __init__(self, *operands: SSAValue):
        super().__init__(operands=operands, result_types=[operands[0].type])


class _UnaryOp(_FloatOp, ABC):
    a = operand_def(_SAME)
    res = result_def(_SAME)


class _BinaryOp(_FloatOp, ABC):
    a = operand_def(_SAME)
    b = operand_def(_SAME)
    res = result_def(_SAME)


@irdl_op_definition
class ACosOp(_UnaryOp):
    """The arc cosine."""

    name = "llvm.intr.acos"


@irdl_op_definition
class ASinOp(_UnaryOp):
    """The arc sine."""

    name = "llvm.intr.asin"


@irdl_op_definition
class ATanOp(_UnaryOp):
    """The arc tangent."""

    name = "llvm.intr.atan"


@irdl_op_definition
class CoshOp(_UnaryOp):
    """The hyperbolic cosine."""

    name = "llvm.intr.cosh"


@irdl_op_definition
class FTruncOp(_UnaryOp):
    """Rounds towards zero."""

    name = "llvm.intr.trunc"


@irdl_op_definition
class Log10Op(_UnaryOp):
    """The logarithm to base 10."""

    name = "llvm.intr.log10"


@irdl_op_definition
class RoundOp(_UnaryOp):
    """Rounds to the nearest integer, and halves away from zero."""

    name = "llvm.intr.round"


@irdl_op_definition
class RoundEvenOp(_UnaryOp):
    """Rounds to the nearest integer, and halves to the even one."""

    name = "llvm.intr.roundeven"


@irdl_op_definition
class SinhOp(_UnaryOp):
    """The hyperbolic sine."""

    name = "llvm.intr.sinh"


@irdl_op_definition
class TanOp(_UnaryOp):
    """The tangent."""

    name = "llvm.intr.tan"


@irdl_op_definition
class TanhOp(_UnaryOp):
    """The hyperbolic tangent."""

    name = "llvm.intr.tanh"


@irdl_op_definition
class ATan2Op(_BinaryOp):
    """The angle of the point whose y is `a` and whose x is `b`."""

    name = "llvm.intr.atan2"


@irdl_op_definition
class MaximumOp(_BinaryOp):
    """The larger of two floats, or NaN if either is."""

    name = "llvm.intr.maximum"


@irdl_op_definition
class MinimumOp(_BinaryOp):
    """The smaller of two floats, or NaN if either is."""

    name = "llvm.intr.minimum"


@irdl_op_definition
class PowIOp(_FloatOp):
    """`val` to the power of one integer."""

    name = "llvm.intr.powi"

    val = operand_def(_SAME)
    power = operand_def(SignlessIntegerConstraint)
    res = result_def(_SAME)


@irdl_op_definition
class SincosOp(_FloatOp):
    """A struct of the sine and the cosine."""

    name = "llvm.intr.sincos"

    val = operand_def(FLOATS)
    res = result_def(llvm.LLVMStructType)

    def __init__(self, val: SSAValue):
        pair = llvm.LLVMStructType.from_type_list([val.type] * 2)
        IRDLOperation.__init__(self, operands=[val], result_types=[pair])

    def verify_(self) -> None:
        if self.res.type.types.data != (self.val.type,) * 2:
            raise VerifyException("expected result type to be a struct of two of the operand's")


@irdl_op_definition
class IsFPClassOp(IntrinsicOp):
    """Whether a float is of one of the classes in `bit`.

    From the lowest bit up they are signalling NaN, quiet NaN, then minus infinity, normal,
    subnormal and zero, and then plus zero, subnormal, normal and infinity.
    """

    name = "llvm.intr.is.fpclass"

    val = operand_def(FLOATS)
    res = result_def()
    bit = prop_def(IntegerAttr[I32])

    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.res.type != with_element_type(self.val.type, i1):
            raise VerifyException("requires a result of i1 in the operand's shape")

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name, [self.val, self.bit])


@irdl_custom_directive
class Rounding(KeywordDirective):
    KEYWORDS: ClassVar = ("towardzero", "tonearest", "upward", "downward", "tonearestaway")
    TYPE: ClassVar = i64

    code: AttributeVariable


@irdl_custom_directive
class Exceptions(KeywordDirective):
    KEYWORDS: ClassVar = ("ignore", "maytrap", "strict")
    TYPE: ClassVar = i64

    code: AttributeVariable


@irdl_op_definition
class ConstrainedFPTruncOp(IRDLOperation):
    """Rounds floats to a narrower type in a given direction. It is only read and printed."""

    name = "llvm.intr.experimental.constrained.fptrunc"

    arg = operand_def(FLOATS)
    res = result_def(FLOATS)
    roundingmode = prop_def(IntegerAttr[I64])
    fp_exception_behavior = prop_def(IntegerAttr[I64], prop_name="fpExceptionBehavior")

    assembly_format = (
        "$arg custom<Rounding>($roundingmode) custom<Exceptions>($fpExceptionBehavior) "
        "attr-dict `:` type($arg) `to` type($res)"
    )
    custom_directives = (Rounding, Exceptions)

    def verify_(self) -> None:
        verify_enum_code(self, "roundingmode", Rounding.KEYWORDS)
        verify_enum_code(self, "fpExceptionBehavior", Exceptions.KEYWORDS)
