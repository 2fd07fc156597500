"""Finds the groups: contractions, with all the ops that their results pass through.

A group converts whole or not at all, since a fragment cannot be turned back into a vector. What
only feeds a group is not part of it: a read can stay for other users beside its fragment load.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue, Use
from xdsl.utils.disjoint_set import DisjointSet

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.insertions import insertion_of
from xgpu.analysis.products import SumOfProducts, find_sums_of_products
from xgpu.analysis.transfers import WRITES
from xgpu.analysis.windows import Axes, view_of
from xgpu.conversions.vector_to_gpu.matmul import Matmul
from xgpu.conversions.vector_to_gpu.pieces import Refusal


@dataclass
class Group:
    matmuls: list[Matmul] = field(default_factory=list[Matmul])
    writes: list[tuple[Operation, Axes]] = field(default_factory=list[tuple[Operation, Axes]])
    """Where the results end, each with the dimensions that rows and columns have there."""
    refusals: list[Refusal] = field(default_factory=list[Refusal])


def find_groups(root: Operation, carried: CarriedValues) -> list[Group]:
    contractions = list(find_sums_of_products(root))
    finder = _Finder(contractions, carried)
    parts = [finder.follow(each) for each in contractions]
    groups: dict[Operation, Group] = {}
    for each, part in zip(contractions, parts, strict=True):
        group = groups.setdefault(finder.connected.find(each.op), Group())
        group.matmuls += part.matmuls
        group.writes += part.writes
        group.refusals += part.refusals
    return list(groups.values())


class _Finder:
    def __init__(self, contractions: list[SumOfProducts], carried: CarriedValues):
        self.connected = DisjointSet([each.op for each in contractions])
        self._carried = carried
        self._contractions = {each.inner: each for each in contractions}
        self._reached_from: dict[SSAValue, Operation] = {
            each.op.results[0]: each.op for each in contractions
        }

    def follow(self, contraction: SumOfProducts) -> Group:
        """The part of a group that lies between this contraction and those next to it."""
        op = contraction.op
        try:
            matmul = Matmul(contraction, self._carried)
        except Refusal as refusal:
            part, axes = Group(refusals=[refusal]), (None, None)
        else:
            part, axes = Group([matmul]), matmul.axes
        pending: list[tuple[SSAValue, Axes]] = [(op.results[0], axes)]
        while pending:
            value, axes = pending.pop()
            for use in value.uses:
                for result, result_axes in self._results(use, axes, part):
                    if result in self._reached_from:
                        self.connected.union(op, self._reached_from[result])
                    else:
                        self._reached_from[result] = op
                        pending.append((result, result_axes))
        return part

    def _results(self, use: Use, axes: Axes, part: Group) -> Iterator[tuple[SSAValue, Axes]]:
        """The values that a product goes on as. Where it stops, `part` is told."""
        user = use.operation
        if contraction := self._contractions.get(user):
            if user.operands[use.index] in user.operands[:-1]:
                cause = "multiplies the result of another contraction; write it to memory first"
                part.refusals.append(Refusal(user, cause))
            yield contraction.op.results[0], axes
        elif isinstance(user, WRITES) and use.index == 0:
            part.writes.append((user, axes))
        elif slot := self._carried.slot_fed_by(use):
            yield from ((value, axes) for value in slot.received)
        elif is_elementwise(user):
            yield user.results[0], axes
        elif view := view_of(user):
            if None in view.push(axes):
                part.refusals.append(Refusal(user, "takes a row or column out of a product"))
            yield user.results[0], view.push(axes)
        elif insertion := insertion_of(user):
            yield user.results[0], insertion.push(axes) if use.index == 0 else axes
        else:
            part.refusals.append(Refusal(user, "uses a product, and cannot take it as a fragment"))
