"""Bulk copies between a tensor and workgroup memory, from the PTX ISA's "cp.async.bulk.tensor".

A box lies in workgroup memory row by row, before the swizzle. Coordinates come innermost first.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.async_proxy import CHUNK
from xgpu.simulator.attributes import attribute, operand_groups
from xgpu.simulator.clocks import Agent, clock_of, joined
from xgpu.simulator.groups import Groups
from xgpu.simulator.memory import in_cluster
from xgpu.simulator.memrefs import MemRef, agreed_sizes
from xgpu.simulator.ops.fragments import WARP
from xgpu.simulator.ops.mbarriers import MBarriers, member, places
from xgpu.simulator.pointers import NULL, Pointer, dereference, pointer_to
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.scheduler import Actor, Lifetimes, actors
from xgpu.simulator.spaces import Space
from xgpu.simulator.tensor_maps import TensorMap, swizzled
from xgpu.simulator.threads import Threads
from xgpu.simulator.timeline import Access
from xgpu.simulator.values import EVERYONE, Array, Value, as_index, from_index
from xgpu.simulator.waits import Subgroup
from xgpu.xdsl_extras.refusals import Unsupported

_TILE_ALIGNMENT = 128
_NO_MULTICAST = from_index(-1)


def swizzle_of(descriptor_type: Any) -> int:
    """In bytes, for the type of a tensor map."""
    name = str(descriptor_type.swizzle.data)
    return 0 if name == "none" else int(name.removeprefix("swizzle_").removesuffix("b"))


@model("nvgpu.tma.create.descriptor")
def _create(op: Operation) -> Step:
    type_: Any = op.results[0].type
    if type_.interleave.data != "none":
        raise Unsupported("the simulator does not model interleaved tensor maps")

    def create(threads: Threads, tensor: MemRef, *box: Array) -> Pointer:
        numbers = agreed_sizes(threads, (tensor.offset, *tensor.strides))
        start, *strides = (number * tensor.dtype.itemsize for number in numbers)
        sides = agreed_sizes(threads, [as_index(side) for side in box])
        layout = start, tensor.dtype, tensor.shape(threads), strides, sides, swizzle_of(type_)
        try:
            return Pointer(TensorMap(tensor.buffer, *layout, type_.oob.data == "nan"), NULL.offset)
        except ValueError as problem:
            raise threads.fault(f"has {problem}") from None

    return create


@step("nvgpu.tma.prefetch.descriptor", "nvgpu.tma.fence.descriptor", "nvvm.prefetch", lanes=WARP)
def _prefetch(*_: Value) -> None:
    """There is no cache."""


class _Box:
    """The two ends of the copy that an op makes."""

    def __init__(
        self, threads: Threads, descriptor: Pointer, tile: Pointer, rank: int, where: Array | None
    ):
        self._threads = threads
        tensor_map, offset, _ = dereference(threads, descriptor, 1, where)
        if not isinstance(tensor_map, TensorMap) or threads.among_active(offset).any():
            raise threads.fault("has a pointer that is not to a tensor map")
        if rank != len(tensor_map.box):
            raise threads.fault(f"has {rank} coordinates for {len(tensor_map.box)} dimensions")
        self.map = tensor_map
        self.buffer, offset, _ = dereference(threads, tile, _TILE_ALIGNMENT, where)
        if self.buffer.space is not Space.WORKGROUP:
            raise threads.fault("has a tile that is not in workgroup memory")
        self.history = self.buffer.chunks_history(threads)
        owner, self.offset = in_cluster(threads, offset)
        self.owner = threads.workgroup - threads.workgroup.item(0) if owner is None else owner

    def in_tensor(self, actor: Actor, coordinates: Sequence[int]) -> tuple[Array, Array | None]:
        if (byte := coordinates[0] * self.map.dtype.itemsize) % CHUNK:
            message = f"is misaligned: the box starts at byte {byte} of a row, not a multiple of 16"
            raise actor.fault(self._threads, message)
        return self.map.elements(coordinates[::-1])

    def in_tile(self, actor: Actor, workgroup: int, offset: int) -> Access:
        buffer, end = self.buffer, offset + self.map.box_bytes
        chunks = swizzled(np.arange(offset, end, CHUNK), self.map.swizzle)
        if offset < 0 or chunks.max() + CHUNK > buffer.size:
            detail = f"bytes {offset} to {end - 1} of a buffer of {buffer.size} bytes"
            raise actor.alone(self._threads).out_of_bounds(detail, EVERYONE)
        number = np.full(len(chunks), self._threads.numbers[*actor.subgroup, actor.lane])
        return Access((chunks + buffer.starts.item(workgroup)) // CHUNK, number, number)


def _load(
    threads: Threads,
    tile: Pointer,
    descriptor: Pointer,
    coordinates: Sequence[Array],
    barrier: Pointer,
    multicast: Sequence[Array],
    where: Array | None = None,
) -> None:
    box, size = (
        _Box(threads, descriptor, tile, len(coordinates), where),
        prod(threads.launch.cluster),
    )
    ranks = multicast[0].astype(np.uint16) if multicast else _NO_MULTICAST
    barriers, lifetimes = threads.shared(MBarriers), threads.shared(Lifetimes)
    operands = ranks, box.owner, box.offset, *coordinates
    for actor, place, (mask, owner, offset, *corner) in places(
        threads, barrier, *operands, where=where
    ):
        if multicast and mask >> size:
            raise actor.fault(threads, f"has the mask {mask:#b} in a cluster of {size} workgroups")
        if not multicast and owner != place.workgroup:
            raise actor.fault(threads, "has its tile and its mbarrier in different workgroups")
        elements, inside = box.in_tensor(actor, corner)
        values = box.map.tensor.load(actor.alone(threads), box.map.dtype, elements, inside)
        values = values if inside is None else np.where(inside, values, box.map.fill)
        peers = (owner - owner % size + rank for rank in range(size) if mask >> rank & 1)
        # Each lane makes the copy, and so races with the others.
        for workgroup in (list(peers) if multicast else [owner]) * actor.lanes:
            target = barriers.at(threads, actor, place._replace(workgroup=workgroup))
            chunks, column = (
                box.in_tile(actor, workgroup, offset),
                barriers.column(threads, target.place),
            )
            box.history.copy_in(threads, chunks, column)
            box.buffer.chunks[chunks.cells] = values.ravel().view(box.buffer.chunks.dtype)
            lifetimes.must_outlive(threads, actor, workgroup, column, "copies into")
            if box.map.tensor in threads.timeline.histories:
                # The tensor is written too. Whoever waits for the copy knows that its read is over.
                own = threads.order.column(Agent.THREADS, *actor.subgroup)
                target.gathered = joined(target.gathered, clock_of(own, threads.timeline.now))
            target.complete_copy(threads, actor, box.map.box_bytes, column)


class _Stores(defaultdict[tuple[Subgroup, int], Groups]):
    """Each thread's own, by subgroup and lane."""

    def __init__(self, _: Threads):
        super().__init__(Groups)

    def of_active(self, threads: Threads) -> list[tuple[Subgroup, Groups]]:
        mask = np.broadcast_to(threads.mask, threads.shape)
        return [
            (subgroup, groups) for (subgroup, lane), groups in self.items() if mask[*subgroup, lane]
        ]


def _store(
    threads: Threads,
    descriptor: Pointer,
    tile: Pointer,
    coordinates: Sequence[Array],
    where: Array | None = None,
) -> None:
    box = _Box(threads, descriptor, tile, len(coordinates), where)
    # With the lane as an operand, lanes that make the same copy each get it in their own group.
    for actor, (offset, _, *corner) in actors(
        threads, box.offset, threads.lane, *coordinates, where=where
    ):
        if min(corner) < 0:
            raise actor.fault(
                threads, f"has the coordinates {tuple(corner)}; a store's are not negative"
            )
        elements, inside = box.in_tensor(actor, corner)
        workgroup, time = actor.subgroup.workgroup, threads.timeline.advance(threads.op)
        chunks = box.in_tile(actor, workgroup, offset)
        values = box.buffer.chunks[chunks.cells].view(box.map.dtype).reshape(elements.shape)
        if inside is not None:
            is_stored = inside.reshape(len(chunks.cells), -1).all(axis=1)
            chunks = Access(*(each[is_stored] for each in chunks))
        box.history.read_async(threads, chunks, Agent.STORES, time)
        threads.shared(_Stores)[actor.subgroup, actor.lane].times.append(time)
        column = threads.order.column(Agent.STORES, *actor.subgroup)
        threads.shared(Lifetimes).must_outlive(threads, actor, workgroup, column, "copies out of")
        box.map.tensor.store(actor.alone(threads), elements, values, inside)


@step("nvvm.cp.async.bulk.commit.group", lanes=WARP, waits=True)
def _commit(threads: Threads) -> None:
    for _, groups in threads.shared(_Stores).of_active(threads):
        groups.commit()


@model("nvvm.cp.async.bulk.wait_group", lanes=WARP, waits=True)
def _wait(op: Operation) -> Step:
    groups_left = attribute(op, "group").value.data

    def wait(threads: Threads) -> None:
        for subgroup, groups in threads.shared(_Stores).of_active(threads):
            if count := groups.awaited(groups_left):
                column = threads.order.column(Agent.STORES, *subgroup)
                threads.order.acquire(subgroup, clock_of(column, groups.times[count - 1]))

    return wait


@model("nvgpu.tma.async.load", lanes=WARP, waits=True)
def _nvgpu_load(op: Operation) -> Step:
    *_, coordinates, index, multicast, predicate = operand_groups(op)

    def load(threads: Threads, *operands: Value) -> None:
        tile, group, descriptor = operands[:3]
        barrier, rest = member(group, *operands[index]), (operands[multicast], *operands[predicate])
        _load(threads, pointer_to(tile), descriptor, operands[coordinates], barrier, *rest)

    return load


@model("nvgpu.tma.async.store", lanes=WARP, waits=True)
def _nvgpu_store(op: Operation) -> Step:
    *_, coordinates, predicate = operand_groups(op)
    return lambda threads, *operands: _store(
        threads, operands[1], pointer_to(operands[0]), operands[coordinates], *operands[predicate]
    )


def _require_tile_mode(op: Operation) -> None:
    if (mode := attribute(op, "mode")) is not None and mode.data != "tile":
        raise Unsupported(f"the simulator does not model the mode '{mode.data}'")


@model("nvvm.cp.async.bulk.tensor.shared.cluster.global", lanes=WARP, waits=True)
def _nvvm_load(op: Operation) -> Step:
    _require_tile_mode(op)
    _, _, coordinates, barrier, _, multicast, _, predicate = operand_groups(op)

    def load(threads: Threads, *operands: Value) -> None:
        rest = operands[barrier.start], operands[multicast], *operands[predicate]
        _load(threads, operands[0], operands[1], operands[coordinates], *rest)

    return load


@model("nvvm.cp.async.bulk.tensor.global.shared.cta", lanes=WARP, waits=True)
def _nvvm_store(op: Operation) -> Step:
    _require_tile_mode(op)
    _, _, coordinates, _, predicate = operand_groups(op)
    return lambda threads, *operands: _store(
        threads, operands[0], operands[1], operands[coordinates], *operands[predicate]
    )
