"""Settings of the whole process that xgpu needs for a while, and then gives back."""

import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from threading import RLock

from xgpu.xdsl_extras.limits import MAX_NESTING

_FRAMES_PER_LEVEL = 32


class Setting(ContextDecorator):
    """It holds from the first `with`, in any thread, until the last one ends."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]):
        self._change, self._users, self._lock, self._undo = change, 0, RLock(), ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()

    def keep(self) -> None:
        """For the rest of the process."""
        self.__enter__()


@contextmanager
def replaced(owner: object, name: str, value: object) -> Generator[None]:
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@Setting
@contextmanager
def deep_recursion() -> Generator[None]:
    """xDSL parses, walks and prints by recursion."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_NESTING * _FRAMES_PER_LEVEL))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
