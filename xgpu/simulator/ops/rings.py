"""The tile dialect's producers, consumers and rings of stages."""

from collections import Counter
from dataclasses import dataclass

from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.clocks import NOTHING
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model, step
from xgpu.simulator.scheduler import actors, run_side_by_side, wait_for
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.values import Array


@step("tile.specialize", lanes=ANY_SUBGROUP, waits=True)
def _specialize(threads: Threads) -> None:
    run_side_by_side(threads, threads.op.regions)


class _Ring:
    def __init__(self, stages: int):
        self._stages = stages
        self.signals = Counter[tuple[str, int, int]]()
        """How often each stage has been committed and released, in each workgroup."""

    def require_stage(self, threads: Threads, stage: Array) -> None:
        if (outside := threads.active((stage < 0) | (stage >= self._stages))).any():
            detail = f"stage {first_where(stage, outside)} of {self._stages}"
            raise threads.out_of_bounds(detail, outside)


@step("tile.ring")
def _ring(threads: Threads) -> _Ring:
    return _Ring(attribute(threads.op, "stages").value.data)


@step("tile.commit", "tile.release", lanes=ANY_SUBGROUP, waits=True)
def _signal(threads: Threads, ring: _Ring, stage: Array) -> None:
    ring.require_stage(threads, stage)
    name = threads.op.name
    ring.signals.update(
        {(name, actor.subgroup.workgroup, n) for actor, (n,) in actors(threads, stage)}
    )


@dataclass
class _Signal:
    ring: _Ring
    key: tuple[str, int, int]
    parity: int

    def poll(self) -> Array | None:
        return NOTHING if self.ring.signals[self.key] % 2 == self.parity else None

    def describe(self) -> str:
        name, _, stage = self.key
        return f"a '{name}' of stage {stage}, after {self.ring.signals[self.key]} of them"


@model("tile.acquire", "tile.await", lanes=ANY_SUBGROUP, waits=True)
def _wait(op: Operation) -> Step:
    """On lap n, a stage is free after n releases, and full after n + 1 commits."""
    signal, ahead = ("tile.release", 0) if op.name == "tile.acquire" else ("tile.commit", 1)

    def wait(threads: Threads, ring: _Ring, stage: Array, phase: Array) -> None:
        ring.require_stage(threads, stage)
        wait_for(
            threads,
            [
                (actor.subgroup, _Signal(ring, (signal, actor.subgroup.workgroup, n), lap ^ ahead))
                for actor, (n, lap) in actors(threads, stage, phase)
            ],
        )

    return wait
