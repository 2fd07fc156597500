"""Barriers that let a team's threads see one another's part of the work that they share."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import product

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.barriers import orders_subgroup, orders_workgroup
from xgpu.analysis.transfers import Buffers
from xgpu.transforms.mapping.effects import Memory, accesses_of
from xgpu.transforms.mapping.teams import Team

_RUN_ONCE = scf.IfOp | scf.IndexSwitchOp | affine.IfOp

_Kind = tuple[bool, bool]
"""Whether an access writes, and whether it is part of shared work."""


@dataclass
class _Accesses:
    places: dict[_Kind, set[SSAValue | Memory]] = field(default_factory=dict)

    def add(self, other: "_Accesses") -> None:
        for kind, places in other.places.items():
            self.places.setdefault(kind, set()).update(places)

    def copy(self) -> "_Accesses":
        return _Accesses({kind: set(places) for kind, places in self.places.items()})

    def race_with(self, other: "_Accesses") -> bool:
        """Two accesses that are not shared were unordered before, so the program allows it."""
        return any(
            (mine[0] or theirs[0])
            and (mine[1] or theirs[1])
            and (Memory.UNKNOWN in x or Memory.UNKNOWN in y or not x.isdisjoint(y))
            for (mine, x), (theirs, y) in product(self.places.items(), other.places.items())
        )


def insert_barriers(team: Team, body: Block, shared: Collection[Operation], repeats: bool) -> None:
    """Orders each `shared` op, which the team is about to split up, with the accesses around it.

    The whole team must reach those ops together. `repeats` says that it may run the body again.
    """
    if shared:
        _Ordering(team, body, shared).order(body, _Accesses(), repeats)


class _Ordering:
    def __init__(self, team: Team, body: Block, shared: Collection[Operation]):
        self._team, self._shared, self._views = team, set(shared), Buffers()
        self._around = set[Operation]()
        """The ops in whose regions a barrier is safe, because shared work is."""
        for op in shared:
            while (
                op.parent is not body and (parent := op.parent_op()) and parent not in self._around
            ):
                self._around.add(op := parent)

    def order(self, block: Block, pending: _Accesses, repeats: bool) -> tuple[_Accesses, _Accesses]:
        """Returns the accesses before the block's first barrier, and those after its last."""
        first, has_barrier = _Accesses(), False
        for op in list(block.ops):
            if self._is_barrier(op):
                pending, has_barrier = _Accesses(), True
                continue
            if op in self._around:
                accesses = self._order_regions(op, pending)
            else:
                if (accesses := self._accesses(op)).race_with(pending):
                    Rewriter.insert_op(self._team.barrier(), InsertPoint.before(op))
                    pending, has_barrier = _Accesses(), True
                pending.add(accesses)
            if not has_barrier:
                first.add(accesses)
        if repeats and pending.race_with(first):
            self._end_with_barrier(block)
            pending = _Accesses()
        return first, pending

    def _order_regions(self, op: Operation, pending: _Accesses) -> _Accesses:
        is_loop = isinstance(op, scf.ForOp | affine.ForOp)
        first, last = _Accesses(), _Accesses()
        for block in _blocks(op):
            head, tail = self.order(block, pending.copy(), is_loop)
            if not (is_loop or isinstance(op, _RUN_ONCE)) and tail.places:
                self._end_with_barrier(block)  # Any of its regions may come next.
            else:
                last.add(tail)
            first.add(head)
        pending.add(last)  # What was pending stays so, since the regions may be skipped.
        return first

    def _end_with_barrier(self, block: Block) -> None:
        assert block.last_op is not None
        Rewriter.insert_op(self._team.barrier(), InsertPoint.before(block.last_op))

    def _is_barrier(self, op: Operation) -> bool:
        return orders_subgroup(op) if self._team.width else orders_workgroup(op)

    def _accesses(self, op: Operation) -> _Accesses:
        found = _Accesses()
        for place, writes in (
            each for inner in op.walk() for each in accesses_of(inner, self._views)
        ):
            found.places.setdefault((writes, op in self._shared), set()).add(place)
        return found


def _blocks(op: Operation) -> Iterator[Block]:
    return (block for region in op.regions for block in region.blocks)
