"""A counted loop, as branches."""

from collections.abc import Callable, Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, SSAValue

from xgpu.conversions.to_llvm.buffers import plus
from xgpu.conversions.to_llvm.lowering import Lowering
from xgpu.conversions.to_llvm.types import element_bits
from xgpu.dialects.llvm import SMaxOp, UMaxOp
from xgpu.dialects.loop_hints import ROLLED
from xgpu.xdsl_extras.constants import integer_constant


def _may_wrap(upper: SSAValue, step: SSAValue, unsigned: bool) -> bool:
    """Whether the step past the last iteration can leave the counter's type."""
    if (distance := integer_constant(step)) is None or distance < 1:
        return True
    if (bound := integer_constant(upper)) is None or (unsigned and bound < 0):
        return distance > 1
    return bound - 1 + distance >= 2 ** (element_bits(upper.type) - 1)


def counted_loop(
    b: Lowering,
    bounds: Sequence[SSAValue],
    body: Callable[[SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    initial: Sequence[SSAValue] = (),
    *,
    unsigned: bool = False,
    may_trap: bool = False,
    is_rolled: bool = False,
) -> Sequence[SSAValue]:
    """A loop over (lower, upper, step), whose body maps the carried values to the next ones.

    The step past the last iteration must not wrap around. With `may_trap` that is checked before
    the loop, which then needs no instruction for it.
    """
    lower, upper, step = bounds
    less, limit, is_entered = "ult" if unsigned else "slt", None, []
    if (may_wrap := _may_wrap(upper, step, unsigned)) and may_trap:
        beyond = b.constant(2 ** (element_bits(step.type) - 1), step.type)
        b.trap_unless(b.icmp("sle", upper, b.pure(llvm.SubOp, beyond, step)))
    elif may_wrap:
        # The counter is tested before its step, against `upper - step` without underflow.
        least = 0 if unsigned else -(2 ** (element_bits(step.type) - 1))
        floor = b.add(step, b.constant(least, step.type))
        limit = b.pure(llvm.SubOp, b.pure(UMaxOp if unsigned else SMaxOp, upper, floor), step)
        is_entered = [b.icmp(less, lower, upper)]
    entering = [lower, *initial, *is_entered]
    header, (counter, *carried) = b.new_block(value.type for value in entering)
    start, end = Block(), Block()
    b.branch(header, entering)
    b.enter(header)
    b.branch_if(carried.pop() if is_entered else b.icmp(less, counter, upper), start, end)
    b.enter(start)
    with b.conditional():
        following = body(counter, carried)
        stepped = b.add(counter, step) if unsigned else b.index(plus(b, counter, step))
        goes_on = [] if limit is None else [b.icmp(less, counter, limit)]
        latch = b.branch(header, [stepped, *following, *goes_on])
        if is_rolled:
            latch.attributes[ROLLED] = UnitAttr()
    b.enter(end)
    return carried
