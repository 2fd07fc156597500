"""The reads and gathers from global memory behind the operands of a tile kernel's products."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.gathers import gathered_by
from xgpu.analysis.products import find_contractions
from xgpu.analysis.repetitions import repetition_of
from xgpu.analysis.transfers import READS, Buffers, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import view_of
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.vector import GatherOp, MaskOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.splats import splat_value

_MAX_OPS = 64
"""How many ops an operand is followed through. The limit keeps the time linear."""


class OperandRead(NamedTuple):
    op: Operation
    k: int | None
    """Its dimension whose neighbours are neighbours along K."""
    last_user: Operation
    dims: dict[int, int]
    """The buffer's dimension, for each along which it does not repeat. A gather has its own."""
    contiguous: int | None
    """A gather's elements are taken to lie closest along its last dimension."""
    has_runs: bool
    """Whether one access can move several elements."""

    @property
    def type(self) -> VectorType:
        return cast(VectorType, self.op.results[0].type)

    @property
    def element_bytes(self) -> int:
        return cast(IntegerType, self.type.element_type).size


def operand_reads(flow: ValueFlow, kernel: Operation) -> list[OperandRead]:
    """Those that a `tile.copy` can stand for, and that are worth one."""
    buffers, congruences, found = Buffers(), Congruences(flow), dict[Operation, OperandRead]()
    for contraction in find_contractions(kernel):
        for value, loops in contraction.operands if contraction.is_matrix_product() else ():
            k = max(reversed(contraction.reductions), key=lambda loop: contraction.loops[loop].size)
            for op, dim in _reads_behind(value, loops.index(k)):
                if kernel.is_ancestor(op) and _can_be_copied(op, buffers):
                    last = contraction.op if contraction.op.parent is op.parent else op
                    if _is_worth_a_copy(read := _described(op, dim, last, congruences)):
                        found[op] = read
    return list(found.values())


def padding_of(gather: GatherOp) -> Attribute | None:
    """What all the elements that are masked off get, if that is one constant."""
    op = gather.pass_thru.owner
    return splat_value(op.value) if isinstance(op, arith.ConstantOp) else None


def _reads_behind(operand: SSAValue, k: int) -> Iterator[tuple[Operation, int | None]]:
    """Each with its dimension that is K."""
    sources: list[tuple[SSAValue, int | None]] = [(operand, k)]
    for value, dim in sources:  # The list grows as it is read.
        if not isinstance(op := value.owner, Operation) or len(sources) > _MAX_OPS:
            continue
        if isinstance(op, (*READS, GatherOp)):
            yield op, dim
        elif view := view_of(op):
            sources.append((view.source, None if dim is None else view.dims[dim]))
        elif repetition := repetition_of(value):
            sources.append((repetition.source, None if dim == repetition.dim else dim))
        elif is_elementwise(op):
            sources += [(each, dim) for each in op.operands if isinstance(each.type, VectorType)]


def _can_be_copied(op: Operation, buffers: Buffers) -> bool:
    buffer, vector = op.operands[0], cast(VectorType, op.results[0].type)
    type, element = buffer.type, vector.element_type
    if isinstance(op, GatherOp):
        is_flat = [*map(integer_constant, op.offsets)] == [0] and vector.get_num_dims() > 1
        is_plain = is_flat and element_type_of(op.indices.type) == IndexType() and padding_of(op)
    else:
        is_plain = all(dim is None or dim >= 0 for dim in transfer_of(op).view.dims)
    return (
        bool(is_plain)
        and isinstance(type, MemRefType)
        and not (is_workgroup_memory(type) or buffers.is_private(buffer))
        and not isinstance(op.parent_op(), MaskOp)
        and isinstance(element, AnyFloat | IntegerType)
        and element == type.element_type
        and element.bitwidth in (8, 16, 32, 64)
        and not vector.get_num_scalable_dims()
    )


def _described(
    op: Operation, k: int | None, last_user: Operation, congruences: Congruences
) -> OperandRead:
    if isinstance(op, GatherOp):
        dims = range(op.result.type.get_num_dims())
        has_runs = gathered_by(op).run(dims[-1], congruences) > 1
        return OperandRead(op, k, last_user, {dim: dim for dim in dims}, dims[-1], has_runs)
    read = transfer_of(op)
    moved = {own: dim for own, dim in enumerate(read.view.dims) if dim is not None}
    return OperandRead(op, k, last_user, moved, read.contiguous_dim(), True)


def _is_worth_a_copy(read: OperandRead) -> bool:
    """A matrix is, and so is a vector that serves a whole K tile, as the scales of a group do."""
    sides = sum(read.type.get_shape()[dim] > 1 for dim in read.dims)
    is_in_loop = isinstance(read.op.parent_op(), scf.ForOp) and read.last_user is not read.op
    return sides >= 2 or (sides == 1 and read.k is None and is_in_loop)
