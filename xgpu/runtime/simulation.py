"""Runs a call on the simulator, at the lowest level of IR."""

from typing import Any

from xgpu.conversions.compilation import CompiledKernel
from xgpu.runtime.arguments import Call
from xgpu.simulator import Outcome, run


def simulate(kernel: CompiledKernel, call: Call, **options: Any) -> Outcome:
    """Updates the call's host arrays. `options` are those of the simulator's `run`."""
    inputs, lanes = list(call.host_values.values()), kernel.chip.subgroup_size
    outcome = run(kernel.module, inputs, entry=kernel.name, subgroup_size=lanes, **options)
    for parameter, after in zip(call.values, outcome.arguments, strict=True):
        if parameter.is_written:
            call.buffers[parameter].owner[...] = after
    return outcome
