"""Keeps the memory of temporaries between calls.

A call's temporaries are dead when its last step has ended. So all calls on one stream share an
arena, whichever program they are of, as long as each queues its steps without interruption.
"""

from collections.abc import Generator
from contextlib import contextmanager
from threading import Lock, get_ident
from weakref import WeakValueDictionary

from xgpu.runtime import driver
from xgpu.runtime.cuda.streams import Stream
from xgpu.runtime.execution import freeing

KEPT_STREAMS = 8
"""A program keeps the arenas of so many streams alive, since it cannot tell when one is gone."""

_Key = tuple[int, int, int]


class _Arena:
    def __init__(self) -> None:
        self.lock = Lock()
        self._memory: driver.Memory | None = None
        self._size = 0

    def address(self, size: int) -> int:
        if self._memory is None or size > self._size:
            # Shapes that grow a little at each call must not make every call wait for the GPU.
            size, self._memory, self._size = max(size, self._size * 5 // 4), None, 0
            self._memory, self._size = driver.Memory(size), size
        return self._memory.address


_SHARED = WeakValueDictionary[_Key, _Arena]()
_SHARED_LOCK = Lock()


class Arenas:
    """Those that one program has used."""

    def __init__(self) -> None:
        self._kept: dict[_Key, _Arena] = {}

    @contextmanager
    def lent(self, size: int, context: int, stream: Stream) -> Generator[int]:
        """The address of so many bytes, for the steps that are queued meanwhile."""
        if driver.is_capturing(stream.handle):
            # A graph may be launched on any stream and at any time, so it owns its temporaries.
            with freeing(stream) as allocations:
                allocations[self] = stream.allocate(size)
                yield allocations[self]
            return
        key = context, stream.handle, get_ident() * (stream.handle == driver.PER_THREAD_STREAM)
        with (arena := self._kept.get(key) or self._keep(key)).lock:
            yield arena.address(size)

    def _keep(self, key: _Key) -> _Arena:
        with _SHARED_LOCK:
            arena = self._kept[key] = _SHARED.setdefault(key, _Arena())
            if len(self._kept) > KEPT_STREAMS:
                del self._kept[next(iter(self._kept))]
        return arena
