"""The slow, right way for an op of a tile kernel that has no rule: it runs as it is.

Every thread gets its vector operands whole. If it has an effect, only the first thread runs it, and
hands its results to the others.
"""

from typing import cast

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, MemRefType, NoneAttr, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.traits import IsTerminator
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from xgpu.analysis.launches import CALLS, callee_of
from xgpu.analysis.transfers import is_private_allocation
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.casts import whole_tiling
from xgpu.conversions.distribution.pieces import Step, element_of
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import LoadOp, MaskOp, StoreOp
from xgpu.xdsl_extras.refusals import Refusal

_RUN_BY_ALL = (
    *("memref.load", "affine.load", "vector.load", "vector.transfer_read", "vector.maskedload"),
    *("vector.gather", "affine.vector_load", "memref.alloc", "memref.alloca", "memref.dealloc"),
    *("memref.assume_alignment", "memref.get_global", "gpu.barrier", "cf.assert"),
    *("gpu.block_id", "gpu.grid_dim", "gpu.subgroup_size", "gpu.dynamic_shared_memory"),
    *("nvgpu.device_async_create_group", "nvgpu.device_async_wait", "tile.tmem", "tile.tmem_mma"),
    *("tile.specialize", "tile.ring", "tile.acquire", "tile.load", "tile.commit", "tile.await"),
    *("tile.release", "tile.mma_wait", "tile.take_turn", "tile.pass_turn"),
)
_SAME_IN_FIRST_THREAD = ("gpu.printf", "gpu.block_id", "gpu.grid_dim", "gpu.thread_id")
_PER_THREAD = ("gpu.", "nvgpu.", "nvvm.", "rocdl.")


class AsItIs(Rule[Operation]):
    def roots(self, op: Operation) -> list[Step]:
        inner = op.masked_op or op if isinstance(op, MaskOp) else op
        if any(map(is_private_allocation, op.results)):
            type = op.results[0].type
            is_plain = (
                isinstance(type, MemRefType) and type.layout == type.memory_space == NoneAttr()
            )
            if op.operands or not is_plain:
                raise Refusal(op, "makes memory that the threads of a workgroup cannot share")
            return [Step(ShareAllocation, op)]
        runs_once = _has_effect(inner)
        if runs_once:
            _check_running_once(op)
        operands = dict.fromkeys(each for user in (op, inner) for each in user.operands)
        # A loop or a branch carries the pieces of its vectors instead.
        is_carried = self.analysis.carried.is_sender(op)
        vectors = [x for x in operands if isinstance(x.type, VectorType) and not is_carried]
        pieces = [whole_tiling(self.analysis, each, op).pieces(each)[0] for each in vectors]
        return [Step(RunAsItIs, op, pieces, runs_once)] if pieces or runs_once else []


class RunAsItIs(DistributionPattern[Operation]):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        threads = self.distribution.threads(rewriter, op)
        [(_, step)] = self.distribution.take_work(op, type(self))
        whole = {
            each.value: threads.reshape(self.distribution.value_of(each), shape_of(each.value))
            for each in step.inputs
        }
        for user in op.walk() if isinstance(op, MaskOp) else [op]:
            user.operands = [whole.get(each, each) for each in user.operands]
        if step.choice:
            self.distribution.replace(op, _run_once(threads, op.clone()))


class ShareAllocation(DistributionPattern[Operation]):
    """What was private to the one thread becomes the workgroup's."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        threads, type = (
            self.distribution.threads(rewriter, op),
            cast(MemRefType, op.results[0].type),
        )
        buffer = threads.allocate(type.element_type, type.get_shape())
        self.distribution.replace(op, [threads.emit(memref.MemorySpaceCastOp(buffer, type))])
        for use in op.results[0].uses:
            if isinstance(use.operation, memref.DeallocOp):
                self.distribution.replace(use.operation)


def _run_once(threads: Threads, op: Operation) -> list[SSAValue]:
    shapes = [shape_of(each) if isinstance(each.type, VectorType) else () for each in op.results]
    buffers = [
        threads.allocate(element_of(x), shape) for x, shape in zip(op.results, shapes, strict=True)
    ]
    origins = [[threads.index(0)] * len(shape) for shape in shapes]
    stores = [
        (StoreOp if isinstance(result.type, VectorType) else memref.StoreOp.get)(
            result, buffer, origin
        )
        for result, buffer, origin in zip(op.results, buffers, origins, strict=True)
    ]
    threads.only_if(
        threads.once(arith.CmpiOp, threads.number, threads.index(0), "eq"), [op, *stores]
    )
    if buffers:
        threads.barrier()
    return [
        threads.emit(
            LoadOp(buffer, origin, type)
            if isinstance(type, VectorType)
            else memref.LoadOp.get(buffer, origin)
        )
        for type, buffer, origin in zip(op.result_types, buffers, origins, strict=True)
    ]


def _has_effect(op: Operation) -> bool:
    """Of its own: a loop or a branch has none."""
    if op.name in _RUN_BY_ALL or op.has_trait(IsTerminator, value_if_unregistered=False):
        return False
    if op.dialect_name() in ("scf", "affine") and op.regions:
        return False
    is_view = op.dialect_name() == "memref" and any(
        isinstance(x, MemRefType) for x in op.result_types
    )
    is_pure = op.dialect_name() in ("arith", "math", "ub") or would_be_trivially_dead(op)
    return op.name.startswith(_PER_THREAD) or not (is_view or is_pure)


def _check_running_once(op: Operation) -> None:
    if not all(isinstance(element_of(x), IntegerType | IndexType | AnyFloat) for x in op.results):
        raise Refusal(op, "has an effect, and a result that one thread cannot hand to the others")
    pending, seen = [op], set[Operation]()
    for code in pending:  # The list grows as it is read.
        for each in code.walk():
            is_sized = each.name.startswith(_PER_THREAD) and each.name not in _SAME_IN_FIRST_THREAD
            if is_sized and not each.has_trait(IsTerminator):
                raise Refusal(each, "depends on the number of threads, which would change")
            if each.name in CALLS and (callee := callee_of(each)) and callee not in seen:
                seen.add(callee)
                pending.append(callee)
