"""The warpgroup's matrix instruction, from the PTX ISA's "Asynchronous Warpgroup Level MMA".

Each of a warpgroup's four subgroups multiplies 16 rows of A by all of B. The places of operands
are written from the ISA's canonical layouts, and not taken from `xgpu.hardware`.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from xgpu.simulator.accumulators import Accumulators
from xgpu.simulator.async_proxy import CHUNK
from xgpu.simulator.clocks import Agent, clock_of
from xgpu.simulator.groups import Groups
from xgpu.simulator.ops.fragments import WARP, require_lanes
from xgpu.simulator.ops.nvgpu import fragment, to_tf32
from xgpu.simulator.pointers import Pointer, dereference
from xgpu.simulator.scalars import Scalar
from xgpu.simulator.scheduler import actors, wait_for
from xgpu.simulator.spaces import Space
from xgpu.simulator.tensor_maps import swizzled
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.timeline import Access
from xgpu.simulator.values import EVERYONE, Array, Value
from xgpu.simulator.waits import Pending, Subgroup
from xgpu.xdsl_extras.refusals import Unsupported

WARPGROUP = 4
"""Subgroups."""
ROWS = 64
K_BYTES = 32


class MatrixLayout(NamedTuple):
    """The fields of a descriptor but its address, in bytes."""

    leading: int
    stride: int
    swizzle: int
    is_transposed: bool
    """Whether M or N is contiguous, and not K."""


class SharedMatrix(NamedTuple):
    start: Pointer
    layout: MatrixLayout


@cache
def chunk_offsets(layout: MatrixLayout, rows: int) -> Array:
    """Before the swizzle, by eight rows along M or N, then row and half of K, or else K."""
    leading, stride, swizzle, is_transposed = layout
    block, width = np.arange(rows // 8)[:, None], swizzle or CHUNK
    if not is_transposed:
        row, half = np.divmod(np.arange(16), 2)
        return block * stride + row * width + half * (CHUNK if swizzle else leading)
    # A chunk is eight rows of one K. The two offsets change roles when there is no swizzle.
    along_rows, along_k = (leading, stride) if swizzle else (stride, leading)
    (panel, chunk), (half, k) = np.divmod(block, width // CHUNK), np.divmod(np.arange(16), 8)
    return panel * along_rows + chunk * CHUNK + half * along_k + k * width


@dataclass(frozen=True)
class Wgmma:
    """An instruction. Accumulators and an A in registers are flat vectors in register order."""

    columns: int
    lhs: Scalar
    rhs: Scalar
    result: Scalar
    sign: int = 1
    saturates: bool = False

    def __post_init__(self) -> None:
        lhs, rhs, result = (each.dtype.name for each in (self.lhs, self.rhs, self.result))
        eights, columns = ("float8_e4m3fn", "float8_e5m2"), self.columns
        if self.lhs.is_float:
            accumulator = ("float32", "float16") if lhs in ("float16", *eights) else ("float32",)
            is_pair = (lhs in eights and rhs in eights) or lhs == rhs in (
                "float16",
                "bfloat16",
                "float32",
            )
        else:
            accumulator, is_pair = (
                ("int32",),
                not self.rhs.is_float and self.lhs.bits == self.rhs.bits == 8,
            )
        step = 8 if self.lhs.is_float or columns <= 24 else 16
        if not (is_pair and result in accumulator and 0 < columns <= 256 and columns % step == 0):
            raise Unsupported(
                f"PTX has no wgmma with N = {columns} from {lhs} and {rhs} to {result}"
            )

    def run(
        self, threads: Threads, a: SharedMatrix | Array, b: SharedMatrix, total: Array | None
    ) -> Array:
        """The active subgroups must be a strand of their own."""
        require_lanes(threads, WARP)
        threads.count_matrix_instruction()
        who = threads.strand[..., 0].nonzero()
        time = threads.shared(Warpgroups).issue(threads)
        if isinstance(a, SharedMatrix):
            left = self._read(threads, a, self.lhs, time, is_lhs=True)
        else:
            left = np.empty((len(who[0]), 16, K_BYTES * 8 // self.lhs.bits))
            places = fragment("A", *left.shape[1:], self.lhs.bits)
            left.reshape(len(left), -1)[:, places] = widened(_of_subgroups(threads, a)).swapaxes(
                0, 1
            )
        product = (
            self.sign * left @ self._read(threads, b, self.rhs, time, is_lhs=False).swapaxes(1, 2)
        )
        # The lanes hold the accumulator as they do that of mma.sync, eight columns at a time.
        accumulator = product.reshape(-1, 2, 8, self.columns // 8, 4, 2).transpose(3, 1, 5, 0, 2, 4)
        accumulator = accumulator.reshape(self.columns // 2, -1, WARP)
        if total is not None:
            accumulator += _of_subgroups(threads, total)
        if not self.result.is_float:
            accumulator = (
                accumulator.clip(-(2**31), 2**31 - 1) if self.saturates else accumulator
            ).astype(np.int64)
        result = np.zeros((self.columns // 2, *threads.shape), self.result.dtype)
        result[:, *who] = self.result.convert(accumulator)
        threads.shared(Accumulators).hold(threads, result)
        return result

    def _read(
        self, threads: Threads, matrix: SharedMatrix, scalar: Scalar, time: int, is_lhs: bool
    ) -> Array:
        """For each subgroup, its rows along M or N, by K."""
        layout, (workgroups, subgroups) = matrix.layout, threads.strand[..., 0].nonzero()
        if layout.is_transposed and scalar.bits != 16:
            raise Unsupported("PTX transposes only the operands of 16 bits")
        buffer, start, _ = dereference(threads, matrix.start, CHUNK)
        if buffer.space is not Space.WORKGROUP:
            raise threads.fault("reads memory that is not workgroup memory")
        if (differs := threads.active(start != start[..., :1])).any():
            raise threads.fault("has a descriptor that differs between the lanes", differs)
        history, starts = buffer.chunks_history(threads), _of_subgroups(threads, start)[:, :1]
        offsets = chunk_offsets(layout, ROWS if is_lhs else self.columns)
        offsets = (
            offsets.reshape(WARPGROUP, -1)[subgroups % WARPGROUP] if is_lhs else offsets.ravel()
        )
        addresses = swizzled(starts + offsets, layout.swizzle)
        if (outside := (addresses < 0) | (addresses + CHUNK > buffer.size)).any():
            first = outside.any(axis=1).argmax()
            detail = f"byte {first_where(addresses, outside)} of a buffer of {buffer.size} bytes"
            raise threads.only(workgroups[first], subgroups[first], 0).out_of_bounds(
                detail, EVERYONE
            )
        chunks = (addresses + buffer.starts.take(workgroups)[:, None]) // CHUNK
        numbers = threads.numbers[workgroups, subgroups, 0].repeat(chunks.shape[1])
        history.read_async(threads, Access(chunks.ravel(), numbers, numbers), Agent.WGMMA, time)
        # Subgroups that read the same B convert it once.
        _, distinct, copies = np.unique(chunks[:, 0], return_index=True, return_inverse=True)
        if is_lhs:
            distinct = copies = np.arange(len(chunks))
        x = widened(buffer.chunks[chunks[distinct]].view(scalar.dtype))
        if layout.is_transposed:
            x = x.reshape(len(x), -1, 16, 8).swapaxes(2, 3)
        return x.reshape(len(x), -1, K_BYTES * 8 // scalar.bits)[copies]


def _of_subgroups(threads: Threads, x: Array) -> Array:
    """From the thread axes to one axis of the strand's subgroups and one of lanes."""
    return np.broadcast_to(x, (*x.shape[:-3], *threads.shape))[..., threads.strand[..., 0], :]


def widened(x: Array) -> Array:
    """An f64 holds any sum of products of 8-bit integers that an i32 does, too."""
    return (to_tf32(x) if x.dtype == np.float32 else x).astype(np.float64)


class Warpgroups:
    """The wgmmas of each subgroup. A warpgroup's are done together, so one lane may tell of it."""

    def __init__(self, threads: Threads):
        self.groups: dict[Subgroup, Groups] = defaultdict(Groups)
        self._is_fenced = np.zeros((*threads.shape[:2], 1), bool)

    def fence(self, threads: Threads) -> None:
        require_lanes(threads, WARP)
        self._is_fenced |= threads.mask.any(axis=-1, keepdims=True)

    def issue(self, threads: Threads) -> int:
        if (lacking := threads.active(threads.subgroup | WARPGROUP - 1 >= threads.shape[1])).any():
            raise threads.fault(f"needs a whole warpgroup of {WARPGROUP * WARP} threads", lacking)
        if (unfenced := threads.active(~self._is_fenced)).any():
            threads.tolerate(threads.fault("has no wgmma.fence before it", unfenced))
        threads.shared(Accumulators).issued += threads.strand
        time = threads.timeline.advance(threads.op)
        for actor, _ in actors(threads):
            self.groups[actor.subgroup].times.append(time)
        return time

    def commit(self, threads: Threads) -> None:
        require_lanes(threads, WARP)
        for actor, _ in actors(threads):
            self.groups[actor.subgroup].commit()

    def wait(self, threads: Threads, groups_left: int, result: Value = None) -> Value:
        require_lanes(threads, WARP)
        accumulators = threads.shared(Accumulators)
        counts = {
            a.subgroup: self.groups[a.subgroup].awaited(groups_left) for a, _ in actors(threads)
        }
        for subgroup, count in counts.items():
            accumulators.retired[subgroup] = max(accumulators.retired[subgroup].item(), count)
        accumulators.forget_retired()
        pending: Pending = [
            (each, _Issued(self, threads, each, count)) for each, count in counts.items() if count
        ]
        return wait_for(threads, pending, lambda _: result)


@dataclass
class _Issued:
    """That all of a subgroup's warpgroup have begun a number of wgmmas."""

    warpgroups: Warpgroups
    threads: Threads
    subgroup: Subgroup
    count: int

    def poll(self) -> Array | None:
        members = self._members()
        times = [self.warpgroups.groups[member].times for member in members]
        if min(map(len, times)) < self.count:
            return None
        column = self.threads.order.column(Agent.WGMMA, *members[0])
        return clock_of(column, max(each[self.count - 1] for each in times))

    def describe(self) -> str:
        absent = min(self._members(), key=lambda member: len(self.warpgroups.groups[member].times))
        return f"a wgmma that subgroup {absent.number} of the warpgroup has not begun"

    def _members(self) -> list[Subgroup]:
        workgroup, index = self.subgroup
        return [Subgroup(workgroup, index - index % WARPGROUP + n) for n in range(WARPGROUP)]
