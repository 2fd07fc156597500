"""The pass `xgpu-bufferize`. `buffers` knows where tensors are, and `patterns` has the ops."""

from dataclasses import dataclass

from xdsl.dialects.builtin import FunctionType
from xdsl.dialects.func import FuncOp

from xgpu.analysis.linalg.programs import (
    DISPATCH,
    has_host_regions,
    host_blocks,
    host_ops,
    is_tensor,
)
from xgpu.transforms.linalg.bufferization.buffers import Buffers, buffer_type
from xgpu.transforms.linalg.bufferization.dispatches import BufferizeDispatch
from xgpu.transforms.linalg.bufferization.patterns import pattern_for
from xgpu.transforms.linalg.rewriting import ProgramPass, rewriter_for


@dataclass(frozen=True)
class BufferizePass(ProgramPass):
    """Gives each tensor of the host a buffer. The function then takes and returns memrefs.

    A dispatch writes straight into the buffer that its result is meant for, where nothing needs the
    old contents. An insert, or a loop, reuses the buffer of a tensor that is not used again. Inside
    a dispatch the ops stay on tensors. Nothing is freed, since the runtime plans the memory.
    """

    name = "xgpu-bufferize"

    def rewrite(self, function: FuncOp) -> None:
        buffers = Buffers(function)
        for block in host_blocks(function):
            buffers.retype(block, is_owned=block is not function.body.blocks[0])
        for op in list(host_ops(function)):
            inner = [op] if has_host_regions(op) else list(op.walk())
            if any(is_tensor(x) for each in inner for x in (*each.operands, *each.results)):
                pattern = BufferizeDispatch if DISPATCH in op.attributes else pattern_for(op)
                pattern(buffers).match_and_rewrite(op, rewriter_for(op))
        buffers.erase_replaced()
        inputs, outputs = function.body.blocks[0].arg_types, function.function_type.outputs
        function.function_type = FunctionType.from_lists(
            inputs, [buffer_type(function, x) for x in outputs]
        )
