"""Finds where the lanes of a subgroup must meet, for their accesses to tiles to stay in order.

Each block is summed up once, from the inside out and callees first, by what it does before its
first barrier and after its last. A loop, a branch or a call is then like one access. So a barrier
goes outside a loop where that is enough, and always in a block that has a tile somewhere in it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects import gpu
from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.aliasing import ANYWHERE, Aliasing
from xgpu.analysis.barriers import orders_subgroup
from xgpu.analysis.hazards import Access, Accesses
from xgpu.analysis.launches import CALLS, FUNCTIONS, callee_of, code_of
from xgpu.analysis.lone_tiles import without_lone_tiles
from xgpu.analysis.memory_effects import (
    ASYNC_WAIT,
    Effect,
    effects_of,
    fills_a_stage,
    is_async_copy,
)
from xgpu.analysis.places import Places, Tiling
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile.hints import TILES
from xgpu.xdsl_extras.symbols import holder_of

_ENTER_ONE_REGION = {
    *("scf.if", "affine.if", "scf.index_switch", "scf.execute_region", "memref.alloca_scope"),
    *("vector.mask", "gpu.launch", "tile.specialize", *FUNCTIONS),
}


@dataclass
class _Summary:
    early: Accesses = field(default_factory=Accesses)
    """What may come before any barrier."""
    late: Accesses = field(default_factory=Accesses)
    """What no barrier may follow."""
    is_open: bool = True
    """Whether some way through it has no barrier."""
    has_tiles: bool = False

    def meet(self) -> None:
        self.late, self.is_open = Accesses(), False


def unordered(flow: ValueFlow, tiles: Mapping[Operation, Tiling | None]) -> list[Operation]:
    """The ops before which the lanes must meet.

    `tiles` are the accesses that the lanes share, each with its tiling if it is all accumulators.
    """
    tiles = without_lone_tiles(flow.launches, tiles)
    return _Finder(flow, tiles).places if tiles else []


class _Finder:
    def __init__(self, flow: ValueFlow, tiles: Mapping[Operation, Tiling | None]):
        self.places: list[Operation] = []
        self._tiles, self._launches, self._where = tiles, flow.launches, Places()
        self._summaries: dict[Operation, _Summary] = {}
        self._with_tiles = flow.launches.reaching({op.parent: op for op in tiles}.values())
        self._ops = {
            code: list(code.walk())
            for code in flow.launches.code
            if code in self._with_tiles and flow.root.is_ancestor(code)
        }
        order = list(self._callees_first(flow.root))
        self._effects = {
            op: effects for ops in self._ops.values() for op in ops if (effects := effects_of(op))
        }
        effects = [each for many in self._effects.values() for each in many]
        self._aliasing = Aliasing(flow, dict.fromkeys(x.buffer for x in effects if x.buffer))
        self._copied = Accesses(
            (self._access(op, each[1]), ())
            for op, each in self._effects.items()
            if is_async_copy(op)
        )
        called_from_outside = {
            code
            for code in order
            if code in self._launches.escaping
            or any(code_of(call) not in self._ops for call in self._launches.calls_of(code))
        }
        self._written = {self._family(each) for each in effects if each.writes}
        if self._has_unknown_callee or called_from_outside & self._with_tiles:
            self._written.add(None)
        for code in order:
            self._summaries[code] = self._of_code(code, code in called_from_outside)

    def _callees_first(self, root: Operation) -> Iterator[Operation]:
        """The code with tiles and all that it calls. A function in a recursion may come late."""
        self._has_unknown_callee = False
        pending, seen = [(code, False) for code in self._ops], set[Operation]()
        while pending:
            code, is_ready = pending.pop()
            if is_ready:
                yield code
            elif code not in seen:
                seen.add(code)
                pending.append((code, True))
                if code not in self._ops:
                    self._ops[code] = list(code.walk())
                for callee in (callee_of(op) for op in self._ops[code] if op.name in CALLS):
                    if callee and root.is_ancestor(callee):
                        pending.append((callee, False))
                    else:
                        self._has_unknown_callee = True

    def _of_code(self, code: Operation, is_called_from_outside: bool) -> _Summary:
        blocks = {block: self._of_block(block) for block in code.regions[0].blocks}
        if is_called_from_outside:
            # Those callers get no barriers, and may do anything.
            self._start_after(blocks, _anything(False).late)
            self._end_before(blocks, _anything(False).early)
        summary = self._join(code, blocks)
        if self._launches.calls_of(code):
            summary.early = summary.early.forgetting(lambda _: True)
            summary.late = summary.late.forgetting(lambda _: True)
        return summary

    def _of_block(self, block: Block) -> _Summary:
        summary = _Summary()
        for op in block.ops:
            if orders_subgroup(op):
                summary.meet()
            for part in self._parts_of(op):
                if summary.late.race_with(part.early):
                    self.places.append(op)
                    summary.meet()
                if summary.is_open:
                    summary.early.update(part.early)
                if not part.is_open:
                    summary.meet()
                summary.late.update(part.late)
                summary.has_tiles |= part.has_tiles
        return summary

    def _parts_of(self, op: Operation) -> Iterator[_Summary]:
        if op.name in CALLS:
            callee = callee_of(op)
            has_tiles = callee in self._ops and callee in self._with_tiles
            yield self._summaries.get(callee or op) or _anything(has_tiles)
        elif op.name == ASYNC_WAIT:
            yield _Summary(late=self._copied)
        elif op in self._effects and (accesses := self._accesses(op, self._effects[op])):
            early = late = accesses
            if is_async_copy(op):
                # It writes at any time up to the wait. A pipeline frees its stages with barriers
                # of its own, which it needs whether or not the lanes share their tiles.
                late = self._accesses(op, self._effects[op][:1])
                early = late if fills_a_stage(op) else accesses
            yield _Summary(early, late, has_tiles=op in self._tiles)
        if op.regions and code_of(op) is not op:
            blocks = {x: self._of_block(x) for region in op.regions for x in region.blocks}
            if not _launches_workgroups(op):
                yield self._join(op, blocks)

    def _accesses(self, op: Operation, effects: Sequence[Effect]) -> Accesses:
        """Those that matter: a read of what nothing writes does not."""
        accesses = Accesses()
        for effect in effects:
            family = self._family(effect)
            if family is None or family in self._written or None in self._written:
                place, box = self._where.of(op, self._tiles.get(op)) or (None, ())
                accesses.add(self._access(op, effect)._replace(place=place), box)
        return accesses

    def _access(self, op: Operation, effect: Effect) -> Access:
        memory = self._aliasing.memory_of(effect.buffer) if effect.buffer else ANYWHERE
        is_fetched = not effect.writes and self._aliasing.may_be_in_workgroup(memory)
        return Access(memory, effect.writes, op in self._tiles, None, is_fetched)

    def _family(self, effect: Effect) -> object:
        return effect.buffer and self._aliasing.memory_of(effect.buffer).family

    def _join(self, op: Operation, blocks: dict[Block, _Summary]) -> _Summary:
        """Sums up the op's blocks, which may run in any order that the op allows."""
        enters_once = op.name in _ENTER_ONE_REGION or TILES in op.attributes
        if enters_once and len(blocks) == len(op.regions) == 1:
            return next(iter(blocks.values()))
        targets = {x: each for x, each in blocks.items() if x.prev_block or not enters_once}
        sources = {x: each for x, each in blocks.items() if _branches(x) or not enters_once}

        def changes(value: SSAValue) -> bool:
            block = value.owner if isinstance(value.owner, Block) else value.owner.parent
            while block is not None and block not in blocks:
                block = block.parent_block()
            return block in targets

        if targets and any(each.has_tiles for each in blocks.values()):
            following = _union(each.early for each in targets.values()).forgetting(changes)
            self._end_before(sources, following)
            preceding = _union(each.late for each in sources.values()).forgetting(changes)
            self._start_after(targets, preceding)
        entries = (blocks.get(cast(Block, region.first_block)) for region in op.regions)
        return _Summary(
            _union(each.early for each in blocks.values()),
            _union(each.late for each in blocks.values()),
            not enters_once or any(each is None or each.is_open for each in entries),
            any(each.has_tiles for each in blocks.values()),
        )

    def _end_before(self, blocks: Mapping[Block, _Summary], following: Accesses) -> None:
        for block, summary in blocks.items():
            if summary.has_tiles and summary.late.race_with(following):
                self.places.append(cast(Operation, block.last_op))
                summary.meet()

    def _start_after(self, blocks: Mapping[Block, _Summary], preceding: Accesses) -> None:
        for block, summary in blocks.items():
            if summary.has_tiles and preceding.race_with(summary.early):
                self.places.append(cast(Operation, block.first_op))
                summary.early, summary.is_open = Accesses(), False


def _union(parts: Iterable[Accesses]) -> Accesses:
    union = Accesses()
    for part in parts:
        union.update(part)
    return union


def _anything(has_tiles: bool) -> _Summary:
    """What code does that cannot be seen."""
    accesses = Accesses([(Access(ANYWHERE, True, has_tiles), ())])
    return _Summary(accesses, accesses, has_tiles=has_tiles)


def _launches_workgroups(op: Operation) -> bool:
    """Whether it is a loop in host code that stands for a launch."""
    mapping = op.get_attr_or_prop("mapping") if op.name == "scf.forall" else None
    if mapping is None or "#gpu.block<" not in str(mapping):
        return False
    code = cast(Operation, code_of(op))
    return code.name == "func.func" and not isinstance(holder_of(code), gpu.ModuleOp)


def _branches(block: Block) -> bool:
    return block.last_op is not None and bool(block.last_op.successors)
