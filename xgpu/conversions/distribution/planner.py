"""The backward half of the layout analysis: from the roots to every piece that they need.

Each piece is planned once, however many users ask for it, which keeps the time linear.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from xdsl.dialects.builtin import VectorType, i1
from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.carried_values import Slot
from xgpu.conversions.distribution import casts
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.ops import Rules
from xgpu.conversions.distribution.ops.control_flow import DistributeCarried, carry
from xgpu.conversions.distribution.pieces import Cast, Piece, Step, element_of
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.through_memory import IN_MEMORY, stored
from xgpu.conversions.distribution.tilings import Tilings
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import Layout, number_at
from xgpu.transforms.captured_vectors import is_launch
from xgpu.xdsl_extras.refusals import Refusal

_MAX_WAYS = 4
"""In how many layouts and shifts a free vector is computed. Further ones are converted."""


@dataclass
class Plan:
    roots: list[Step] = field(default_factory=list[Step])
    pieces: dict[Piece, Step | Cast] = field(default_factory=dict[Piece, Step | Cast])
    """In the order in which the roots need them."""


class Planner:
    def __init__(self, analysis: Analysis):
        self.analysis, self.rules = analysis, Rules(analysis)
        self._planned: dict[Piece, Step | Cast] = {}
        self._refused: dict[Piece, Refusal] = {}
        self._orders: dict[Piece, str] = {}
        self._ways = defaultdict[SSAValue, set[tuple[Layout, int]]](set)
        self._launches: dict[Block, Operation | None] = {}

    def start(self, kernel: Operation | None = None) -> Tilings:
        """Forgets all tilings. Fix new ones before planning."""
        self.analysis.tilings = Tilings(
            self.analysis.carried, self.analysis.scope, self.rules.tiling, kernel
        )
        return self.analysis.tilings

    def plan(self, roots: Sequence[Step], into: Plan, retiled: Container[SSAValue] = ()) -> None:
        """Adds the roots and all that they need, or raises the refusal that stops one of them.

        After a refusal it forgets the pieces of `retiled`, which may then get other tilings.
        """
        explored = self._explore(wanted := _inputs(roots))
        if refusal := next(filter(None, map(self._refused.get, wanted)), None):
            for piece in explored:
                if piece.value in retiled:
                    for known in self._planned, self._refused, self._orders:
                        known.pop(piece, None)
            raise refusal.with_traceback(None)
        into.roots += roots
        # Depth first, but what a loop carries comes after all that uses it.
        waves = [wanted]
        for wave in waves:  # The list grows as it is read.
            pending = list(reversed(wave))
            while pending:
                if (piece := pending.pop()) not in into.pieces:
                    step = into.pieces[piece] = self._planned[piece]
                    if step[0] is DistributeCarried:
                        waves.append(list(step.inputs))
                    else:
                        pending += reversed(step.inputs)

    def _making(self, piece: Piece) -> Step | Cast:
        analysis, value = self.analysis, piece.value
        if piece.fragment.role is not None:
            return self._opaque(piece)
        if piece.clearing:
            return casts.cleared(piece)
        slot = analysis.carried.slot_of(value)
        rule = None if slot else self._rule_of(value)
        if not slot and rule is None:
            return casts.from_whole(analysis, piece)
        if piece.fragment is IN_MEMORY:
            return stored(analysis, piece)
        tiling = analysis.tilings.get(value)
        if tiling and tiling.role is not None:
            is_computed = slot or value.owner in analysis.matmuls
            if is_computed and (staged := analysis.backend.from_opaque(analysis, piece)):
                return staged
        elif not ((rule and rule.passes_layouts_on) or piece.is_narrow()):
            if tiling is None and self._is_remade_too_often(piece):
                tiling = analysis.tilings.for_memory(value)
            if tiling and not tiling.has(piece):
                return casts.converted(analysis, piece, tiling)
        if rule:
            return rule.step(value.owner, piece)
        return carry(analysis, cast(Slot, slot), piece)

    def _is_remade_too_often(self, piece: Piece) -> bool:
        """A free vector is computed anew for each layout and shift, which a chain multiplies."""
        owner, layout = piece.value.owner, piece.layout
        is_computed = (
            isinstance(owner, Block)
            or owner.regions
            or any(isinstance(each.type, VectorType) for each in owner.operands)
        )
        if not (self.analysis.scope.is_workgroup and is_computed):
            return False
        way = layout, number_at(layout.registers + layout.threads, piece.origin)
        if len(ways := self._ways[piece.value]) < _MAX_WAYS:
            ways.add(way)
        return way not in ways

    def _opaque(self, piece: Piece) -> Step | Cast:
        """What `gpu.subgroup_mma_*` cannot do, lanes may, if the back end stages."""
        analysis, op = self.analysis, piece.value.owner
        slot = analysis.carried.slot_of(piece.value)
        try:
            if piece.clearing:
                raise Refusal(piece.clearing.op, "is masked, and a matrix op has no mask")
            if slot:
                return carry(analysis, slot, piece)
            assert isinstance(op, Operation)
            return self.rules.of_opaque(op).step(op, piece)
        except Refusal:
            # Lanes would only ask for this accumulator again.
            is_computed = piece.fragment.role is Role.C and (slot or op in analysis.matmuls)
            if is_computed or (staged := analysis.backend.to_opaque(analysis, piece)) is None:
                raise
            return staged

    def _rule_of(self, value: SSAValue) -> Rule[Any] | None:
        return None if isinstance(value.owner, Block) else self.rules.of(value.owner)

    def _check_sources(self, step: Step | Cast) -> None:
        """A subgroup can share out only what its own lanes compute."""
        for value, *_ in step.inputs:
            block = value.owner if isinstance(value.owner, Block) else value.owner.parent
            is_argument = block is value.owner and not self.analysis.carried.slot_of(value)
            if is_argument and element_of(value) != i1:
                cause = "takes a vector argument, and a fragment can only come from memory"
                raise Refusal(step.op, cause)
            here = step.op.parent
            if block is not here and self._launch_at(block) is not self._launch_at(here):
                raise Refusal(step.op, "takes a vector from the host, which holds no fragments")

    def _launch_at(self, block: Block | None) -> Operation | None:
        """The outermost launch around the block."""
        if block is None or (op := block.parent_op()) is None:
            return None
        if block not in self._launches:
            self._launches[block] = self._launch_at(op.parent) or (op if is_launch(op) else None)
        return self._launches[block]

    def _explore(self, wanted: Sequence[Piece]) -> list[Piece]:
        """Plans or refuses the pieces and all that they need, and lists those."""
        users: defaultdict[Piece, list[Piece]] = defaultdict(list)
        pending, refused = list(wanted), list[Piece]()
        for piece in pending:  # The list grows as it is read.
            if piece not in self._planned and piece not in self._refused:
                try:
                    step = self._making(piece)
                    if not self.analysis.scope.is_workgroup:
                        self._check_sources(step)
                except Refusal as refusal:
                    self._refused[piece] = refusal
                else:
                    self._planned[piece] = step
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
        return pending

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
