"""Finds the groups: contractions, with all the ops that their results pass through.

A group converts whole or not at all, since a fragment cannot be turned back into a vector. What
only feeds a group is not part of it: a read can stay for other users beside its fragment load.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue, Use
from xdsl.utils.disjoint_set import DisjointSet

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.products import SumOfProducts, find_contractions
from xgpu.analysis.transfers import WRITES
from xgpu.conversions.distribution.matmul import Matmul, is_for_one_thread
from xgpu.conversions.distribution.ops import RULES
from xgpu.dialects.vector import MaskOp
from xgpu.xdsl_extras.refusals import Refusal


@dataclass
class Group:
    matmuls: list[Matmul] = field(default_factory=list[Matmul])
    values: set[SSAValue] = field(default_factory=set[SSAValue])
    """All the vectors that depend on their results."""
    roots: dict[Operation, None] = field(default_factory=dict[Operation, None])
    """The ops in which those end: writes, and ops that give a scalar."""
    refusals: list[Refusal] = field(default_factory=list[Refusal])


def find_groups(root: Operation, carried: CarriedValues) -> list[Group]:
    contractions = [each for each in find_contractions(root) if not is_for_one_thread(each)]
    finder = _Finder(contractions, carried)
    parts = [finder.follow(each) for each in contractions]
    groups: dict[Operation, Group] = {}
    for each, part in zip(contractions, parts, strict=True):
        if (group := groups.setdefault(finder.connected.find(each.op), part)) is not part:
            group.matmuls += part.matmuls
            group.values |= part.values
            group.roots |= part.roots
            group.refusals += part.refusals
    return list(groups.values())


class _Finder:
    def __init__(self, contractions: list[SumOfProducts], carried: CarriedValues):
        self.connected = DisjointSet([each.op for each in contractions])
        self._carried = carried
        self._reached_from: dict[SSAValue | Operation, Operation] = {
            each.op.results[0]: each.op for each in contractions
        }

    def follow(self, contraction: SumOfProducts) -> Group:
        """The part of a group that lies between this contraction and those next to it."""
        op = contraction.op
        try:
            part = Group([Matmul(contraction, self._carried)])
        except Refusal as refusal:
            part = Group(refusals=[refusal])
        pending: list[SSAValue] = [op.results[0]]
        while pending:
            part.values.add(value := pending.pop())
            for use in value.uses:
                for reached in self._reached_by(use, part):
                    if reached in self._reached_from:
                        self.connected.union(op, self._reached_from[reached])
                    elif isinstance(reached, Operation):
                        self._reached_from[reached], part.roots[reached] = op, None
                    else:
                        self._reached_from[reached] = op
                        pending.append(reached)
        return part

    def _reached_by(self, use: Use, part: Group) -> Sequence[SSAValue | Operation]:
        """The vectors that a product goes on as, or the root in which it ends."""
        user = use.operation
        if isinstance(user, WRITES):
            return [user]
        if slot := self._carried.slot_fed_by(use):
            return slot.received
        user = parent if type(parent := user.parent_op()) is MaskOp else user
        if user.results and user.results[0] in self._reached_from:
            return user.results
        if len(user.results) == 1 and (user.name in RULES or is_elementwise(user)):
            return user.results if isinstance(user.results[0].type, VectorType) else [user]
        part.refusals.append(Refusal(user, "uses a product, and cannot take it as a fragment"))
        return ()
