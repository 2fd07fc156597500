"""Finds races, and reads of unwritten cells in workgroup memory.

Each cell remembers who has written and read it, as a range of threads, and when. An access is a
lane's own, or that of its whole subgroup, workgroup or batch when all make it alike. Two accesses
by different threads race if one is a write and no barrier of both lies between them, except that:

- threads may write the same value, and each of them may then read it;
- the accesses that a subgroup makes as a whole are in order, and any of its lanes may overwrite
  what it wrote so.

Only barriers order accesses. Shuffles and matrix ops do not. Under the scheduler, where subgroups
meet in parts and at different times, its `clocks` judge the first and the last thread of a range.
"""

import numpy as np

from xgpu.simulator.errors import Fault
from xgpu.simulator.threads import Threads
from xgpu.simulator.timeline import WORKGROUP_BITS, Access, Timeline, flatten
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.diagnostics import Diagnostic

HISTORY_BYTES_PER_BYTE = 25

MAX_GLOBAL_CELLS = 2**26
"""A buffer of more elements has no history."""

_UNWRITTEN, _WRITTEN, _IN_FLIGHT = range(3)


class GlobalRace(Fault):
    """A race on global memory. `check` compares a program that has one all the same."""


class WorkgroupsRace(GlobalRace):
    """One that no barrier could prevent. `run` warns of it, and goes on."""


class ReadBesideUpdate(WorkgroupsRace):
    """Treated likewise, as a program may look before it updates, and not mind a stale value."""


class _Users:
    """For each cell, the range of threads that have used it in one way, and when last."""

    def __init__(self, deed: str):
        self.deed = deed
        self.latest = 0
        self.first = self.last = self.time = np.zeros(0, np.int32)
        self._end_times: list[Array] = []
        """Under the scheduler, when the first and the last thread did."""

    def split(self, parts: int) -> None:
        self.first, self.last = self.first.repeat(parts), self.last.repeat(parts)
        self.time = self.time.repeat(parts)
        self._end_times = [times.repeat(parts) for times in self._end_times]

    def ends(self, cells: Array) -> list[tuple[Array, Array]]:
        """The first thread and when it used each cell, and then the last."""
        pairs = zip((self.first, self.last), self._end_times or [self.time] * 2, strict=True)
        return [(thread.take(cells), time.take(cells)) for thread, time in pairs]

    def time_ends(self, access: Access, time: int) -> None:
        """After `record`, for an access without the earlier users that stay."""
        self._end_times = self._end_times or [np.zeros(len(self.time), np.int32) for _ in range(2)]
        for times, end, own in zip(
            self._end_times, (self.first, self.last), access[1:], strict=True
        ):
            times[access.cells[end.take(access.cells) == own]] = time

    def since(self, horizon: int, cells: Array) -> Array | None:
        """Which of the cells were used after that time, if any."""
        if self.latest <= horizon:
            return None
        recent = self.time.take(cells) > horizon
        return recent if recent.any() else None

    def record(self, access: Access, time: int, count: int) -> None:
        """Makes these the only users of their cells, of which there are `count` in all."""
        cells, first, last = access
        if not self.latest:
            # Zeros take up no memory until they are overwritten.
            self.first, self.last = np.zeros(count, first.dtype), np.zeros(count, first.dtype)
            self.time = np.zeros(count, np.int32)
        self.first[cells], self.last[cells], self.time[cells], self.latest = first, last, time, time
        np.minimum.at(self.first, cells, first)
        np.maximum.at(self.last, cells, last)


class AccessHistory:
    """The history of one buffer. Its cells are as large as the smallest element accessed."""

    _memory: str

    def __init__(self, copies: int, size: int):
        self._size, self._total, self._cell_size = size, copies * size, 8
        self._forget()

    def read(
        self, threads: Threads, itemsize: int, elements: Array, mask: Array, lanes: Array | None
    ) -> None:
        access = self._access(threads, itemsize, elements, mask, lanes)
        self._check_read(threads, access, is_shared_work=lanes is not None)
        self._add(threads, self._readers, access, threads.timeline.advance(threads.op))

    def update(self, threads: Threads, itemsize: int, elements: Array) -> None:
        """An atomic update does not race with other updates."""
        numbers = threads.numbers
        access, _ = flatten(numbers, threads.existing, threads.mask, elements, None, numbers)
        access = self._in_cells(threads, access, itemsize)
        self._check_update(threads, access)
        self._add(threads, self._updaters, access, threads.timeline.advance(threads.op))

    def write(
        self,
        threads: Threads,
        memory: Array,
        elements: Array,
        values: Array,
        mask: Array,
        lanes: Array | None,
    ) -> None:
        """Checks a store and carries it out, as what it changes decides whether it races."""
        stored, (values,) = flatten(
            threads.numbers, threads.existing, mask, elements, lanes, values
        )
        changed = memory.take(stored.cells) != values
        memory[stored.cells] = values
        overwritten = memory.take(stored.cells) != values
        access, writers = self._in_cells(threads, stored, memory.itemsize), self._writers
        if (parts := memory.itemsize // self._cell_size) > 1:
            changed, overwritten = changed.repeat(parts), overwritten.repeat(parts)
        self._check_write(threads, access, changed)
        self._add(threads, writers, access, threads.timeline.advance(threads.op), ~changed)
        if overwritten.any():
            cells, first, last = access
            racing = overwritten & ((writers.first[cells] != first) | (writers.last[cells] != last))
            self._refuse(threads, access, racing, "writes", writers)
        self._mark_written(access)

    def _horizon(self, threads: Threads) -> int:
        """No access up to this time races with one to come."""
        raise NotImplementedError

    def _race(self, is_between_workgroups: bool) -> type[Fault]:
        return Fault

    def _mark_written(self, access: Access) -> None:
        pass

    def _check_read(self, threads: Threads, access: Access, is_shared_work: bool) -> None:
        """The reader must be one of the writers, or have met one at a barrier."""
        cells, first, last = access
        if (racing := self._writers.since(self._horizon(threads), cells)) is not None:
            low, high = self._writers.first.take(cells), self._writers.last.take(cells)
            if (racing := racing & ((first < low) | (last > high))).any():
                if threads.clocks is None:
                    bits = self._bits_in_order(threads, self._writers, access)
                    racing &= (first >> bits < low >> bits) | (last >> bits > high >> bits)
                else:
                    racing &= ~np.logical_or(*_known_ends(threads, self._writers, access))
                self._refuse(threads, access, racing, "reads", self._writers)

    def _check_update(self, threads: Threads, access: Access) -> None:
        self._require_order(threads, access, "updates", self._writers)

    def _check_write(self, threads: Threads, access: Access, changed: Array) -> None:
        self._require_order(threads, access, "writes", self._updaters)
        self._require_order(threads, access, "writes", self._readers, changed)
        self._require_order(threads, access, "writes", self._writers, changed)

    def _require_order(
        self,
        threads: Threads,
        access: Access,
        verb: str,
        others: _Users,
        where: Array | None = None,
    ) -> None:
        """The others must be the same lane or whole subgroup, or be behind a barrier."""
        cells, first, last = access
        if (racing := others.since(self._horizon(threads), cells)) is None:
            return
        low, high = others.first.take(cells), others.last.take(cells)
        if others is self._writers:
            apart = (first < low) | (last > high)
        else:
            apart = (first != low) | (last != high)
        racing &= apart | ((low ^ high) >= 2 * threads.launch.subgroup_size)
        if (racing := racing if where is None else racing & where).any():
            racing &= ~self._are_over(threads, others, access)
            self._refuse(threads, access, racing, verb, others)

    def _bits_in_order(self, threads: Threads, others: _Users, access: Access) -> Array:
        """In how many low bits the threads differ that have met since the others' access."""
        time, subgroup_bits = others.time.take(access.cells), threads.lane.size.bit_length()
        workgroup = np.maximum((access.first >> WORKGROUP_BITS) - threads.workgroup.item(0), 0)
        subgroup = (access.first & (1 << WORKGROUP_BITS) - 1) >> subgroup_bits
        in_subgroup = np.where(time <= threads.synced_at[workgroup, subgroup, 0], subgroup_bits, 0)
        return np.where(time <= threads.barrier_at[workgroup, 0, 0], WORKGROUP_BITS, in_subgroup)

    def _are_over(self, threads: Threads, others: _Users, access: Access) -> Array:
        """Where all the others have since met all who make this access."""
        if threads.clocks is not None:
            return np.logical_and(*_known_ends(threads, others, access))
        cells, first, last = access
        spread = (others.first.take(cells) ^ first) | (others.last.take(cells) ^ first)
        return (spread | (last ^ first)) >> self._bits_in_order(threads, others, access) == 0

    def _add(
        self, threads: Threads, users: _Users, access: Access, time: int, joins: Array | None = None
    ) -> None:
        """The earlier users stay, where `joins` says so, unless this access stands for them."""
        cells, first, last = access
        stay = users.since(self._horizon(threads), cells) if joins is None or joins.any() else None
        if stay is not None:
            if joins is not None:
                stay &= joins
            if threads.clocks is not None or threads.met_at > self._horizon(threads):
                stay &= ~self._are_over(threads, users, access)
            first = np.where(stay, np.minimum(first, users.first.take(cells)), first)
            last = np.where(stay, np.maximum(last, users.last.take(cells)), last)
        users.record(Access(cells, first, last), time, self._total // self._cell_size)
        if threads.clocks is not None:
            users.time_ends(access, time)

    def _forget(self) -> None:
        self._writers, self._readers, self._updaters = map(_Users, ("write", "read", "write"))

    def _access(
        self, threads: Threads, itemsize: int, elements: Array, mask: Array, lanes: Array | None
    ) -> Access:
        access, _ = flatten(threads.numbers, threads.existing, mask, elements, lanes)
        return self._in_cells(threads, access, itemsize)

    def _in_cells(self, threads: Threads, access: Access, itemsize: int) -> Access:
        if itemsize < self._cell_size:
            self._split(self._cell_size // itemsize)
        if (parts := itemsize // self._cell_size) == 1:
            return access
        cells = (access.cells[:, None] * parts + np.arange(parts)).ravel()
        return Access(cells, access.first.repeat(parts), access.last.repeat(parts))

    def _split(self, parts: int) -> None:
        self._cell_size //= parts
        for users in (self._writers, self._readers, self._updaters):
            users.split(parts)

    def _refuse(
        self, threads: Threads, access: Access, racing: Array, verb: str, others: _Users
    ) -> None:
        if not racing.any():
            return
        entry = racing.argmax()
        cell, own = access.cells[entry], int(access.first[entry])
        low, high = int(others.first[cell]), int(others.last[cell])
        farthest = max(low, high, key=lambda number: number ^ own)
        if threads.clocks is not None:
            is_known = [known[entry] for known in _known_ends(threads, others, access)]
            farthest = farthest if is_known[0] == is_known[1] else high if is_known[0] else low
        other = _name(threads, farthest)
        reason = f"in a race with a {others.deed} by {other}: no barrier lies between them"
        earlier = threads.timeline.ops[others.time[cell] - 1]
        note = Diagnostic.at(earlier, "note", f"the {others.deed} is here")
        fault = self._fault(threads, access, racing, verb, reason, note)
        threads.tolerate(self._race((farthest ^ own) >> WORKGROUP_BITS != 0)(*fault.diagnostics))

    def _fault(
        self, threads: Threads, access: Access, bad: Array, verb: str, why: str, *notes: Diagnostic
    ) -> Fault:
        entry = bad.argmax()
        byte = int(access.cells[entry]) * self._cell_size % self._size
        who = _name(threads, int(access.first[entry]), access.first[entry] != access.last[entry])
        message = f"{verb} byte {byte} of {self._memory} from {who}, {why}"
        return threads.fault(message, None, *notes)


class WorkgroupHistory(AccessHistory):
    """It also knows which cells nothing has written, and which an asynchronous copy will."""

    _memory = "workgroup memory"

    def __init__(self, workgroups: int, size: int):
        super().__init__(workgroups, size)
        self._state = np.full(self._total // self._cell_size, _UNWRITTEN, np.int8)
        self._timeline: Timeline | None = None

    def assume_written(self) -> None:
        self._state[:] = _WRITTEN

    def start_copy(self, threads: Threads, itemsize: int, elements: Array, mask: Array) -> None:
        """Keeps everyone off the elements that an asynchronous copy will write."""
        access = self._access(threads, itemsize, elements, mask, None)
        self._check_write(threads, access, np.ones(len(access.cells), bool))
        self._state[access.cells] = _IN_FLIGHT
        time = threads.timeline.advance(threads.op)
        self._writers.record(access, time, len(self._state))

    def end_copy(self, threads: Threads, itemsize: int, elements: Array, mask: Array) -> None:
        self._state[self._access(threads, itemsize, elements, mask, None).cells] = _UNWRITTEN

    def _horizon(self, threads: Threads) -> int:
        return threads.all_met_at

    def _mark_written(self, access: Access) -> None:
        self._state[access.cells] = _WRITTEN

    def _mark_bytes_written(self, rows: Array, row_bytes: int) -> None:
        self._state.reshape(-1, row_bytes // self._cell_size)[rows] = _WRITTEN

    def _check_read(self, threads: Threads, access: Access, is_shared_work: bool) -> None:
        self._require_written(threads, access, "reads")
        if is_shared_work and self._writers.latest > self._horizon(threads):
            # With ldmatrix, which wmma uses too, a lane need not fetch what it gets.
            top = 2 * threads.launch.subgroup_size - 1
            access = Access(access.cells, access.first & ~top, (access.first | top) - 1)
        super()._check_read(threads, access, is_shared_work)
        self._require_order(threads, access, "reads", self._updaters)

    def _check_update(self, threads: Threads, access: Access) -> None:
        self._require_written(threads, access, "reads")
        super()._check_update(threads, access)
        self._require_order(threads, access, "updates", self._readers)

    def _check_write(self, threads: Threads, access: Access, changed: Array) -> None:
        self._refuse_in_flight(threads, access, self._state.take(access.cells), "writes")
        # A lane's own write races with a read even if it happens to change nothing.
        matters = changed | (access.first == access.last)
        self._require_order(threads, access, "writes", self._updaters)
        self._require_order(threads, access, "writes", self._readers, matters)
        self._require_order(threads, access, "writes", self._writers, changed)

    def _require_written(self, threads: Threads, access: Access, verb: str) -> None:
        state = self._state.take(access.cells)
        if (unwritten := state != _WRITTEN).any():
            self._refuse_in_flight(threads, access, state, verb)
            reason = "which nothing has written"
            threads.tolerate(self._fault(threads, access, unwritten, verb, reason))

    def _refuse_in_flight(self, threads: Threads, access: Access, state: Array, verb: str) -> None:
        if (in_flight := state == _IN_FLIGHT).any():
            time = self._writers.time[access.cells[in_flight.argmax()]]
            note = Diagnostic.at(threads.timeline.ops[time - 1], "note", "the copy starts here")
            reason = "before the wait for the asynchronous copy into it"
            threads.tolerate(self._fault(threads, access, in_flight, verb, reason, note))

    def join_launch(self, threads: Threads) -> None:
        """Forgets all but what is written, if the buffer has outlived a launch."""
        if threads.timeline is not self._timeline:
            self._timeline = threads.timeline
            self._state[self._state == _IN_FLIGHT] = _UNWRITTEN
            self._forget()

    def _in_cells(self, threads: Threads, access: Access, itemsize: int) -> Access:
        self.join_launch(threads)
        return super()._in_cells(threads, access, itemsize)

    def _split(self, parts: int) -> None:
        super()._split(parts)
        self._state = self._state.repeat(parts)


class GlobalHistory(AccessHistory):
    """That of one launch."""

    _memory = "global memory"

    def _check_read(self, threads: Threads, access: Access, is_shared_work: bool) -> None:
        super()._check_read(threads, access, is_shared_work)
        self._expect_order(threads, access, "reads", self._updaters)

    def _check_update(self, threads: Threads, access: Access) -> None:
        super()._check_update(threads, access)
        self._expect_order(threads, access, "updates", self._readers)

    def _expect_order(self, threads: Threads, access: Access, verb: str, others: _Users) -> None:
        try:
            self._require_order(threads, access, verb, others)
        except GlobalRace as race:
            raise ReadBesideUpdate(*race.diagnostics) from None

    def _horizon(self, threads: Threads) -> int:
        is_alone = threads.launch.grid == (1, 1, 1)
        return max(threads.acquired_at, threads.all_met_at if is_alone else 0)

    def _race(self, is_between_workgroups: bool) -> type[Fault]:
        return WorkgroupsRace if is_between_workgroups else GlobalRace


def _known_ends(threads: Threads, others: _Users, access: Access) -> list[Array]:
    """Whether the first of the others, and the last, made this access or is known to it."""
    cells, first, last = access
    who = threads.order.subgroups_of(first)
    return [
        (thread == first) | (thread == last) | threads.order.knows(who, thread, time)
        for thread, time in others.ends(cells)
    ]


def _name(threads: Threads, number: int, is_subgroup: bool = False) -> str:
    workgroup, within = divmod(number, 1 << WORKGROUP_BITS)
    thread, is_unnamed = divmod(within, 2)
    subgroup = f"subgroup {thread // threads.launch.subgroup_size}"
    who = f"a lane of {subgroup}" if is_unnamed else threads.name_thread(thread)
    return (subgroup if is_subgroup else who) + threads.name_workgroup(workgroup)
