"""Tensor memory and its products, from the PTX ISA's "TensorCore 5th Generation Instructions".

Loads, stores and products move their data at once. The clocks then judge what may come before
they are done. The fences around barriers are not checked.
"""

from typing import NamedTuple, cast

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.async_proxy import CHUNK
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.clocks import Agent, clock_of, joined
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memory import Buffer
from xgpu.simulator.ops.fragments import WARP, require_lanes
from xgpu.simulator.ops.mbarriers import MBarriers, places
from xgpu.simulator.ops.warpgroups import K_BYTES, MatrixLayout, chunk_offsets, widened
from xgpu.simulator.pointers import Pointer, in_workgroup_memory, storer
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scalars import Scalar, integer, scalar_for
from xgpu.simulator.scheduler import Actor, actors
from xgpu.simulator.tensor_maps import swizzled
from xgpu.simulator.threads import Threads
from xgpu.simulator.timeline import Access
from xgpu.simulator.values import EVERYONE, Array, Value
from xgpu.xdsl_extras.refusals import Unsupported

_LANES, _COLUMNS, _FEWEST_COLUMNS = 128, 512, 32
_UNFINISHED = np.iinfo(np.int32).max
_SWIZZLES = {0: 0, 2: 128, 4: 64, 6: 32}
_OPERANDS = {
    "f16": {0: scalar_for("f16"), 1: scalar_for("bf16")},
    "tf32": {2: scalar_for("f32")},
    "f8f6f4": {0: scalar_for("f8E4M3FN"), 1: scalar_for("f8E5M2")},
    "i8": {0: integer(8, unsigned=True), 1: integer(8)},
}


class _Memory:
    """That of one workgroup."""

    def __init__(self, threads: Threads):
        self.words = np.full(
            (_LANES, _COLUMNS), machine_of(threads).heap.fresh_byte * 0x01010101, "u4"
        )
        self.is_allocated = np.zeros(_COLUMNS, bool)
        self.multiplied_at = np.zeros((2, _COLUMNS), np.int32)
        """When a product last used each column, and the clocks' column for that product."""
        self.accessed_at = np.zeros((threads.shape[1], _COLUMNS), np.int32)
        """When each subgroup's last load or store ended."""
        self.unfinished: dict[tuple[int, str], list[slice]] = {}
        self.last_product: dict[tuple[int, int], int] = {}
        """By the subgroup and the lane that started it."""

    def columns(self, threads: Threads, actor: Actor, address: int, count: int) -> slice:
        first = address & 0xFFFF
        if self.is_allocated[first : first + count].sum() < count:
            what = f"columns {first} to {first + count - 1} of tensor memory"
            raise actor.fault(threads, f"uses {what}, which are not all allocated")
        return slice(first, first + count)

    def require_multiplied(self, threads: Threads, actor: Actor, columns: slice) -> None:
        times, agents = self.multiplied_at[:, columns]
        if (threads.order.known[actor.subgroup][agents] < times).any():
            message = "uses tensor memory before a wait for the commit of a product on it"
            threads.tolerate(actor.fault(threads, message))

    def require_accessed(self, threads: Threads, actor: Actor, columns: slice) -> None:
        (workgroup, _), times = actor.subgroup, self.accessed_at[:, columns].max(axis=1)
        agents = threads.order.column(Agent.THREADS, workgroup, np.arange(len(times)))
        known = threads.order.release(actor.subgroup, threads.timeline.now)[agents]
        if (early := known < times).any():
            other = f"a load or a store of subgroup {early.argmax()}"
            lack = "wait" if times[early.argmax()] == _UNFINISHED else "barrier"
            message = f"uses tensor memory in a race with {other}: no {lack} lies between them"
            threads.tolerate(actor.fault(threads, message))


def _memory_of(threads: Threads, actor: Actor) -> _Memory:
    if (key := (_Memory, actor.subgroup.workgroup)) not in threads.state:
        threads.state[key] = _Memory(threads)
    return threads.state[key]


def _whole_subgroups(threads: Threads, *operands: Array) -> list[tuple[Actor, tuple[int, ...]]]:
    require_lanes(threads, WARP)
    for actor, _ in (found := list(actors(threads, *operands))):
        if actor.lanes != WARP:
            raise actor.fault(threads, "has operands that differ between the lanes")
    return found


@step("nvvm.tcgen05.fence", "nvvm.tcgen05.relinquish_alloc_permit")
def _nothing(_: Threads) -> None:
    pass


@model("nvvm.tcgen05.alloc", lanes=WARP, waits=True)
def _allocate(op: Operation) -> Step:
    """It gives the last free columns, so that code which ignores their address goes wrong."""
    store = storer(op.operands[1].type, 4)

    def allocate(threads: Threads, slot: Pointer, size: Array) -> None:
        addresses = np.zeros((*threads.shape[:2], 1), np.int32)
        for actor, (count,) in _whole_subgroups(threads, size):
            if not _FEWEST_COLUMNS <= count <= _COLUMNS or count & count - 1:
                raise actor.fault(threads, f"asks for {count} columns: no power of two from 32 on")
            parts = _memory_of(threads, actor).is_allocated.reshape(-1, count)
            if not len(free := np.flatnonzero(~parts.any(axis=1))):
                raise actor.fault(threads, f"waits forever for {count} columns")
            parts[free[-1]], addresses[actor.subgroup] = True, free[-1] * count
        store(threads, addresses, slot)

    return allocate


@step("nvvm.tcgen05.dealloc", lanes=WARP, waits=True)
def _free(threads: Threads, at: Pointer, size: Array) -> None:
    for actor, (address, count) in _whole_subgroups(threads, at.offset, size):
        columns = (memory := _memory_of(threads, actor)).columns(threads, actor, address, count)
        memory.require_multiplied(threads, actor, columns)
        memory.require_accessed(threads, actor, columns)
        memory.is_allocated[columns] = False


def _places(shape: str, registers: int) -> tuple[Array, Array]:
    """The lane and the column of tensor memory for each register of each thread."""
    register, thread = np.indices((registers, WARP))
    match shape:
        case "shape_32x32b":
            return thread, register
        case "shape_16x128b":
            return thread // 4 + register % 2 * 8, register // 2 * 4 + thread % 4
        case _:
            column = register // 4 * 8 + thread % 4 * 2 + register % 2
            return thread // 4 + register // 2 % 2 * 8, column


@model("nvvm.tcgen05.ld", "nvvm.tcgen05.st", lanes=WARP, waits=True)
def _access(op: Operation) -> Step:
    (registers,), kind = (
        static_shape((op.results or op.operands)[-1]),
        "load" if op.results else "store",
    )
    rows, offsets = _places(str(attribute(op, "shape").data), registers)
    height, width = rows.max() + 1, offsets.max() + 1

    def access(threads: Threads, at: Pointer, *stored: Array) -> Array | None:
        shape = registers, *threads.shape
        values = np.broadcast_to(stored[0], shape) if stored else np.zeros(shape, np.int32)
        for actor, (address,) in _whole_subgroups(threads, at.offset):
            top, (_, subgroup), memory = address >> 16, actor.subgroup, _memory_of(threads, actor)
            if top // WARP != subgroup % 4 or top % height:
                raise actor.fault(threads, f"cannot reach tensor memory from lane {top}")
            columns = memory.columns(threads, actor, address, width)
            memory.require_multiplied(threads, actor, columns)
            cells = top + rows, columns.start + offsets
            if stored:
                memory.words[cells] = values[:, *actor.subgroup].view(np.uint32)
            else:
                values[:, *actor.subgroup] = memory.words[cells].view(np.int32)
            memory.accessed_at[subgroup, columns] = _UNFINISHED
            memory.unfinished.setdefault((subgroup, kind), []).append(columns)
        return None if stored else values

    return access


@step("nvvm.tcgen05.wait", lanes=WARP, waits=True)
def _wait(threads: Threads) -> None:
    now, kind = threads.timeline.advance(threads.op), str(attribute(threads.op, "kind").data)
    for actor, _ in _whole_subgroups(threads):
        memory, (_, subgroup) = _memory_of(threads, actor), actor.subgroup
        for columns in memory.unfinished.pop((subgroup, kind), ()):
            memory.accessed_at[subgroup, columns] = now


class _Form(NamedTuple):
    """The ISA's "Instruction descriptor", for dense products into f32 or s32."""

    m: int
    n: int
    lhs: Scalar
    rhs: Scalar
    sign: int
    transposes: tuple[bool, bool]

    @staticmethod
    def of(kind: str, bits: int) -> "_Form":
        def field(first: int, width: int = 1) -> int:
            return bits >> first & (1 << width) - 1

        m, n, types = 16 * field(24, 5), 8 * field(17, 6), _OPERANDS[kind]
        lhs, rhs = types.get(field(7, 3)), types.get(field(10, 3))
        has_shape = m in (64, 128) and 0 < n <= 256 and n % (m // 8) == 0
        if not (lhs and rhs and has_shape) or field(2, 4) != (8 if kind == "i8" else 4):
            raise Unsupported(f"the simulator has no tcgen05.mma with the descriptor {bits:#x}")
        sign, transposes = -1 if field(13) != field(14) else 1, (bool(field(15)), bool(field(16)))
        return _Form(m, n, lhs, rhs, sign, transposes)

    @property
    def lanes(self) -> Array:
        """Of each row. 64 rows take the first half of each quarter."""
        rows = np.arange(self.m)
        return rows if self.m == _LANES else rows // 16 * WARP + rows % 16


def _products_column(threads: Threads, actor: Actor) -> int:
    workgroup, subgroup = actor.subgroup
    return threads.order.column(Agent.WGMMA, workgroup, subgroup & ~3)


def _read(
    threads: Threads, actor: Actor, descriptor: int, rows: int, scalar: Scalar, is_transposed: bool
) -> Array:
    """The rows along M or N, by K, that the ISA's "Shared memory descriptor" points at."""
    swizzle = _SWIZZLES.get(descriptor >> 61 & 7)
    if swizzle is None or descriptor >> 46 & 0x7F != 1 or (is_transposed and scalar.bits != 16):
        raise Unsupported(f"the simulator does not model the descriptor {descriptor % 2**64:#x}")
    address, leading, stride = ((descriptor >> shift & 0x3FFF) * CHUNK for shift in (0, 16, 32))
    start = in_workgroup_memory(threads, np.full((1, 1, 1), address))
    buffer = cast(Buffer, start.buffer)
    offsets = chunk_offsets(MatrixLayout(leading, stride, swizzle, is_transposed), rows).ravel()
    addresses = swizzled(start.offset.item() + offsets, swizzle)
    if addresses.max() + CHUNK > buffer.size:
        detail = f"byte {addresses.max()} of a buffer of {buffer.size} bytes"
        raise actor.alone(threads).out_of_bounds(detail, EVERYONE)
    chunks = (addresses + buffer.starts.item(actor.subgroup.workgroup)) // CHUNK
    numbers = np.full(len(chunks), threads.numbers[*actor.subgroup, actor.lane])
    access, now = Access(chunks, numbers, numbers), threads.timeline.now
    buffer.chunks_history(threads).read_async(threads, access, Agent.WGMMA, now)
    x = widened(buffer.chunks[chunks].view(scalar.dtype))
    return (x.reshape(-1, 16, 8).swapaxes(1, 2) if is_transposed else x).reshape(rows, -1)


@model("nvvm.tcgen05.mma", lanes=WARP, waits=True)
def _mma(op: Operation) -> Step:
    kind = str(attribute(op, "kind").data)

    def multiply(threads: Threads, d: Pointer, a: Value, *others: Array) -> None:
        threads.count_matrix_instruction()
        is_resident = isinstance(a, Pointer)
        for actor, numbers in actors(threads, d.offset, a.offset if is_resident else a, *others):
            if actor.lanes > 1:
                raise actor.fault(threads, f"is run by {actor.lanes} lanes, and each would add")
            total, lhs, rhs, bits, adds = numbers
            now, memory = threads.timeline.advance(threads.op), _memory_of(threads, actor)
            form, agent = _Form.of(kind, bits), _products_column(threads, actor)
            used = [columns := memory.columns(threads, actor, total, form.n)]
            if total >> 16 or (is_resident and lhs >> 16):
                raise Unsupported("the simulator has only products that start at lane 0")
            if is_resident:
                used.append(memory.columns(threads, actor, lhs, K_BYTES // 4))
                left = widened(memory.words[form.lanes, used[1]].view(form.lhs.dtype))
            else:
                left = _read(threads, actor, lhs, form.m, form.lhs, form.transposes[0])
            accumulators = (
                form.sign
                * left
                @ _read(threads, actor, rhs, form.n, form.rhs, form.transposes[1]).T
            )
            for each in used:
                memory.require_accessed(threads, actor, each)
                memory.multiplied_at[:, each] = [[now], [agent]]
            words = memory.words.view(np.int32 if kind == "i8" else np.float32)
            accumulators = accumulators + words[form.lanes, columns] if adds else accumulators
            words[form.lanes, columns] = (
                accumulators.astype(np.int64) if kind == "i8" else accumulators
            )
            memory.last_product[actor.subgroup.number, actor.lane] = now

    return multiply


@step("nvvm.tcgen05.commit", lanes=WARP, waits=True)
def _commit(threads: Threads, at: Pointer) -> None:
    threads.timeline.advance(threads.op)
    for actor, place, _ in places(threads, at):
        barrier = threads.shared(MBarriers).at(threads, actor, place)
        time = _memory_of(threads, actor).last_product.get((actor.subgroup.number, actor.lane), 0)
        barrier.gathered = joined(
            barrier.gathered, clock_of(_products_column(threads, actor), time)
        )
        barrier.arrive(threads, actor, 1, 0)
