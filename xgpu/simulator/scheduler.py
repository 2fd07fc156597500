"""Runs a kernel whose subgroups wait for one another.

All subgroups of a batch start as one strand, a coroutine that runs them together. A strand
splits only when some of its subgroups must wait while others can go on. So a producer and its
consumers become two strands, however many subgroups and workgroups each has.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation, Region

from xgpu.simulator.clocks import Clocks
from xgpu.simulator.errors import Fault
from xgpu.simulator.machine import machine_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import EVERYONE, Array, Value, merge, narrowed
from xgpu.simulator.waits import Pending, Resumption, Subgroup, Suspension
from xgpu.xdsl_extras.diagnostics import Diagnostic, op_name
from xgpu.xdsl_extras.refusals import Unsupported

_MOST_TESTS_IN_VAIN = 1000
"""A loop that tests a barrier so often, while nothing else can run, is taken to wait forever."""


class Actor(NamedTuple):
    """The lanes of a subgroup that run an op on the same operands."""

    subgroup: Subgroup
    lane: int
    """The first of them."""
    lanes: int

    def alone(self, threads: Threads) -> Threads:
        return threads.only(*self.subgroup, self.lane)

    def fault(self, threads: Threads, message: str, *notes: Diagnostic) -> Fault:
        return self.alone(threads).fault(message, EVERYONE, *notes)


def actors(
    threads: Threads, *operands: Array, where: Array | None = None
) -> Iterator[tuple[Actor, tuple[int, ...]]]:
    """The active threads, in order, and the values of these integer operands in each."""
    mask, *arrays = np.broadcast_arrays(threads.active(where), *map(narrowed, operands))
    places = mask.nonzero()
    workgroups, subgroups, lanes = (axis.tolist() for axis in places)
    rows = list(zip(workgroups, subgroups, *(x[places].tolist() for x in arrays), strict=True))
    first_lanes = dict(zip(reversed(rows), reversed(lanes), strict=True))
    weight = threads.shape[2] // mask.shape[2]
    for row, count in Counter(rows).items():
        yield Actor(Subgroup(*row[:2]), first_lanes[row], count * weight), row[2:]


def _nothing(*_: Value) -> None:
    pass


def wait_for(
    threads: Threads,
    pending: Pending,
    then: Callable[[Threads], Value] = _nothing,
    may_give_up: bool = False,
) -> Value:
    """Ends a step: returns `then`'s value once each subgroup's events have happened.

    Events are taken off the list as they happen.
    """
    if not _poll(threads, pending):
        return then(threads)
    frames = [Resumption(lambda threads, *_: then(threads))]
    raise Suspension(threads.op, threads.mask, pending, may_give_up, frames)


def _poll(threads: Threads, pending: Pending) -> Pending:
    left: Pending = []
    for subgroup, event in pending:
        if (clock := event.poll()) is None:
            left.append((subgroup, event))
        else:
            threads.order.acquire(subgroup, clock)
    pending[:] = left
    return pending


def split_off(threads: Threads, step: Callable[..., Value]) -> None:
    """Makes the active subgroups a strand of their own, if they are not, which runs the step."""
    if (threads.mask.any(axis=-1, keepdims=True) != threads.strand).any():
        raise Suspension(threads.op, threads.mask, frames=[Resumption(step)])


def subgroups_mask(threads: Threads, pending: Pending) -> Array:
    mask = np.zeros((*threads.shape[:2], 1), bool)
    for subgroup, _ in pending:
        mask[subgroup] = True
    return mask


class _Debt(NamedTuple):
    time: int
    fault: Callable[[], Fault]


class Lifetimes:
    """Which subgroups have exited, and what a workgroup must wait for before it does."""

    def __init__(self, threads: Threads):
        self.exited = np.zeros((*threads.shape[:2], 1), bool)
        self._debts: dict[tuple[int, int], _Debt] = {}

    def must_outlive(
        self, threads: Threads, actor: Actor, workgroup: int, column: int, what: str
    ) -> None:
        """The workgroup must learn of the access that the column's agent has just begun."""
        op = threads.op

        def fault() -> Fault:
            threads.op = op
            owner = "its workgroup"
            if workgroup != actor.subgroup.workgroup:
                owner = threads.name_workgroup(threads.workgroup.item(workgroup))[len(" of ") :]
            return actor.fault(threads, f"{what} {owner}, which may exit before that is done")

        self._debts[workgroup, column] = _Debt(threads.timeline.now, fault)

    def settle(self, threads: Threads) -> None:
        for (workgroup, column), debt in self._debts.items():
            if threads.order.known[workgroup, :, column].max() < debt.time:
                threads.tolerate(debt.fault())


@dataclass
class _Strand:
    region: Region
    subgroups: Array
    values: dict[int, Value]
    op: Operation
    """Where it waits."""
    frames: Sequence[Any] = ()
    pending: Pending = field(default_factory=Pending)
    may_give_up: bool = False


def schedule(threads: Threads, region: Region, arguments: Sequence[Value]) -> Sequence[Value]:
    """Runs the body of a kernel until all subgroups have left it."""
    threads.clocks = Clocks(threads.workgroup.item(0), threads.shape, prod(threads.launch.cluster))
    lifetimes = threads.shared(Lifetimes)
    results: Sequence[Value] | None = None
    for subgroups, returned in _Queue(threads, [region]).run(arguments):
        results = merge(subgroups, tuple(returned), results)
        lifetimes.exited |= subgroups
    lifetimes.settle(threads)
    threads.clocks = None
    return results or ()


def run_side_by_side(threads: Threads, regions: Sequence[Region]) -> None:
    """Runs each region as a coroutine of the active threads. They can wait only for one another."""
    for _ in _Queue(threads, regions).run(()):
        pass


class _Queue:
    def __init__(self, threads: Threads, regions: Sequence[Region]):
        self._threads, self._tests_in_vain = threads, 0
        active = np.broadcast_to(threads.mask.any(axis=-1, keepdims=True), (*threads.shape[:2], 1))
        self.strands = [_Strand(region, active, threads.values, threads.op) for region in regions]

    def run(self, arguments: Sequence[Value]) -> Iterator[tuple[Array, Sequence[Value]]]:
        """The subgroups of each strand that ends, and what it returns."""
        threads, loops = self._threads, len(machine_of(self._threads).loops)
        outer = threads.mask, threads.strand, threads.values
        while self.strands:
            strand = self._next()
            threads.mask, threads.strand = outer[0] & strand.subgroups, strand.subgroups
            threads.values, threads.frames = dict(strand.values), list(strand.frames)
            try:
                yield strand.subgroups, threads.run(strand.region, arguments)
            except Suspension as stop:
                del machine_of(threads).loops[loops:]
                self._suspend(
                    replace(strand, values=threads.values, op=stop.op, frames=stop.frames), stop
                )
        threads.mask, threads.strand, threads.values = outer

    def _suspend(self, strand: _Strand, stop: Suspension) -> None:
        """Those that a branch had switched off go on from the same frames, and skip it."""
        waiting = stop.mask.any(axis=-1, keepdims=True) & strand.subgroups
        if (others := strand.subgroups & ~waiting).any():
            self.strands.append(replace(strand, subgroups=others, pending=[]))
        self.strands.append(
            replace(strand, subgroups=waiting, pending=stop.pending, may_give_up=stop.may_give_up)
        )

    def _next(self) -> _Strand:
        """A whole strand if one can run, since its parts would never join again."""
        threads, strands = self._threads, self.strands
        for position, strand in enumerate(strands):
            if not _poll(threads, strand.pending):
                self._tests_in_vain = 0
                return strands.pop(position)
        for strand in strands:
            waiting = subgroups_mask(threads, strand.pending)
            if (ready := strand.subgroups & ~waiting).any():
                strand.subgroups, self._tests_in_vain = waiting, 0
                return replace(strand, subgroups=ready)
        for position, strand in enumerate(strands):
            if strand.may_give_up and self._tests_in_vain < _MOST_TESTS_IN_VAIN:
                self._tests_in_vain += 1
                return strands.pop(position)
        raise self._deadlock()

    def _deadlock(self) -> Fault:
        """Says who waits for what, in the first cluster that is stuck."""
        threads, size = self._threads, prod(self._threads.launch.cluster)
        cluster = min(who.workgroup for strand in self.strands for who, _ in strand.pending) // size
        waits: dict[tuple[Operation, int, str], list[int]] = {}
        for strand in self.strands:
            for (workgroup, index), event in strand.pending:
                if workgroup // size == cluster:
                    waits.setdefault((strand.op, workgroup, event.describe()), []).append(index)
        (op, message), *others = (
            (op, f"{self._name(workgroup, indices, 'waits', 'wait')} for {what}")
            for (op, workgroup, what), indices in waits.items()
        )
        notes = [Diagnostic.at(other, "note", text) for other, text in others]
        for workgroup in range(cluster * size, (cluster + 1) * size):
            if gone := np.flatnonzero(threads.shared(Lifetimes).exited[workgroup]).tolist():
                text = f"{self._name(workgroup, gone, 'has', 'have')} exited"
                notes.append(Diagnostic.at(op, "note", text))
        return Fault(Diagnostic.at(op, "error", f"'{op_name(op)}' op deadlocks: {message}", notes))

    def _name(self, workgroup: int, indices: Sequence[int], singular: str, plural: str) -> str:
        indices = sorted(set(indices))
        runs = (
            [n for _, n in run] for _, run in groupby(enumerate(indices), lambda p: p[1] - p[0])
        )
        listed = ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
        where = self._threads.name_workgroup(self._threads.workgroup.item(workgroup))
        if len(indices) == 1:
            return f"subgroup {listed}{where} {singular}"
        return f"subgroups {listed}{where} {plural}"


def require_whole_workgroups(threads: Threads) -> None:
    """For an op that reads the values of other subgroups."""
    if (threads.strand.any(axis=1) != threads.strand.all(axis=1)).any():
        message = f"the simulator does not model '{threads.op.name}' once subgroups have parted"
        raise Unsupported(message)
