"""Arithmetic on two operands."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, traits_def
from xdsl.traits import Pure

from xgpu.xdsl_extras.definition.op_extension import op_extension


@irdl_op_definition
class RemFOp(arith.FloatingPointLikeBinaryOperation):
    """The remainder of a division of floats, with the sign of `lhs`."""

    name = "arith.remf"

    traits = traits_def(Pure())

    # Stock xDSL passes the generic form along as an unregistered op, and that output must not
    # change. So only an op that was read in custom syntax prints in it, as a `CustomRemFOp`.
    assembly_format = None


@op_extension
class CustomRemFOp(RemFOp):
    """The remainder of a division of floats, with the sign of `lhs`."""

    assembly_format = arith.FloatingPointLikeBinaryOperation.assembly_format


class _MayBeExact(IRDLOperation):
    """With `exact`, the result is poison if it had to be rounded."""

    is_exact = opt_prop_def(UnitAttr, prop_name="isExact")

    assembly_format = "$lhs `,` $rhs (`exact` $isExact^)? attr-dict `:` type($result)"


@op_extension
class DivSIOp(_MayBeExact, arith.DivSIOp):
    """Divides signed integers, rounding towards zero."""


@op_extension
class DivUIOp(_MayBeExact, arith.DivUIOp):
    """Divides unsigned integers."""


@op_extension
class ShRSIOp(_MayBeExact, arith.ShRSIOp):
    """Shifts right, filling with the sign."""


@op_extension
class ShRUIOp(_MayBeExact, arith.ShRUIOp):
    """Shifts right, filling with zeros."""
