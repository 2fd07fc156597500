"""Places temporaries in one allocation, where those that are never live together share bytes."""

from bisect import bisect_left, insort
from collections.abc import Collection, Sequence

from xgpu.host.plan import Occupy, Step, Storage, Vacate, Work, storages_in

ALIGNMENT = 256
"""That of a GPU's allocations, and so of each place in the arena."""


def placed(steps: Sequence[Work], temporaries: Collection[Storage]) -> tuple[list[Step], int]:
    """The steps, with each temporary in the arena from its first use to its last, and its size."""
    uses = [[each for each in storages_in(step) if each in temporaries] for step in steps]
    last_use = {storage: at for at, storages in enumerate(uses) for storage in storages}
    arena, offsets, result = _Arena(), dict[Storage, int](), list[Step]()
    for at, (step, storages) in enumerate(zip(steps, uses, strict=True)):
        for storage in storages:
            if storage not in offsets:
                offsets[storage] = arena.take(room_for(storage.size))
                result.append(Occupy(storage, offsets[storage]))
        result.append(step)
        for storage in storages:
            if last_use[storage] == at:
                arena.give_back(offsets[storage], room_for(storage.size))
                result.append(Vacate(storage))
    return result, arena.size


def room_for(size: int) -> int:
    return -(-max(size, 1) // ALIGNMENT) * ALIGNMENT


class _Arena:
    """Gives out the smallest hole that fits, and else what lies past all that is in use."""

    def __init__(self) -> None:
        self.size = self._top = 0
        self._holes: list[tuple[int, int]] = []
        """The size and the start of each, in order. None touches another, or the top."""
        self._stop_by_start: dict[int, int] = {}
        self._start_by_stop: dict[int, int] = {}

    def take(self, size: int) -> int:
        if (best := bisect_left(self._holes, (size, 0))) == len(self._holes):
            start, self._top = self._top, self._top + size
            self.size = max(self.size, self._top)
            return start
        room, start = self._holes[best]
        self._close(start)
        if room > size:
            self._open(start + size, start + room)
        return start

    def give_back(self, start: int, size: int) -> None:
        stop = start + size
        if stop in self._stop_by_start:
            stop = self._close(stop)
        if start in self._start_by_stop:
            start = self._start_by_stop[start]
            self._close(start)
        if stop == self._top:
            self._top = start
        else:
            self._open(start, stop)

    def _open(self, start: int, stop: int) -> None:
        insort(self._holes, (stop - start, start))
        self._stop_by_start[start], self._start_by_stop[stop] = stop, start

    def _close(self, start: int) -> int:
        stop = self._stop_by_start.pop(start)
        del self._start_by_stop[stop], self._holes[bisect_left(self._holes, (stop - start, start))]
        return stop
