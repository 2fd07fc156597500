"""Makes up the seeded input of one parameter."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import inf, sqrt

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from xgpu.simulator.arguments import Parameter, parameters_of
from xgpu.simulator.attributes import attribute, constant_value
from xgpu.simulator.functions import Function, has_body
from xgpu.simulator.scalars import Scalar
from xgpu.simulator.symbols import lookup
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.refusals import Unsupported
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
    SPARSER = auto()
    SPARSEST = auto()
    RANDOM = auto()
    """Floats of any scale; small sizes; any indices and flags."""
    ORIGIN = auto()
    """As `WHOLE`, with indices and counts of 0."""
    THRESHOLDS = auto()
    """As `WHOLE`, with a few numbers next to those that the program compares with."""


_DENSITIES = {Flavour.SPARSE: 8, Flavour.SPARSER: 1, Flavour.SPARSEST: 1 / 16}
"""The numbers that are not zero along the longest dimension, over the square root of its size."""

_STEERING = {False: (48, 32, 16, 8, 2), True: (35, 19, 5, 3, 2)}
_SAFE = (1, 0)
_SMALLEST = 2.0**-13
"""Of a real input. It is normal in f16."""

_STEERED_OPERANDS = {
    "cf.cond_br": slice(1),
    "gpu.shuffle": slice(1, 3),
    "gpu.subgroup_broadcast": slice(1, 2),
    "scf.condition": slice(1),
    "scf.for": slice(3),
    "vector.gather": slice(1, -2),
    "vector.scatter": slice(1, -2),
}


def steering_values(function: Function) -> set[SSAValue]:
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
class Maker:
    """The inputs of one flavour for one parameter."""

    parameter: Parameter
    shape: tuple[int, ...]
    scalar: Scalar
    steers: bool
    flavour: Flavour
    seed: int
    among_scalars: bool
    """Whether no parameter is an array, so that a NaN or a negative index hides nothing."""
    thresholds: Sequence[float]

    @cached_property
    def settings(self) -> Sequence[int | str]:
        """A number is the argument's value or, for an array, the bound on its elements."""
        if self.scalar.is_float:
            return ["any"]
        if self.scalar.bits == 1:
            flag = {Flavour.WHOLE: 1, Flavour.REAL: 0}.get(
                self.flavour, self.parameter.position % 2
            )
            if self.flavour is Flavour.RANDOM:
                flag = int(self._rng().integers(2))
            return [flag, 1 - flag] if self.parameter.shape == () else ["any", *_SAFE]
        if not self.steers:
            return ["any", "not zero", 5, *_SAFE]
        if self.flavour is Flavour.ORIGIN:
            return _SAFE[::-1]
        if self.flavour is Flavour.RANDOM:
            rng = self._rng()
            ladder = [
                int(rng.integers(2**n, 2 ** (n + 1), endpoint=True)) for n in range(5, -1, -1)
            ]
            return [*ladder, *_SAFE][0 if self.parameter.shape else rng.integers(7) :]
        is_negative = self.among_scalars and self.flavour is Flavour.EDGES
        # Each argument starts at another number, so that a mix-up shows.
        return [
            *[-1 - (self.seed + 3 * self.parameter.position) % 8] * is_negative,
            *_STEERING[self.flavour is Flavour.REAL][self.parameter.position % 2 :],
            "extent",
            *_SAFE,
        ]

    def make(self, setting: int | str, shape: Sequence[int], extent: int) -> Array:
        rng = self._rng()
        if self.scalar.is_float:
            return self._planted(rng, self._floats(rng, shape)).astype(
                self.scalar.dtype, copy=False
            )
        if setting in ("any", "not zero"):
            numbers = self._planted(rng, self._full_range(rng, shape, setting == "not zero"))
        else:
            bound = extent if isinstance(setting, str) else setting
            numbers = np.full(shape, bound)
            if shape and bound > 1:
                numbers = rng.integers(0, bound, shape)
        return self.scalar.convert(np.reshape(numbers, -1)).reshape(shape)

    def _planted(self, rng: np.random.Generator, numbers: Array) -> Array:
        """With thresholds among them, except those that a sum could overflow with."""
        most = float(ml_dtypes.finfo(self.scalar.dtype).max) / 64 if self.scalar.is_float else inf
        if usable := [x for x in self.thresholds if abs(x) < most]:
            chosen = rng.permutation(usable)[: numbers.size]
            chosen = chosen if self.scalar.is_float else chosen.astype(np.int64).view(np.uint64)
            numbers.flat[rng.choice(numbers.size, chosen.size, replace=False)] = chosen
        return numbers

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.flavour.value, self.parameter.position])

    def _floats(self, rng: np.random.Generator, shape: Sequence[int]) -> Array:
        if not shape and self.flavour is not Flavour.RANDOM:
            return np.asarray(self._float_scalar(rng))
        if self.flavour in (Flavour.REAL, Flavour.RANDOM):
            scale = 2.0 if self.flavour is Flavour.REAL else 2 ** rng.uniform(-2, 4)
            numbers = rng.uniform(-scale, scale, shape)
            return np.asarray(np.copysign(np.fmax(np.abs(numbers), _SMALLEST), numbers))
        if self.flavour in _DENSITIES:
            density = np.full(shape, min(0.5, _DENSITIES[self.flavour] / sqrt(max(*shape, 1))))
            # Terms are lost most often at the ends.
            ends = np.moveaxis(density, int(np.argmax(shape)), 0)
            if len(ends) >= 4 * max(ends.shape[1:], default=1):
                ends[:1] = ends[-1:] = 1
            return rng.choice([-1.0, 1.0], shape) * (rng.random(shape) < density) + 0.0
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
        if self.flavour is Flavour.RANDOM and self.seed % 2:
            bound = 2 ** int(rng.integers(1, 7))
            numbers = rng.integers(-bound, bound, shape).astype(np.uint64)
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


def compares(op: Operation) -> bool:
    """Whether it orders data, as opposed to indices."""
    if op.operands and op.operands[0].type == IndexType():
        return False
    kinds = (str(op.properties.get(name)) for name in ("kind", "op", "opType"))
    return any(re.search(r"\b(f?cmp|max|min|clamp)", word) for word in (op.name, *kinds))


def thresholds(function: Function) -> list[float]:
    """Numbers at and beyond the large constants that data is compared with, and ties to round."""
    found: set[float] = set()
    for op in function.all_ops():
        if ".round" in op.name:
            found |= {-2.5, -0.5, 0.5, 1.5, 2.5}
        for source in (each.owner for each in op.operands) if compares(op) else ():
            if isinstance(source, Operation) and source.name.endswith(".constant"):
                with suppress(Unsupported):
                    first = constant_value(attribute(source, "value")).flat[:1].astype(float)
                    large = (float(x) for x in first if 3 < abs(x) < 2**52)
                    found |= {y for x in large for y in (x - 1, x, x + 1, 2 * x)}
    return sorted(found)
