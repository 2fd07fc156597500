"""Ids, barriers and waits."""

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.ops.barriers import workgroup_barrier
from xgpu.simulator.ops.gpu import register_reader
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model, step
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array

_REGISTERS = {
    "grid.dim": "gpu.grid_dim",
    "workgroup.dim": "gpu.block_dim",
    "workgroup.id": "gpu.block_id",
    "workitem.id": "gpu.thread_id",
}

for _register, _id in _REGISTERS.items():
    for _dimension, _axis in enumerate("xyz"):
        model(f"rocdl.{_register}.{_axis}", lanes=ANY_SUBGROUP)(register_reader(_id, _dimension))
model("rocdl.wavefrontsize", lanes=ANY_SUBGROUP)(register_reader("gpu.subgroup_size"))

step("rocdl.barrier", "amdgpu.lds_barrier", lanes=ANY_SUBGROUP)(workgroup_barrier)


@model("rocdl.mbcnt.lo", "rocdl.mbcnt.hi", lanes=ANY_SUBGROUP)
def _count_lanes_below(op: Operation) -> Step:
    first = 32 if op.name.endswith("hi") else 0

    def count(threads: Threads, mask: Array, addend: Array) -> Array:
        below = (1 << (threads.lane - first).clip(0, 32)) - 1
        return addend + np.bitwise_count(mask & below)

    return count


@step(
    *(
        "amdgpu.sched_barrier",
        "amdgpu.memory_counter_wait",
        "rocdl.sched.barrier",
        "rocdl.s.waitcnt",
    ),
    *(f"rocdl.s.wait.{counter}cnt" for counter in ("load", "store", "ds", "exp")),
)
def _wait(_: Threads) -> None:
    """Every access is complete at once."""
