"""One run of one function on given arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xgpu.simulator.arguments import bind, parameters_of, to_host
from xgpu.simulator.counters import Counters
from xgpu.simulator.errors import SimulationError
from xgpu.simulator.functions import Function, run_grid
from xgpu.simulator.machine import Machine, Prepared, Progress
from xgpu.simulator.memory import UNWRITTEN_BYTE
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.noise import Noise
from xgpu.simulator.stats import Stats
from xgpu.simulator.threads import Launch, Threads
from xgpu.simulator.values import Array, Value
from xgpu.xdsl_extras.refusals import Unsupported


@dataclass(frozen=True)
class Outcome:
    """What a function left behind."""

    arguments: list[Array]
    """Each argument after the run. Only those that are memrefs can have changed."""
    results: list[Array]
    globals: dict[str, Array] = field(default_factory=dict[str, Array])
    """The global memrefs that the run used, by name."""
    printed: str = ""
    steps: int = 0
    stats: Stats | None = None
    """What the hardware would do, if `run` was asked for it."""
    changed_globals: Sequence[str] = ()
    gaps: dict[int, Array] = field(default_factory=dict[int, Array])
    """For each argument whose layout leaves gaps, its buffer with the elements blanked out."""


@dataclass(frozen=True)
class Trial:
    """All that a run depends on but the program."""

    inputs: Sequence[Array]
    launch: Launch
    subgroup_size: int
    """Also that of the kernels which a host function launches."""
    slack: int = 0
    """The gap in elements that dynamic strides and offsets leave."""
    noise: Noise | None = None
    finds_global_races: bool = True
    unchecked: bool = False


def execute(
    function: Function,
    trial: Trial,
    max_steps: int,
    progress: Progress | None,
    stats: bool = False,
    prepared: Prepared | None = None,
) -> Outcome:
    counters = Counters() if stats else None
    machine = Machine(
        trial.subgroup_size, max_steps, progress, counters, trial.noise, trial.unchecked
    )
    machine.heap.finds_global_races = trial.finds_global_races
    if prepared is not None:
        machine.prepared = prepared
    try:
        with np.errstate(all="ignore"):
            return _execute(machine, function, trial)
    except Unsupported as reason:
        raise SimulationError.at(function.op, str(reason)) from None


def _execute(machine: Machine, function: Function, trial: Trial) -> Outcome:
    pairs = zip(parameters_of(function), trial.inputs, strict=True)
    bound = [bind(machine.heap, parameter, array, trial.slack) for parameter, array in pairs]
    values = [value for value, _ in bound]
    if trial.launch.grid != (1, 1, 1):
        # An argument in workgroup memory is one buffer for all, so its races mean nothing.
        for value in values:
            if isinstance(value, MemRef):
                value.buffer.history = None

    def body(threads: Threads) -> list[Array]:
        results = function.call(threads, values)
        threads.barrier()  # Reading a returned memref races with nothing.
        return [to_host(threads, result) for result in results]

    results = run_grid(machine, trial.launch, function.op, body)
    host = Threads(machine, Launch(), range(1), function.op)
    return Outcome(
        [np.array(x, order="C", copy=None if _is_whole_buffer(v, x) else True) for v, x in bound],
        list(results),
        {Function(op).path: to_host(host, memref) for op, memref in machine.globals.items()},
        "".join(machine.printed),
        machine.steps,
        machine.counters and Stats.of(machine.counters),
        [Function(op).path for op in machine.globals.changed()],
        {
            n: _gaps(v, x)
            for n, (v, x) in enumerate(bound)
            if isinstance(v, MemRef) and not _is_whole_buffer(v, x)
        },
    )


def _is_whole_buffer(value: Value, contents: Array) -> bool:
    return isinstance(value, MemRef) and value.buffer.size <= contents.nbytes


def _gaps(memref: MemRef, contents: Array) -> Array:
    """The outcome has a copy of the elements by now."""
    contents.view(f"u{contents.itemsize}")[...] = int.from_bytes(
        [UNWRITTEN_BYTE] * contents.itemsize
    )
    return memref.buffer.data[: memref.buffer.size].view(contents.dtype)
