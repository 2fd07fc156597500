"""Shuffles and reductions across the threads of a subgroup or workgroup."""

from collections.abc import Callable
from math import prod

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.ops.reductions import Combiner
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.scheduler import require_whole_workgroups
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array, shape_of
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
