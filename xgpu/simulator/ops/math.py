"""The math dialect. Float functions are computed in f64 and rounded once."""

import math
from collections.abc import Callable

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.registry import Step, model
from xgpu.simulator.rounding import fma, narrow_fma
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.simulator.values import Array

_NORMAL_CLASSES = 1 << 3 | 1 << 8


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) == 0.5, whole + np.sign(x), np.rint(x))


FLOAT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "absf": np.abs,
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "ceil": np.ceil,
    "clampf": np.clip,
    "copysign": np.copysign,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "floor": np.floor,
    "fma": fma,
    "fpowi": np.power,
    "isfinite": np.isfinite,
    "isinf": np.isinf,
    "isnan": np.isnan,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "powf": np.power,
    "round": _round_half_away,
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
    "trunc": np.trunc,
}


def float_function(name: str, result: Scalar) -> Step:
    """The step of the math op with this name."""
    function = narrow_fma if name == "fma" and result.bits < 64 else FLOAT_FUNCTIONS[name]
    return lambda _, *xs: result.convert(function(*(x.astype(np.float64) for x in xs)))


@model(*(f"math.{name}" for name in FLOAT_FUNCTIONS), rounds=True)
def _float(op: Operation) -> Step:
    return float_function(op.name.removeprefix("math."), scalar_of(op.results[0]))


@model("math.sincos", "llvm.intr.sincos", rounds=True)
def _sincos(op: Operation) -> Step:
    sin, cos = (float_function(name, scalar_of(op.operands[0])) for name in ("sin", "cos"))
    return lambda threads, x: (sin(threads, x), cos(threads, x))


@model("math.isnormal", "llvm.intr.is.fpclass")
def _classify(op: Operation) -> Step:
    scalar, wanted = scalar_of(op.operands[0]), attribute(op, "bit")
    classes = _NORMAL_CLASSES if wanted is None else wanted.value.data
    return lambda _, x: (classes >> _float_class(scalar, x) & 1).astype(bool)


def _float_class(scalar: Scalar, x: Array) -> Array:
    """LLVM's number: 0 and 1 for signalling and quiet NaN, then 2 to 9 from minus infinity up."""
    limits, wide = ml_dtypes.finfo(scalar.dtype), x.astype(np.float64)
    size = np.abs(wide)
    rank = np.select(
        [size == 0, size < float(limits.smallest_normal), size < math.inf], range(3), 3
    )
    is_quiet = (scalar.unsigned(x) >> limits.nmant - 1 & 1).astype(np.int64)
    return np.select([np.isnan(wide), np.signbit(wide)], [is_quiet, 5 - rank], 6 + rank)


@model("vector.fma", rounds=True)
def _fma(op: Operation) -> Step:
    return float_function("fma", scalar_of(op.results[0]))


def _leading_zeros(scalar: Scalar, x: Array) -> Array:
    smeared = scalar.unsigned(x).astype(np.uint64)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> shift
    return scalar.bits - np.bitwise_count(smeared)


def _trailing_zeros(scalar: Scalar, x: Array) -> Array:
    bits = scalar.unsigned(x)
    return np.minimum(np.bitwise_count(~bits & (bits - 1)), scalar.bits)


def _integer_power(scalar: Scalar, base: Array, exponent: Array) -> Array:
    base, exponent = scalar.widened(base), scalar.widened(exponent)
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


_INTEGER: dict[str, Callable[..., Array]] = {
    "math.absi": lambda scalar, x: np.abs(scalar.signed(x)),
    "math.ctlz": _leading_zeros,
    "math.ctpop": lambda scalar, x: np.bitwise_count(scalar.unsigned(x)),
    "math.cttz": _trailing_zeros,
    "math.ipowi": _integer_power,
}


def integer_function(name: str, scalar: Scalar) -> Step:
    """The step of the math op with this name."""
    function = _INTEGER[f"math.{name}"]
    return lambda _, *xs: scalar.convert(function(scalar, *xs))


@model(*_INTEGER)
def _integer(op: Operation) -> Step:
    return integer_function(op.name.removeprefix("math."), scalar_of(op.results[0]))
