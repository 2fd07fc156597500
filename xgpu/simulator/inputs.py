"""Makes up seeded inputs, and searches for ones on which a function runs.

Whatever must be guessed is a *knob* with a list of settings, the most telling first and the
safest last: the launch, the extent of dynamic dimensions, and each integer argument.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from itertools import count, cycle, product
from math import prod, sqrt

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from xgpu.simulator.arguments import Parameter, parameters_of
from xgpu.simulator.attributes import attribute
from xgpu.simulator.errors import Fault, OutOfBounds, SimulationError, StepLimit
from xgpu.simulator.execution import Outcome, Trial
from xgpu.simulator.functions import Function, has_body
from xgpu.simulator.implied_sizes import ImpliedSizes
from xgpu.simulator.limits import MAX_INPUT_BYTES, MAX_VALUE_ELEMENTS
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Launch
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.shapes import element_type_of


class Flavour(Enum):
    WHOLE = auto()
    """Small whole floats, on which sums and products are exact; round sizes; true flags."""
    REAL = auto()
    """Floats that use every bit; odd sizes; false flags."""
    EDGES = auto()
    """For comparisons: whole floats with a NaN and some outliers; integer ties; mixed flags."""
    SPARSE = auto()
    """Mostly zeros, so that a long sum in a narrow type stays exact."""


_Knobs = tuple[int, ...]
"""The position of each setting: the launch, the extent, the arguments, and the free sizes."""

_EXTENTS = {False: (64, 256, 1024, 16), True: (77, 64, 256, 1024, 16)}
_STEERING = {False: (48, 32, 16, 8, 2), True: (35, 19, 5, 3, 2)}
_SAFE = (1, 0)
_SMALLEST = 2.0**-13
"""Of a real input. It is normal in f16."""

_EIGHTHS = (0, -4, 4, -2, 2, -6, 6, -1, 1, -3, 3, -5, 5)
"""How far each free size is from the extent."""

_MOST_STATIC_EXTENTS = 8
_GROUPS = 6
_MOST_ATTEMPTS = 48
"""To improve inputs that run. Without a bound, many arguments would take quadratic time."""

_STEERED_OPERANDS = {
    "cf.cond_br": slice(1),
    "gpu.shuffle": slice(1, 3),
    "scf.condition": slice(1),
    "scf.for": slice(3),
    "vector.gather": slice(1, -2),
    "vector.scatter": slice(1, -2),
}


def _steering_values(function: Function) -> set[SSAValue]:
    """The integers that may end up as an index or a trip count, and so must stay small."""
    sources = defaultdict[SSAValue | Operation, list[SSAValue | Operation]](list)
    reached: list[SSAValue | Operation] = list(filter(_is_index, function.parameter_values))
    for op in function.all_ops():
        reached += op.operands[_STEERED_OPERANDS.get(op.name, slice(0))]
        reached += filter(_is_index, op.results)
        if not op.name.endswith((".dim", "_metadata")):
            sources[op] += op.operands
        for result in op.results:
            sources[result].append(op)
        callee = lookup(op, attribute(op, "callee")) if op.name == "func.call" else None
        if callee is not None and has_body(callee):
            for parameter, operand in zip(Function(callee).parameters, op.operands, strict=True):
                sources[parameter].append(operand)
    for each in reached:
        reached += sources.pop(each, ())
    return {each for each in reached if isinstance(each, SSAValue)}


def _is_index(value: SSAValue) -> bool:
    return isinstance(element_type_of(value.type), IndexType)


@dataclass(frozen=True)
class _Maker:
    """The inputs of one flavour for one parameter."""

    parameter: Parameter
    shape: tuple[int, ...]
    scalar: Scalar
    steers: bool
    flavour: Flavour
    seed: int
    among_scalars: bool
    """Whether no parameter is an array, so that a NaN or a negative index hides nothing."""

    @cached_property
    def settings(self) -> Sequence[int | str]:
        """A number is the argument's value or, for an array, the bound on its elements."""
        if self.scalar.is_float:
            return ["any"]
        if self.scalar.bits == 1:
            flag = {Flavour.WHOLE: 1, Flavour.REAL: 0}.get(
                self.flavour, self.parameter.position % 2
            )
            return [flag, 1 - flag] if self.parameter.shape == () else ["any", *_SAFE]
        if not self.steers:
            return ["any", "not zero", 5, *_SAFE]
        is_negative = self.among_scalars and self.flavour is Flavour.EDGES
        # Each argument starts at another number, so that a mix-up shows.
        return [
            *[-1 - (self.seed + 3 * self.parameter.position) % 8] * is_negative,
            *_STEERING[self.flavour is Flavour.REAL][self.parameter.position % 2 :],
            "extent",
            *_SAFE,
        ]

    def make(self, setting: int | str, shape: Sequence[int], extent: int) -> Array:
        rng = np.random.default_rng([self.seed, self.flavour.value, self.parameter.position])
        if self.scalar.is_float:
            return self._floats(rng, shape).astype(self.scalar.dtype, copy=False)
        if setting in ("any", "not zero"):
            numbers = self._full_range(rng, shape, setting == "not zero")
        else:
            bound = extent if isinstance(setting, str) else setting
            numbers = np.full(shape, bound)
            if shape and bound > 1:
                numbers = rng.integers(0, bound, shape)
        return self.scalar.convert(np.reshape(numbers, -1)).reshape(shape)

    def _floats(self, rng: np.random.Generator, shape: Sequence[int]) -> Array:
        if not shape:
            return np.asarray(self._float_scalar(rng))
        if self.flavour is Flavour.REAL:
            numbers = rng.uniform(-2, 2, shape)
            return np.copysign(np.fmax(np.abs(numbers), _SMALLEST), numbers)
        if self.flavour is Flavour.SPARSE:
            density = min(0.5, 8 / sqrt(max(*shape, 1)))
            return rng.choice([-1.0, 0.0, 1.0], shape, p=[density / 2, 1 - density, density / 2])
        largest = 3 if ml_dtypes.finfo(self.scalar.dtype).nmant > 7 else 2
        numbers = rng.integers(-largest, largest, shape, endpoint=True).astype(float)
        if self.flavour is Flavour.EDGES and numbers.size:
            outliers = min(numbers.size // 8, 8)
            numbers.flat[rng.integers(numbers.size, size=outliers)] = np.resize([-20, 20], outliers)
            numbers.flat[rng.integers(numbers.size)] = np.nan
        return numbers

    def _float_scalar(self, rng: np.random.Generator) -> float:
        if self.among_scalars and self.flavour is Flavour.EDGES:
            return rng.choice([np.nan, -20, 0, 20])
        is_real = self.flavour is Flavour.REAL
        # Each scalar gets both signs, and the one next to it the opposite ones.
        sign = (-1) ** (self.seed + self.parameter.position + is_real)
        return sign * (rng.uniform(0, 2) if is_real else rng.choice([2.0, 3.0]))

    def _full_range(self, rng: np.random.Generator, shape: Sequence[int], not_zero: bool) -> Array:
        numbers = rng.integers(0, 2**64, shape, np.uint64)
        if self.flavour is Flavour.EDGES:
            numbers = rng.integers(-1, 2, shape).astype(np.uint64)
        if self.flavour is Flavour.REAL and self.scalar.bits > 8:
            # Next to the largest and smallest values, a sum that saturates differs at once.
            edges = rng.integers(-256, 256, shape).astype(np.uint64) + np.uint64(
                1 << self.scalar.bits - 1
            )
            small = rng.integers(-4, 4, shape).astype(np.uint64)
            numbers = np.choose(rng.integers(0, 3, shape), [numbers, edges, small])
        return np.asarray(numbers | np.uint64(not_zero))


def takes_only_scalars(function: Function) -> bool:
    return all(each.shape == () and not each.is_buffer for each in parameters_of(function))


def flavours_for(function: Function) -> list[Flavour]:
    """Edges are tried only on scalars, and on code that compares or has several flags to mix."""
    flags = sum(str(parameter.type) == "i1" for parameter in function.parameters)
    has_edges = flags > 1 or takes_only_scalars(function) or any(map(_compares, function.all_ops()))
    return [Flavour.WHOLE, Flavour.REAL, *[Flavour.EDGES] * has_edges]


def _compares(op: Operation) -> bool:
    """Whether it orders data, as opposed to indices."""
    if op.operands and op.operands[0].type == IndexType():
        return False
    kinds = (str(op.properties.get(name)) for name in ("kind", "op", "opType"))
    return any(re.search(r"\b(f?cmp|max|min|clamp)", word) for word in (op.name, *kinds))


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
        setting = flavour, seed % 2**64, takes_only_scalars(function)
        sizes, steering = ImpliedSizes(function.op), _steering_values(function)
        self.makers = [
            _Maker(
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
        self.free_sizes = sizes.free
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
        extents = list(dict.fromkeys([*_EXTENTS[is_odd], *static[:_MOST_STATIC_EXTENTS]]))
        dynamic = [shape for shape in shapes if min(shape, default=0) < 0]
        affordable = [n for n in extents if all(_elements(s, n) <= 2**22 for s in dynamic)]
        self.extents = (affordable or [4]) if dynamic else extents[:1]
        self.launches = launches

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
        free = [
            max(extent + self.directions[n] * eighths * max(extent // 8, 1), 1)
            for n, eighths in zip(directions, cycle(_EIGHTHS))
        ]
        inputs = [
            m.make(m.settings[n], [free[~size] if size < 0 else size for size in m.shape], extent)
            for m, n in zip(self.makers, settings, strict=True)
        ]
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
