"""Makes up seeded inputs, and searches for ones on which a function runs.

Whatever must be guessed is a *knob* with a list of settings, the most telling first and the
safest last: the launch, the extent of dynamic dimensions, and each integer argument.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count, cycle, product
from math import prod

import numpy as np

from xgpu.simulator.arguments import parameters_of
from xgpu.simulator.errors import Fault, OutOfBounds, SimulationError, StepLimit
from xgpu.simulator.execution import Outcome, Trial
from xgpu.simulator.functions import Function
from xgpu.simulator.implied_sizes import ImpliedSizes
from xgpu.simulator.limits import MAX_INPUT_BYTES, MAX_VALUE_ELEMENTS
from xgpu.simulator.makers import Flavour, Maker, steering_values, takes_only_scalars, thresholds
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Launch
from xgpu.simulator.values import Array

_Knobs = tuple[int, ...]
"""The position of each setting: the launch, the extent, the arguments, and the free sizes."""

_EXTENTS = {False: (64, 256, 1024, 16), True: (77, 64, 256, 1024, 16)}

_EIGHTHS = (0, -4, 4, -2, 2, -6, 6, -1, 1, -3, 3, -5, 5)
"""How far each free size is from the extent."""

_MOST_STATIC_EXTENTS = 8
_GROUPS = 6
_MOST_ATTEMPTS = 48
"""To improve inputs that run. Without a bound, many arguments would take quadratic time."""


class InputSearch:
    def __init__(
        self,
        function: Function,
        launches: Sequence[Launch],
        lanes: int,
        flavour: Flavour,
        seed: int,
    ):
        self.lanes, is_odd = lanes, flavour is Flavour.REAL
        self.slack = 3 if is_odd else 32
        planted = thresholds(function) if flavour is Flavour.THRESHOLDS else ()
        setting = flavour, seed % 2**64, takes_only_scalars(function), planted
        sizes, steering = ImpliedSizes(function.op), steering_values(function)
        self.makers = [
            Maker(
                parameter,
                sizes.shape_of(argument, parameter.shape),
                scalar_of(parameter.type),
                argument in steering,
                *setting,
            )
            for parameter, argument in zip(
                parameters_of(function), function.parameter_values, strict=True
            )
        ]
        self.free_sizes, self.divisors = sizes.free, sizes.divisors()
        self.directions = (0,) if flavour is Flavour.EDGES else (-1, 1, 0) if is_odd else (1, -1, 0)
        """The settings of a free size: away from the extent, the other way, or the extent."""
        shapes = [maker.shape for maker in self.makers]
        for maker, shape in zip(self.makers, shapes, strict=True):
            if _elements(shape, 4) > MAX_VALUE_ELEMENTS:
                limit = f"the limit of {MAX_VALUE_ELEMENTS} elements in an input that is made up"
                raise SimulationError.at(function.op, f"{maker.parameter} is past {limit}")
        made = sum(_elements(m.shape, 4) * m.scalar.dtype.itemsize for m in self.makers)
        if made > MAX_INPUT_BYTES:
            limit = f"the limit of {MAX_INPUT_BYTES >> 20} MiB of inputs that are made up"
            raise SimulationError.at(function.op, f"the arguments together are past {limit}")
        # A dynamic size may have to equal a static one.
        static = sorted({n for shape in shapes for n in shape if n > 0}, reverse=True)
        first = _EXTENTS[is_odd]
        if flavour is Flavour.RANDOM:
            rng = np.random.default_rng(seed % 2**64)
            first = (int(rng.integers(1, 9)), int(rng.integers(9, 48)), *first)[seed % 2 :]
            self.slack = int(rng.integers(9))
        extents = list(dict.fromkeys([*first, *static[:_MOST_STATIC_EXTENTS]]))
        dynamic = [shape for shape in shapes if min(shape, default=0) < 0]
        affordable = [n for n in extents if all(_elements(s, n) <= 2**22 for s in dynamic)]
        self.extents = (affordable or [4]) if dynamic else extents[:1]
        self.launches = launches
        self._avoided = set(static if is_odd else ())
        """A free size that equals a static one could be mistaken for it."""
        self._made: dict[int, tuple[object, Array]] = {}
        """The last input of each parameter, and what it was made from."""

    def first_that_runs(self, run: Callable[[Trial], Outcome]) -> tuple[Trial, Outcome]:
        """Raises the fault of the safest inputs if there are none."""
        faults: list[Fault] = []
        latest: dict[_Knobs, Outcome] = {}

        @cache
        def steps(knobs: _Knobs) -> int:
            """0 if it faults."""
            try:
                outcome = run(self._trial(knobs))
            except StepLimit:
                raise
            except Fault as fault:
                faults[:] = [fault.with_traceback(None)]
                return 0
            latest.clear()
            latest[knobs] = outcome
            return outcome.steps + 1

        if (start := next(filter(steps, self._starting_points(faults)), None)) is None:
            raise faults[-1]
        # An offset that is raised while a loop does not run may keep it from ever running.
        # So the knobs are raised in both orders, and the run that does more is kept.
        arguments = range(2, 2 + len(self.makers))
        best = max(
            (_raised(start, order, steps) for order in (arguments, arguments[::-1])), key=steps
        )
        best = _raised(best, range(arguments.stop, len(best)), steps)
        trial = self._trial(best)
        return trial, latest.get(best) or run(trial)

    def _starting_points(self, faults: Sequence[Fault]) -> Iterator[_Knobs]:
        """The best settings, and then the safe ones, for each launch and extent."""
        counts = [len(maker.settings) for maker in self.makers]
        safe = [sorted({max(n - 2, 0), n - 1}, reverse=True) for n in counts]
        best = (0,) * len(counts)
        mixes = [best, *(tuple(choices[end] for choices in safe) for end in (0, -1))]
        if sum(len(choices) > 1 for choices in safe) <= 4:
            mixes += product(*safe)
        same_sizes = (len(self.directions) - 1,) * self.free_sizes
        for position, launch in enumerate(self.launches):
            # Fewer threads would also hide a race or a divergent barrier.
            is_partial = prod(launch.block) < launch.subgroup_size
            if faults and is_partial and not isinstance(faults[-1], OutOfBounds):
                return
            for extent in range(len(self.extents)):
                yield (position, extent, *best, *(0,) * self.free_sizes)
                yield from ((position, extent, *settings, *same_sizes) for settings in mixes)

    def _trial(self, knobs: Sequence[int]) -> Trial:
        launch, extent = self.launches[knobs[0]], self.extents[knobs[1]]
        settings, directions = knobs[2 : 2 + len(self.makers)], knobs[2 + len(self.makers) :]
        eighth = max(extent // 8, 1)
        gaps = [n * eighth for n in _EIGHTHS if extent - n * eighth not in self._avoided] or [0]
        free = [
            max(extent + self.directions[n] * gap, 1) for n, gap in zip(directions, cycle(gaps))
        ]
        free = [size + -size % n for size, n in zip(free, self.divisors, strict=True)]
        for position, (maker, n) in enumerate(zip(self.makers, settings, strict=True)):
            shape = [free[~size] if size < 0 else size for size in maker.shape]
            recipe = maker.settings[n], shape, extent
            if position not in self._made or self._made[position][0] != recipe:
                self._made[position] = recipe, maker.make(*recipe)
        inputs = [array for _, array in self._made.values()]
        return Trial(inputs, launch, self.lanes, self.slack)


def _raised(knobs: _Knobs, order: Sequence[int], runs: Callable[[_Knobs], object]) -> _Knobs:
    """Turns knobs to their best settings that still run: many in groups, and then by halves."""
    order = [knob for knob in order if knobs[knob]]
    groups, attempts = [order[n::_GROUPS] for n in range(_GROUPS)], count()
    for group in groups:
        members = set(group)
        for setting in range(max((knobs[knob] for knob in group), default=0)):
            if next(attempts) == _MOST_ATTEMPTS:
                return knobs
            better = tuple(min(n, setting) if k in members else n for k, n in enumerate(knobs))
            if runs(better):
                knobs = better
                break
        if len(group) > 1:
            groups += group[: len(group) // 2], group[len(group) // 2 :]
    return knobs


def _elements(shape: Sequence[int], extent: int) -> int:
    return prod(extent if size < 0 else size for size in shape)
