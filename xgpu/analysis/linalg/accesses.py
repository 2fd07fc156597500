"""Which memory each op of a program's host code may read or write."""

from collections.abc import Hashable, Iterator
from typing import cast

from xdsl.dialects import func, memref
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from xgpu.analysis.aliasing import MEMREFS, allocation_by, is_view
from xgpu.analysis.memory_effects import effects_of
from xgpu.dialects.linalg import StructuredView

Memory = Hashable
"""Equal for buffers that may overlap. None may overlap any."""


def memory_of(buffer: SSAValue) -> Memory:
    """A program's callers promise that the arguments it writes overlap no other."""
    while is_view(buffer):
        buffer = cast(OpResult, buffer).op.operands[0]
    if not isinstance(buffer, BlockArgument):
        return allocation_by(cast(OpResult, buffer).op)
    is_argument = isinstance(buffer.block.parent_op(), func.FuncOp) and not buffer.block.prev_block
    return buffer if is_argument else None


def accesses_of(op: Operation) -> Iterator[tuple[Memory, bool]]:
    """Each with whether it is written. What the op's regions do is not among them."""
    if isinstance(op, func.CallOp) or op.name == "gpu.launch_func":
        yield None, True
    elif isinstance(op, memref.DeallocOp):
        yield memory_of(op.memref), True
    elif view := StructuredView.of(op):
        for buffer in (x for x in op.operands if isinstance(x.type, MEMREFS)):
            yield memory_of(buffer), buffer in view.outputs
    else:
        for buffer, writes in effects_of(op):
            yield buffer and memory_of(buffer), writes and op.name != "bufferization.to_tensor"
