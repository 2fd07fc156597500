"""The host's arithmetic. Floats follow IEEE 754, and what is poison has some value."""

import math
import operator
from collections.abc import Callable
from enum import Enum, auto
from fractions import Fraction
from typing import Any, cast

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation

from xgpu.host.scalars import (
    FLOAT_FORMATS,
    Number,
    as_type,
    as_unsigned,
    bits_in,
    from_bytes,
    to_bytes,
)
from xgpu.xdsl_extras.refusals import Unsupported


def evaluate(op: Operation, operands: list[Any]) -> list[Number]:
    """The results of one of the `SCALAR_OPS`."""
    source, target = op.operand_types[0], op.result_types[0]
    if op.name == "arith.bitcast":
        return [from_bytes(to_bytes(operands[0], source), target)]
    if op.name in DIVISIONS and operands[1] == 0:
        raise Unsupported("divides by zero")
    if has_unsigned_operands(op):
        operands = [as_unsigned(each, source) for each in operands]
    if op.name == "arith.cmpi" and _predicate(op) < _FIRST_ORDERED:  # Addresses have no order.
        return [-((operands[0] == operands[1]) == (_E in outcomes_of(op)))]
    if op.name in ("arith.cmpi", "arith.cmpf"):
        return [-(_outcome(*operands) in outcomes_of(op))]
    if op.name == "math.isnormal":
        return [-(2.0 ** (1 - FLOAT_FORMATS[source.name].bias) <= abs(operands[0]) < math.inf)]
    if op.name in _ON_BITS:
        results = _ON_BITS[op.name](*operands, bits_in(source))
    else:
        results = _ON_NUMBERS[op.name](*operands)
    pairs = zip(results if len(op.results) > 1 else [results], op.result_types, strict=True)
    return [as_type(result, type) for result, type in pairs]


class Outcome(Enum):
    """Of a comparison."""

    LESS = auto()
    EQUAL = auto()
    GREATER = auto()
    UNORDERED = auto()


_L, _E, _G, _U = Outcome
_ORDERINGS = ((_L,), (_L, _E), (_G,), (_G, _E))
_SIX = ((_E,), (_G,), (_G, _E), (_L,), (_L, _E), (_L, _G))
_PREDICATES = {
    "arith.cmpi": ((_E,), (_L, _G), *_ORDERINGS, *_ORDERINGS),
    "arith.cmpf": ((), *_SIX, (_L, _E, _G), *((*each, _U) for each in _SIX), (_U,), tuple(Outcome)),
}
_FIRST_ORDERED, _FIRST_UNSIGNED = 2, 6


def outcomes_of(op: Operation) -> tuple[Outcome, ...]:
    """Those for which a comparison is true."""
    return _PREDICATES[op.name][_predicate(op)]


def has_unsigned_operands(op: Operation) -> bool:
    return op.name in _UNSIGNED or (op.name == "arith.cmpi" and _predicate(op) >= _FIRST_UNSIGNED)


def _predicate(op: Operation) -> int:
    return cast(IntegerAttr, op.properties["predicate"]).value.data


def _outcome(x: Number, y: Number) -> Outcome:
    return _L if x < y else _G if x > y else _E if x == y else _U


def _truncated_quotient(x: int, y: int) -> int:
    return x // y if (x < 0) == (y < 0) else -(-x // y)


def _integer_power(x: int, y: int) -> int:
    return pow(x, y % 2**64, 2**64) if y >= 0 or abs(x) == 1 else 0


def _divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def _extreme(pick: Callable[..., float], keeps_nan: bool) -> Callable[[float, float], float]:
    def extreme(x: float, y: float) -> float:
        if math.isnan(x) or math.isnan(y):
            return x if math.isnan(x) == keeps_nan else y
        return pick(x, y, key=lambda each: (each, math.copysign(1, each)))

    return extreme


_maximum, _minimum = _extreme(max, keeps_nan=True), _extreme(min, keeps_nan=True)


def _rounding(to_integer: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(to_integer(x), x) if math.isfinite(x) else x


def _ieee(function: Callable[..., float], *poles: float, is_odd: bool = False) -> Any:
    """Python raises where C gives an infinity or a NaN. The first pole is negative."""

    def total(x: float, *others: float) -> float:
        try:
            return function(x, *others)
        except OverflowError:
            return math.copysign(math.inf, x if is_odd else 1)
        except ValueError:
            return dict(zip(poles, (-math.inf, math.inf), strict=False)).get(x, math.nan)

    return total


def _power(x: float, y: Number) -> float:
    if -math.inf < x < 0 and math.isfinite(y) and y % 1:
        return math.nan
    if math.isnan(y) and x != 1:
        return math.nan
    size = math.inf if x == 0 and y < 0 else _ieee(math.pow)(abs(x), y)
    return math.copysign(size, x if math.isfinite(y) and y % 2 == 1 else 1)


def _fma(x: float, y: float, z: float) -> float:
    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    return _ieee(float)(abs(exact)) * (-1 if exact < 0 else 1) if exact else x * y + z


def _same(x: Number) -> Number:
    return x


_LIBRARY = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "cbrt", "copysign", "cos", "cosh", "erf"),
    *("erfc", "exp", "exp2", "expm1", "isfinite", "isinf", "isnan", "sin", "sqrt", "tan", "tanh"),
)
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _truncated_quotient,
    "arith.remsi": lambda x, y: x - y * _truncated_quotient(x, y),
    **dict.fromkeys(("arith.floordivsi", "arith.divui"), operator.floordiv),
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui"), lambda x, y: -(-x // y)),
    "arith.remui": operator.mod,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": lambda x, y: x << min(y, 64),
    **dict.fromkeys(("arith.shrsi", "arith.shrui"), lambda x, y: x >> min(y % 2**64, 64)),
    **dict.fromkeys(("arith.maxsi", "arith.maxui"), max),
    **dict.fromkeys(("arith.minsi", "arith.minui"), min),
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": _divide,
    "arith.remf": _ieee(math.fmod),
    "arith.negf": operator.neg,
    "arith.maximumf": _maximum,
    "arith.minimumf": _minimum,
    "arith.maxnumf": _extreme(max, keeps_nan=False),
    "arith.minnumf": _extreme(min, keeps_nan=False),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), lambda x: int(x) if abs(x) < 2**64 else 0),
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.sitofp", "arith.uitofp"), _same),
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci"), _same),
    **dict.fromkeys(
        ("arith.index_cast", "arith.index_castui", "index.casts", "index.castu"), _same
    ),
    **dict.fromkeys(("math.absi", "math.absf"), abs),
    **{f"math.{name}": _ieee(getattr(math, name)) for name in _LIBRARY},
    **{f"math.{name}": _ieee(getattr(math, name), 0) for name in ("log", "log2", "log10")},
    **{f"math.{name}": _rounding(getattr(math, name)) for name in ("ceil", "floor", "trunc")},
    **dict.fromkeys(("math.powf", "math.fpowi"), _power),
    "math.log1p": _ieee(math.log1p, -1),
    "math.atanh": _ieee(math.atanh, -1, 1),
    "math.sinh": _ieee(math.sinh, is_odd=True),
    "math.sincos": lambda x: (_ieee(math.sin)(x), _ieee(math.cos)(x)),
    "math.rsqrt": lambda x: _divide(1, _ieee(math.sqrt)(x)),
    "math.round": _rounding(lambda x: int(abs(x)) + (abs(x) % 1 >= 0.5)),
    "math.roundeven": _rounding(round),
    "math.fma": _fma,
    "math.clampf": lambda x, low, high: _maximum(_minimum(x, high), low),
    "math.ipowi": _integer_power,
    "math.ctpop": int.bit_count,
}
_ON_BITS: dict[str, Callable[..., Any]] = {
    "arith.addui_extended": lambda x, y, bits: (x + y, x + y >> bits),
    "arith.mulsi_extended": lambda x, y, bits: (x * y, x * y >> bits),
    "arith.mului_extended": lambda x, y, bits: (x * y, x * y >> bits),
    "math.ctlz": lambda x, bits: bits - x.bit_length(),
    "math.cttz": lambda x, bits: (x & -x).bit_length() - 1 if x else bits,
}
"""They also take the width of their operands."""

SCALAR_OPS = (*_ON_NUMBERS, *_ON_BITS, "arith.bitcast", *_PREDICATES, "math.isnormal")
DIVISIONS = frozenset(
    f"arith.{name}"
    for name in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui")
)
_UNSIGNED = {
    *(name for name in SCALAR_OPS if name.endswith(("ui", "ui_extended")) and "fpto" not in name),
    *("arith.uitofp", "arith.shli", "index.castu", "math.ctlz", "math.cttz", "math.ctpop"),
}
