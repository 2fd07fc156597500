"""Decides whether rounding explains how two outcomes differ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from math import sqrt

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.arguments import Parameter
from xgpu.simulator.errors import Fault, Unsupported
from xgpu.simulator.execution import Outcome, Trial
from xgpu.simulator.functions import Function
from xgpu.simulator.noise import is_whole
from xgpu.simulator.pointers import member_types
from xgpu.simulator.registry import find_model
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.values import Array

_TF32_EPSILON = 2.0**-10

_FINEST_EPSILON = 2.0**-44
"""Narrower sums are exact before their one rounding, but an f64 sum rounds at every term."""


@dataclass(frozen=True)
class Mismatch:
    where: str
    detail: str
    index: tuple[int, ...] | None = None
    before: object = None
    after: object = None
    fault: Fault | None = None


def precision(before: Function, after: Function) -> float:
    """The coarsest rounding that the first program computes with, or tf32's if either does."""
    epsilon = 0.0
    for function in (before, after):
        for op in function.all_ops():
            if (model := find_model(op)) is None or not model.rounds or not op.results:
                continue
            try:
                if model.uses_tf32(op):
                    epsilon = max(epsilon, _TF32_EPSILON)
                result = scalar_of((member_types(type_ := op.results[0].type) or [type_])[0])
            except Unsupported:
                continue
            if function is before and result.is_float and not _narrows_an_output(op, before):
                epsilon = max(epsilon, result.epsilon, _FINEST_EPSILON)
    return epsilon


def _narrows_an_output(op: Operation, function: Function) -> bool:
    """Nothing is computed from such a value, so its rounding costs one last place at most."""

    def is_output(user: Operation) -> bool:
        if user.name in ("memref.store", "vector.store", "vector.transfer_write"):
            return user.operands[1] in function.parameters and user.operands[1].has_one_use()
        return user.name == "func.return" and user.parent_op() is function.op

    return op.name == "arith.truncf" and all(is_output(use.operation) for use in op.results[0].uses)


def _is_float(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def _bits(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _named_arrays(outcome: Outcome, parameters: Sequence[Parameter]) -> dict[str, Array]:
    return {
        **{str(p): outcome.arguments[p.position] for p in parameters if p.is_buffer},
        **{f"result {n}": result for n, result in enumerate(outcome.results)},
        **{f"global @{name}": contents for name, contents in outcome.globals.items()},
    }


@dataclass(frozen=True)
class Reference:
    """The first program's run on one trial."""

    parameters: Sequence[Parameter]
    trial: Trial
    outcome: Outcome
    rerun: Callable[[Trial], Outcome]

    def compare(self, other: Outcome, epsilon: float) -> Mismatch | None:
        actual = _named_arrays(other, self.parameters)
        with np.errstate(all="ignore"):
            for name, before in _named_arrays(self.outcome, self.parameters).items():
                if mismatch := self._compare(name, before, actual.get(name, before), epsilon):
                    return mismatch
        lines = zip_longest(self.outcome.printed.splitlines(), other.printed.splitlines())
        for number, (before, after) in enumerate(lines, 1):
            if before != after:
                detail = f"differs in line {number}: {before!r} before, {after!r} after"
                return Mismatch("the printed text", detail, (number,), before, after)
        return None

    def _compare(self, name: str, before: Array, after: Array, epsilon: float) -> Mismatch | None:
        if name.startswith("global") and before.size == after.size:
            # LLVM has no array of rank 0, and no unsigned type.
            after = after.reshape(before.shape).astype(before.dtype)
        if before.shape != after.shape:
            return Mismatch(name, f"has the shape {before.shape} before and {after.shape} after")
        if before.dtype == after.dtype and np.array_equal(_bits(before), _bits(after)):
            return None
        x, y = (each.astype(np.float64) if _is_float(each) else each for each in (before, after))
        wrong = np.asarray((x != y) & ((x == x) | (y == y)))
        if wrong.any() and epsilon:
            wrong = wrong & ~self._is_rounding(name, before, after, epsilon)
        if not wrong.any():
            return None
        index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        old, new = x[index].item(), y[index].item()
        detail = f"{old} before, {new} after"
        if index:
            detail = f"differs at {list(index)}: {detail} ({wrong.sum()} of {wrong.size} elements)"
        return Mismatch(name, detail if index else f"differs: {detail}", index, old, new)

    def _is_rounding(self, name: str, before: Array, after: Array, epsilon: float) -> Array:
        """It never is between small whole numbers that were made from small whole numbers."""
        # Errors grow with the square root of the longest sum, which no input is shorter than.
        longest = max([16, *(size for array in self.trial.inputs for size in array.shape)])
        relative = epsilon * sqrt(longest)
        x, y = before.astype(np.float64), after.astype(np.float64)
        error, excused = np.abs(x - y), np.zeros(x.shape, bool)
        if _is_float(before):
            held = ml_dtypes.finfo(before.dtype)
            last_place = float(held.eps) * np.fmax(np.abs(x), float(held.smallest_normal))
            excused = error <= np.fmax(relative * (np.abs(x) + _typical(x)), last_place)
            epsilon = max(epsilon, float(held.eps))
        suspect = x != y
        if self._has_whole_inputs and is_whole(x) and _is_small(x, epsilon):
            suspect = suspect & ((y != np.rint(y)) | self._comes_from_large_sums(name, x))
        if (suspect & ~excused).any():
            excused = excused | self._is_unstable(name, x, error, relative)
        return suspect & excused

    def has_large_values(self, epsilon: float) -> bool:
        """Whether a result is too large for whole numbers to be exact."""
        arrays = _named_arrays(self.outcome, self.parameters).values()
        return not all(_is_small(x, epsilon) for x in arrays if _is_float(x))

    @cached_property
    def _has_whole_inputs(self) -> bool:
        return all(is_whole(x) for x in self.trial.inputs if _is_float(x))

    def _comes_from_large_sums(self, name: str, x: Array) -> Array:
        trials = (replace(self.trial, noise_seed=seed) for seed in range(2))
        return self._movement(name, x, trials) > 0

    def _is_unstable(self, name: str, x: Array, error: Array, relative: float) -> Array:
        """Where the first program's own result moves as far when it rounds otherwise."""
        # Near a pole a large value keeps no correct digit, and may grow without bound.
        reach = np.where(np.abs(x) > _typical(x), np.fmin(error, np.abs(x)), error)
        movement = self._movement(name, x, self._nudged_trials(relative))
        return (movement >= reach / 2) | np.isinf(movement)

    def _movement(self, name: str, x: Array, trials: Iterable[Trial]) -> Array:
        """How far each element gets from x in the first program's other trials."""
        farthest = np.zeros(x.shape)
        for trial in trials:
            try:
                outcome = self.rerun(trial)
            except Fault:
                continue
            moved = _named_arrays(outcome, self.parameters).get(name, x).astype(np.float64)
            if moved.shape == x.shape:
                distance = np.abs(moved - x)
                # The median stands in for an element that the noise happened to spare.
                distance = np.fmax(distance, np.median(np.nan_to_num(distance, posinf=0)))
                distance = np.where(np.isfinite(moved) == np.isfinite(x), distance, np.inf)
                farthest = np.fmax(farthest, distance)
        return farthest

    def _nudged_trials(self, relative: float) -> Iterator[Trial]:
        rng = np.random.default_rng(0)
        for _ in range(2):
            noise = [rng.uniform(-relative, relative, x.shape) for x in self.trial.inputs]
            for sign in (1, -1):
                inputs = [
                    np.asarray(x.astype(np.float64) * (1 + sign * by)).astype(x.dtype)
                    if _is_float(x)
                    else x
                    for x, by in zip(self.trial.inputs, noise, strict=True)
                ]
                yield replace(self.trial, inputs=inputs, noise_seed=int(rng.integers(2**32)))


def _typical(x: Array) -> float:
    finite = x[np.isfinite(x)]
    return sqrt(np.mean(finite**2)) if finite.size else 0.0


def _is_small(x: Array, epsilon: float) -> bool:
    return not float(np.fmax.reduce(np.abs(x), axis=None, initial=0)) * epsilon >= 0.5
