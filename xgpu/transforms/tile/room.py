"""How much workgroup memory a tile kernel has left."""

from collections.abc import Iterator
from itertools import accumulate
from typing import cast

from xdsl.dialects import gpu, memref
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.products import find_contractions
from xgpu.analysis.repetitions import repetition_of
from xgpu.analysis.transfers import ALLOCATIONS, READS
from xgpu.analysis.views import view_of
from xgpu.dialects.gpu import workgroup_attributions
from xgpu.dialects.vector import GatherOp, MultiDimReductionOp, ShapeCastOp
from xgpu.hardware.chips import Chip
from xgpu.xdsl_extras.shapes import element_bytes

_ALIGNMENT = 128
_FOR_A_REDUCTION = 2048
_MAX_OPS = 32
"""How many ops an operand is followed through. The limit keeps the time linear."""


class Room:
    """It is counted at each op of the kernel's body. What is nested takes room as its op does."""

    def __init__(self, kernel: Operation, chip: Chip):
        self._body = kernel.regions[0].blocks[0]
        self._places = {op: place for place, op in enumerate(self._body.ops)}
        own = (
            workgroup_attributions(kernel) if isinstance(kernel, gpu.FuncOp | gpu.LaunchOp) else ()
        )
        changes = [0] * (len(self._places) + 1)
        changes[0] = chip.shared_memory_bytes - sum(bytes_in(each.type) for each in own)
        for op in kernel.regions[0].walk():
            if op.name in ALLOCATIONS and isinstance(op.results[0].type, MemRefType):
                span, size = self.lifetime(op.results[0]), bytes_in(op.results[0].type)
                changes[span.start] -= size
                changes[span.stop] += size
        self._free = [
            free - sum(_scratch_in(op))
            for free, op in zip(accumulate(changes), self._places, strict=False)
        ]

    def outermost(self, op: Operation) -> Operation:
        return cast(Operation, self._body.find_ancestor_op_in_block(op))

    def span(self, *ops: Operation) -> range:
        places = [self._places[self.outermost(op)] for op in ops]
        return range(min(places), max(places) + 1)

    def lifetime(self, buffer: SSAValue) -> range:
        users = [use.operation for use in buffer.uses]
        is_freed = any(isinstance(user, memref.DeallocOp) for user in users)
        ends = users if is_freed else [cast(Operation, self._body.last_op)]
        return self.span(cast(Operation, buffer.owner), *ends)

    def free(self, span: range) -> int:
        return min(self._free[span.start : span.stop])

    def take(self, span: range, size: int) -> None:
        for place in span:
            self._free[place] -= size


def bytes_in(type: Attribute) -> int:
    """Of a buffer for the vector or memref, with the gap before the next one."""
    shaped = cast(VectorType | MemRefType, type)
    element = shaped.element_type
    size = element_bytes(element)
    return -(-abs(shaped.element_count()) * size // _ALIGNMENT) * _ALIGNMENT


def _scratch_in(root: Operation) -> Iterator[int]:
    """What spreading the op over threads may need, to change a layout or to reduce."""
    for contraction in find_contractions(root):
        yield from (bytes_in(each.type) for each, _ in contraction.operands if _is_computed(each))
    for op in root.walk():
        if isinstance(op, MultiDimReductionOp):
            yield _FOR_A_REDUCTION
        elif isinstance(op, ShapeCastOp) and not (view_of(op) or repetition_of(op.results[0])):
            yield bytes_in(op.results[0].type)


def _is_computed(operand: SSAValue) -> bool:
    """Whether it comes in a layout of its own, where a read would come in any."""
    sources = [operand]
    for value in sources:  # The list grows as it is read.
        op = value.owner
        if not isinstance(op, Operation) or len(sources) > _MAX_OPS:
            return True
        if is_elementwise(op) or view_of(op) or repetition_of(value):
            sources += [each for each in op.operands if isinstance(each.type, VectorType)]
        elif not isinstance(op, (*READS, GatherOp)) and any(
            isinstance(x, VectorType) for x in op.operand_types
        ):
            return True
    return False
