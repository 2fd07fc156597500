"""Which reads and copies of a tile kernel's loop may run some iterations early."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import gpu, memref, scf, vector
from xdsl.dialects.builtin import IntegerAttr, MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.aliasing import Aliasing, is_view
from xgpu.analysis.contraction import is_pure
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.transfers import READS, WRITES
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.tile import CopyOp
from xgpu.transforms.tile.loops import STAGES, dependences
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError

MAX_STAGES = 16

_PLAIN_ACCESSES = (*READS, *WRITES, CopyOp, memref.LoadOp, memref.StoreOp)
_STRUCTURE = (scf.ForOp, scf.IfOp, scf.YieldOp, gpu.BarrierOp, memref.DimOp)
_INDICES = ("affine.apply", "affine.min", "affine.max", "gpu.block_id", "gpu.grid_dim")


def stages_of(loop: scf.ForOp) -> int:
    """What the loop is marked with. 1 means no pipeline."""
    stages = loop.attributes.get(STAGES, IntegerAttr(1, 64))
    if not (isinstance(stages, IntegerAttr) and 1 <= stages.value.data <= MAX_STAGES):
        raise LocatedError.at(loop, f"'{STAGES}' must be a number from 1 to {MAX_STAGES}")
    return stages.value.data


def early_loads(
    flow: ValueFlow, loop: scf.ForOp, into_ring: bool = True
) -> Sequence[CopyOp | vector.TransferReadOp]:
    """The loads from global memory that depend on the loop's counter, and on nothing else in it.

    So the loop writes nothing that they read, and they take no value that it carries. A ring
    changes what a copy's buffer holds after the loop, so it also needs that nothing reads that.
    """
    ops = list(loop.body.walk())
    if not all(map(_is_plain, ops)):
        return ()
    effects = [effect for op in ops for effect in effects_of(op)]
    aliasing = Aliasing(flow, (cast(SSAValue, effect.buffer) for effect in effects))
    written = {aliasing.memory_of(cast(SSAValue, x.buffer)) for x in effects if x.writes}
    counter, *carried = loop.body.block.args

    def reads_what_stays(op: Operation) -> bool:
        memory = aliasing.memory_of(cast(SSAValue, effects_of(op)[0].buffer))
        return not any(map(memory.may_overlap, written))

    def may_run_early(load: Operation) -> bool:
        sources = dependences(loop, load.operands)
        used = {each for op in (load, *sources) for each in op.operands}
        return (
            counter in used
            and used.isdisjoint(carried)
            and not any(op.regions for op in sources)
            and all(reads_what_stays(op) for op in (load, *sources) if effects_of(op))
        )

    return [
        op
        for op in loop.body.block.ops
        if isinstance(op, CopyOp | vector.TransferReadOp) and _is_global(op.source)
        if (not isinstance(op, CopyOp) or _fills_own_buffer(op, into_ring)) and may_run_early(op)
    ]


def _is_plain(op: Operation) -> bool:
    """No call, atomic or assertion: a load that passed one might see too little, or fault."""
    if isinstance(op, CopyOp):
        return op.is_async is None
    is_alias = bool(op.results) and is_view(op.results[0])
    is_known = isinstance(op, (*_PLAIN_ACCESSES, *_STRUCTURE)) or op.dialect_name() == "vector"
    return is_known or is_alias or op.name in _INDICES or is_pure(op)


def _is_global(buffer: SSAValue) -> bool:
    return isinstance(buffer.type, MemRefType) and not is_workgroup_memory(buffer.type)


def _fills_own_buffer(copy: CopyOp, everywhere: bool) -> bool:
    """Whether its buffer only ever holds a tile from a copy, for the rest of that copy's block."""
    buffer, type = copy.target, cast(MemRefType, copy.target.type)
    if not (isinstance(buffer.owner, memref.AllocOp) and isinstance(type.layout, NoneAttr)):
        return False
    if everywhere and type.get_shape() != copy.tile.get_shape():
        return False
    if copy.parent is None or copy.parent.is_ancestor(buffer.owner):
        return False
    if any(integer_constant(each) != 0 for each in copy.target_indices):
        return False
    for user in (use.operation for use in buffer.uses):
        if isinstance(user, CopyOp):
            if user.source is buffer or (user is not copy and copy.parent.is_ancestor(user)):
                return False
        elif isinstance(user, vector.TransferReadOp):
            if (everywhere or copy.parent.is_ancestor(user)) and not _follows_a_copy(user, copy):
                return False
        elif isinstance(user, vector.TransferWriteOp):
            if everywhere or copy.parent.is_ancestor(user):
                return False
        elif not isinstance(user, memref.DeallocOp):
            return False
    return True


def _follows_a_copy(read: Operation, copy: CopyOp) -> bool:
    """Whether a copy of a whole tile comes before it or its loop, with no other between them."""
    copies = [use.operation for use in copy.target.uses if isinstance(use.operation, CopyOp)]
    while read.parent not in {each.parent for each in copies}:
        loop = read.parent_op()
        if not isinstance(loop, scf.ForOp) or any(map(loop.is_ancestor, copies)):
            return False
        read = loop
    op = read.prev_op
    while op is not None and not any(map(op.is_ancestor, copies)):
        op = op.prev_op
    return isinstance(op, CopyOp) and op.tile.get_shape() == copy.tile.get_shape()
