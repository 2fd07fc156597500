"""A batch of workgroups that run together, and which of their threads are active."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol, TypeVar

import numpy as np
from xdsl.ir import Block, Operation, Region

from xgpu.simulator.clocks import Clocks
from xgpu.simulator.errors import Fault, OutOfBounds
from xgpu.simulator.spaces import Space
from xgpu.simulator.timeline import WORKGROUP_BITS, Timeline
from xgpu.simulator.values import EVERYONE, Array, Index, Value, any_along, narrowed
from xgpu.simulator.waits import Suspension
from xgpu.xdsl_extras.diagnostics import Diagnostic, op_name
from xgpu.xdsl_extras.refusals import Unsupported

Dim3 = tuple[int, int, int]

_T = TypeVar("_T")


@dataclass(frozen=True)
class Launch:
    """The default is the host: one thread."""

    grid: Dim3 = (1, 1, 1)
    block: Dim3 = (1, 1, 1)
    subgroup_size: int = 1
    is_kernel: bool = False
    dynamic_shared_bytes: int | None = None
    cluster: Dim3 = (1, 1, 1)

    @property
    def subgroups(self) -> int:
        return -(-prod(self.block) // self.subgroup_size)

    @property
    def clusters(self) -> Dim3:
        x, y, z = (size // part for size, part in zip(self.grid, self.cluster, strict=True))
        return x, y, z

    def cluster_id(self, workgroup: Any, dimension: int) -> Any:
        """Workgroups are numbered cluster by cluster, so that a range of them is whole clusters."""
        return _coordinate(workgroup // prod(self.cluster), self.clusters, dimension)

    def id_in_cluster(self, workgroup: Any, dimension: int) -> Any:
        return _coordinate(workgroup, self.cluster, dimension)

    def block_id(self, workgroup: Any, dimension: int) -> Any:
        first = self.cluster_id(workgroup, dimension) * self.cluster[dimension]
        return first + self.id_in_cluster(workgroup, dimension)


class Counter(Protocol):
    def matrix_instruction(self, threads: Threads) -> None: ...

    def access(
        self, threads: Threads, space: Space, at: Array, itemsize: int, mask: Array, is_read: bool
    ) -> None: ...


class Runner(Protocol):
    """What threads need of the `Machine` that runs them. Ops get the rest from `machine_of`."""

    @property
    def counters(self) -> Counter | None: ...

    def run_region(self, threads: Threads, region: Region, arguments: Sequence[Value]) -> Any: ...

    def run_block(self, threads: Threads, block: Block, arguments: Sequence[Value]) -> Any: ...

    def allocate(self, threads: Threads, size: int, space: Space) -> Any: ...

    def warn_or_raise(self, op: Operation, fault: Fault) -> None: ...


class Threads:
    """What a step sees of the threads that run it.

    Threads that a branch has switched off still compute, on meaningless values; only effects
    and faults heed the `mask`.
    """

    def __init__(
        self,
        machine: Runner,
        launch: Launch,
        workgroups: range,
        op: Operation,
        timeline: Timeline | None = None,
    ):
        self.machine = machine
        self.launch = launch
        self.op = op
        """The op being run."""
        self.values: dict[int, Value] = {}
        """The current call's SSA values by `id`, which hashes far faster than they do."""
        self.state: dict[Any, Any] = {}
        """Whatever ops keep for the life of the batch, such as workgroup buffers."""

        lanes = launch.subgroup_size
        self.shape = (len(workgroups), launch.subgroups, lanes)
        self.workgroup = np.array(workgroups).reshape(-1, 1, 1)
        self.subgroup = np.arange(launch.subgroups).reshape(1, -1, 1)
        self.lane = np.arange(lanes).reshape(1, 1, -1)
        self.thread = self.subgroup * lanes + self.lane
        """The position in the workgroup, with x varying fastest."""
        existing = self.thread < prod(launch.block)
        self.existing = EVERYONE if existing.all() else existing
        self.mask = self.existing

        self.timeline = timeline or Timeline()
        self.shares_global_memory = prod(launch.grid) * prod(launch.block) > 1
        number = np.int32 if prod(launch.grid) << WORKGROUP_BITS < 2**31 else np.int64
        self.numbers = ((self.workgroup << WORKGROUP_BITS) + 2 * self.thread).astype(number)
        """Each thread's on the timeline."""
        self.barrier_at = np.zeros(self.workgroup.shape, np.int32)
        """When each workgroup last passed a barrier."""
        self.synced_at = np.zeros((*self.shape[:2], 1), np.int32)
        """When each subgroup last passed a barrier of its own."""
        self.met_at = self.all_met_at = 0
        """When any of them last did, and when all the workgroups did at once."""
        self.acquired_at = 0
        """When a thread last used the result of an atomic, and so may have waited for others."""

        self.clocks: Clocks | None = None
        """Set while the `scheduler` runs the batch. They then say what barriers have ordered."""
        self.strand = EVERYONE
        """The subgroups that the scheduler lets run, active or not."""
        self.frames: list[Any] = []
        """While they go back to where they waited, the frames that are still to be entered."""

    @property
    def order(self) -> Clocks:
        if self.clocks is None:
            raise Unsupported(f"'{op_name(self.op)}' needs the threads of a kernel")
        return self.clocks

    def shared(self, kind: Callable[[Threads], _T]) -> _T:
        """The batch's one instance of a class."""
        if kind not in self.state:
            self.state[kind] = kind(self)
        return self.state[kind]

    def only(self, workgroup: int, subgroup: int, lane: int) -> Threads:
        """One thread as a batch of its own, for an access to global memory or a fault."""
        one = copy(self)
        one.shape, one.mask, one.existing = (1, 1, 1), EVERYONE, EVERYONE
        one.workgroup = self.workgroup[workgroup, None]
        one.thread = self.thread[:, subgroup, None, lane, None]
        one.numbers = self.numbers[workgroup, None, subgroup, None, lane, None]
        return one

    def block_id(self, dimension: int) -> Array:
        return self.launch.block_id(self.workgroup, dimension)

    def thread_id(self, dimension: int) -> Array:
        return narrowed(_coordinate(self.thread, self.launch.block, dimension))

    def active(self, condition: Array | None) -> Array:
        """The mask, restricted to where the condition holds."""
        if condition is None:
            return self.mask
        return condition if self.mask is EVERYONE else condition & self.mask

    def branch(self, condition: Array) -> Array | None:
        """The mask of a branch: None if no thread takes it, and `self.mask` itself if all do."""
        if condition.size == 1:
            return self.mask if condition.item() else None
        taken = self.active(condition)
        if not taken.any():
            return None
        return self.mask if (taken == self.mask).all() else narrowed(taken)

    def run(
        self, region: Region, arguments: Sequence[Value] = (), mask: Array | None = None
    ) -> Sequence[Value]:
        """Runs a region of the current op, and returns the operands of its terminator."""
        outer = self.op, self.mask
        if mask is not None:
            self.mask = mask
        try:
            results = self.machine.run_region(self, region, arguments)
        except Suspension:
            self.op, self.mask = outer
            raise
        self.op, self.mask = outer
        return results

    def rejoin(self, mask: Array) -> Array | None:
        """The branch in which threads waited. A strand that has none of them drops its frames."""
        if (taken := self.branch(mask)) is None:
            self.frames.clear()
        return taken

    def agreed(self, index: Index) -> int | None:
        """The index, if all active threads have the same one."""
        if isinstance(index, int):
            return index
        distinct = np.unique(self.among_active(index))
        return distinct.item() if distinct.size == 1 else None

    def among_active(self, x: Array) -> Array:
        x, mask = np.broadcast_arrays(x, self.mask)
        return x[mask]

    def cases(self, indices: Sequence[Index]) -> Iterator[list[int]]:
        """Each combination of the indices that occurs, while only its threads are active."""
        if all(isinstance(index, int) for index in indices):
            yield [int(index) for index in indices]
            return
        outer = left = self.mask
        while left.any():
            left, *arrays = np.broadcast_arrays(left, *indices)
            case = [int(array[left][0]) for array in arrays]
            self.mask = left & np.equal(arrays, np.reshape(case, (-1, 1, 1, 1))).all(axis=0)
            left = left & ~self.mask
            yield case
        self.mask = outer

    def count_matrix_instruction(self) -> None:
        if self.machine.counters is not None:
            self.machine.counters.matrix_instruction(self)

    def count_access(
        self, space: Space, offsets: Array, itemsize: int, mask: Array, *, is_read: bool
    ) -> None:
        if self.machine.counters is not None:
            self.machine.counters.access(self, space, offsets * itemsize, itemsize, mask, is_read)

    def converge(self, lanes: Array = EVERYONE) -> None:
        """Faults unless, in each subgroup, all of the lanes are active or no lane is."""
        if self.mask.shape[-1] > 1:
            present = self.mask.any(axis=-1, keepdims=True)
            self._require(present & lanes, "lanes of the subgroup")

    def sync_subgroups(self) -> None:
        """Orders each subgroup's earlier accesses before its later ones."""
        self.converge(self.existing)
        present = self.mask.any(axis=-1, keepdims=True)
        self.met_at = self.timeline.now
        self.synced_at = np.where(present, self.met_at, self.synced_at)
        if self.clocks is not None:
            self.clocks.sync_lanes(self.mask, self.met_at)

    def require_workgroups(self) -> Array:
        """Faults unless each workgroup is active whole or not at all. Returns those that are."""
        present = any_along(self.mask, self.workgroup.shape)
        self._require(present & self.existing, "threads of the workgroup")
        return present

    def barrier(self) -> None:
        present = self.require_workgroups()
        self.met_at = self.timeline.now
        self.barrier_at = np.where(present, self.met_at, self.barrier_at)
        if present.all():
            self.all_met_at = self.met_at

    def _require(self, needed: Array, who: str) -> None:
        if (missing := needed & ~self.mask).any():
            if not (missing & self.existing).any():
                block, lanes = self.launch.block, self.launch.subgroup_size
                raise self.fault(f"needs all {lanes} lanes, but a block of {block} leaves some out")
            absent = self.describe(missing & self.existing)
            raise self.fault(f"is reached by only some {who}: {absent} is not among them")

    def fault(self, message: str, where: Array | None = None, *notes: Diagnostic) -> Fault:
        """An error at the current op that names the first of the threads concerned."""
        if where is not None and prod(self.launch.grid) * prod(self.launch.block) > 1:
            message += f", in {self.describe(where)}"
        return Fault(Diagnostic.at(self.op, "error", f"'{op_name(self.op)}' op {message}", notes))

    def tolerate(self, fault: Fault, cause: Operation | None = None) -> None:
        """Raises a fault that a GPU may let pass. An unchecked run warns, once for each cause."""
        self.machine.warn_or_raise(cause or self.op, fault)

    def out_of_bounds(self, detail: str, where: Array) -> Fault:
        return OutOfBounds(*self.fault(f"accesses out of bounds: {detail}", where).diagnostics)

    def describe(self, where: Array) -> str:
        *_, workgroup, subgroup, lane = np.unravel_index(where.argmax(), where.shape)
        thread = self.name_thread(self.thread.item(0, subgroup, lane))
        return thread + self.name_workgroup(self.workgroup.item(workgroup))

    def name_thread(self, thread: int) -> str:
        return f"thread {tuple(_coordinate(thread, self.launch.block, d) for d in range(3))}"

    def name_workgroup(self, workgroup: int) -> str:
        if prod(self.launch.grid) == 1:
            return ""
        ids = tuple(self.launch.block_id(workgroup, d) for d in range(3))
        return f" of workgroup {ids}"


def _coordinate(linear: Any, extents: Dim3, dimension: int) -> Any:
    if extents[dimension] == 1:
        return 0 if isinstance(linear, int) else np.zeros((1, 1, 1), np.int64)
    return linear // prod(extents[:dimension]) % extents[dimension]


def first_where(x: Index, where: Array) -> int:
    """The entry of x at the first true entry of a mask that it broadcasts to."""
    return int(np.broadcast_to(x, where.shape).flat[where.argmax()])
