"""Exchanges and reductions across the threads of a subgroup or workgroup."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from xdsl.ir import Operation

from xgpu.dialects.gpu import WarpExecuteOnLane0Op
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.ops.reductions import Combiner
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model, step
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.scheduler import require_whole_workgroups
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, Value, concatenated, narrowed, shape_of
from xgpu.xdsl_extras.constants import integer_constant

_SOURCE_LANE: dict[str, Callable[[Array, Array], Array]] = {
    "xor": np.bitwise_xor,
    "up": np.subtract,
    "down": np.add,
    "idx": lambda lane, offset: offset + 0 * lane,
}


def from_lanes(x: Array, source: Array) -> Array:
    """What each lane gets by reading x in the source lane."""
    if x.shape[-1] == 1:
        return x
    return np.take_along_axis(*np.broadcast_arrays(x, source), axis=-1)


def _lanes_for(width: int | None) -> int:
    return 64 if width is not None and width > 32 else ANY_SUBGROUP


@model("gpu.shuffle", lanes=lambda op: _lanes_for(integer_constant(op.operands[2])))
def _shuffle(op: Operation) -> Step:
    source_lane = _SOURCE_LANE[attribute(op, "mode").data.value]

    def shuffle(threads: Threads, x: Array, offset: Array, width: Array) -> tuple[Array, Array]:
        lane = threads.lane
        if (too_wide := threads.active(width > lane.size)).any():
            asked = first_where(width, too_wide)
            raise threads.fault(f"has the width {asked}, but a subgroup has {lane.size} lanes")
        threads.converge((lane < width) & threads.existing)
        source = source_lane(lane, offset)
        valid = (lane < width) & (source >= 0) & (source < width)
        # The value is unspecified where the flag is false. Hardware returns the lane's own.
        return from_lanes(x, np.where(valid, source, lane)), valid

    return shuffle


@model("gpu.rotate", lanes=lambda op: _lanes_for(attribute(op, "width").value.data))
def _rotate(op: Operation) -> Step:
    offset, width = (attribute(op, name).value.data for name in ("offset", "width"))

    def rotate(threads: Threads, x: Array) -> tuple[Array, Array]:
        _require_width(threads, width)
        threads.converge((valid := threads.lane < width) & threads.existing)
        return from_lanes(x, np.where(valid, (threads.lane + offset) % width, threads.lane)), valid

    return rotate


def _require_width(threads: Threads, width: int) -> None:
    if width > threads.lane.size:
        raise threads.fault(f"has the width {width}, but a subgroup has {threads.lane.size} lanes")


def first_active_lane(threads: Threads) -> Array:
    return threads.mask.argmax(axis=-1, keepdims=True)


@step("gpu.subgroup_broadcast", "rocdl.readlane", "rocdl.readfirstlane", lanes=ANY_SUBGROUP)
def _broadcast(threads: Threads, x: Array, lane: Array | None = None) -> Array:
    source = first_active_lane(threads)
    if lane is not None:
        source = from_lanes(lane, source)
        if (differing := threads.active(lane != source)).any():
            raise threads.fault("names a lane that is not the same in all lanes", differing)
        is_active = (threads.mask & (threads.lane == source)).any(axis=-1, keepdims=True)
        if (absent := threads.active(~is_active)).any():
            message = f"reads lane {first_where(source, absent)}, which is not active"
            raise threads.fault(message, absent)
    return narrowed(from_lanes(x, source % threads.lane.size))


@model("gpu.warp_execute_on_lane_0", lanes=lambda op: _lanes_for(op.warp_size.value.data))
def _execute_on_first_lane(op: WarpExecuteOnLane0Op) -> Step:
    """Lane `laneid` has the part with that number, in row-major order."""
    width, region = op.warp_size.value.data, op.body

    def gathered(part: Array, shape: Sequence[int], first: Array, lanes: int) -> Array:
        if shape_of(part) == shape:
            return part
        parts = [from_lanes(part, (first + member) % lanes) for member in range(width)]
        grid = [whole // own for whole, own in zip(shape, shape_of(part), strict=True)]
        for axis in reversed(range(len(grid))):
            rows = range(0, len(parts), grid[axis])
            parts = [concatenated(parts[row : row + grid[axis]], axis) for row in rows]
        return parts[0]

    def own_part(whole: Array, shape: Sequence[int], member: Array) -> Array:
        if shape_of(whole) == shape:
            return whole
        parts = [whole]
        for axis, own in enumerate(shape):
            parts = [x for each in parts for x in np.split(each, each.shape[axis] // own, axis)]
        return np.select([member == number for number in range(width)], parts, parts[0])

    def execute(threads: Threads, member: Array, *parts: Array) -> Value:
        _require_width(threads, width)
        lanes, first = threads.lane.size, threads.lane - member
        threads.sync_subgroups()
        if (mask := threads.branch(member == 0)) is None:
            raise threads.fault("has no lane with the id 0")
        shapes = map(static_shape, region.block.args)
        wholes = [gathered(x, to, first, lanes) for x, to in zip(parts, shapes, strict=True)]
        yielded = threads.run(region, wholes, mask)
        threads.sync_subgroups()
        results = [
            own_part(from_lanes(whole, first % lanes), static_shape(result), member)
            for whole, result in zip(yielded, op.results, strict=True)
        ]
        return as_results(op, results)

    return execute


def _cluster(op: Operation) -> tuple[int | None, int]:
    size, stride = attribute(op, "cluster_size"), attribute(op, "cluster_stride")
    return None if size is None else size.value.data, 1 if stride is None else stride.value.data


@model(
    "gpu.subgroup_reduce",
    lanes=lambda op: _lanes_for((_cluster(op)[0] or 1) * _cluster(op)[1]),
    rounds=True,
)
def _subgroup_reduce(op: Operation) -> Step:
    combiner = Combiner(str(attribute(op, "op").data), scalar_of(op.results[0]))
    size, stride = _cluster(op)

    def reduce(threads: Threads, x: Array) -> Array:
        lanes = threads.launch.subgroup_size
        if (size or 1) * stride > lanes:
            raise threads.fault(f"has clusters that do not fit in a subgroup of {lanes} lanes")
        if attribute(op, "uniform") is not None:
            threads.converge(threads.existing)
        x, mask, _ = np.broadcast_arrays(x, threads.mask, threads.lane)
        clustered = (*x.shape[:-1], -1, size or lanes, stride)
        x, mask = x.reshape(clustered), mask.reshape(clustered)
        total = combiner.reduce(np.where(mask, x, combiner.identity().ravel()), [-2])
        if size is None:
            return total[..., 0, 0]
        return np.broadcast_to(total, x.shape).reshape(*x.shape[:-3], lanes)

    return reduce


@model("gpu.all_reduce", lanes=ANY_SUBGROUP, rounds=True)
def _all_reduce(op: Operation) -> Step:
    kind = attribute(op, "op")
    combiner = None if kind is None else Combiner(str(kind.data), scalar_of(op.results[0]))

    def reduce(threads: Threads, x: Array) -> Array:
        require_whole_workgroups(threads)
        if attribute(op, "uniform") is not None:
            threads.require_workgroups()
        x, mask, _ = np.broadcast_arrays(x, threads.mask, threads.thread)
        if combiner is not None:
            return combiner.reduce(x, [-2, -1], mask)
        return _fold(threads, op, x, mask)

    return reduce


def _fold(threads: Threads, op: Operation, x: Array, mask: Array) -> Array:
    """Reduces the active threads' values, in order, with the op's body."""
    flat = (*shape_of(x), x.shape[-3], 1, prod(x.shape[-2:]))
    x, mask = x.reshape(flat), mask.reshape(flat)
    total, started = x[..., :1], mask[..., :1]
    for thread in range(1, flat[-1]):
        value, present = x[..., thread, None], mask[..., thread, None]
        combined = total
        if (both := started & present).any():
            (combined,) = threads.run(op.regions[0], (total, value), both)
        total = np.where(both, combined, np.where(started, total, value))
        started = started | present
    return total
