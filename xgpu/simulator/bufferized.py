"""Calls a function on memrefs with the tensors that its source took."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Attribute, BlockArgument

from xgpu.simulator.functions import Function
from xgpu.simulator.memory import allocate
from xgpu.simulator.memrefs import Layout, MemRef
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Value, shape_of


def as_memref(type: Attribute) -> Attribute:
    """The memref that holds a tensor. Any other type stays."""
    return MemRefType(type.element_type, type.shape) if isinstance(type, TensorType) else type


@dataclass(frozen=True)
class BufferizedFunction(Function):
    source: Function

    @staticmethod
    def of(function: Function, source: Function) -> BufferizedFunction | None:
        """None unless it has the source's signature, with a memref for each tensor."""
        parameters = [as_memref(parameter.type) for parameter in source.parameters]
        is_match = parameters == [parameter.type for parameter in function.parameters] and (
            [*map(as_memref, source.result_types)] == [*function.result_types]
        )
        return BufferizedFunction(function.op, source) if is_match else None

    @property
    def parameters(self) -> Sequence[BlockArgument]:
        return self.source.parameters

    @property
    def result_types(self) -> Sequence[Attribute]:
        return self.source.result_types

    def call(self, threads: Threads, arguments: Sequence[Value]) -> Sequence[Value]:
        values = list(arguments)
        for parameter, tensor in zip(self.parameters, arguments, strict=True):
            if isinstance(parameter.type, TensorType):
                values[parameter.index] = _buffer(threads, parameter.type, shape_of(tensor))
                values[parameter.index].store_all(threads, tensor)
        return Function(self.op).call(threads, values)


def _buffer(threads: Threads, type: Attribute, shape: Sequence[int]) -> MemRef:
    memref_type = as_memref(type)
    assert isinstance(memref_type, MemRefType)
    layout = Layout.of(memref_type, shape)
    return layout.over(allocate(threads, layout.size, Space.GLOBAL))
