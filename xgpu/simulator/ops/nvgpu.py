"""The nvgpu dialect, lane by lane.

The lane maps are written from the PTX ISA ("Matrix Fragments for mma.*" and "ldmatrix"), and not
taken from `xgpu.hardware`: otherwise a wrong table would pass its own simulation.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, integers, operand_groups, static_shape
from xgpu.simulator.memory import Buffer
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.fragments import WARP, gather_matrix, require_lanes, scatter_matrix
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.timeline import named_lanes
from xgpu.simulator.values import Array, Value, as_index, from_index, positions, with_shape
from xgpu.xdsl_extras.refusals import Unsupported

_SHAPES = {
    "float16": [(16, 8, 8), (16, 8, 16)],
    "bfloat16": [(16, 8, 8), (16, 8, 16)],
    "float8_e4m3fn": [(16, 8, 32)],
    "float8_e5m2": [(16, 8, 32)],
    "float32": [(16, 8, 4), (16, 8, 8)],
    "float64": [(8, 8, 4), (16, 8, 4), (16, 8, 8), (16, 8, 16)],
    "i8": [(8, 8, 16), (16, 8, 16), (16, 8, 32)],
    "i4": [(8, 8, 32), (16, 8, 32), (16, 8, 64)],
}


@cache
def fragment(operand: str, rows: int, columns: int, bits: int) -> Array:
    """For each element of a lane and each lane, its position in the row-major matrix.

    A is MxK, B is KxN and C is MxN. The four lanes of a group share a row of A or C, or a column
    of B. Each holds one register's worth of neighbours along it, or two elements of C.
    """
    element = np.arange(rows * columns // WARP)[:, None]
    group, in_group = np.divmod(np.arange(WARP), 4)
    run = 2 if operand == "C" else max(32 // bits, 1)
    register, in_run = np.divmod(element, run)
    along = in_group * run + in_run
    if operand == "B":
        return (register * 4 * run + along) * columns + group
    # Registers go down through the blocks of eight rows first, and then to the right.
    right, down = np.divmod(register, rows // 8)
    return (down * 8 + group) * columns + right * 4 * run + along


def to_tf32(x: Array) -> Array:
    """Drops the 13 lowest bits of an f32, which leaves the 10 that PTX promises."""
    return (x.view(np.uint32) & 0xFFFFE000).view(np.float32)


def mma_sync(
    shape: tuple[int, ...], lhs: Scalar, rhs: Scalar, result: Scalar, truncates: bool = True
) -> Step:
    """A step on each lane's elements of A, B and C, as flat vectors in register order."""
    m, n, k = shape
    kind = lhs.dtype.name if lhs.is_float else f"i{lhs.bits}"
    if shape not in _SHAPES.get(kind, ()):
        raise Unsupported(f"PTX has no mma.sync of shape m{m}n{n}k{k} for {kind}")
    a_places, b_places = fragment("A", m, k, lhs.bits), fragment("B", k, n, rhs.bits)
    c_places = fragment("C", m, n, result.bits)

    def multiply(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        require_lanes(threads, WARP)
        threads.count_matrix_instruction()
        if kind == "float32" and truncates:
            a, b = to_tf32(a), to_tf32(b)
        product = gather_matrix(lhs.widened(a), a_places, m) @ gather_matrix(
            rhs.widened(b), b_places, k
        )
        return result.convert(scatter_matrix(product, c_places) + result.widened(c))

    return multiply


@model("nvgpu.mma.sync", lanes=WARP, rounds=True)
def _mma_sync(op: Operation) -> Step:
    lhs, rhs, result = map(scalar_of, op.operands)
    truncates = attribute(op, "tf32Enabled") is not None
    multiply = mma_sync(integers(attribute(op, "mmaShape")), lhs, rhs, result, truncates)
    shape = static_shape(op.results[0])
    return lambda threads, *operands: with_shape(
        multiply(threads, *(with_shape(x, [-1]) for x in operands)), shape
    )


def _require_aligned(threads: Threads, bits: Array, alignment: int, where: Array | None) -> None:
    if (misaligned := threads.active(bits % (8 * alignment) != 0)).any() and (
        where is None or (misaligned := misaligned & where).any()
    ):
        byte = first_where(bits, misaligned) / 8
        message = f"is misaligned: byte {byte:g} is not a multiple of {alignment}"
        raise threads.fault(message, misaligned)


def load_matrices(
    threads: Threads, buffer: Buffer, scalar: Scalar, starts: Array, count: int, transpose: bool
) -> Array:
    """ldmatrix: lane 8i + r points at row r of matrix i, 16 bytes that go to lanes 4r to 4r + 3.

    `starts` counts elements. The result has the shape (count, elements in a register).
    """
    if buffer.space is not Space.WORKGROUP:
        raise threads.fault("reads memory that is not workgroup memory")
    run = 32 // scalar.bits
    offsets = _row_offsets(starts, count, run)
    rows = buffer.load(threads, scalar.dtype, offsets, lanes=_receivers(count, run, transpose))
    batch = rows.shape[2:4]
    if transpose:
        rows = rows.reshape(count, 8, 8, *batch).swapaxes(1, 2)
    return np.moveaxis(rows.reshape(count, WARP, run, *batch), 1, -1)


def store_matrices(
    threads: Threads, buffer: Buffer, starts: Array, tiles: Array, transpose: bool
) -> None:
    """stmatrix, the reverse of `load_matrices`."""
    if buffer.space is not Space.WORKGROUP:
        raise threads.fault("writes memory that is not workgroup memory")
    count, run, *batch, _ = tiles.shape
    rows = np.moveaxis(np.broadcast_to(tiles, (count, run, *batch, WARP)), -1, 1)
    if transpose:
        rows = rows.reshape(count, 8, 8, *batch).swapaxes(1, 2)
    rows, lanes = rows.reshape(8 * count, 4 * run, *batch, 1), _receivers(count, run, transpose)
    buffer.store(threads, _row_offsets(starts, count, run), rows, lanes=lanes)


def _row_offsets(starts: Array, count: int, run: int) -> Array:
    starts = np.broadcast_to(starts, (*starts.shape[:2], WARP))[..., : 8 * count]
    return starts.transpose(2, 0, 1)[:, None, :, :, None] + positions(4 * run, 0, 1)


@cache
def _receivers(count: int, run: int, transpose: bool) -> Array:
    """The lane that gets each element of each row."""
    row, column = positions(8 * count, 0, 2) % 8, positions(4 * run, 1, 2)
    return named_lanes(4 * column + row // run if transpose else 4 * row + column // run)


def _require_contiguous(threads: Threads, memref: MemRef) -> None:
    if memref.strides and threads.active(from_index(memref.strides[-1]) != 1).any():
        raise threads.fault("accesses a memref whose last dimension is not contiguous")


@model("nvgpu.ldmatrix", lanes=WARP)
def _ldmatrix(op: Operation) -> Step:
    scalar, count = scalar_of(op.results[0]), attribute(op, "numTiles").value.data
    transpose = bool(attribute(op, "transpose").value.data)
    if count not in (1, 2, 4):
        raise Unsupported(f"PTX has no ldmatrix of {count} tiles")
    if scalar_of(op.operands[0]).bits != scalar.bits:
        raise Unsupported("the simulator needs the memref's and the result's elements to be alike")

    def ldmatrix(threads: Threads, memref: MemRef, *indices: Array) -> Array:
        require_lanes(threads, WARP)
        _require_contiguous(threads, memref)
        row, supplies_row = [128 // scalar.bits], threads.lane < 8 * count
        starts = memref.address(threads, [as_index(i) for i in indices], row, supplies_row)
        return load_matrices(threads, memref.buffer, scalar, starts, count, transpose)

    return ldmatrix


@model("hopper.stmatrix", lanes=WARP)
def _stmatrix(op: Operation) -> Step:
    bits, transpose = scalar_of(op.operands[0]).bits, attribute(op, "transpose") is not None

    def stmatrix(threads: Threads, tiles: Array, memref: MemRef, *indices: Array) -> None:
        require_lanes(threads, WARP)
        _require_contiguous(threads, memref)
        supplies_row = threads.lane < 8 * len(tiles)
        starts = memref.address(
            threads, [as_index(i) for i in indices], [128 // bits], supplies_row
        )
        _require_aligned(threads, starts * bits, 16, supplies_row)
        store_matrices(threads, memref.buffer, starts, tiles, transpose)

    return stmatrix


@step("nvvm.bar.warp.sync", lanes=WARP)
def _sync_warp(threads: Threads, members: Array) -> None:
    if (members != -1).any():
        raise Unsupported("the simulator models 'nvvm.bar.warp.sync' only for a whole warp")
    threads.sync_subgroups()


@model("nvvm.vote.sync", lanes=WARP)
def _vote(op: Operation) -> Step:
    combine = np.all if attribute(op, "kind").data == "all" else np.any

    def vote(threads: Threads, members: Array, holds: Array) -> Array:
        if (members != -1).any():
            raise Unsupported("the simulator models 'nvvm.vote.sync' only for a whole warp")
        require_lanes(threads, WARP)
        return combine(holds, axis=-1, keepdims=True)

    return vote


@dataclass
class _Copy:
    buffer: Buffer
    offsets: Array
    values: Array
    pending: Array
    """The threads that have not yet waited for it."""
    group: Array


@dataclass
class AsyncCopies:
    """cp.async: each thread's copies land when it waits for the group they were committed in."""

    committed: Array = field(default_factory=lambda: from_index(0))
    copies: list[_Copy] = field(default_factory=list[_Copy])

    @staticmethod
    def of(threads: Threads) -> "AsyncCopies":
        return threads.state.setdefault(AsyncCopies, AsyncCopies())

    def start(self, threads: Threads, buffer: Buffer, offsets: Array, values: Array) -> None:
        if buffer.space is not Space.WORKGROUP:
            raise threads.fault("writes memory that is not workgroup memory")
        cells = buffer.locate(threads, "writes", values.itemsize, offsets, threads.mask)
        threads.count_access(buffer.space, offsets, values.itemsize, threads.mask, is_read=False)
        if buffer.history is not None:
            buffer.history.start_copy(threads, values.itemsize, cells, threads.mask)
        self.copies.append(_Copy(buffer, offsets, values, threads.mask, self.committed))

    def commit(self, threads: Threads) -> None:
        self.committed = self.committed + threads.mask

    def wait(self, threads: Threads, groups_left: int) -> None:
        for copy in self.copies:
            landing = threads.active(copy.pending & (copy.group < self.committed - groups_left))
            if not landing.any():
                continue
            buffer, itemsize = copy.buffer, copy.values.itemsize
            if buffer.history is not None:
                cells = buffer.locate(threads, "writes", itemsize, copy.offsets, landing)
                buffer.history.end_copy(threads, itemsize, cells, landing)
            buffer.write(threads, copy.offsets, copy.values, landing)
            copy.pending = copy.pending & ~landing
        self.copies = [copy for copy in self.copies if copy.pending.any()]


@model("nvgpu.device_async_copy", lanes=WARP)
def _async_copy(op: Operation) -> Step:
    _, target_indices, source_group, source_indices, limit = operand_groups(op)
    count, bits = attribute(op, "dstElements").value.data, scalar_of(op.operands[0]).bits
    steps = positions(count, 0, 1)

    def start(threads: Threads, *operands: Value) -> None:
        target, source = operands[0], operands[source_group.start]
        *leading, last = [as_index(index) for index in operands[source_indices]]
        # Elements past srcElements are not read, and are filled with zeros.
        read = steps < next(iter(operands[limit]), count)
        sources = source.address(threads, [*leading, last + steps], where=read)
        first = target.address(threads, [as_index(i) for i in operands[target_indices]], [count])
        for memref, offset, where in ((source, sources[0], read[0]), (target, first, None)):
            _require_contiguous(threads, memref)
            _require_aligned(threads, offset * bits, count * bits // 8, where)
        values = np.where(read, source.load(threads, sources, read), np.zeros((), source.dtype))
        AsyncCopies.of(threads).start(threads, target.buffer, first + steps, values)

    return start


@step("nvgpu.device_async_create_group", lanes=WARP)
def _create_group(threads: Threads, *_: None) -> None:
    AsyncCopies.of(threads).commit(threads)


@model("nvgpu.device_async_wait", lanes=WARP)
def _wait(op: Operation) -> Step:
    attr = attribute(op, "numGroups")
    groups_left = 0 if attr is None else attr.value.data
    return lambda threads, _: AsyncCopies.of(threads).wait(threads, groups_left)
