"""What the passes on the loops of a tile kernel share."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, VectorType, i64
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import code_of
from xgpu.transforms.dead_code import erase_dead_code, function_of
from xgpu.transforms.kernel_builder import KernelBuilder, Number
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.signatures import new_value, set_values

STAGES = "xgpu.stages"
"""On an `scf.for`: how many iterations may be under way at once."""

_MANY_TRIPS = 16


def counted_loops(kernel: Operation) -> list[scf.ForOp]:
    """Those that count signed indices, inner ones first."""
    return [
        op
        for op in kernel.walk(region_first=True)
        if isinstance(op, scf.ForOp) and "unsignedCmp" not in op.properties
        if isinstance(op.step.type, IndexType)
    ]


def constant_range(loop: scf.ForOp) -> range | None:
    match [integer_constant(each) for each in loop.operands[:3]]:
        case [int(start), int(stop), int(step)] if step > 0:
            return range(start, stop, step)
        case _:
            return None


def may_be_long(loop: scf.ForOp) -> bool:
    """Whether it may run often enough to be worth more code."""
    return (indices := constant_range(loop)) is None or len(indices) >= _MANY_TRIPS


def erase_dead_code_around(kernels: Iterable[Operation]) -> None:
    for function in dict.fromkeys(map(function_of, kernels)):
        erase_dead_code(function)


def builder_before(op: Operation) -> KernelBuilder:
    return KernelBuilder(cast(Operation, code_of(op)).regions[0].blocks[0], InsertPoint.before(op))


def is_inside(value: SSAValue, loop: scf.ForOp) -> bool:
    return loop.body.is_ancestor(value.owner)


def dependences(loop: scf.ForOp, values: Iterable[SSAValue]) -> list[Operation]:
    """The ops of the loop's body that the values are computed from, each before its users."""
    found, pending = dict[Operation, None](), [(each, False) for each in reversed(list(values))]
    while pending:
        value, is_ready = pending.pop()
        if isinstance(value, OpResult) and value.op not in found and is_inside(value, loop):
            if is_ready:
                found[value.op] = None
            else:
                pending += [(value, True), *((each, False) for each in value.op.operands)]
    return list(found)


def clone_at(
    b: KernelBuilder, loop: scf.ForOp, index: Number, ops: Sequence[Operation]
) -> list[Operation]:
    """The ops as they are in another iteration, with all that they depend on."""
    clones: dict[SSAValue, SSAValue] = {loop.body.block.args[0]: b.value(index)}
    for op in dependences(loop, (each for user in ops for each in user.operands)):
        if op not in ops:
            b.add(op.clone(clones))
    return [b.add(op.clone(clones)) for op in ops]


def split_off_remainder(loop: scf.ForOp, stop: SSAValue, start: SSAValue) -> scf.ForOp:
    """The loop now ends at `stop`. A copy of it follows, from `start` on, and is not pipelined."""
    remainder = loop.clone()
    remainder.attributes[STAGES] = IntegerAttr(1, i64)
    for old, new in zip(loop.results, remainder.results, strict=True):
        old.replace_all_uses_with(new)
    remainder.operands = [start, loop.ub, loop.step, *loop.results]
    loop.operands[1] = stop
    Rewriter.insert_op(remainder, InsertPoint.after(loop))
    return remainder


def unroll(loop: scf.ForOp, factor: int) -> None:
    """For a constant number of iterations, which the factor divides."""
    b, body, step = builder_before(loop), loop.body.block, cast(int, integer_constant(loop.step))
    loop.operands[2] = b.value(factor * step)
    *ops, terminator = body.ops
    yielded, end = list(terminator.operands), builder_before(terminator)
    for turn in range(1, factor):
        index = end.value(end.number(body.args[0]) + turn * step)
        clones = dict[SSAValue, SSAValue](
            zip(body.args, [index, *terminator.operands], strict=True)
        )
        for op in ops:
            end.add(op.clone(clones))
        terminator.operands = [clones.get(each, each) for each in yielded]


def carry(loop: scf.ForOp, first: SSAValue) -> BlockArgument:
    """One more carried value, as the body receives it. The caller must make it yield the next."""
    loop.operands = [*loop.operands, first]
    set_values(loop, [*loop.results, new_value(loop, first.type)])
    return loop.body.block.insert_arg(first.type, len(loop.body.block.args))


def if_it_runs(
    b: KernelBuilder,
    loop: scf.ForOp,
    index: Number,
    build: Callable[[], Sequence[SSAValue]],
    reads: Sequence[Operation] = (),
) -> Sequence[SSAValue]:
    """What `build` gives if the loop has that iteration, or else zeros in place of the reads."""

    def zeros() -> list[SSAValue]:
        types = (cast(VectorType, read.results[0].type) for read in reads)
        return [b.zeros(type.element_type, *type.get_shape()) for type in types]

    if isinstance(index, int) and isinstance(stop := b.number(loop.ub), int):
        return build() if index < stop else zeros()
    return b.branch(b.less(index, b.number(loop.ub)), build, zeros)
