"""Runs a region of several blocks, in which threads may take different branches.

Blocks run in topological order, each loop counting as one block that repeats until no thread is
left in it. Threads that diverge therefore meet again at the first block they share, and at the
head of a loop, as they do on a GPU.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Block, Region

from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, merge
from xgpu.simulator.waits import Suspension
from xgpu.xdsl_extras.limits import MAX_NESTING
from xgpu.xdsl_extras.refusals import Unsupported


class Edge(NamedTuple):
    """The step of a branch returns a list of these. No thread takes one whose mask is None."""

    target: Block
    mask: Array | None
    arguments: Sequence[Value]


@dataclass(frozen=True)
class _Loop:
    head: Block
    blocks: frozenset[Block]
    body: Sequence[Block | _Loop]


class ControlFlowGraph:
    def __init__(self, region: Region):
        self.entry = region.blocks[0]
        self.schedule = _schedule([self.entry], set(region.blocks))
        self.escaping = {
            block: _escaping_values(block)
            for item in self.schedule
            if isinstance(item, _Loop)
            for block in item.blocks
        }

    def loop_heads(self) -> dict[Block, list[Block]]:
        """For each block, the first blocks of the loops around it, from the outermost in."""
        heads: dict[Block, list[Block]] = {}
        pending = [(item, list[Block]()) for item in self.schedule]
        for item, outer in pending:
            if isinstance(item, _Loop):
                pending += [(inner, [*outer, item.head]) for inner in item.body]
            else:
                heads[item] = outer
        return heads

    def run(self, threads: Threads, arguments: Sequence[Value]) -> Sequence[Value]:
        traversal = _Traversal(self, threads)
        if threads.frames:
            traversal.resume(threads.frames.pop())
        else:
            traversal.waiting[self.entry] = (threads.mask, tuple(arguments))
            traversal.run(self.schedule)
        return traversal.results or ()


class _Frame(NamedTuple):
    """A traversal that stopped in a block."""

    block: Block
    mask: Array
    waiting: dict[Block, tuple[Array, tuple[Value, ...]]]
    kept: dict[int, Value]
    results: tuple[Value, ...] | None


class _Traversal:
    def __init__(self, graph: ControlFlowGraph, threads: Threads):
        self.graph = graph
        self.threads = threads
        self.entered = threads.mask
        self.waiting: dict[Block, tuple[Array, tuple[Value, ...]]] = {}
        self.kept: dict[int, Value] = {}
        self.results: tuple[Value, ...] | None = None

    def run(self, schedule: Sequence[Block | _Loop]) -> None:
        for item in schedule:
            if isinstance(item, _Loop):
                while not item.blocks.isdisjoint(self.waiting):
                    self.run(item.body)
            elif item in self.waiting:
                self._run_block(item, *self.waiting.pop(item))

    def resume(self, frame: _Frame) -> None:
        threads, self.kept, self.results = self.threads, dict(frame.kept), frame.results
        for block, (mask, arguments) in frame.waiting.items():
            if (mask := threads.branch(mask)) is not None:
                self.waiting[block] = (mask, arguments)
        if (mask := threads.rejoin(frame.mask)) is not None:
            self.waiting[frame.block] = (mask, ())
        else:
            # The threads that waited had begun to replace what these ones computed there.
            escaping = self.kept.keys() & self.graph.escaping.get(frame.block, ())
            threads.values.update((value, self.kept[value]) for value in escaping)
        self._run_from(frame.block, self.graph.schedule)

    def _run_from(self, block: Block, schedule: Sequence[Block | _Loop]) -> None:
        for position, item in enumerate(schedule):
            if isinstance(item, _Loop) and block in item.blocks:
                self._run_from(block, item.body)
            elif item is not block:
                continue
            self.run(schedule[position:])
            return

    def _run_block(self, block: Block, mask: Array, arguments: Sequence[Value]) -> None:
        threads = self.threads
        threads.mask = mask
        try:
            outcome = threads.machine.run_block(threads, block, arguments)
        except Suspension as stop:
            stop.frames.append(_Frame(block, mask, self.waiting, self.kept, self.results))
            raise
        # Threads that have left a loop keep what they last computed in it.
        for value in self.graph.escaping.get(block, ()):
            if mask is not self.entered:
                threads.values[value] = merge(mask, threads.values[value], self.kept.get(value))
            self.kept[value] = threads.values[value]
        if _successors(block):
            for edge in outcome:
                self._follow(edge)
        else:
            self.results = merge(mask, tuple(outcome), self.results)

    def _follow(self, edge: Edge) -> None:
        mask, arguments = edge.mask, tuple(edge.arguments)
        if mask is None:
            return
        if edge.target in self.waiting:
            others, their_arguments = self.waiting[edge.target]
            arguments = merge(mask, arguments, their_arguments)
            mask = mask | others
            if (mask == self.entered).all():
                mask = self.entered
        self.waiting[edge.target] = (mask, arguments)


def _successors(block: Block) -> Sequence[Block]:
    return () if block.last_op is None else block.last_op.successors


def _escaping_values(block: Block) -> list[int]:
    return [
        id(value)
        for value in (*block.args, *(result for op in block.ops for result in op.results))
        if any(block.find_ancestor_op_in_block(use.operation) is None for use in value.uses)
    ]


def _schedule(roots: Sequence[Block], blocks: set[Block], depth: int = 0) -> list[Block | _Loop]:
    """The strongly connected components among the blocks, in topological order (Kosaraju)."""
    if depth > MAX_NESTING:
        raise Unsupported(f"the simulator is limited to {MAX_NESTING} nested loops")
    order = _postorder(roots, blocks)
    predecessors: dict[Block, list[Block]] = {block: [] for block in order}
    for block in order:
        for successor in _successors(block):
            if successor in predecessors:
                predecessors[successor].append(block)
    schedule: list[Block | _Loop] = []
    placed: set[Block] = set()
    for head in reversed(order):
        if head in placed:
            continue
        placed.add(head)
        component = [head]
        for block in component:
            fresh = dict.fromkeys(p for p in predecessors[block] if p not in placed)
            placed.update(fresh)
            component.extend(fresh)
        if len(component) == 1 and head not in _successors(head):
            schedule.append(head)
        else:
            body = _schedule(_successors(head), set(component[1:]), depth + 1)
            schedule.append(_Loop(head, frozenset(component), [head, *body]))
    return schedule


def _postorder(roots: Sequence[Block], blocks: set[Block]) -> list[Block]:
    order: list[Block] = []
    unseen = set(blocks)
    path: list[Block] = []
    pending = [iter(roots)]
    while pending:
        block = next((block for block in pending[-1] if block in unseen), None)
        if block is not None:
            unseen.remove(block)
            path.append(block)
            pending.append(iter(_successors(block)))
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order
