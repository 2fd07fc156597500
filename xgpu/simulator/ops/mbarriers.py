"""mbarriers, at every level, from the PTX ISA's "Parallel Synchronization: mbarrier".

Their state is kept beside workgroup memory, and not in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.clocks import NOTHING, Agent, clock_of, joined
from xgpu.simulator.memory import Buffer, allocate, in_cluster
from xgpu.simulator.ops.barriers import in_workgroup
from xgpu.simulator.ops.fragments import WARP
from xgpu.simulator.pointers import NULL, Pointer, address_of, dereference
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.scheduler import Actor, Lifetimes, actors, subgroups_mask, wait_for
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value, from_index
from xgpu.simulator.waits import Pending
from xgpu.xdsl_extras.diagnostics import Diagnostic

_SIZE = 8
_MOST = 2**20 - 1
"""Of arrivals in a phase, and of bytes that it waits for."""

_ONE, _ZERO = from_index(1), from_index(0)


class Place(NamedTuple):
    buffer: Buffer
    workgroup: int
    offset: int


class MBarrier:
    def __init__(self, place: Place, count: int, op: Operation):
        self.place, self.initialised_by = place, op
        self.count = self.arrivals = count
        self.phase = self.bytes = 0
        """`arrivals` and `bytes` are what the phase still lacks."""
        self.initialised = self.gathered = self.completed = NOTHING
        """The clocks of its initialisation, of all arrivals, and of those in finished phases."""

    def __str__(self) -> str:
        return f"the mbarrier at byte {self.place.offset}"

    def arrive(self, threads: Threads, actor: Actor, count: int, expected_bytes: int) -> int:
        """Returns the phase in which the last lane arrives."""
        clock = threads.order.release(actor.subgroup, threads.timeline.now)
        self.gathered, left, phase = joined(self.gathered, clock), actor.lanes, self.phase
        while left:
            if not 0 < count <= self.arrivals:
                message = f"makes {count} arrivals, but {self} lacks {self.arrivals} in this phase"
                raise actor.fault(threads, message)
            lanes, phase = min(left, self.arrivals // count), self.phase
            self.arrivals, left = self.arrivals - lanes * count, left - lanes
            self.expect(threads, actor, lanes * expected_bytes)
        return phase

    def expect(self, threads: Threads, actor: Actor, size: int) -> None:
        """A negative size is that of a copy which is done."""
        self.bytes += size
        if abs(self.bytes) > _MOST:
            raise actor.fault(threads, f"takes the bytes that {self} waits for past {_MOST}")
        if self.arrivals or self.bytes > 0:
            return
        if self.bytes:
            message = (
                f"lets a phase of {self} end in the middle of a copy: "
                f"the copies bring {-self.bytes} bytes more than it expects"
            )
            threads.tolerate(actor.fault(threads, message))
        self.phase, self.arrivals, self.bytes = self.phase + 1, self.count, 0
        self.completed = self.gathered

    def complete_copy(self, threads: Threads, actor: Actor, size: int, column: int) -> None:
        self.gathered = joined(self.gathered, clock_of(column, threads.timeline.now))
        self.expect(threads, actor, -size)


@dataclass
class _Phase:
    barrier: MBarrier
    parity: int

    def poll(self) -> Array | None:
        return self.barrier.completed if self.barrier.phase % 2 != self.parity else None

    def describe(self) -> str:
        barrier = self.barrier
        lacks = f"{barrier.arrivals} of {barrier.count} arrivals and {max(barrier.bytes, 0)} bytes"
        return f"phase {barrier.phase} of {barrier}, which lacks {lacks}"


class MBarriers:
    def __init__(self, threads: Threads):
        self._barriers: dict[Place, MBarrier] = {}
        self._columns: dict[Place, int] = {}

    def initialise(self, threads: Threads, actor: Actor, place: Place, count: int) -> None:
        if not 0 < count <= _MOST:
            raise actor.fault(threads, f"has the count {count}, which is not from 1 to {_MOST}")
        now, old = threads.timeline.now, self._barriers.get(place)
        # Subgroups that initialise it in one step are all its initialisers.
        if old is None or old.initialised.max() != now:
            if old is not None:
                self._require_known(
                    threads, actor, old, joined(old.initialised, old.gathered), "initialises"
                )
            old = self._barriers[place] = MBarrier(place, count, threads.op)
        own = clock_of(threads.order.column(Agent.THREADS, *actor.subgroup), now)
        old.initialised = joined(old.initialised, own)

    def at(self, threads: Threads, actor: Actor, place: Place) -> MBarrier:
        if (barrier := self._barriers.get(place)) is None:
            message = f"uses the mbarrier at byte {place.offset}, which nothing has initialised"
            raise actor.fault(threads, message)
        self._require_known(threads, actor, barrier, barrier.initialised, "uses")
        return barrier

    def invalidate(self, place: Place) -> None:
        self._barriers.pop(place, None)

    def column(self, threads: Threads, place: Place) -> int:
        """That of the copies which complete on it. Other clusters use the same one."""
        key = place._replace(workgroup=threads.order.column(Agent.THREADS, place.workgroup, 0))
        if key not in self._columns:
            self._columns[key] = threads.order.add_column()
        return self._columns[key]

    def _require_known(
        self, threads: Threads, actor: Actor, barrier: MBarrier, clock: Array, verb: str
    ) -> None:
        known = threads.order.release(actor.subgroup, threads.timeline.now)
        if (known[: len(clock)] < clock).any():
            note = Diagnostic.at(barrier.initialised_by, "note", "it is initialised here")
            other = "its initialisation" if verb == "uses" else "its earlier use"
            message = f"{verb} {barrier} in a race with {other}: no barrier lies between them"
            threads.tolerate(actor.fault(threads, message, note), barrier.initialised_by)


def places(
    threads: Threads, pointer: Pointer, *operands: Array, where: Array | None = None
) -> Iterator[tuple[Actor, Place, list[int]]]:
    """Who runs the op, on which mbarrier, and with what values of the operands."""
    buffer, offset, _ = dereference(threads, pointer, _SIZE, where)
    if buffer.space is not Space.WORKGROUP:
        raise threads.fault("has an mbarrier that is not in workgroup memory")
    owner, offset = in_cluster(threads, offset)
    buffer.locate(threads, "uses", _SIZE, offset // _SIZE, threads.active(where))
    owner = threads.workgroup - threads.workgroup.item(0) if owner is None else owner
    for actor, (workgroup, byte, *values) in actors(threads, owner, offset, *operands, where=where):
        yield actor, Place(buffer, workgroup, byte), values


def member(group: Pointer, index: Array) -> Pointer:
    """A group of mbarriers is a pointer to the first."""
    return group.plus(index * _SIZE)


@step("nvvm.mbarrier.init", lanes=WARP, waits=True)
def _initialise(threads: Threads, at: Pointer, count: Array, where: Array | None = None) -> None:
    threads.timeline.advance(threads.op)
    for actor, place, (expected,) in places(threads, at, count, where=where):
        threads.shared(MBarriers).initialise(threads, actor, place, expected)


@step("nvvm.mbarrier.inval", lanes=WARP, waits=True)
def _invalidate(threads: Threads, at: Pointer) -> None:
    for _, place, _ in places(threads, at):
        threads.shared(MBarriers).invalidate(place)


@step("nvvm.mbarrier.arrive", lanes=WARP, waits=True)
def _arrive(
    threads: Threads,
    at: Pointer,
    count: Array = _ONE,
    expected_bytes: Array = _ZERO,
    where: Array | None = None,
    may_complete: bool = True,
) -> Array:
    """The token is the number of the phase."""
    threads.timeline.advance(threads.op)
    tokens = np.zeros(threads.shape, np.int64)
    for actor, place, (arrivals, size) in places(threads, at, count, expected_bytes, where=where):
        barrier = threads.shared(MBarriers).at(threads, actor, place)
        if place.workgroup != actor.subgroup.workgroup:
            column = threads.order.column(Agent.THREADS, *actor.subgroup)
            threads.shared(Lifetimes).must_outlive(
                threads, actor, place.workgroup, column, "arrives in"
            )
        before = barrier.phase
        phase = barrier.arrive(threads, actor, arrivals, size)
        if barrier.phase != before and not may_complete:
            raise actor.fault(threads, f"completes a phase of {barrier}")
        if threads.op.results:
            is_alike = np.broadcast_to(at.offset, threads.shape)[actor.subgroup]
            tokens[actor.subgroup][is_alike == is_alike[actor.lane]] = phase
    return tokens


@step("nvvm.mbarrier.arrive.nocomplete", lanes=WARP, waits=True)
def _arrive_without_completing(threads: Threads, at: Pointer, count: Array) -> Array:
    return _arrive(threads, at, count, may_complete=False)


@step("nvvm.mbarrier.arrive.expect_tx", lanes=WARP, waits=True)
def _arrive_expecting(
    threads: Threads, at: Pointer, size: Array, where: Array | None = None
) -> Array:
    return _arrive(threads, at, _ONE, size, where)


@model("nvvm.mbarrier.expect_tx", "nvvm.mbarrier.complete_tx", lanes=WARP, waits=True)
def _expect(op: Operation) -> Step:
    sign = 1 if op.name.endswith("expect_tx") else -1

    def expect(threads: Threads, at: Pointer, size: Array) -> None:
        for actor, place, (each,) in places(threads, at, size):
            barrier = threads.shared(MBarriers).at(threads, actor, place)
            barrier.expect(threads, actor, sign * each * actor.lanes)

    return expect


def _phases(threads: Threads, at: Pointer, phase: Array) -> Pending:
    """A token works as its parity does, since it is at most one phase old."""
    pending: Pending = []
    for actor, place, (number,) in places(threads, at, phase):
        if place.workgroup != actor.subgroup.workgroup:
            raise actor.fault(threads, "waits on an mbarrier of another workgroup")
        barrier = threads.shared(MBarriers).at(threads, actor, place)
        pending.append((actor.subgroup, _Phase(barrier, number % 2)))
    return pending


@step("nvvm.mbarrier.try_wait.parity", lanes=WARP, waits=True)
def _wait(threads: Threads, at: Pointer, parity: Array, _ticks: Array) -> None:
    """The op is a loop around the instruction, so it returns only when the phase is over."""
    wait_for(threads, _phases(threads, at, parity))


@step("nvvm.mbarrier.test.wait", "nvvm.mbarrier.try_wait", lanes=WARP, waits=True)
def _test(threads: Threads, at: Pointer, phase: Array, *_ticks: Array) -> Array:
    """It is false only if no other subgroup can run first."""
    pending = _phases(threads, at, phase)
    return wait_for(threads, pending, lambda _: ~subgroups_mask(threads, pending), may_give_up=True)


@model("nvgpu.mbarrier.create", lanes=WARP)
def _create(op: Operation) -> Step:
    group: Any = op.results[0].type

    def create(threads: Threads) -> Pointer:
        if op not in threads.state:
            size = _SIZE * group.num_barriers.data
            threads.state[op] = Pointer(allocate(threads, size, Space.WORKGROUP), NULL.offset)
        return threads.state[op]

    return create


@model("nvgpu.mbarrier.get", lanes=WARP)
def _address(op: Operation) -> Step:
    result = scalar_of(op.results[0])
    return lambda threads, group, index: result.convert(address_of(threads, member(group, index)))


def _on_member(name: str, on_pointer: Step, index_at: int) -> None:
    """Gives an op on a group the meaning of one on a pointer."""

    @step(name, lanes=WARP, waits=True)
    def _(threads: Threads, *operands: Value) -> Value:
        others = *operands[1:index_at], *operands[index_at + 1 :]
        return on_pointer(threads, member(operands[0], operands[index_at]), *others)


_on_member("nvgpu.mbarrier.init", _initialise, 2)
_on_member("nvgpu.mbarrier.arrive", _arrive, 1)
_on_member("nvgpu.mbarrier.arrive.nocomplete", _arrive_without_completing, 1)
_on_member("nvgpu.mbarrier.arrive.expect_tx", _arrive_expecting, 2)
_on_member("nvgpu.mbarrier.test.wait", _test, 2)
_on_member("nvgpu.mbarrier.try_wait.parity", _wait, 3)


@step("hopper.mbarrier.arrive", lanes=WARP, waits=True)
def _arrive_in(threads: Threads, group: Pointer, index: Array, rank: Array | None = None) -> None:
    at = member(group, index)
    _arrive(threads, at if rank is None else in_workgroup(threads, at, rank))
