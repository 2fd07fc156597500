"""The nvvm dialect, from the PTX ISA. `wmma` has a module of its own."""

from math import prod

import numpy as np
from xdsl.ir import Operation

from xgpu.dialects import nvvm
from xgpu.dialects.nvvm import MMAType, ShflKind
from xgpu.simulator.attributes import attribute, operand_groups
from xgpu.simulator.ops.collectives import from_lanes
from xgpu.simulator.ops.fragments import Registers, require_lanes, unpack
from xgpu.simulator.ops.gpu import register_reader
from xgpu.simulator.ops.nvgpu import WARP, AsyncCopies, load_matrices, mma_sync, store_matrices
from xgpu.simulator.pointers import Pointer, Target, dereference, words
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import Scalar, bitcast, integer, scalar_for, scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, Value, positions, uniform, with_shape

_WHOLE_WARP = uniform(-1, np.int32)

_REGISTERS = {
    "cluster.ctaid": "gpu.cluster_block_id",
    "cluster.nctaid": "gpu.cluster_dim_blocks",
    "clusterid": "gpu.cluster_id",
    "nclusterid": "gpu.cluster_dim",
    "ctaid": "gpu.block_id",
    "nctaid": "gpu.grid_dim",
    "ntid": "gpu.block_dim",
    "tid": "gpu.thread_id",
}

for _register, _id in _REGISTERS.items():
    for _dimension, _axis in enumerate("xyz"):
        model(f"nvvm.read.ptx.sreg.{_register}.{_axis}", lanes=WARP)(
            register_reader(_id, _dimension)
        )
model("nvvm.read.ptx.sreg.laneid", lanes=WARP)(register_reader("gpu.lane_id"))
model("nvvm.read.ptx.sreg.warpsize", lanes=WARP)(register_reader("gpu.subgroup_size"))


@step("nvvm.read.ptx.sreg.cluster.ctarank", lanes=WARP)
def _rank_in_cluster(threads: Threads) -> Array:
    return (threads.workgroup % prod(threads.launch.cluster)).astype(np.int32)


@step("nvvm.read.ptx.sreg.cluster.nctarank", lanes=WARP)
def _cluster_size(threads: Threads) -> Array:
    return uniform(prod(threads.launch.cluster), np.int32)


@step("nvvm.elect.sync", lanes=WARP)
def _elect(threads: Threads, members: Array = _WHOLE_WARP) -> Array:
    """PTX leaves the choice open. It is the lowest lane here."""
    require_lanes(threads, WARP, _has_bit(members, threads.lane) & threads.existing)
    return _has_bit(members & -members, threads.lane)


def _has_bit(mask: Array, lane: Array) -> Array:
    return (mask >> lane & 1).astype(bool)


@model("nvvm.shfl.sync", lanes=WARP)
def _shuffle(op: nvvm.ShflOp) -> Step:
    kind, with_flag = op.kind.data, op.return_value_and_is_valid is not None

    def shuffle(threads: Threads, members: Array, x: Array, b: Array, c: Array) -> Value:
        lane = threads.lane
        if (outside := threads.active(~_has_bit(members, lane))).any():
            message = "is run by a lane that is not in its member mask"
            threads.tolerate(threads.fault(message, outside))
            members = np.bitwise_or.reduce(threads.mask << lane, axis=-1, keepdims=True)
        named = np.bitwise_or.reduce(np.where(threads.mask, members, 0), axis=-1, keepdims=True)
        require_lanes(threads, WARP, _has_bit(named, lane) & threads.existing)
        source, valid = _shuffle_source(kind, lane, b & 31, c & 31, c >> 8 & 31)
        source = np.where(valid, source, lane)
        # What comes from a lane that takes no part is undefined.
        takes_part = _has_bit(members, source) & from_lanes(threads.mask, source)
        bits = np.where(takes_part, from_lanes(x.view(np.int32), source), np.int32(-1))
        return (bits.view(x.dtype), valid) if with_flag else bits.view(x.dtype)

    return shuffle


def _shuffle_source(
    kind: ShflKind, lane: Array, offset: Array, clamp: Array, segment: Array
) -> tuple[Array, Array]:
    first = lane & segment
    limit = first | clamp & ~segment
    match kind:
        case ShflKind.UP:
            return lane - offset, lane - offset >= limit
        case ShflKind.DOWN:
            source = lane + offset
        case ShflKind.BFLY:
            source = lane ^ offset
        case ShflKind.IDX:
            source = first | offset & ~segment
    return source, source <= limit


ELEMENTS = {
    MMAType.BF16: scalar_for("bf16"),
    MMAType.E4M3: scalar_for("f8E4M3FN"),
    MMAType.E5M2: scalar_for("f8E5M2"),
    MMAType.F16: scalar_for("f16"),
    MMAType.F32: scalar_for("f32"),
    MMAType.F64: scalar_for("f64"),
    MMAType.S4: integer(4),
    MMAType.S8: integer(8),
    MMAType.S32: integer(32),
    MMAType.TF32: scalar_for("f32"),
    MMAType.U4: integer(4, unsigned=True),
    MMAType.U8: integer(8, unsigned=True),
}


@model("nvvm.mma.sync", lanes=WARP, rounds=True)
def _mma_sync(op: nvvm.MmaOp) -> Step:
    lhs, rhs = ELEMENTS[op.multiplicand_a_ptx_type.data], ELEMENTS[op.multiplicand_b_ptx_type.data]
    result, registers, (a, b, c) = scalar_of(op.operand_c[0]), Registers(op), operand_groups(op)
    overflow = op.int_overflow_behavior
    saturates = overflow is not None and overflow.data is nvvm.MMAIntOverflow.SATFINITE
    multiply = mma_sync(op.mnk, lhs, rhs, integer(64) if saturates else result)

    def mma(threads: Threads, *operands: Array) -> Value:
        total = multiply(
            threads, unpack(operands[a], lhs), unpack(operands[b], rhs), unpack(operands[c], result)
        )
        if saturates:
            total = result.convert(total.clip(-(2**31), 2**31 - 1))
        return registers.pack(total, result)

    return mma


@model("nvvm.ldmatrix", lanes=WARP)
def _ldmatrix(op: nvvm.LdMatrixOp) -> Step:
    count, transpose = op.num.value.data, op.layout.data is nvvm.MMALayout.COL
    element, registers = integer(16 if transpose else 32), Registers(op)

    def ldmatrix(threads: Threads, pointer: Pointer) -> Value:
        require_lanes(threads, WARP)
        buffer, offset, _ = dereference(threads, pointer, 16, threads.lane < 8 * count)
        starts = offset // element.dtype.itemsize
        tiles = load_matrices(threads, buffer, element, starts, count, transpose)
        return registers.pack(tiles.reshape(-1, *tiles.shape[-3:]), element)

    return ldmatrix


@model("nvvm.stmatrix", lanes=WARP)
def _stmatrix(op: Operation) -> Step:
    transpose = attribute(op, "layout").data is nvvm.MMALayout.COL
    element = integer(16 if transpose else 32)

    def stmatrix(threads: Threads, pointer: Pointer, *registers: Array) -> None:
        require_lanes(threads, WARP)
        buffer, offset, _ = dereference(threads, pointer, 16, threads.lane < 8 * len(registers))
        tiles = with_shape(unpack(registers, element), [len(registers), -1])
        store_matrices(threads, buffer, offset // element.dtype.itemsize, tiles, transpose)

    return stmatrix


@model("nvvm.cp.async.shared.global", lanes=WARP)
def _async_copy(op: nvvm.CpAsyncOp) -> Step:
    size = op.size.value.data
    whole = uniform(size)

    def start(threads: Threads, to: Pointer, origin: Pointer, limit: Array = whole) -> None:
        target = dereference(threads, to, size)
        source = dereference(threads, origin, size, limit != 0)
        if source.buffer.space is not Space.GLOBAL:
            raise threads.fault("reads memory that is not global memory")
        word, offsets = words(target, size)
        values = bitcast(*_load_first_bytes(threads, source, limit, size), word)
        AsyncCopies.of(threads).start(threads, target.buffer, offsets, values)

    return start


def _load_first_bytes(
    threads: Threads, source: Target, limit: Array, size: int
) -> tuple[Array, Scalar]:
    """Words that are zero past the limit, and their type."""
    if (excess := threads.active((limit < 0) | (limit > size))).any():
        raise threads.fault(f"reads {first_where(limit, excess)} bytes to copy {size}", excess)
    bits = int(np.bitwise_or.reduce(limit, axis=None)) | source.word | size
    word, offsets = words(source._replace(word=bits & -bits), size)
    read = positions(len(offsets), 0, 1) * word.dtype.itemsize < limit
    return np.where(read, source.buffer.load(threads, word.dtype, offsets, read), 0), word


@step("nvvm.cp.async.commit.group", lanes=WARP)
def _commit(threads: Threads) -> None:
    AsyncCopies.of(threads).commit(threads)


@model("nvvm.cp.async.wait.group", lanes=WARP)
def _wait(op: Operation) -> Step:
    groups_left = attribute(op, "n").value.data
    return lambda threads: AsyncCopies.of(threads).wait(threads, groups_left)
