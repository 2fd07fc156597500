"""Finds the races of TMA and wgmma on workgroup memory.

They work beside the threads, in what PTX calls the async proxy, and always on whole chunks of 16
bytes. The simulator moves their data at once. An access that might come before they are done is
a race, which the `clocks` tell.
"""

import numpy as np

from xgpu.simulator.clocks import Agent
from xgpu.simulator.races import WorkgroupHistory
from xgpu.simulator.threads import Threads
from xgpu.simulator.timeline import Access
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.diagnostics import Diagnostic

CHUNK = 16

_READERS = {Agent.WGMMA: "wgmma", Agent.STORES: "bulk copy"}


class ProxyHistory(WorkgroupHistory):
    """A history that also has the accesses of the async proxy, chunk by chunk.

    In its accesses, `first` and `last` are the thread that starts the copy or the wgmma.
    """

    def _forget(self) -> None:
        super()._forget()
        self._copied_at = np.zeros(self._total // CHUNK, np.int32)
        self._copied_by = np.zeros(len(self._copied_at), np.int32)
        """The clocks' column for the mbarrier that the last copy into the chunk completes on."""
        self._read_at: dict[tuple[Agent, int], Array] = {}
        """By the agent and its subgroup, in the workgroup that has the chunk."""
        self._is_ordinary = np.zeros(len(self._copied_at), bool)
        """Whether a thread has used the chunk since that copy."""

    def copy_in(self, threads: Threads, chunks: Access, column: int) -> None:
        """A bulk copy writes the chunks, and tells the mbarrier that has this column."""
        self._require_copied(threads, chunks, "writes")
        self._require_unread(threads, chunks)
        if (ordinary := self._is_ordinary[chunks.cells]).any():
            cells = self._cells_of(chunks, ordinary)
            self._refuse_in_flight(threads, cells, self._state[cells.cells], "writes")
            for users in (self._readers, self._writers, self._updaters):
                if users.latest:
                    racing = users.time[cells.cells] > 0
                    racing &= ~self._are_over(threads, users, cells)
                    self._refuse(threads, cells, racing, "writes", users)
                    users.time[cells.cells] = 0
            self._is_ordinary[chunks.cells] = False
        self._mark_bytes_written(chunks.cells, CHUNK)
        self._copied_at[chunks.cells] = threads.timeline.advance(threads.op)
        self._copied_by[chunks.cells] = column

    def read_async(self, threads: Threads, chunks: Access, agent: Agent, time: int) -> None:
        """A wgmma or a bulk copy reads the chunks, until the wait for its group."""
        self._require_copied(threads, chunks, "reads")
        ordinary = self._is_ordinary[chunks.cells] | (self._copied_at[chunks.cells] == 0)
        if ordinary.any():
            cells = self._cells_of(chunks, ordinary)
            super()._check_read(threads, cells, is_shared_work=False)
            self._require_fenced(threads, cells)
        _, subgroups = threads.order.subgroups_of(chunks.first)
        if agent is Agent.WGMMA:
            subgroups = subgroups & ~3
        for subgroup in np.flatnonzero(np.bincount(subgroups)).tolist():
            if (agent, subgroup) not in self._read_at:
                self._read_at[agent, subgroup] = np.zeros_like(self._copied_at)
            self._read_at[agent, subgroup][chunks.cells[subgroups == subgroup]] = time

    def _check_read(self, threads: Threads, access: Access, is_shared_work: bool) -> None:
        self._check_ordinary(threads, access, "reads")
        super()._check_read(threads, access, is_shared_work)

    def _check_update(self, threads: Threads, access: Access) -> None:
        self._check_ordinary(threads, access, "writes")
        super()._check_update(threads, access)

    def _check_write(self, threads: Threads, access: Access, changed: Array) -> None:
        self._check_ordinary(threads, access, "writes")
        super()._check_write(threads, access, changed)

    def _check_ordinary(self, threads: Threads, access: Access, verb: str) -> None:
        if threads.clocks is not None:
            chunks = access._replace(cells=access.cells // (CHUNK // self._cell_size))
            self._require_copied(threads, chunks, verb)
            if verb == "writes":
                self._require_unread(threads, chunks)
            self._is_ordinary[chunks.cells] = True

    def _require_copied(self, threads: Threads, chunks: Access, verb: str) -> None:
        times = self._copied_at[chunks.cells]
        if times.any():
            who = threads.order.subgroups_of(chunks.first)
            early = threads.order.known[*who, self._copied_by[chunks.cells]] < times
            reason = "before a wait for the mbarrier of the bulk copy into it"
            self._refuse_early(threads, chunks, early, times, verb, reason, "the copy starts here")

    def _require_unread(self, threads: Threads, chunks: Access) -> None:
        for (agent, subgroup), read_at in self._read_at.items():
            if (times := read_at[chunks.cells]).any():
                clocks, owners = threads.order, chunks.cells * CHUNK // self._size
                who = clocks.subgroups_of(chunks.first)
                early = clocks.known[*who, clocks.column(agent, owners, subgroup)] < times
                reason = f"while a {_READERS[agent]} of subgroup {subgroup} may still read it"
                note = f"the {_READERS[agent]} is here"
                self._refuse_early(threads, chunks, early, times, "overwrites", reason, note)

    def _require_fenced(self, threads: Threads, access: Access) -> None:
        clocks, cells = threads.order, access.cells
        who = clocks.subgroups_of(access.first)
        for users in (self._writers, self._updaters):
            if users.latest:
                first, last = (clocks.knows(who, *end, Agent.FENCED) for end in users.ends(cells))
                if (unfenced := (users.time[cells] > 0) & ~(first | last)).any():
                    time = users.time[cells[unfenced.argmax()]]
                    note = Diagnostic.at(
                        threads.timeline.ops[time - 1], "note", "the write is here"
                    )
                    reason = "but no proxy fence (fence.proxy.async) follows a thread's write to it"
                    threads.tolerate(self._fault(threads, access, unfenced, "reads", reason, note))

    def _refuse_early(
        self,
        threads: Threads,
        chunks: Access,
        early: Array,
        times: Array,
        verb: str,
        reason: str,
        note: str,
    ) -> None:
        if early.any():
            other = Diagnostic.at(threads.timeline.ops[times[early.argmax()] - 1], "note", note)
            access = chunks._replace(cells=chunks.cells * (CHUNK // self._cell_size))
            threads.tolerate(self._fault(threads, access, early, verb, reason, other))

    def _cells_of(self, chunks: Access, where: Array) -> Access:
        parts = CHUNK // self._cell_size
        cells = (chunks.cells[where][:, None] * parts + np.arange(parts)).ravel()
        threads = chunks.first[where].repeat(parts)
        return Access(cells, threads, threads)
