"""The pass `xgpu-line-up-epilogues`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import inf, prod
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.dialects.tensor import CollapseShapeOp
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.attention import role_of
from xgpu.analysis.linalg.dispatches import Axis, Dispatch
from xgpu.analysis.linalg.generics import Generic, Operand
from xgpu.analysis.linalg.groups import MOST_OPS, groups_in
from xgpu.analysis.linalg.inversion import digit_of
from xgpu.analysis.linalg.programs import host_ops
from xgpu.analysis.linalg.subscripts import Division, Subscript, Term
from xgpu.transforms.linalg.loop_splitting import (
    Splits,
    can_split,
    is_split_result,
    outer_extent,
    split_loops,
)
from xgpu.transforms.linalg.rewriting import ProgramPass
from xgpu.transforms.linalg.sizes import Sizes

_SHORTEST_SIDE = 64
"""Of a product's tile. With less, the product loses more than a pass over its result costs."""
_SMALL_RESULT = 2**17
"""In elements. Up to that, a launch costs more than poor tiles do."""
_REACH = 8 * MOST_OPS
"""How many ops back a group may start."""


@dataclass(frozen=True)
class LineUpEpiloguesPass(ProgramPass):
    """Splits loops so that an elementwise op can join the reductions that it reads reshaped.

    If heads are split off a product's columns and moved to the front, the product gets a loop for
    the heads. The last op of a group norm gets one for the groups.
    """

    name = "xgpu-line-up-epilogues"

    def rewrite(self, function: FuncOp) -> None:
        sizes = Sizes()
        for op in list(host_ops(function)):
            if (generic := Generic.of(op)) is None:
                continue
            if any(is_split_result(x.value, sizes) for x in generic.inputs):
                generic = _split(generic, {}, sizes)
            if generic.is_elementwise and (dispatch := _dispatch_before(generic)):
                _line_up(dispatch, generic, sizes)


def _split(generic: Generic, splits: Splits, sizes: Sizes) -> Generic:
    is_possible = can_split(generic, splits, sizes)
    return (
        cast(Generic, Generic.of(split_loops(generic, splits, sizes))) if is_possible else generic
    )


def _dispatch_before(epilogue: Generic) -> Dispatch | None:
    """The group that it would join, but for its subscripts."""
    made = [x for x in epilogue.inputs if Generic.of(x.value.owner)]
    if all(epilogue.loops_along(each) is not None for each in made):
        return None
    run = [epilogue.op]
    while len(run) < _REACH and (op := run[-1].prev_op):
        run.append(op)
    owners = {each.value.owner for each in made}
    if (latest := next((op for op in run if op in owners), None)) is None:
        return None
    # The collapses of split results will be folded into the generics that read them.
    run = [op for op in run[:0:-1] if not (isinstance(op, CollapseShapeOp) and _feeds_generics(op))]
    group = next(x for x in groups_in(run) if any(each.op is latest for each in x))
    ops, results = {x.op for x in group}, {result for x in group for result in x.op.results}
    others = [x for op in run if op not in ops for inner in op.walk() for x in inner.operands]
    if not results.isdisjoint([*others, *(each.tensor for each in epilogue.extracts())]):
        return None
    dispatch = Dispatch.of(group)
    is_whole = dispatch and (dispatch.attention or not any(role_of(op) for op in ops))
    return dispatch if is_whole and any(each.reductions for each in group) else None


def _feeds_generics(op: CollapseShapeOp) -> bool:
    return all(Generic.of(use.operation) for use in op.result.uses)


def _line_up(dispatch: Dispatch, epilogue: Generic, sizes: Sizes) -> None:
    """A cut is the step at which a new loop starts, within an old one."""
    cuts, own = defaultdict[Axis, set[int]](set), defaultdict[int, set[int]](set)
    makers: dict[SSAValue, tuple[Generic, Operand]] = {
        x: (op, op.outputs[x.index]) for op in dispatch.ops for x in op.op.results
    }
    for operand in (each for each in epilogue.inputs if each.value in makers):
        maker, output = makers[operand.value]
        for loop, subscript in zip(
            maker.loops_along(output) or (), operand.at(epilogue.point), strict=True
        ):
            if loop is None:
                continue
            if not _is_mixed_radix(subscript, maker, loop, epilogue, sizes):
                return
            cuts[dispatch.axes[maker][loop]].update(subscript.terms.values())
            _cut_at_digits(own, subscript.terms)
    if all(each == {1} for each in (*cuts.values(), *own.values())):
        return
    if not (dispatch.product or dispatch.attention):
        _share_inputs(dispatch, epilogue, cuts)
    plan = {
        op: _splits({x: cuts[axis] for x, axis in dispatch.axes[op].items()}) for op in dispatch.ops
    }
    if not any(plan.values()):
        plan = {}
    plan[epilogue] = _splits(own)
    if any(splits is None or not can_split(op, splits, sizes) for op, splits in plan.items()):
        return
    if _keeps_tiles(dispatch, plan.get(dispatch.root) or {}):
        for op, splits in plan.items():
            # Its operands may be new by now.
            split_loops(cast(Generic, Generic.of(op.op)), cast(Splits, splits), sizes)


def _is_mixed_radix(
    subscript: Subscript, maker: Generic, loop: int, reader: Generic, sizes: Sizes
) -> bool:
    """Whether its terms are digits of the reader's loops, which together count the maker's loop."""
    terms = sorted(subscript.terms.items(), key=lambda pair: pair[1])
    if subscript.constant or not terms or not all(digit_of(term) for term, _ in terms):
        return False
    steps = [factor for _, factor in terms]
    ends = [factor * (term.greatest + 1) for term, factor in terms]
    if [*steps, maker.extents[loop] or inf] != [1, *ends]:
        return False
    if maker.extents[loop] is not None or subscript.variable:
        return True
    # Dynamic extents must be known to agree.
    own, step = cast(tuple[int, int], digit_of(terms[-1][0]))
    pairs = (sizes.extents(maker)[loop], steps[-1]), (sizes.extents(reader)[own], step)
    outer = {outer_extent(extent, [size] * (size > 1), sizes) for extent, size in pairs}
    return len(outer) == 1 and None not in outer


def _cut_at_digits(cuts: defaultdict[int, set[int]], terms: Iterable[Term]) -> None:
    for term in terms:
        if digit := digit_of(term):
            loop, step = digit
            cuts[loop].add(step)
            if isinstance(term, Division) and term.is_remainder:
                cuts[loop].add(step * term.divisor)


def _share_inputs(dispatch: Dispatch, epilogue: Generic, cuts: defaultdict[Axis, set[int]]) -> None:
    """A row that the reductions read reshaped gets the epilogue's loops, and is read once."""
    shared = {each.value for each in epilogue.inputs}
    for op in dispatch.ops:
        digits = defaultdict[int, set[int]](set)
        operands = [each for each in op.inputs if each.value in shared]
        _cut_at_digits(digits, (x for each in operands for y in each.at(op.point) for x in y.terms))
        for loop in op.reductions:
            cuts[dispatch.axes[op][loop]] |= digits[loop]


def _splits(cuts: dict[int, set[int]]) -> Splits | None:
    steps = {loop: list(pairwise(sorted({1, *each}, reverse=True))) for loop, each in cuts.items()}
    if any(outer % inner for each in steps.values() for outer, inner in each):
        return None
    return {loop: [x // y for x, y in each] for loop, each in steps.items() if each}


def _keeps_tiles(dispatch: Dispatch, splits: Splits) -> bool:
    root, sides = dispatch.root, list[int]()
    if attention := dispatch.attention:
        if attention.head in splits:
            return False
        sides = [] if attention.query is None else [attention.query]
    elif product := dispatch.product:
        sides = [x for x in (product.m, product.n) if x is not None]
    parts = ([*splits[x], root.points([x]) // prod(splits[x])] for x in sides if x in splits)
    is_small = root.points(root.parallel) <= _SMALL_RESULT
    return is_small or all(max(each) >= _SHORTEST_SIDE for each in parts)
