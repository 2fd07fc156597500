"""Additions to xDSL's `math` dialect: the ops of MLIR 22 that it lacks."""

from typing import ClassVar, Self

from xdsl.dialects.arith import FastMathFlagsAttr
from xdsl.dialects.builtin import container_of, i1
from xdsl.dialects.math import FloatingPointLikeUnaryMathOperation, floatingPointLike
from xdsl.ir import Dialect, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_syntax import print_plain_form, with_attr_dict
from xgpu.xdsl_extras.shapes import with_element_type

__all__ = [
    "ClampFOp",
    "ErfcOp",
    "IsFiniteOp",
    "IsInfOp",
    "IsNaNOp",
    "IsNormalOp",
    "Math",
    "SincosOp",
]

_NO_FASTMATH = FastMathFlagsAttr("none")
_FASTMATH = "(`fastmath` `` $fastmath^)?"


@irdl_op_definition
class ErfcOp(FloatingPointLikeUnaryMathOperation):
    """`1 - erf(x)`, without the cancellation."""

    name = "math.erfc"

    traits = traits_def(Pure())


@irdl_op_definition
class SincosOp(IRDLOperation):
    """The sine and the cosine of one angle."""

    name = "math.sincos"

    T: ClassVar = VarConstraint("T", floatingPointLike)

    operand = operand_def(T)
    sin = result_def(T)
    cos = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=_NO_FASTMATH)

    traits = traits_def(Pure())

    assembly_format = f"$operand {_FASTMATH} attr-dict `:` type($operand)"

    def __init__(self, operand: SSAValue | Operation, fastmath: FastMathFlagsAttr | None = None):
        super().__init__(
            operands=[operand],
            result_types=[SSAValue.get(operand).type] * 2,
            properties={"fastmath": fastmath},
        )


@irdl_op_definition
class ClampFOp(IRDLOperation):
    """The number between `min` and `max` that is nearest to `value`."""

    name = "math.clampf"

    T: ClassVar = VarConstraint("T", floatingPointLike)

    value = operand_def(T)
    min = operand_def(T)
    max = operand_def(T)
    result = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=_NO_FASTMATH)

    traits = traits_def(Pure())

    assembly_format = (
        f"$value `to` ` ` `[` $min `,` $max `]` {_FASTMATH} attr-dict `:` type($result)"
    )

    def __init__(
        self,
        value: SSAValue | Operation,
        min: SSAValue | Operation,
        max: SSAValue | Operation,
        fastmath: FastMathFlagsAttr | None = None,
    ):
        super().__init__(
            operands=[value, min, max],
            result_types=[SSAValue.get(value).type],
            properties={"fastmath": fastmath},
        )


class _Classification(IRDLOperation):
    """Gives an `i1` for each float."""

    operand = operand_def(floatingPointLike)
    result = result_def(container_of(i1))
    fastmath = prop_def(FastMathFlagsAttr, default_value=_NO_FASTMATH)

    traits = traits_def(Pure())

    def __init__(self, operand: SSAValue | Operation):
        result_type = with_element_type(SSAValue.get(operand).type, i1)
        super().__init__(operands=[operand], result_types=[result_type])

    def verify_(self) -> None:
        if self.result.type != with_element_type(self.operand.type, i1):
            raise VerifyException(
                "failed to verify that result type has i1 element type and same shape as operands"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return with_attr_dict(cls(parser.resolve_operand(operand, parser.parse_type())), entries)

    def print(self, printer: Printer) -> None:
        print_plain_form(printer, self, [self.operand.type], bool(self.fastmath.data))


@irdl_op_definition
class IsFiniteOp(_Classification):
    """Whether a float is neither infinite nor NaN."""

    name = "math.isfinite"


@irdl_op_definition
class IsInfOp(_Classification):
    """Whether a float is infinite, of either sign."""

    name = "math.isinf"


@irdl_op_definition
class IsNaNOp(_Classification):
    """Whether a float is NaN."""

    name = "math.isnan"


@irdl_op_definition
class IsNormalOp(_Classification):
    """Whether a float is finite, and neither zero nor subnormal."""

    name = "math.isnormal"


Math = Dialect("math", [ClampFOp, ErfcOp, IsFiniteOp, IsInfOp, IsNaNOp, IsNormalOp, SincosOp], [])
