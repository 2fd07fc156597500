"""The counts of a run, for each op and each loop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass
from functools import cache

from xdsl.ir import Block, Operation, Region

from xgpu.simulator.branches import ControlFlowGraph
from xgpu.simulator.counters import Counters, Counts
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.positions import locate, span_of

_LOOPS = {"affine.for", "affine.parallel", "scf.for", "scf.forall", "scf.parallel", "scf.while"}
_HEADINGS = ("matrix instructions", "bank conflicts", "global sectors")


@dataclass(frozen=True)
class Stats:
    total: Counts
    by_op: Mapping[Operation, Counts]
    by_loop: Mapping[Operation, Counts]
    """With all that is nested in the loop, but not what it calls.

    A loop made of branches goes by the branch that ends its first block.
    """

    @staticmethod
    def of(counters: Counters) -> Stats:
        by_loop: dict[Operation, Counts] = defaultdict(Counts)
        heads_in = cache(lambda region: ControlFlowGraph(region).loop_heads())
        for op, counts in counters.by_op.items():
            for loop in reversed(list(_loops_around(op, heads_in))):
                by_loop[loop] += counts
        return Stats(sum(counters.by_op.values(), Counts()), dict(counters.by_op), dict(by_loop))

    def __str__(self) -> str:
        """A table of the total, the loops, and the ops that have conflicts."""
        conflicts: dict[str, Counts] = defaultdict(Counts)
        for op, counts in self.by_op.items():
            if counts.bank_conflicts:
                conflicts[f"{op_name(op)}{_place(op)}"] += counts
        loops = enumerate(self.by_loop.items(), 1)
        rows = [
            ("total", self.total),
            *((f"loop {number}{_place(loop)}", counts) for number, (loop, counts) in loops),
            *conflicts.items(),
        ]
        width = max(len(label) for label, _ in rows)
        table = [("", _HEADINGS), *((label, astuple(counts)) for label, counts in rows)]
        return "\n".join(
            "  ".join([label.ljust(width), *map(str.rjust, map(str, cells), map(len, _HEADINGS))])
            for label, cells in table
        )


def _place(op: Operation) -> str:
    return "" if (span := span_of(op)) is None else f" at line {locate(span).line}"


def _loops_around(
    op: Operation, heads_in: Callable[[Region], Mapping[Block, list[Block]]]
) -> Iterator[Operation]:
    """From the innermost out."""
    while (block := op.parent) and (region := block.parent) and (parent := region.parent):
        heads = heads_in(region).get(block, [])
        yield from (head.last_op for head in reversed(heads) if head.last_op is not None)
        if parent.name in _LOOPS:
            yield parent
        op = parent
