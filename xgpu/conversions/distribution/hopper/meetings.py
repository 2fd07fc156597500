"""The named barriers at which the subgroups of the consumer meet, without the producer."""

from xdsl.dialects import arith, gpu
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from xgpu.conversions.distribution.scope import Scope
from xgpu.dialects import nvvm
from xgpu.dialects.tile.products import PassTurnOp, TakeTurnOp
from xgpu.hardware.wgmma import WARPGROUP
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.tile.loops import builder_before

_ALL = 1
_FIRST_TURN = 2
"""Each warpgroup waits for its turn at a barrier of its own, at which the one before arrives."""


def lower_barriers(consumer: Block, scope: Scope) -> None:
    for op in [each for each in consumer.walk() if isinstance(each, gpu.BarrierOp)]:
        operands = _operands(builder_before(op), _ALL, scope.subgroups * scope.lanes)
        Rewriter.replace_op(op, nvvm.BarrierOp(*operands))


def lower_turns(consumer: Block, subgroup: SSAValue, scope: Scope, end: Operation) -> None:
    """`end` follows all the consumer's work."""
    turns = [op for op in consumer.walk() if isinstance(op, TakeTurnOp | PassTurnOp)]
    warpgroups, pair = scope.subgroups // WARPGROUP, 2 * WARPGROUP * scope.lanes
    if turns and warpgroups > 1:
        b = builder_before(next(iter(consumer.ops)))
        own = Index(b, subgroup) // WARPGROUP
        waits = _operands(b, own + _FIRST_TURN, pair)
        passes = _operands(b, (own + 1) % warpgroups + _FIRST_TURN, pair)
        is_first = b.equal(own, 0)
        with b.only_if(b.equal(own, warpgroups - 1)):
            b.add(nvvm.BarrierArriveOp(*passes))
        for op in turns:
            is_taken = isinstance(op, TakeTurnOp)
            builder_before(op).add(
                nvvm.BarrierOp(*waits) if is_taken else nvvm.BarrierArriveOp(*passes)
            )
        # The last arrival must not outlive the workgroup.
        with (b := builder_before(end)).only_if(is_first):
            b.add(nvvm.BarrierOp(*waits))
    for op in turns:
        Rewriter.erase_op(op)


def _operands(b: KernelBuilder, barrier: Number, threads: int) -> list[SSAValue]:
    count = b.constant(IntegerAttr(threads, i32))
    if isinstance(barrier, int):
        return [b.constant(IntegerAttr(barrier, i32)), count]
    return [b.add(arith.IndexCastOp(b.value(barrier), i32)).result, count]
