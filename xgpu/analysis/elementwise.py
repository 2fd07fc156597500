"""Recognises the ops that compute each element of a vector from the same element of others."""

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IntegerType, UnrealizedConversionCastOp, VectorType
from xdsl.ir import Operation

EXTENSIONS = (arith.ExtFOp, arith.ExtSIOp, arith.ExtUIOp)


def is_elementwise(op: Operation) -> bool:
    return (
        (
            op.dialect_name() in ("arith", "math")
            or isinstance(op, vector.FMAOp)
            or _changes_sign(op)
        )
        and len(op.operands) > 0
        and len(op.results) == 1
        and isinstance(op.results[0].type, VectorType)
    )


def _changes_sign(op: Operation) -> bool:
    """JAX computes on unsigned integers between casts to signless ones."""
    if not isinstance(op, UnrealizedConversionCastOp):
        return False
    match (*op.operand_types, *op.result_types):
        case (
            VectorType(element_type=IntegerType() as before, shape=shape),
            VectorType(element_type=IntegerType() as after) as result,
        ):
            return before.bitwidth == after.bitwidth and shape == result.shape
        case _:
            return False
