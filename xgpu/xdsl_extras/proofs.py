"""Decides a property that rests on others, without recursion, since chains can be very long."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def all_hold(
    goals: Iterable[_T], premises_of: Callable[[_T], Sequence[_T] | None], known: dict[_T, bool]
) -> bool:
    """A goal holds if all its premises do. One that rests on itself, as in a recursion, fails."""
    goals = list(goals)
    pending: list[tuple[_T, Sequence[_T] | None]] = [(goal, None) for goal in goals]
    while pending:
        goal, premises = pending.pop()
        if premises is not None:
            known[goal] = all(known[each] for each in premises)
        elif goal not in known:
            known[goal] = False
            if (premises := premises_of(goal)) is not None:
                pending += [(goal, premises), *((each, None) for each in premises)]
    return all(known[goal] for goal in goals)
