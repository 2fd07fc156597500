"""A loop that only accumulates waits for the products of the iteration before, not for its own."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.dialects.tile.bulk import LoadOp
from xgpu.dialects.tile.products import MmaOp, MmaResultOp, MmaWaitOp
from xgpu.dialects.tile.rings import ReleaseOp, RingOp
from xgpu.hardware.wgmma import kind_of, wgmma_named
from xgpu.transforms.kernel_builder import Index, KernelBuilder
from xgpu.transforms.tile.hopper.memory import stages_in
from xgpu.transforms.tile.loops import builder_before, carry

_NONE = -1
"""The stage before the first."""


class KeepInFlight(RewritePattern):
    """Each stage is then released an iteration later."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        products = [each for each in op.body.ops if isinstance(each, MmaOp)]
        if not (
            all(can_be_async(x) and x.a_stage and _only_accumulates(op, x) for x in products)
            and all(stages_in(each) > 1 for each in rewritten_buffers(products))
            and has_spare_stages(op)
        ):
            return
        end = cast(Operation, op.body.block.last_op)
        b, after = builder_before(end), builder_before(cast(Operation, op.next_op))
        b.add(MmaWaitOp(len(products)))
        after.add(MmaWaitOp(0))
        for release in [each for each in op.body.ops if isinstance(each, ReleaseOp)]:
            _release(b, release, carry(op, b.value(_NONE)))
            _release(after, release, op.results[-1])
            end.operands = [*end.operands, release.stage]
            rewriter.erase(release)
        for product in products:
            product.is_async = UnitAttr()
            if isinstance(acc := product.acc, BlockArgument):
                take_result(after, op.results[acc.index - 1])
        _alternate(op, rewritten_buffers(products))
        rewriter.notify_op_modified(op)


def can_be_async(product: MmaOp) -> bool:
    instruction = wgmma_named(product.instruction.data)
    return instruction is not None and not kind_of(instruction).drops_bits


def has_spare_stages(loop: scf.ForOp) -> bool:
    """Whether it can hold the stages of two iterations at once."""
    rings = Counter(op.ring.owner for op in loop.body.ops if isinstance(op, ReleaseOp))
    return all(isinstance(x, RingOp) and x.stages.value.data >= 2 * n for x, n in rings.items())


def rewritten_buffers(products: Sequence[MmaOp]) -> list[SSAValue]:
    """Those of the operands that the consumer fills."""
    buffers = dict.fromkeys(x.value for each in products for x in each.inputs if x.stage)
    return [x for x in buffers if not any(isinstance(use.operation, LoadOp) for use in x.uses)]


def take_result(b: KernelBuilder, value: SSAValue) -> SSAValue:
    """After a wait. All that used the value uses the result."""
    new = b.add(MmaResultOp(value))
    value.replace_uses_with_if(new.result, lambda use: use.operation is not new)
    return new.result


def _only_accumulates(loop: scf.ForOp, product: MmaOp) -> bool:
    """Whether it is a link in a chain of products, from a carried value to its next."""
    first, last = product.acc, cast(SSAValue, product.result)
    while isinstance(first.owner, MmaOp) and first.has_one_use():
        first = first.owner.acc
    while isinstance(user := last.get_user_of_unique_use(), MmaOp) and user.acc is last:
        last = user.result
    if user is None or user is not loop.body.block.last_op or not first.has_one_use():
        return False
    return first is loop.body.block.args[1 + user.operands.index(last)]


def _release(b: KernelBuilder, release: ReleaseOp, stage: SSAValue) -> None:
    with b.only_if(b.less(_NONE, Index(b, stage))):
        b.add(ReleaseOp(release.ring, stage))


def _alternate(loop: scf.ForOp, buffers: Sequence[SSAValue]) -> None:
    """After the barrier, all subgroups have waited for the products that read this half last."""
    if not buffers:
        return
    b = builder_before(cast(Operation, loop.body.block.first_op))
    half, end = carry(loop, b.value(0)), cast(Operation, loop.body.block.last_op)
    end.operands = [*end.operands, b.value(1 - Index(b, half))]
    b.barrier()
    for use in [use for each in buffers for use in each.uses]:
        use.operation.operands[use.index + 1] = half
