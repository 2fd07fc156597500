"""Decides whether a mutant changes a result, with none of the inputs or tolerance of `check`.

It compares exactly, on many random inputs, sizes and launches on which the original runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX

from xgpu.simulator import Fault, Outcome
from xgpu.simulator.arguments import Parameter, parameters_of
from xgpu.simulator.execution import Trial, execute
from xgpu.simulator.functions import Function
from xgpu.simulator.launching import Sizes, choose_launch, needs_lanes, subgroup_size_of
from xgpu.simulator.machine import Prepared
from xgpu.simulator.scalars import scalar_of

TRIALS = 40
DRAWS = 400
MOST_STEPS = 4000
MOST_ELEMENTS = 2**17


@dataclass(frozen=True)
class Oracle:
    runs: list[tuple[Trial, Outcome]]

    @staticmethod
    def of(function: Function, rng: np.random.Generator) -> "Oracle":
        run = partial(execute, function, max_steps=MOST_STEPS, progress=None, prepared=Prepared())

        def runs() -> Iterator[tuple[Trial, Outcome]]:
            for _ in range(DRAWS if function.parameters else 1):
                try:
                    trial = _trial(function, rng)
                    yield trial, run(trial)
                except Fault:
                    continue

        return Oracle(list(islice(runs(), TRIALS)))

    def is_changed(self, mutant: Function) -> bool:
        run = partial(
            execute, mutant, max_steps=10 * MOST_STEPS, progress=None, prepared=Prepared()
        )
        try:
            return not all(_same(outcome, run(trial)) for trial, outcome in self.runs)
        except Fault:
            return True


def _same(a: Outcome, b: Outcome) -> bool:
    xs, ys = ([*o.arguments, *o.results] for o in (a, b))
    shared = a.globals.keys() & b.globals.keys()
    pairs = [*zip(xs, ys, strict=True), *((a.globals[n], b.globals[n]) for n in shared)]
    return a.printed == b.printed and all(
        x.shape == y.shape and ((x == y) | ((x != x) & (y != y))).all() for x, y in pairs
    )


def _trial(function: Function, rng: np.random.Generator) -> Trial:
    lanes = subgroup_size_of(function)
    grid = block = None
    if function.is_kernel or needs_lanes(function):
        grid = function.known_size("grid") or rng.choice([1, 1, 1, 2, 3], 3)
        block = function.known_size("block") or (
            rng.choice([4, 16, lanes, lanes, lanes, 2 * lanes, 3 * lanes]),
            *rng.choice([1, 1, 1, 2], 2),
        )
    launch = choose_launch(function, Sizes(grid, block), lanes)
    # With few distinct sizes, those that must be equal often are.
    sizes = rng.integers(1, 40, rng.integers(1, 4)) * rng.choice([1, 1, 4, 8])
    largest = int(rng.choice([1, 3, 8, 20, 70]))
    inputs = [_input(each, sizes, largest, rng) for each in parameters_of(function)]
    return Trial(inputs, launch, lanes, int(rng.choice([0, 5, 16])))


def _input(
    parameter: Parameter, sizes: np.ndarray, largest: int, rng: np.random.Generator
) -> np.ndarray:
    declared = (DYNAMIC_INDEX,) if parameter.shape is None else parameter.shape
    shape = [int(rng.choice(sizes)) if n == DYNAMIC_INDEX else n for n in declared]
    if (count := int(np.prod(shape, dtype=float))) > MOST_ELEMENTS:
        raise Fault()
    scalar, style = scalar_of(parameter.type), rng.random()
    if not scalar.is_float:
        bound = 2**62 if style < 0.1 else largest
        numbers = rng.integers(-bound * (style < 0.3), bound, count, endpoint=True)
    elif style < 0.25:
        numbers = rng.integers(-8, 9, count).astype(float)
    else:
        numbers = rng.normal(0, 10 ** rng.uniform(-1.5, 1.5), count)
        if style > 0.9 and count:
            numbers[rng.integers(count)] = rng.choice([np.nan, np.inf, -np.inf, 0])
    return scalar.convert(numbers).reshape(shape)
