"""The contents of a host function's constant buffers."""

from functools import cached_property
from math import prod
from typing import Any, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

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


class Constant:
    """A `dense` or a `dense_resource` value, as it lies in a device's memory."""

    def __init__(self, value: Any):
        self._value = value
        self._element = value.type.element_type
        self.size: int = prod(value.type.get_shape()) * bytes_in(self._element)

    @cached_property
    def pattern(self) -> bytes:
        """All of its bytes or, of a splat, those of one element. Raises `MissingData`."""
        dense = dense_elements(self._value)
        data = splat_bytes(dense) or dense.data.data
        if isinstance(self._element, IntegerType):
            return extended(data, self._element, not is_unsigned(self._element))
        return data

    @property
    def is_splat(self) -> bool:
        return len(self.pattern) < self.size

    def read(self, start: int, size: int) -> bytes:
        if not self.is_splat:
            return self.pattern[start : start + size]
        return (self.pattern * (size + 1))[start % len(self.pattern) :][:size]
