"""The contents of a host function's constant buffers."""

from math import prod
from typing import Any, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from xgpu.host.plan import Constant
from xgpu.host.scalars import bytes_in, is_unsigned
from xgpu.xdsl_extras.resources import dense_elements
from xgpu.xdsl_extras.splats import extended, splat_bytes
from xgpu.xdsl_extras.symbols import lookup_nearest

MAX_CONSTANT_BYTES = 2**31


def definition_of(op: Operation) -> tuple[Operation, Any]:
    """For a `memref.get_global` or an `arith.constant`: the op that has the value, and that."""
    if not isinstance(op, memref.GetGlobalOp):
        return op, op.properties["value"]
    variable = cast(memref.GlobalOp, lookup_nearest(op, op.name_))
    return variable, variable.initial_value


def size_of(value: Any) -> int:
    """In bytes, in a device's memory."""
    return prod(value.type.get_shape()) * bytes_in(value.type.element_type)


def constant_of(value: Any) -> Constant:
    """For a `dense` or a `dense_resource` value. Raises `MissingData`."""
    dense, element = dense_elements(value), value.type.element_type
    data = splat_bytes(dense) or dense.data.data
    if isinstance(element, IntegerType):
        data = extended(data, element, not is_unsigned(element))
    return Constant(size_of(value), data)
