"""Where one product feeds another in a loop, the second is put off until the next iteration.

for j:                              S = Q x K[0];  P = softmax(S)
    S = Q x K[j]                    for j from 1:
    P = softmax(S)       becomes        start S = Q x K[j];  start O += P x V[j - 1]
    O += P x V[j]                       wait for S;  softmax(S);  wait for O;  P = ...
                                    O += P x V[last]

The warpgroups also take turns to start their products, so one computes while another multiplies.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.analysis.intervals import Intervals
from xgpu.analysis.memory_effects import effects_of
from xgpu.dialects.tile.products import MmaOp, MmaWaitOp, PassTurnOp, TakeTurnOp
from xgpu.dialects.tile.rings import AwaitOp, ReleaseOp
from xgpu.transforms.kernel_builder import Index, KernelBuilder
from xgpu.transforms.tile.hopper.in_flight import (
    can_be_async,
    has_spare_stages,
    rewritten_buffers,
    take_result,
)
from xgpu.transforms.tile.loops import builder_before, constant_range, is_inside
from xgpu.xdsl_extras.positions import inherit_span

_Values = dict[SSAValue, SSAValue]


class _Parts(NamedTuple):
    """Of a loop's body. Each is in the order of the text."""

    head: Sequence[Operation]
    """It ends in the first product."""
    between: Sequence[Operation]
    """What can run beside the second product of the iteration before."""
    tail: Sequence[Operation]
    """What needs that product's result, or overwrites its A."""
    waits: Sequence[Operation]
    """For the second product's stages."""
    second: MmaOp
    releases: Sequence[Operation]
    """Of those stages."""
    slot: int
    """Of the second product's result among the carried values."""


@dataclass
class DelaySecondProduct(RewritePattern):
    intervals: Intervals

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        indices = constant_range(op)
        if (indices is not None and len(indices) < 2) or (parts := _parts(op)) is None:
            return
        b = builder_before(op)
        if self.intervals.of(op.lb).greatest < self.intervals.of(op.ub).least:
            results = _rotated(b, op, parts)
        else:
            runs = b.less(b.number(op.lb), b.number(op.ub))
            results = b.branch(runs, lambda: _rotated(b, op, parts), lambda: op.iter_args)
        rewriter.replace(op, [], results)


def _parts(loop: scf.ForOp) -> _Parts | None:
    *ops, end = loop.body.ops
    products = [op for op in ops if isinstance(op, MmaOp)]
    if len(products) != 2 or rewritten_buffers(products) or not has_spare_stages(loop):
        return None
    first, second = products
    is_chain = second.a_stage is None and second.result.get_user_of_unique_use() is end
    if not (is_chain and all(map(can_be_async, products))):
        return None
    slot, start = end.operands.index(second.result), ops.index(first) + 1
    waits = _beside(reversed(ops[: ops.index(second)]), AwaitOp)
    releases = _beside(ops[ops.index(second) + 1 :], ReleaseOp)
    moved = {*waits, second, *releases}
    late: set[SSAValue] = {loop.body.block.args[1 + slot]}
    tail: list[Operation] = []
    for op in (each for each in ops if each not in moved):
        makes_a = second.a in op.results and second.a.has_one_use()
        if makes_a or any(not late.isdisjoint(each.operands) for each in op.walk()):
            if op in ops[:start] or any(map(effects_of, op.walk())):
                return None
            tail.append(op)
            late.update(op.results)
    between = [op for op in ops[start:] if op not in moved and op not in tail]
    return _Parts(ops[:start], between, tail, waits, second, releases, slot)


def _beside(ops: Iterable[Operation], kind: type[Operation]) -> list[Operation]:
    """Those of a kind at the start, where only the counting of stages may come between."""
    found: list[Operation] = []
    for op in ops:
        if isinstance(op, kind):
            found.append(op)
        elif op.dialect_name() != "arith":
            break
    return found


def _rotated(b: KernelBuilder, loop: scf.ForOp, parts: _Parts) -> Sequence[SSAValue]:
    """The new loop carries, in place of the second product's result, all that the product takes."""
    index, *arguments = loop.body.block.args
    yielded = list(cast(Operation, loop.body.block.last_op).operands)
    result, acc = yielded.pop(parts.slot), arguments.pop(parts.slot)
    taken = dict.fromkeys(x for op in (parts.second, *parts.releases) for x in op.operands)
    handed_on = [each for each in taken if is_inside(each, loop)]

    def run(ops: Iterable[Operation], values: _Values) -> list[Operation]:
        return [b.add(op.clone(values)) for op in ops]

    def next_state(values: _Values) -> list[SSAValue]:
        return [values.get(each, each) for each in (*yielded, *handed_on)]

    def iteration(at: Index, *state: SSAValue) -> list[SSAValue]:
        values = _Values(zip((index, *arguments), (b.value(at), *state), strict=False))
        before = _Values(zip(handed_on, state[len(arguments) :], strict=True))
        run(parts.head[:-1], values)
        b.add(TakeTurnOp())
        (first,), (second,) = run(parts.head[-1:], values), run([parts.second], before)
        cast(MmaOp, first).is_async = cast(MmaOp, second).is_async = UnitAttr()
        b.add(PassTurnOp())
        b.add(MmaWaitOp(1))
        values[parts.head[-1].results[0]] = take_result(b, first.results[0])
        # An await is a loop to ptxas, which then cannot hoist the wait above the arithmetic.
        run((*parts.between, *parts.waits), values)
        b.add(MmaWaitOp(0))
        values[acc] = take_result(b, second.results[0])
        run(parts.releases, before)
        run(parts.tail, values)
        return next_state(values)

    values = _Values(zip(loop.body.block.args, (loop.lb, *loop.iter_args), strict=True))
    run((*parts.head, *parts.between, *parts.waits, *parts.tail), values)
    start, stop, step = map(b.number, loop.operands[:3])
    state = b.loop(start + step, stop, step, iteration, next_state(values))
    if isinstance(new := state[-1].owner, scf.ForOp):
        inherit_span(new, loop)
    last = _Values(zip(handed_on, state[len(arguments) :], strict=True))
    run((parts.second, *parts.releases), last)
    return [*state[: parts.slot], last[result], *state[parts.slot : len(arguments)]]
