"""Spreads groups of contractions over the lanes of the subgroup that runs them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain

from xdsl.ir import Operation

from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.analysis import Analysis, Backend
from xgpu.conversions.distribution.ops.contraction import Choice
from xgpu.conversions.distribution.pieces import NoInstruction, Step
from xgpu.conversions.distribution.planner import Plan, Planner
from xgpu.conversions.distribution.rewriting import Distribution
from xgpu.conversions.distribution.scope import Scope
from xgpu.conversions.vector_to_gpu.groups import Group, find_groups
from xgpu.conversions.vector_to_gpu.shared_tiles import shared_tiles
from xgpu.transforms.dead_code import erase_dead_code, function_of
from xgpu.transforms.subgroup_barriers import order_tiles
from xgpu.transforms.subgroup_size import code_for_one_size, mark_subgroup_size
from xgpu.xdsl_extras.refusals import Refusal


class SubgroupConversion:
    """Making one decides everything; the IR changes only in `carry_out`."""

    def __init__(self, flow: ValueFlow, scope: Scope, backends: Sequence[Callable[[], Backend]]):
        """Each group takes the first back end that can convert it, which is only then made."""
        self.refusals: list[Refusal] = []
        """One for each group that stays."""
        self._flow, self._scope, self._plan, self._converted = flow, scope, Plan(), list[Group]()
        self._for_one_size = set[Operation]()
        if not (groups := find_groups(flow.root, flow.carried)):
            return
        matmuls = {matmul.op: matmul for group in groups for matmul in group.matmuls}
        uniformity = Uniformity(flow, scope.lanes)
        planner_for = cache(
            lambda make: Planner(Analysis(flow, scope, make(), matmuls, uniformity))
        )
        for group in groups:
            refusals = group.refusals[:1] or self._refusals_of(group, map(planner_for, backends))
            # A later back end can do more, so what stops it is the real obstacle.
            telling = [each for each in refusals if not isinstance(each, NoInstruction)]
            self.refusals += telling[-1:] or refusals[:1]
        # The vendors' own matrix ops say which subgroup size they are for.
        if any(piece.fragment.role for piece in self._plan.pieces):
            steps = chain(self._plan.pieces.values(), self._plan.roots)
            ops = (step.op for step in steps if isinstance(step, Step))
            self._for_one_size = code_for_one_size(uniformity, ops)

    def carry_out(self) -> None:
        chip, plan = self._scope.chip, self._plan
        order_tiles(
            self._flow, shared_tiles(self._flow, plan, self._converted), chip and chip.vendor
        )
        functions = dict.fromkeys(function_of(group.matmuls[0].op) for group in self._converted)
        Distribution(self._scope, plan.roots, plan.pieces).apply(functions)
        for function in functions:
            erase_dead_code(function)
        mark_subgroup_size(self._for_one_size, self._scope.lanes)

    def _refusals_of(self, group: Group, planners: Iterator[Planner]) -> list[Refusal]:
        """One for each back end, or none if one of them has planned the group."""
        refusals: list[Refusal] = []
        for planner in planners:
            try:
                self._plan_group(group, planner)
            except Refusal as refusal:
                refusals.append(refusal.with_traceback(None))
            else:
                self._converted.append(group)
                return []
        return refusals

    def _plan_group(self, group: Group, planner: Planner) -> None:
        """With the first accumulator for which all its pieces can be made."""
        rule, refusals = planner.rules.contraction, list[Refusal]()
        for preferred in _distinct(rule.choices(group.matmuls[0])):
            try:
                tilings = planner.start()
                for matmul in group.matmuls:
                    if matmul.op.results[0] not in tilings:
                        is_first = matmul is group.matmuls[0]
                        choice = preferred if is_first else _like(preferred, rule.choices(matmul))
                        tilings.fix(matmul.op.results[0], rule.own_tiling(matmul, choice))
                roots = [step for op in group.roots for step in _roots_of(op, planner)]
                return planner.plan(roots, self._plan, retiled=group.values)
            except Refusal as refusal:
                refusals.append(refusal)
        raise refusals[0]


def _roots_of(op: Operation, planner: Planner) -> list[Step]:
    if (rule := planner.rules.of(op)) is None:
        raise Refusal(op, "uses a product, and cannot take it as a fragment")
    return list(rule.roots(op))


def _kind(choice: Choice) -> object:
    """Its accumulator, and whether it computes the transposed product."""
    return choice.multiply.c, choice.axes[0] > choice.axes[1]


def _like(preferred: Choice, choices: Iterator[Choice]) -> Choice:
    """The first of the same kind or, failing that, the best."""
    best = next(choices)
    return next((each for each in chain([best], choices) if _kind(each) == _kind(preferred)), best)


def _distinct(choices: Iterator[Choice]) -> Iterator[Choice]:
    seen = set[object]()
    for choice in choices:
        if _kind(choice) not in seen:
            seen.add(_kind(choice))
            yield choice
