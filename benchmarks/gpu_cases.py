"""What a group of the GPU benchmark is made of. A group is a function from `quick` to its cases."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip

_DISTINCT_NUMBERS = 2**22 + 15
"""A prime, so that no wrong stride or offset meets the same numbers again."""


class Contender(NamedTuple):
    """One way to compute a case."""

    name: str
    """Its column. Of several with one name, the fastest counts. xgpu's names start with `xgpu`."""
    prepare: Callable[[], Callable[..., Any]]
    """Compiles it. The function that it returns takes the inputs, and then the result's array."""
    variant: str = ""
    uses_torch: bool = True
    """If so it gets PyTorch's tensors, and may return its result instead of writing it."""
    is_checked: bool = True
    """A yardstick, such as a plain copy, computes something else."""


class Case(NamedTuple):
    """One row. The first contender is compared with each of the others."""

    name: str
    operations: float
    """Those on floats or integers, of which a multiply-add has two."""
    inputs: Callable[[], Sequence[np.ndarray]]
    result: tuple[tuple[int, ...], Any]
    """Its shape and its dtype."""
    judge: Callable[..., Callable[[np.ndarray], float]]
    """From the inputs to a function that gives a result's relative error."""
    tolerance: float
    contenders: Sequence[Contender]
    unit: str = "TFLOP/s"
    """Of 10^12 `operations` in a second. A group's cases have the same."""


def compiled(source: str, name: str = "xgpu", **options: Any) -> Contender:
    """For a function with one result, which it returns or takes as its last argument."""
    return Contender(
        name, lambda: xgpu.compile(source, installed_chip().name, **options), uses_torch=False
    )


def random(shape: Sequence[int], dtype: Any, seed: int) -> np.ndarray:
    """Normally distributed. A large array repeats them, since drawing takes longer than timing."""
    count = min(int(np.prod(shape)), _DISTINCT_NUMBERS)
    numbers = np.random.default_rng(seed).standard_normal(count, np.float32)
    return np.resize(numbers.astype(dtype), shape)


def row_error(found: np.ndarray, expected: np.ndarray) -> float:
    """That of the worst row, relative to a typical one. It is NaN if any element is."""
    found, expected = (np.asarray(each, np.float64) for each in (found, expected))
    squares = np.square(found - expected).mean(axis=-1)
    return float(np.sqrt(squares.max() / np.square(expected).mean()))
