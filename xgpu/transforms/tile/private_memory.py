"""What is private to the one thread of a tile kernel belongs to its whole workgroup."""

from typing import cast

from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr, is_private_memory
from xgpu.dialects.gpu.attributions import private_attributions
from xgpu.xdsl_extras.positions import inherit_span

_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)


def private_memory_of(kernel: Operation) -> list[SSAValue]:
    """Its private attributions, and what it allocates in the private address space."""
    ops = (op for op in kernel.walk() if isinstance(op, memref.AllocaOp))
    buffers: list[SSAValue] = [op.memref for op in ops if is_private_memory(op.memref.type)]
    has_attributions = isinstance(kernel, gpu.FuncOp | gpu.LaunchOp)
    return [*private_attributions(kernel), *buffers] if has_attributions else buffers


def share_private_memory(kernel: Operation) -> None:
    """Moves the buffers whose type nothing depends on: those that are only loaded and stored."""
    for buffer in private_memory_of(kernel):
        type, owner = cast(MemRefType, buffer.type), buffer.owner
        is_plain = type.has_static_shape() and isinstance(type.layout, NoneAttr)
        if not (is_plain and buffer.uses and all(_is_access(x.operation) for x in buffer.uses)):
            continue
        shared = memref.AllocOp.get(type.element_type, None, type.shape, memory_space=_WORKGROUP)
        if isinstance(owner, Operation):
            shared.properties |= {k: x for k, x in owner.properties.items() if k == "alignment"}
            inherit_span(shared, owner)
            Rewriter.replace_op(owner, shared)
        else:
            Rewriter.insert_op(shared, InsertPoint.at_start(owner))
            buffer.replace_all_uses_with(shared.memref)


def _is_access(op: Operation) -> bool:
    passes_it_on = op.next_op is None or any(isinstance(x, MemRefType) for x in op.result_types)
    return op.dialect_name() in ("memref", "vector", "affine") and not passes_it_on
