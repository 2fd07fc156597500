"""Decides, without touching the IR, which groups convert and how.

Planning runs backwards from a group's writes. Each piece is planned once, however many groups
and tile shapes ask for it, which keeps the time linear when they are refused too.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from xdsl.ir import Operation

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.windows import Axes, shape_of
from xgpu.conversions.vector_to_gpu.backend import Backend
from xgpu.conversions.vector_to_gpu.groups import Group, find_groups
from xgpu.conversions.vector_to_gpu.pieces import Fragment, NoInstruction, Piece, Refusal, Step
from xgpu.conversions.vector_to_gpu.steps import Steps
from xgpu.transforms.subgroup_size import code_for_one_size


@dataclass
class Plan:
    carried: CarriedValues
    converted: dict[Backend, list[Group]] = field(default_factory=dict[Backend, list[Group]])
    steps: dict[Piece, Step] = field(default_factory=dict[Piece, Step])
    stores: list[Step] = field(default_factory=list[Step])
    refusals: list[Refusal] = field(default_factory=list[Refusal])
    """One for each group that stays."""
    for_one_size: set[Operation] = field(default_factory=set[Operation])
    """The functions and launches that will be right for this subgroup size only."""


def make_plan(
    flow: ValueFlow, backends: Sequence[Callable[[], Backend]], subgroup_size: int
) -> Plan:
    """Each group takes the first back end that can convert it, which is only then made."""
    plan = Plan(flow.carried)
    groups = find_groups(flow.root, plan.carried)
    if not groups:
        return plan
    matmuls = [matmul for group in groups for matmul in group.matmuls]
    uniformity = Uniformity(flow, subgroup_size)
    planner_for = cache(lambda make: _Planner(Steps(make(), matmuls, plan.carried, uniformity)))
    for group in groups:
        refusals = group.refusals[:1]
        for planner in () if refusals else map(planner_for, backends):
            try:
                stores = planner.stores_of(group)
            except Refusal as refusal:
                refusals.append(refusal.with_traceback(None))
            else:
                planner.collect(_inputs(stores), plan.steps)
                plan.converted.setdefault(planner._steps._backend, []).append(group)  # noqa: SLF001
                plan.stores += stores
                break
        else:
            # A later back end can do more, so what stops it is the real obstacle.
            telling = [each for each in refusals if not isinstance(each, NoInstruction)]
            plan.refusals.append(telling[-1] if telling else refusals[0])
    ops = (step.op for step in chain(plan.steps.values(), plan.stores))
    plan.for_one_size = code_for_one_size(uniformity, ops)
    return plan


class _Planner:
    def __init__(self, steps: Steps):
        self._steps = steps
        self._planned: dict[Piece, Step] = {}
        self._refused: dict[Piece, Refusal] = {}
        self._orders: dict[Piece, str] = {}

    def stores_of(self, group: Group) -> list[Step]:
        """The group's stores, for the first tiling in which all their pieces can be made."""
        refusals: list[Refusal] = []
        for accumulator, flipped in self._tilings(group):
            try:
                stores = [
                    store
                    for write, axes in group.writes
                    for store in self._steps.stores(write, _flip(axes, flipped), accumulator)
                ]
                self._explore(_inputs(stores))
            except Refusal as refusal:
                refusals.append(refusal)
            else:
                return stores
        raise refusals[0]

    def collect(self, pieces: list[Piece], into: dict[Piece, Step]) -> None:
        """Adds the steps that the pieces need."""
        for piece in pieces:  # The list grows as it is read.
            if piece not in into:
                step = into[piece] = self._planned[piece]
                pieces += step.inputs

    def _tilings(self, group: Group) -> Iterator[tuple[Fragment, bool]]:
        """The accumulator fragments to try. An instruction may fit only the transposed product."""
        first = group.matmuls[0]
        refusals: list[Refusal] = []
        for flipped in (False, True):
            rows, cols = first.axes[::-1] if flipped else first.axes
            shape = shape_of(first.acc)
            try:
                multiplies = self._steps.multiplies(first, (rows, cols), (shape[rows], shape[cols]))
            except Refusal as refusal:
                refusals.append(refusal)
            else:
                yield from dict.fromkeys((multiply.c, flipped) for multiply in multiplies)
        if len(refusals) == 2:
            raise refusals[0]

    def _explore(self, roots: Sequence[Piece]) -> None:
        """Plans all that the roots need, and raises the refusal that stops one of them."""
        users: defaultdict[Piece, list[Piece]] = defaultdict(list)
        pending = list(roots)
        refused: list[Piece] = []
        for piece in pending:  # The list grows as it is read.
            if piece not in self._planned and piece not in self._refused:
                try:
                    step = self._planned[piece] = self._steps.making(piece)
                except Refusal as refusal:
                    self._refused[piece] = refusal
                else:
                    pending += step.inputs
                    for input in step.inputs:
                        users[input].append(piece)
            if self._refused and piece in self._refused:
                refused.append(piece)
        refused += self._mixed_orders(pending, users)
        for piece in refused:
            for user in users.pop(piece, ()):
                self._refused.setdefault(user, self._refused[piece])
                refused.append(user)
        for root in roots:
            if root in self._refused:
                raise self._refused[root].with_traceback(None)

    def _mixed_orders(
        self, pieces: Sequence[Piece], users: Mapping[Piece, list[Piece]]
    ) -> Iterator[Piece]:
        """Hands each load order on within its role, and refuses the pieces that get two."""
        for piece in pieces:
            if (step := self._planned.get(piece)) and step.load_order:
                self._orders[piece] = step.load_order
        pending = [piece for piece in pieces if piece in self._orders] if self._orders else []
        for piece in pending:  # The list grows as it is read.
            for user in users.get(piece, ()):
                if user.fragment.role is not piece.fragment.role:
                    continue
                if user not in self._orders:
                    self._orders[user] = self._orders[piece]
                    pending.append(user)
                elif self._orders[user] != self._orders[piece]:
                    cause = "joins inputs loaded by rows and by columns, which wmma cannot mix"
                    self._refused.setdefault(user, Refusal(self._planned[user].op, cause))
                    yield user


def _inputs(steps: Iterable[Step]) -> list[Piece]:
    return [piece for step in steps for piece in step.inputs]


def _flip(axes: Axes, flipped: bool) -> Axes:
    return (axes[1], axes[0]) if flipped else axes
