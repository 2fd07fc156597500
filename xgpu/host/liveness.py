"""Which buffers a host function still needs when it stops to read the device's memory."""

from collections.abc import Iterable

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType, TensorType, UnrankedMemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xgpu.host.parameters import is_tensor_map

LiveBuffers = dict[Operation, list[SSAValue]]
_Values = dict[SSAValue, None]


def is_buffer(type: Attribute) -> bool:
    """Whether the host holds it as a view."""
    return isinstance(type, MemRefType | UnrankedMemRefType | TensorType) or is_tensor_map(type)


def live_buffers(function: func.FuncOp) -> LiveBuffers:
    """For each load and each call, the function's buffers that may be used after it.

    In a region of several blocks, some of them may not be defined yet.
    """
    found: LiveBuffers = {}
    _scan(function.body, {}, found)
    return found


def _scan(region: Region, outside: _Values, found: LiveBuffers) -> None:
    """What an op with regions uses lives through all of it, since it may be a loop."""
    throughout = dict(outside)
    if len(region.blocks) > 1:
        for block in region.blocks:
            throughout |= _taken_from_outside(block)
    for block in region.blocks:
        live = dict(throughout)
        for op in reversed(block.ops):
            for result in op.results:
                if result not in throughout:
                    live.pop(result, None)
            if isinstance(op, memref.LoadOp | func.CallOp):
                found[op] = list(live)
            live |= _taken_from_outside(op) if op.regions else _buffers(op.operands)
            for inner in op.regions:
                _scan(inner, live, found)


def _taken_from_outside(scope: Operation | Block) -> _Values:
    used = _buffers(value for op in scope.walk() for value in op.operands)
    return {value: None for value in used if not scope.is_ancestor(value.owner)}


def _buffers(values: Iterable[SSAValue]) -> _Values:
    return {value: None for value in values if is_buffer(value.type)}
