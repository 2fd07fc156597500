"""Decides whether rounding explains how two outcomes differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import ml_dtypes
import numpy as np

from xgpu.simulator.arguments import Parameter
from xgpu.simulator.errors import Fault
from xgpu.simulator.execution import Outcome, Trial
from xgpu.simulator.noise import Noise
from xgpu.simulator.values import Array

_MOST_RUNS = 24
"""Each crosses a threshold that is within reach with a chance of nearly a half."""

_MARGIN = 2.5
"""How much farther than in any noisy run an element may move."""


@dataclass(frozen=True)
class Mismatch:
    where: str
    detail: str
    index: tuple[int, ...] | None = None
    before: object = None
    after: object = None


def _is_float(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def _bits(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _named_arrays(outcome: Outcome, parameters: Sequence[Parameter]) -> dict[str, Array]:
    return {
        **{str(p): outcome.arguments[p.position] for p in parameters if p.is_buffer},
        **{f"the padding of {parameters[n]}": gaps for n, gaps in outcome.gaps.items()},
        **{f"result {n}": result for n, result in enumerate(outcome.results)},
        **{f"global @{name}": contents for name, contents in outcome.globals.items()},
    }


@dataclass
class Reference:
    """The first program's run on one trial."""

    parameters: Sequence[Parameter]
    trial: Trial
    outcome: Outcome
    rerun: Callable[[Trial], Outcome]
    noise: Noise

    noisy_runs: int = 0
    _movement: dict[str, Array] = field(default_factory=dict[str, Array])
    """How far each element got in those runs. It stays empty if all arithmetic is exact."""

    @property
    def was_lenient(self) -> bool:
        """Whether an error of a few percent might pass for rounding, or be lost in an overflow."""
        arrays = _named_arrays(replace(self.outcome, gaps={}), self.parameters)
        with np.errstate(all="ignore"):
            return any(
                np.mean(~np.isfinite(x) | (64 * self._movement.get(name, 0) > np.abs(x))) > 0.25
                for name, x in arrays.items()
                if _is_float(x) and x.size
            )

    def compare(self, other: Outcome) -> Mismatch | None:
        actual = _named_arrays(other, self.parameters)
        with np.errstate(all="ignore"):
            for name, before in _named_arrays(self.outcome, self.parameters).items():
                if mismatch := self._compare(name, before, actual.get(name, before)):
                    return mismatch
        for name in self.outcome.changed_globals:
            if name not in other.globals:
                return Mismatch(f"global @{name}", "is changed only by the first program")
        lines = zip_longest(self.outcome.printed.splitlines(), other.printed.splitlines())
        for number, (before, after) in enumerate(lines, 1):
            if before != after:
                detail = f"differs in line {number}: {before!r} before, {after!r} after"
                return Mismatch("the printed text", detail, (number,), before, after)
        return None

    def _compare(self, name: str, before: Array, after: Array) -> Mismatch | None:
        if name.startswith("global") and before.size == after.size:
            # LLVM has no array of rank 0, and no unsigned type.
            after = after.reshape(before.shape).astype(before.dtype)
        if before.shape != after.shape:
            return Mismatch(name, f"has the shape {before.shape} before and {after.shape} after")
        if before.dtype == after.dtype and np.array_equal(_bits(before), _bits(after)):
            return None
        x, y = (each.astype(np.float64) if _is_float(each) else each for each in (before, after))
        wrong = np.asarray((x != y) & ((x == x) | (y == y)))
        if wrong.any():
            wrong = self._beyond_rounding(name, before, after, wrong)
        if not wrong.any():
            return None
        index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        old, new = x[index].item(), y[index].item()
        detail = f"{old} before, {new} after"
        if index:
            detail = f"differs at {list(index)}: {detail} ({wrong.sum()} of {wrong.size} elements)"
        return Mismatch(name, detail if index else f"differs: {detail}", index, old, new)

    def _beyond_rounding(self, name: str, before: Array, after: Array, wrong: Array) -> Array:
        """Those of the wrong elements that no noisy run of the first program moves as far."""
        x, y = before.astype(np.float64), after.astype(np.float64)
        size, error, last_place = np.abs(x), np.nan_to_num(np.abs(x - y), nan=np.inf), 0
        if _is_float(before):
            held = ml_dtypes.finfo(before.dtype)
            last_place = float(held.eps) * np.fmax(size, float(held.smallest_normal))
        # Near a pole a large value keeps no correct digit, and may grow without bound.
        finite = size[np.isfinite(size)]
        is_large = size > (np.median(finite) if finite.size else 0)
        reach = np.where(is_large & np.isfinite(size), np.fmin(error, size), error)
        if not self.noisy_runs:
            self._run_with_noise()
        while (movement := self._movement.get(name)) is not None:
            is_near = (reach <= _MARGIN * movement) & (movement > 0)
            wrong = wrong & ~(is_near | (np.isfinite(x) & (error <= last_place)))
            far = np.count_nonzero(wrong & (reach > 16 * movement))
            is_plain = self.noisy_runs >= 4 and far > max(64, wrong.size // 8)
            if is_plain or self.noisy_runs >= _MOST_RUNS or not wrong.any():
                break
            self._run_with_noise()
        return wrong

    def _run_with_noise(self) -> None:
        self.noisy_runs += 1
        try:
            outcome = self.rerun(replace(self.trial, noise=self.noise))
        except Fault:
            outcome = self.outcome
        if self.noise.is_silent:
            return
        arrays = _named_arrays(outcome, self.parameters)
        for name, before in _named_arrays(self.outcome, self.parameters).items():
            farthest = self._movement.setdefault(name, np.zeros((), np.float64))
            moved = arrays.get(name, before)
            if moved.shape == before.shape and not np.array_equal(_bits(moved), _bits(before)):
                x, y = before.astype(np.float64), moved.astype(np.float64)
                distance = np.where(np.isnan(x) == np.isnan(y), np.abs(x - y), np.inf)
                self._movement[name] = np.fmax(farthest, distance)
