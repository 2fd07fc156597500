"""Keeps LLVM from moving the code around a `wgmma` across its fence or its wait.

The instruction uses its registers until a wait, which no operand ties it to. So LLVM could compute
an input after the fence, or read a result before the wait. Empty assembly that passes the
registers through keeps its order with both, and costs no instruction.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import VectorType, i64
from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.irdl import irdl_op_definition, operand_def, result_def
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import is_side_effect_free

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.types import element_bits
from xgpu.dialects import nvvm
from xgpu.dialects.nvvm.assembly import Assembly

_MOVES = {
    *("llvm.extractvalue", "llvm.insertvalue", "llvm.extractelement", "llvm.insertelement"),
    *("llvm.shufflevector", "llvm.bitcast"),
}
_END_A_BATCH = nvvm.WgmmaFenceAlignedOp | nvvm.WgmmaCommitGroupOp | nvvm.WgmmaWaitGroupOp


@irdl_op_definition
class _PinOp(nvvm.AssemblyOp):
    name = "nvvm.pin"

    value = operand_def()
    res = result_def()

    def __init__(self, value: SSAValue):
        super().__init__(operands=[value], result_types=[value.type])

    def assembly(self) -> Assembly:
        return []

    def updated_operand(self) -> SSAValue:
        return self.value


def pin_wgmma_registers(ops: Sequence[Operation]) -> None:
    """Changes the functions that these ops are all of."""
    reads = set(_reads_of_results([op for op in ops if isinstance(op, nvvm.WgmmaOp)]))
    pinned: dict[tuple[Block | None, SSAValue], SSAValue] = {}
    for op in ops:
        for index, value in enumerate(op.operands):
            if (op, index) in reads:
                if (op.parent, value) not in pinned:
                    pinned[op.parent, value] = _pinned_before(op, value)
                op.operands[index] = pinned[op.parent, value]
    for op in ops:
        if isinstance(op, nvvm.WgmmaFenceAlignedOp):
            _pin_inputs(op)


def _reads_of_results(products: Sequence[nvvm.WgmmaOp]) -> Iterator[tuple[Operation, int]]:
    """The operands that are results, moved about at most, of ops that compute with them."""
    values: list[SSAValue] = [op.res for op in products]
    seen = set(values)
    for use in (use for value in values for use in value.uses):  # The list grows.
        op = use.operation
        if op.name in _MOVES or op.successors:
            moved = _receiver(use)
            if moved is not None and moved not in seen:
                seen.add(moved)
                values.append(moved)
        elif not isinstance(op, nvvm.WgmmaOp):
            yield op, use.index


def _receiver(use: Use) -> SSAValue | None:
    op = use.operation
    if not op.successors:
        return op.results[0]
    condition = [None] * isinstance(op, llvm.CondBrOp)
    return [*condition, *(arg for block in op.successors for arg in block.args)][use.index]


def _pinned_before(op: Operation, value: SSAValue) -> SSAValue:
    b = LLVMBuilder(block := Block(), op, i64, simplify=False)

    def pinned(value: SSAValue) -> SSAValue:
        type = value.type
        is_pair = isinstance(type, VectorType) and type.element_count() * element_bits(type) == 32
        if isinstance(type, VectorType | llvm.LLVMArrayType | llvm.LLVMStructType) and not is_pair:
            return b.aggregate(type, [pinned(member) for member in b.members(value)])
        return b.emit(_PinOp(value)).res if is_pair or element_bits(type) in (16, 32) else value

    result = pinned(value)
    Rewriter.inline_block(block, InsertPoint.before(op))
    return result


def _pin_inputs(fence: Operation) -> None:
    """Moves what computes the inputs of its products above it, and pins them there."""
    batch = list(takewhile(lambda op: not isinstance(op, _END_A_BATCH), _ops_after(fence)))
    while batch and not isinstance(batch[-1], nvvm.WgmmaOp):
        batch.pop()
    later: set[SSAValue] = set()
    for op in batch:
        if isinstance(op, nvvm.WgmmaOp):
            for index, value in enumerate(op.operands):
                is_input = value is op.updated_operand() or (value is op.a and value.type != i64)
                if is_input and value not in later:
                    Rewriter.insert_op(pin := _PinOp(value), InsertPoint.before(fence))
                    op.operands[index] = pin.res
        if _only_computes(op) and later.isdisjoint(op.operands):
            cast(Block, op.parent).detach_op(op)
            Rewriter.insert_op(op, InsertPoint.before(fence))
        else:
            later.update(op.results)


def _only_computes(op: Operation) -> bool:
    return op.name in _MOVES or op.name.startswith("llvm.mlir.") or is_side_effect_free(op)


def _ops_after(op: Operation) -> Iterator[Operation]:
    while (following := op.next_op) is not None:
        yield (op := following)
