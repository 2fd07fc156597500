"""Checks and times cases on the GPU, in a process that a fault or a hang may end."""

import gc
import os
import traceback
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from math import ceil, prod
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from statistics import median
from types import SimpleNamespace
from typing import Any

import numpy as np
from gpu_cases import Case, Contender

from xgpu.runtime import CudaError, driver
from xgpu.runtime.driver import LEGACY_STREAM

_CACHE_BYTES = 100 * 2**20
"""Twice an H100's L2 cache. Calls go round enough copies of their arrays to pass it."""
_MOST_COPIES = 20
_BATCH_SECONDS = 0.02
_MOST_CALLS = 200
_TURNS = 9


@dataclass
class Task:
    group: str
    """A function, as `module:name`."""
    quick: bool
    columns: Collection[str]
    """The contenders to run, or none for all."""
    compile_seconds: float
    kernel_seconds: float
    first_case: int = 0
    errors: dict[int, str] = field(default_factory=dict)
    """Why contenders of the first case have ended earlier processes."""


class DeviceArray:
    def __init__(self, shape: Sequence[int], dtype: Any, stream: int):
        self.shape, self.dtype, self._stream = tuple(shape), np.dtype(dtype), stream
        self.size = prod(shape) * self.dtype.itemsize
        self.memory = driver.Memory(self.size)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # NumPy knows the types of ml_dtypes by name, though the interface has no code for them.
        return self._interface(self.shape, self.dtype.name) | {"stream": self._stream}

    def _interface(self, shape: tuple[int, ...], typestr: str) -> dict[str, Any]:
        data = self.memory.address, False
        return {"version": 2, "shape": shape, "typestr": typestr, "data": data}

    def for_torch(self) -> Any:
        import torch

        raw = SimpleNamespace(__cuda_array_interface__=self._interface((self.size,), "|u1"))
        tensor = torch.as_tensor(raw, device="cuda")
        return tensor.view(getattr(torch, self.dtype.name)).view(self.shape)

    def upload(self, array: np.ndarray) -> "DeviceArray":
        array = np.ascontiguousarray(array)
        driver.call("cuMemcpyHtoD", self.memory.address, array.ctypes.data, self.size)
        return self

    def download(self) -> np.ndarray:
        array = np.empty(self.shape, self.dtype)
        driver.call("cuMemcpyDtoH", array.ctypes.data, self.memory.address, self.size)
        return array

    def poison(self) -> None:
        """These bits are a NaN in the usual types of floats."""
        driver.call("cuMemsetD8Async", self.memory.address, 0xFF, self.size, LEGACY_STREAM)


class _Runner:
    """A contender with its arrays. A batch is a graph, as Python is slower than a small kernel."""

    def __init__(self, contender: Contender, copies: list[list[DeviceArray]], stream: int):
        self._function, self._stream = contender.prepare(), stream
        self._uses_torch, self._copies = contender.uses_torch, copies
        if self._uses_torch:
            self._copies = [[array.for_torch() for array in each] for each in copies]

    def call(self) -> None:
        *_, result = arrays = self._copies[0]
        returned = self._function(*arrays)
        if self._uses_torch and hasattr(returned, "data_ptr") and returned is not result:
            result.copy_(returned)

    def batch(self, calls: int, stack: ExitStack) -> Callable[[], object]:
        def queue() -> None:
            for arrays in islice(cycle(self._copies), calls):
                self._function(*arrays)

        if not self._uses_torch:
            graph = stack.enter_context(driver.graph(self._stream, queue))
            return lambda: driver.call("cuGraphLaunch", graph, LEGACY_STREAM)
        import torch

        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            queue()
        return graph.replay


class _Row:
    """It tells the parent what it is about to do, so that the parent knows whom to blame."""

    def __init__(self, case: Case, task: Task, parent: Connection, stream: int):
        self._case, self._task, self._parent, self._stream = case, task, parent, stream
        self._entries: dict[int, dict[str, Any]] = {
            number: {"name": each.name, "variant": each.variant}
            for number, each in enumerate(case.contenders)
            if not task.columns or each.name in task.columns
        }
        for number, error in task.errors.items():
            self._entries[number]["error"] = error
        self._batches: dict[int, tuple[Callable[[], object], int]] = {}

    def measure(self) -> list[dict[str, Any]]:
        self._parent.send(("begin", None, self._task.compile_seconds))
        judge = self._case.judge(*(inputs := self._case.inputs()))
        copies = [self._arrays(inputs)]
        wanted = min(ceil(_CACHE_BYTES / sum(each.size for each in copies[0])), _MOST_COPIES)
        copies += (self._arrays(inputs) for _ in range(1, 1 if self._task.quick else wanted))
        with ExitStack() as stack:
            for number in self._alive(self._entries):
                with self._blaming(number, self._task.compile_seconds):
                    self._check(number, copies, judge, stack)
            self._take_turns(1 if self._task.quick else 3)
            fastest: dict[str, int] = {}
            for number in sorted(self._alive(self._batches), key=self._seconds):
                fastest.setdefault(self._entries[number]["name"], number)
            self._batches = {number: self._batches[number] for number in sorted(fastest.values())}
            self._take_turns(2 if self._task.quick else _TURNS)
            for number in self._alive(self._batches):
                self._entries[number]["is_fastest_variant"] = True
        return list(self._entries.values())

    def _arrays(self, inputs: Sequence[np.ndarray]) -> list[DeviceArray]:
        given = (DeviceArray(x.shape, x.dtype, self._stream).upload(x) for x in inputs)
        return [*given, DeviceArray(*self._case.result, self._stream)]

    def _check(
        self,
        number: int,
        copies: list[list[DeviceArray]],
        judge: Callable[[np.ndarray], float],
        stack: ExitStack,
    ) -> None:
        """A contender that is right gets a batch to time."""
        runner, result = _Runner(self._case.contenders[number], copies, self._stream), copies[0][-1]
        result.poison()
        driver.call("cuCtxSynchronize")
        runner.call()
        self._parent.send(("begin", number, self._task.kernel_seconds))
        driver.call("cuCtxSynchronize")
        self._parent.send(("begin", number, self._task.compile_seconds))
        error = judge(result.download()) if self._case.contenders[number].is_checked else 0.0
        if not error <= self._case.tolerance:
            self._entries[number]["error"] = f"wrong result: the relative error is {error:.2g}"
            return
        self._entries[number]["relative_error"], calls = error, 1
        if not self._task.quick:
            _timed(round_trip := runner.batch(len(copies), stack))
            estimate = max(_timed(round_trip) / len(copies), _BATCH_SECONDS / _MOST_CALLS)
            calls = len(copies) * ceil(_BATCH_SECONDS / estimate / len(copies))
        self._batches[number] = runner.batch(calls, stack), calls

    def _take_turns(self, turns: int) -> None:
        """A hot GPU slows down, so no contender runs all of its batches together."""
        times: dict[int, list[float]] = {number: [] for number in self._batches}
        for _ in range(turns):
            for number in self._alive(self._batches):
                batch, calls = self._batches[number]
                with self._blaming(number, self._task.kernel_seconds):
                    times[number].append(_timed(batch) / calls)
        for number in self._alive(times):
            self._entries[number] |= {"seconds": median(times[number]), "turns": times[number]}

    def _seconds(self, number: int) -> float:
        return self._entries[number]["seconds"]

    def _alive(self, numbers: Collection[int]) -> list[int]:
        return [each for each in numbers if "error" not in self._entries[each]]

    @contextmanager
    def _blaming(self, number: int, seconds: float) -> Generator[None]:
        self._parent.send(("begin", number, seconds))
        try:
            yield
        except Exception as error:
            self._entries[number]["error"] = _described(error)
            if not _is_usable(self._stream):
                _give_up(self._parent, error)


def _timed(queue: Callable[[], object]) -> float:
    with driver.event(timed=True) as start, driver.event(timed=True) as stop:
        driver.call("cuEventRecord", start, LEGACY_STREAM)
        queue()
        driver.call("cuEventRecord", stop, LEGACY_STREAM)
        driver.call("cuEventSynchronize", stop)
        return driver.call("cuEventElapsedTime", start, stop) / 1000


def _is_usable(stream: int) -> bool:
    """A kernel's fault spoils the context for good, and a failed capture spoils the stream."""
    try:
        driver.call("cuCtxSynchronize")
        return not driver.is_capturing(stream)
    except CudaError:
        return False


def _described(error: Exception) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _give_up(parent: Connection, error: Exception) -> None:
    """With no cleaning up, which would only fail."""
    traceback.print_exception(error)
    parent.send(("failed", _described(error)))
    os._exit(1)


def work(task: Task, parent: Connection) -> None:
    try:
        cases: list[Case] = list(resolve_name(task.group)(task.quick))
        parent.send(("cases", [(each.name, each.operations, each.unit) for each in cases]))
        with driver.context(), driver.new_stream() as stream:
            for case in cases[task.first_case :]:
                parent.send(("row", _Row(case, task, parent, stream).measure()))
                task.errors = {}
                gc.collect()  # Freeing memory later, while a graph is captured, would be an error.
    except Exception as error:
        _give_up(parent, error)
