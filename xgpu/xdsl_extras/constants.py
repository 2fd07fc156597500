"""Reads constants out of the IR, and shares the attributes that lowerings make most."""

from functools import lru_cache

from xdsl.dialects import arith
from xdsl.dialects.builtin import I64, ArrayAttr, IndexType, IntegerAttr, IntegerType, i64
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.traits import ConstantLike


def integer_constant(value: SSAValue) -> int | None:
    """The integer that a constant op gives, or None for any other value."""
    if not isinstance(value, OpResult):
        return None
    if value.op.name in ("arith.constant", "index.constant", "llvm.mlir.constant"):
        attribute = value.op.properties.get("value")  # Only the first is marked as ConstantLike.
    else:
        attribute = _is_constant_like(type(value.op)) and ConstantLike.get_constant_value(value)
    return attribute.value.data if isinstance(attribute, IntegerAttr) else None


@lru_cache(maxsize=1024)
def _is_constant_like(kind: type[Operation]) -> bool:
    return kind.has_trait(ConstantLike)


# Building an attribute verifies it, which costs as much as building an op.
@lru_cache(maxsize=1024)
def wrapped_integer(value: int, type: IntegerType | IndexType) -> IntegerAttr:
    return IntegerAttr(value, type, truncate_bits=True)


def index_constant(value: int) -> arith.ConstantOp:
    return arith.ConstantOp(wrapped_integer(value, IndexType()))


@lru_cache(maxsize=1024)
def i64_array(*values: int) -> ArrayAttr[IntegerAttr[I64]]:
    return ArrayAttr(IntegerAttr(value, i64) for value in values)
