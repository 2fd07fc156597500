"""Barriers of a workgroup and of a cluster, fences, and the exchange of registers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, operand_groups
from xgpu.simulator.clocks import NOTHING, joined
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memory import REMOTE
from xgpu.simulator.ops.fragments import WARP, require_lanes
from xgpu.simulator.pointers import Pointer
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scheduler import Lifetimes, actors, wait_for
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, Value, from_index
from xgpu.simulator.waits import Pending, Subgroup
from xgpu.xdsl_extras.refusals import Unsupported

_NAMED_BARRIERS = 16
_REGISTER_FILE = 65536
_MOST_REGISTERS = 256

_FIRST_BARRIER = from_index(0)


@dataclass
class _Meeting:
    """One use of a workgroup's barrier. A subgroup counts as all its lanes."""

    number: int
    expected: int
    excused: Callable[[], int]
    """How many threads it does not wait for."""
    arrived: int = 0
    clock: Array = field(default_factory=lambda: NOTHING)

    def poll(self) -> Array | None:
        return self.clock if self.arrived + self.excused() >= self.expected else None

    def describe(self) -> str:
        return (
            f"barrier {self.number}, which {self.arrived} of {self.expected} threads have reached"
        )


class _NamedBarriers(dict[tuple[int, int], _Meeting]):
    """The latest meetings, by workgroup and number."""

    def __init__(self, _: Threads):
        super().__init__()

    def arrive(self, threads: Threads, number: Array, count: Array | None) -> Pending:
        threads.converge(threads.existing)
        pending: Pending = []
        lanes, everyone = threads.shape[2], prod(threads.shape[1:])
        for actor, (name, size) in actors(
            threads, number, from_index(everyone if count is None else count)
        ):
            if pending and pending[-1][0] == actor.subgroup:
                raise actor.fault(threads, "has operands that differ between the lanes")
            if not 0 <= name < _NAMED_BARRIERS:
                raise actor.fault(threads, f"names barrier {name}, but there are {_NAMED_BARRIERS}")
            if size % lanes or not 0 < size <= everyone:
                message = f"expects {size} threads, which are not whole subgroups of the workgroup"
                raise actor.fault(threads, message)
            key = actor.subgroup.workgroup, name
            if (meeting := self.get(key)) is None or meeting.poll() is not None:
                excused = partial(_exited, threads, key[0]) if count is None else int
                meeting = self[key] = _Meeting(name, size, excused)
            if meeting.expected != size:
                message = (
                    f"expects {size} threads, but others at the barrier expect {meeting.expected}"
                )
                raise actor.fault(threads, message)
            clock = threads.order.release(actor.subgroup, threads.timeline.now)
            meeting.arrived, meeting.clock = meeting.arrived + lanes, joined(meeting.clock, clock)
            pending.append((actor.subgroup, meeting))
        return pending


def _exited(threads: Threads, workgroup: int) -> int:
    """A GPU lets the others pass a barrier of all threads, but MLIR does not promise it."""
    exited = threads.shared(Lifetimes).exited[workgroup]
    return int(exited.sum()) * threads.shape[2] if machine_of(threads).unchecked else 0


def _advance_horizon(threads: Threads) -> None:
    threads.all_met_at = threads.order.horizon()


def workgroup_barrier(
    threads: Threads, number: Array = _FIRST_BARRIER, count: Array | None = None
) -> None:
    if threads.clocks is None:
        return threads.barrier()
    pending = threads.shared(_NamedBarriers).arrive(threads, number, count)
    return wait_for(threads, pending, _advance_horizon)


step("nvvm.barrier0", lanes=WARP)(workgroup_barrier)


@model("nvvm.barrier", lanes=WARP, waits=True)
def _named_barrier(op: Operation) -> Step:
    if op.results:
        raise Unsupported("the simulator does not model a barrier with a reduction")
    number, count = operand_groups(op)[:2]
    return lambda threads, *operands: workgroup_barrier(
        threads, *(operands[number] or [_FIRST_BARRIER]), *operands[count]
    )


@step("nvvm.barrier.arrive", lanes=WARP, waits=True)
def _arrive(threads: Threads, *operands: Array) -> None:
    number, count = (_FIRST_BARRIER, *operands)[-2:]
    threads.shared(_NamedBarriers).arrive(threads, number, count)


class _ClusterMeeting:
    """One use of a cluster's barrier. It does not wait for subgroups that have exited."""

    def __init__(self, exited: Array):
        self.exited, self.arrived, self.clock = exited, np.zeros_like(exited), NOTHING

    def poll(self) -> Array | None:
        return self.clock if (self.arrived | self.exited).all() else None

    def describe(self) -> str:
        rank, subgroup, _ = np.argwhere(~(self.arrived | self.exited))[0]
        return f"the cluster's barrier, which subgroup {subgroup} of rank {rank} has not reached"


class _ClusterBarriers:
    def __init__(self, threads: Threads):
        self._current: dict[int, _ClusterMeeting] = {}
        self._joined: dict[Subgroup, _ClusterMeeting] = {}

    def arrive(self, threads: Threads) -> None:
        size = prod(threads.launch.cluster)
        for actor, _ in actors(threads):
            if actor.subgroup in self._joined:
                raise actor.fault(threads, "arrives again before its wait at the cluster's barrier")
            cluster, rank = divmod(actor.subgroup.workgroup, size)
            if (meeting := self._current.get(cluster)) is None or meeting.poll() is not None:
                exited = threads.shared(Lifetimes).exited[cluster * size : (cluster + 1) * size]
                meeting = self._current[cluster] = _ClusterMeeting(exited)
            clock = threads.order.release(actor.subgroup, threads.timeline.now)
            meeting.arrived[rank, actor.subgroup.number] = True
            meeting.clock, self._joined[actor.subgroup] = joined(meeting.clock, clock), meeting

    def wait(self, threads: Threads) -> None:
        pending: Pending = []
        for actor, _ in actors(threads):
            if actor.subgroup not in self._joined:
                raise actor.fault(threads, "waits at the cluster's barrier before it has arrived")
            pending.append((actor.subgroup, self._joined.pop(actor.subgroup)))
        wait_for(threads, pending, _advance_horizon)


@step("nvvm.cluster.arrive", "nvvm.cluster.arrive.relaxed", lanes=WARP, waits=True)
def _cluster_arrive(threads: Threads) -> None:
    require_lanes(threads, WARP, threads.existing)
    threads.shared(_ClusterBarriers).arrive(threads)


@step("nvvm.cluster.wait", lanes=WARP, waits=True)
def _cluster_wait(threads: Threads) -> None:
    require_lanes(threads, WARP, threads.existing)
    threads.shared(_ClusterBarriers).wait(threads)


@step("nvvm.mapa", lanes=WARP, waits=True)
def in_workgroup(threads: Threads, pointer: Pointer, rank: Array) -> Pointer:
    """The same place in the workgroup that has this rank in the cluster."""
    size = prod(threads.launch.cluster)
    # Threads that go on to skip the access may ask for any rank.
    rank = np.where((rank < 0) | (rank >= size), size, rank).astype(np.int64)
    return pointer.plus((rank + 1 - pointer.offset // REMOTE) * REMOTE)


@step(
    *("nvvm.fence.mbarrier.init", "nvvm.fence.sc.cluster"),
    *("nvvm.fence.proxy.acquire", "nvvm.fence.proxy.release"),
    lanes=WARP,
)
def _fence(*_: Value) -> None:
    """Every arrival releases and every wait acquires, and a tensor map never changes."""


@model("nvvm.fence.proxy", lanes=WARP)
def _proxy_fence(op: Operation) -> Step:
    covers_workgroup_memory = attribute(op, "kind").data in ("async", "async.shared")

    def fence(threads: Threads) -> None:
        if covers_workgroup_memory and threads.clocks is not None:
            threads.clocks.fence_proxies(threads.mask, threads.timeline.now)

    return fence


class _Registers:
    """How many each thread of a subgroup has, and how many all the subgroups may have."""

    def __init__(self, threads: Threads):
        cap = next(
            filter(None, (attribute(op, "nvvm.maxnreg") for op in _ancestors(threads.op))), None
        )
        self.is_capped = cap is not None
        most = min(_REGISTER_FILE // prod(threads.shape[1:]) // 8 * 8, _MOST_REGISTERS)
        self.held = np.full(threads.shape[:2], most if cap is None else cap.value.data)
        self.total = int(self.held[0].sum())


def _ancestors(op: Operation) -> list[Operation]:
    return [] if (parent := op.parent_op()) is None else [parent, *_ancestors(parent)]


@dataclass
class _Request:
    registers: _Registers
    subgroup: Subgroup
    count: int

    def poll(self) -> Array | None:
        if self._lacking() > 0:
            return None
        self.registers.held[self.subgroup] = self.count
        return NOTHING

    def describe(self) -> str:
        return f"{self.count} registers, which is {self._lacking()} more than others have given up"

    def _lacking(self) -> int:
        held = self.registers.held
        others = held[self.subgroup.workgroup].sum() - held[self.subgroup]
        return int(others + self.count - self.registers.total)


@model("nvvm.setmaxregister", lanes=WARP, waits=True)
def _set_registers(op: Operation) -> Step:
    count, action = attribute(op, "regCount").value.data, attribute(op, "action").data

    def set_registers(threads: Threads) -> None:
        require_lanes(threads, WARP)
        registers = threads.shared(_Registers)
        held = registers.held[..., None]
        is_wrong = held > count if action == "increase" else held < count
        if registers.is_capped and (wrong := threads.active(is_wrong)).any():
            raise threads.fault(
                f"cannot {action} {first_where(held, wrong)} registers to {count}", wrong
            )
        subgroups = [actor.subgroup for actor, _ in actors(threads)]
        wait_for(threads, [(each, _Request(registers, each, count)) for each in subgroups])

    return set_registers
