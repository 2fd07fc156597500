"""Vector clocks: what each subgroup knows to be over, once barriers alone no longer tell.

A clock has a column for each agent of the cluster, which holds a time on the `timeline`. The
agent's accesses up to that time come before all that the clock's owner does next. An arrival
hands a subgroup's clock to a barrier, and a wait takes the barrier's.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from xgpu.simulator.timeline import WORKGROUP_BITS
from xgpu.simulator.values import Array
from xgpu.simulator.waits import Subgroup


class Agent(IntEnum):
    """Each subgroup has a column of each kind. Those of the copies into mbarriers follow."""

    THREADS = 0
    FENCED = 1
    """The threads' accesses that a proxy fence has followed."""
    WGMMA = 2
    """A warpgroup uses the column of its first subgroup."""
    STORES = 3
    """Bulk copies out of workgroup memory."""


class Clocks:
    """Those of one batch, which holds whole clusters."""

    def __init__(self, first_workgroup: int, shape: tuple[int, int, int], cluster_size: int):
        self._first, self._cluster_size = first_workgroup, cluster_size
        self._subgroups, self._lanes = shape[1:]
        self._agents = cluster_size * self._subgroups
        self.known = np.zeros((*shape[:2], len(Agent) * self._agents), np.int32)

    def column(self, agent: Agent, workgroup: Any, subgroup: Any) -> Any:
        return agent * self._agents + workgroup % self._cluster_size * self._subgroups + subgroup

    def add_column(self) -> int:
        self.known = np.concatenate([self.known, np.zeros_like(self.known[..., :1])], axis=-1)
        return self.known.shape[-1] - 1

    def release(self, subgroup: Subgroup, now: int) -> Array:
        """What the subgroup tells others by arriving now. One lane speaks for all."""
        clock = self.known[subgroup].copy()
        clock[self.column(Agent.THREADS, *subgroup)] = now
        return clock

    def acquire(self, subgroup: Subgroup, clock: Array) -> None:
        known = self.known[subgroup][: len(clock)]
        np.maximum(known, clock, out=known)

    def sync_lanes(self, present: Array, now: int) -> None:
        workgroup, subgroup = self._where(present)
        self.known[workgroup, subgroup, self.column(Agent.THREADS, workgroup, subgroup)] = now

    def fence_proxies(self, present: Array, now: int) -> None:
        workgroup, subgroup = self._where(present)
        fenced = slice(self._agents, 2 * self._agents)
        self.known[workgroup, subgroup, fenced] = self.known[workgroup, subgroup, : self._agents]
        self.known[workgroup, subgroup, self.column(Agent.FENCED, workgroup, subgroup)] = now

    def horizon(self) -> int:
        """The time up to which each thread knows of all others in its cluster."""
        return int(self.known[..., : self._agents].min())

    def subgroups_of(self, numbers: Array) -> tuple[Array, Array]:
        """The places of threads that have these numbers on the timeline."""
        within = numbers & (1 << WORKGROUP_BITS) - 1
        return (numbers >> WORKGROUP_BITS) - self._first, within // (2 * self._lanes)

    def knows(
        self, who: tuple[Array, Array], numbers: Array, times: Array, agent: Agent = Agent.THREADS
    ) -> Array:
        """Whether the subgroups know what these threads did up to these times."""
        workgroup, subgroup = self.subgroups_of(numbers)
        is_near = workgroup // self._cluster_size == who[0] // self._cluster_size
        return is_near & (self.known[*who, self.column(agent, workgroup, subgroup)] >= times)

    def _where(self, present: Array) -> tuple[Array, ...]:
        return np.broadcast_to(present.any(axis=-1), self.known.shape[:2]).nonzero()


NOTHING = np.zeros(0, np.int32)
"""The clock that knows of no access."""


def joined(clock: Array, other: Array) -> Array:
    """The later of each time. An older clock lacks the newest columns."""
    if len(clock) == len(other):
        return np.maximum(clock, other)
    short, long = sorted((clock, other), key=len)
    return np.concatenate([np.maximum(short, long[: len(short)]), long[len(short) :]])


def clock_of(column: int, time: int) -> Array:
    """The clock that knows of one agent alone."""
    clock = np.zeros(column + 1, np.int32)
    clock[column] = time
    return clock
