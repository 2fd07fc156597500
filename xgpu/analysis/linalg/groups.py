"""Divides a run of ops into the groups that can each be one kernel."""

from collections.abc import Iterator, Sequence
from typing import cast

from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.attention import Attention, role_of
from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.generics import Generic

MOST_OPS = 20
"""In a group."""


def groups_in(ops: Sequence[Operation]) -> list[list[Generic]]:
    """A group is open until another op needs one of its results, so it can move to its last op."""
    groups, open_groups = dict[Operation, list[Generic]](), dict[SSAValue, list[Generic]]()
    places = {op: place for place, op in enumerate(ops)}
    for own_ops in _units(ops):
        op, inners = own_ops[-1], (inner for each in own_ops for inner in each.walk())
        values = (value for inner in inners for value in inner.operands)
        read = {id(group): group for value in values if (group := open_groups.get(value))}
        latest_first = sorted(read.values(), key=lambda group: -places[group[-1].op])
        own = list(filter(None, map(Generic.of, own_ops)))
        for group in latest_first:
            joined = sorted([*group, *own], key=lambda each: places[each.op])
            is_joined = own and len(joined) <= MOST_OPS and _can_share(joined)
            for value in (result for each in group for result in each.op.results):
                del open_groups[value]
            if is_joined:
                own = joined
                del groups[group[-1].op]
        if own:
            groups[op] = own
            open_groups |= {result: own for each in own for result in each.op.results}
    return list(groups.values())


def _units(run: Sequence[Operation]) -> Iterator[list[Operation]]:
    """Each op by itself, but those of an attention together, where the last of them stands."""
    marked = [op for op in run if role_of(op) and Generic.of(op)]
    units, count = dict[Operation, list[Operation]](), len(Attention._fields)
    for start in (place for place, op in enumerate(marked) if role_of(op) == "scores"):
        ops = marked[start : start + count]
        dispatch = Dispatch.of([cast(Generic, Generic.of(op)) for op in ops])
        if dispatch and dispatch.attention:
            units |= dict.fromkeys(ops, ops)
    return (unit for op in run if (unit := units.get(op, [op]))[-1] is op)


def _can_share(ops: Sequence[Generic]) -> bool:
    """A schedule is for one op's own loops, so that op must be the one that decides the tiles."""
    scheduled = [each for each in ops if each.schedule]
    if (dispatch := Dispatch.of(ops)) is None or scheduled[1:]:
        return False
    if dispatch.attention:
        return scheduled in ([], [dispatch.root])
    return not scheduled or not (
        dispatch.whole or (dispatch.product and dispatch.product.generic not in scheduled)
    )
