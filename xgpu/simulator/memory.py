"""Byte-addressed buffers. Every load and store of every level ends here."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from xgpu.simulator.async_proxy import CHUNK, ProxyHistory
from xgpu.simulator.limits import MAX_MEMORY_BYTES
from xgpu.simulator.races import (
    HISTORY_BYTES_PER_BYTE,
    MAX_GLOBAL_CELLS,
    AccessHistory,
    GlobalHistory,
)
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import EVERYONE, UNIFORM, Array, Index, any_along, highest_as_unsigned
from xgpu.xdsl_extras.refusals import Unsupported

UNWRITTEN_BYTE = 0xFF
"""Fresh memory holds NaNs and -1s, so that a missing initialisation changes the result."""


DEFAULT_DYNAMIC_SHARED_BYTES = 228 * 1024
"""For a kernel run on its own, where no launch gives the size: the most that sm_90 has."""

REMOTE = 2**24
"""An offset into workgroup memory, plus r + 1 times this, is in workgroup r of the cluster."""


class Buffer:
    """One allocation, with a copy for each workgroup or thread that owns one.

    It starts at an address that meets any alignment. Offsets count elements of the type
    accessed, and are arrays of any vector shape followed by the thread axes.
    """

    def __init__(self, data: Array, size: int, space: Space, owners: tuple[int, ...] = UNIFORM):
        self.data = data
        self.size = size
        """The bytes in one copy."""
        self.space = space
        self.owners = owners
        self.history: ProxyHistory | None = None
        self.may_race = False
        """Whether it is global memory, of which each launch keeps a history."""
        self.is_declared_by_host = False
        """Whether it only stands for the memory that each workgroup of a launch gets."""
        self._in_use: tuple[Array, Buffer] | None = None
        self.freed = False
        self.read_only = False
        copies = prod(owners)
        self.starts = np.arange(copies).reshape(owners) * (data.size // copies)

    def load(
        self,
        threads: Threads,
        dtype: np.dtype[Any],
        offsets: Array,
        where: Array | None = None,
        lanes: Array | None = None,
    ) -> Array:
        """Entries that are switched off, by the threads' mask or by `where`, are arbitrary.

        Where a subgroup shares the work, `lanes` has the `timeline`'s lane for each offset.
        """
        mask = threads.active(where)
        cells = self.locate(threads, "reads", dtype.itemsize, offsets, mask)
        threads.count_access(self.space, offsets, dtype.itemsize, mask, is_read=True)
        history = self._history(threads, dtype.itemsize)
        if history and not threads.timeline.uses.is_dead_read(threads.op):
            history.read(threads, dtype.itemsize, cells, mask, lanes)
        if dtype.kind == "b":
            return (self.data.take(cells, mode="clip") & 1).view(bool)
        return self.data.view(dtype).take(cells, mode="clip")

    def store(
        self,
        threads: Threads,
        offsets: Array,
        values: Array,
        where: Array | None = None,
        lanes: Array | None = None,
    ) -> None:
        mask = threads.active(where)
        self.write(threads, offsets, values, mask, lanes)
        threads.count_access(self.space, offsets, values.itemsize, mask, is_read=False)

    def write(
        self,
        threads: Threads,
        offsets: Array,
        values: Array,
        mask: Array,
        lanes: Array | None = None,
    ) -> None:
        """The effect of a store, or of an asynchronous copy when it lands."""
        if self.read_only:
            raise threads.fault("writes to a constant")
        cells = self.locate(threads, "writes", values.itemsize, offsets, mask)
        memory = self.data.view(f"u{values.itemsize}")
        values = values.view(memory.dtype)
        if history := self._history(threads, values.itemsize):
            history.write(threads, memory, cells, values, mask, lanes)
        elif mask is EVERYONE and cells.shape == values.shape:
            memory[cells] = values
        else:
            mask = any_along(mask, np.broadcast_shapes(cells.shape, values.shape))
            cells, values, mask = np.broadcast_arrays(cells, values, mask)
            memory[cells[mask]] = values[mask]

    def update(
        self,
        threads: Threads,
        offsets: Array,
        values: Array,
        combine: Callable[..., Array],
        *others: Array,
    ) -> Array:
        """An atomic update by each active thread in turn. Returns what each of them found.

        `combine` gets what is in memory, the thread's value, and the thread's `others`.
        """
        cells = self.locate(threads, "updates", values.itemsize, offsets, threads.mask)
        threads.count_access(self.space, offsets, values.itemsize, threads.mask, is_read=False)
        if history := self._history(threads, values.itemsize):
            history.update(threads, values.itemsize, cells)
        if any(result.first_use for result in threads.op.results):
            threads.acquired_at = threads.timeline.now
        shape = np.broadcast_shapes(values.shape, threads.shape)
        cells, active, values, *rest = (
            np.broadcast_to(x, shape).ravel() for x in (cells, threads.mask, values, *others)
        )
        memory, found = self.data.view(values.dtype), np.zeros_like(values)
        waiting = np.flatnonzero(active)
        while waiting.size:
            targets, first = np.unique(cells[waiting], return_index=True)
            served, waiting = waiting[first], np.delete(waiting, first)
            found[served] = memory[targets]
            memory[targets] = combine(found[served], values[served], *(x[served] for x in rest))
        return found.reshape(shape)

    def locate(
        self, threads: Threads, verb: str, itemsize: int, offsets: Array, mask: Array
    ) -> Array:
        """Checks the offsets, and turns them into positions in `data`."""
        if self.freed:
            raise threads.fault(f"{verb} a buffer that has been freed")
        if self.is_declared_by_host and (self._in_use or threads.launch.grid != (1, 1, 1)):
            self._hand_to(threads)
        count = self.size // itemsize
        if self.space is Space.WORKGROUP and threads.clocks is not None:
            owners, offsets = in_cluster(threads, offsets, itemsize)
            starts = self.starts if owners is None else self.starts.take(owners, mode="clip")
        else:
            starts = self.starts
        if (
            highest_as_unsigned(offsets) >= count
            and (outside := ((offsets < 0) | (offsets >= count)) & mask).any()
        ):
            byte = first_where(offsets, outside) * itemsize
            raise threads.out_of_bounds(f"byte {byte} of a buffer of {self.size} bytes", outside)
        return offsets if self.owners == UNIFORM else offsets + starts // itemsize

    @property
    def chunks(self) -> Array:
        return self.data.view(f"V{CHUNK}")

    def chunks_history(self, threads: Threads) -> ProxyHistory:
        """For TMA and wgmma, which need workgroup memory."""
        if self.is_declared_by_host and (self._in_use or threads.launch.grid != (1, 1, 1)):
            self._hand_to(threads)
        if self.history is None:
            raise Unsupported(f"'{threads.op.name}' needs workgroup memory that the kernel owns")
        self.history.join_launch(threads)
        return self.history

    def _hand_to(self, threads: Threads) -> None:
        """Becomes fresh memory for each workgroup of a new batch."""
        if self._in_use is None or self._in_use[0] is not threads.workgroup:
            fresh = allocate(threads, self.size, self.space)
            self.data, self.owners, self.starts = fresh.data, fresh.owners, fresh.starts
            self.history, self._in_use = fresh.history, (threads.workgroup, fresh)

    def _history(self, threads: Threads, itemsize: int) -> AccessHistory | None:
        if not (self.may_race and threads.shares_global_memory):
            return self.history
        if self in (threads.timeline.only_read or ()) or self.size > MAX_GLOBAL_CELLS * itemsize:
            return None
        histories = threads.timeline.histories
        return histories.get(self) or histories.setdefault(self, GlobalHistory(1, self.data.size))


@dataclass(frozen=True, slots=True)
class Records:
    """The bytes of a buffer that one of AMD's descriptors covers. Others read as zeros."""

    start: Index
    end: Index

    def cover(
        self, threads: Threads, offsets: Array, itemsize: int, where: Array | None = None
    ) -> Array:
        """Whether each word is among them, and switched on. The offsets count words."""
        first = offsets * itemsize
        inside = (first >= self.start) & (first < self.end) & (EVERYONE if where is None else where)
        if (split := threads.active(inside & (first + itemsize > self.end))).any():
            raise threads.out_of_bounds("a word is partly past the descriptor's end", split)
        return inside

    def load(
        self,
        threads: Threads,
        buffer: Buffer,
        dtype: np.dtype[Any],
        offsets: Array,
        where: Array | None = None,
    ) -> Array:
        inside = self.cover(threads, offsets, dtype.itemsize, where)
        return np.where(inside, buffer.load(threads, dtype, offsets, inside), np.zeros((), dtype))


class Heap:
    """Hands out buffers up to the limit on simulated memory."""

    def __init__(self, is_zeroed: bool) -> None:
        self._used = 0
        self.fresh_byte = 0 if is_zeroed else UNWRITTEN_BYTE
        self.finds_global_races = True

    def allocate(self, size: int, space: Space, owners: tuple[int, ...] = UNIFORM) -> Buffer:
        padded = (size // 16 + 1) * 16
        total = padded * prod(owners)
        cost = total * (1 + HISTORY_BYTES_PER_BYTE * (space is Space.WORKGROUP))
        if self._used + cost > MAX_MEMORY_BYTES:
            raise Unsupported(
                f"a buffer of {size} bytes would pass the limit of "
                f"{MAX_MEMORY_BYTES >> 30} GiB of simulated memory"
            )
        buffer = Buffer(np.full(total, self.fresh_byte, np.uint8), size, space, owners)
        if space is Space.WORKGROUP:
            buffer.history = ProxyHistory(prod(owners), padded)
        buffer.may_race = space is Space.GLOBAL and self.finds_global_races
        self._used += cost
        weakref.finalize(buffer, self._release, cost)
        return buffer

    def _release(self, size: int) -> None:
        self._used -= size


def allocate(threads: Threads, size: int, space: Space) -> Buffer:
    """A buffer for the launch, for each workgroup or for each thread, as the space says."""
    return threads.machine.allocate(threads, size, space)


def dynamic_shared_buffer(threads: Threads) -> Buffer:
    if "dynamic shared memory" not in threads.state:
        size = threads.launch.dynamic_shared_bytes
        size = DEFAULT_DYNAMIC_SHARED_BYTES if size is None else size
        threads.state["dynamic shared memory"] = allocate(threads, size, Space.WORKGROUP)
    return threads.state["dynamic shared memory"]


def in_cluster(threads: Threads, offsets: Array, itemsize: int = 1) -> tuple[Array | None, Array]:
    """If any offset is `REMOTE`, the workgroup of the batch that each is in. And where in it."""
    if offsets.max(initial=0) < REMOTE // itemsize:
        return None, offsets
    size, own = prod(threads.launch.cluster), threads.workgroup - threads.workgroup.item(0)
    rank, within = np.divmod(offsets, REMOTE // itemsize)
    is_remote = (rank > 0) & (rank <= size)
    owners = np.where(is_remote, own - own % size + rank - 1, own)
    return owners, np.where(is_remote, within, offsets)
