"""Casts of floats that share a scale, as in OCP's microscaling formats."""

from abc import ABC

from xdsl.dialects.arith import FastMathFlagsAttr
from xdsl.dialects.builtin import I32, AnyFloat, IntegerAttr
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.arith.casts import ROUNDING_MODES, RoundingMode, have_same_shape, is_narrower
from xgpu.xdsl_extras.definition.op_syntax import verify_enum_code
from xgpu.xdsl_extras.shapes import element_type_of

_REST = "(`fastmath` `` $fastmath^)? attr-dict `:` type($input) `,` type($scale) `to` type($result)"


class _ScalingCast(IRDLOperation, ABC):
    input = operand_def()
    scale = operand_def()
    fastmath = opt_prop_def(FastMathFlagsAttr)
    result = result_def()

    traits = traits_def(Pure())

    def _verify_widths(self, narrow: SSAValue, wide: SSAValue) -> None:
        source, target = self.input.type, self.result.type
        if not (have_same_shape(source, target) and have_same_shape(source, self.scale.type)):
            raise VerifyException("requires the same shape for all operands and results")
        if not isinstance(element_type_of(self.scale.type), AnyFloat):
            raise VerifyException(
                f"operand #1 must be floating-point-like, but got '{self.scale.type}'"
            )
        if not is_narrower(AnyFloat, element_type_of(narrow.type), element_type_of(wide.type)):
            raise VerifyException(
                f"operand type '{source}' and result type '{target}' are cast incompatible"
            )


@irdl_op_definition
class ScalingExtFOp(_ScalingCast):
    """Widens floats, and multiplies them by the power of two in `scale`."""

    name = "arith.scaling_extf"

    assembly_format = f"$input `,` $scale {_REST}"

    def verify_(self) -> None:
        self._verify_widths(self.input, self.result)


@irdl_op_definition
class ScalingTruncFOp(_ScalingCast):
    """Divides floats by the power of two in `scale`, and rounds them to a narrower type."""

    name = "arith.scaling_truncf"

    roundingmode = opt_prop_def(IntegerAttr[I32])

    assembly_format = f"$input `,` $scale custom<RoundingMode>($roundingmode) {_REST}"
    custom_directives = (RoundingMode,)

    def verify_(self) -> None:
        verify_enum_code(self, "roundingmode", ROUNDING_MODES)
        self._verify_widths(self.result, self.input)
