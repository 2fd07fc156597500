"""The host's arithmetic. An integer is held as a signed `int`, and a float as a `float`."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any, cast

from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation

from xgpu.host.errors import Refusal

Number = int | float


def is_scalar(type: Attribute) -> bool:
    """Whether the host, a kernel's parameter and an array can all hold the type."""
    if isinstance(type, IndexType | IntegerType):
        return 0 < bits_in(type) <= 64
    return type.name in FLOAT_DTYPES


FLOAT_DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8E5M2": "float8_e5m2",
    "f8E4M3": "float8_e4m3",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
}


def bits_in(type: Attribute) -> int:
    return 64 if isinstance(type, IndexType) else cast(IntegerType | AnyFloat, type).bitwidth


def bytes_in(type: Attribute) -> int:
    """In memory, each number takes the next of 1, 2, 4 and 8 bytes."""
    return 1 << max((bits_in(type) - 1).bit_length() - 3, 0)


def is_unsigned(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and (type.bitwidth == 1 or str(type).startswith("u"))


_C_FLOATS = {"f64": "double", "f32": "float", "f16": "_Float16", "bf16": "__bf16"}


def c_type(type: Attribute) -> str:
    """C has no floats of 8 bits, so those are their bits."""
    if isinstance(type, AnyFloat):
        return _C_FLOATS.get(type.name, "uint8_t")
    return "bool" if bits_in(type) == 1 else f"{'u' * is_unsigned(type)}int{8 * bytes_in(type)}_t"


def to_bytes(number: Number, type: Attribute) -> bytes:
    """As it lies in memory. A float is rounded."""
    if not isinstance(type, AnyFloat):
        held = _unsigned(int(number), type) if is_unsigned(type) else int(number)
        return (held % 256 ** bytes_in(type)).to_bytes(bytes_in(type), "little")
    if isinstance(number, int) and type.bitwidth < 64:
        number = _rounded_to_odd(number)
    try:
        return type.pack([float(number)])
    except OverflowError:
        return type.pack([math.copysign(math.inf, number)])


def _rounded_to_odd(number: int) -> int:
    """An f64 holds the result, which rounds to a narrower float as the number itself does."""
    lost = max(number.bit_length() - sys.float_info.mant_dig, 0)
    return (number >> lost | (number % 2**lost != 0)) << lost


def from_bytes(data: bytes, type: Attribute) -> Number:
    if isinstance(type, AnyFloat):
        return type.unpack(data, 1)[0]
    return as_type(int.from_bytes(data, "little"), type)


def as_type(number: Number, type: Attribute) -> Number:
    """Rounds a float, or wraps an integer."""
    if isinstance(type, AnyFloat):
        return from_bytes(to_bytes(number, type), type)
    half = 1 << bits_in(type) - 1
    return (int(number) + half) % (2 * half) - half


def number_in(attribute: IntegerAttr | FloatAttr) -> Number:
    return as_type(attribute.value.data, attribute.type)


def _unsigned(number: int, type: Attribute) -> int:
    return number % (1 << bits_in(type))


def evaluate(op: Operation, operands: list[Any]) -> Number:
    """The result of one of the `SCALAR_OPS`."""
    source, target = op.operand_types[0], op.result_types[0]
    if op.name == "arith.bitcast":
        return from_bytes(to_bytes(operands[0], source), target)
    if op.name == "arith.cmpf":
        return -_compare_floats(_predicate(op), *operands)
    if op.name in _ON_UNSIGNED or (op.name == "arith.cmpi" and _predicate(op) >= _FIRST_UNSIGNED):
        operands = [_unsigned(each, source) for each in operands]
    if op.name == "arith.cmpi":
        return -_COMPARISONS[_predicate(op)](*operands)
    if op.name in _SHIFTS and not 0 <= operands[1] < bits_in(source):
        raise Refusal(f"shifts by {operands[1]} bits")
    try:
        result = (_ON_SIGNED.get(op.name) or _ON_UNSIGNED[op.name])(*operands)
    except ZeroDivisionError:
        raise Refusal("divides by zero") from None
    except (OverflowError, ValueError):
        raise Refusal(f"has no result for {', '.join(map(str, operands))}") from None
    return as_type(result, target)


def _predicate(op: Operation) -> int:
    return cast(IntegerAttr, op.properties["predicate"]).value.data


_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
_COMPARISONS = (operator.eq, operator.ne, *_ORDERINGS, *_ORDERINGS)
_FIRST_UNSIGNED = 6


def _compare_floats(predicate: int, x: float, y: float) -> bool:
    """The predicates are false, six ordered ones and ord; six unordered ones, uno and true."""
    if math.isnan(x) or math.isnan(y):
        return predicate > 7
    six = (x == y, x > y, x >= y, x < y, x <= y, x != y)
    return (False, *six, True, *six, False, True)[predicate]


def _truncated_quotient(x: int, y: int) -> int:
    return x // y if (x < 0) == (y < 0) else -(-x // y)


def _divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def _extreme(pick: Callable[..., float], keeps_nan: bool) -> Callable[[float, float], float]:
    def extreme(x: float, y: float) -> float:
        if math.isnan(x) or math.isnan(y):
            return x if math.isnan(x) == keeps_nan else y
        return pick(x, y, key=lambda each: (each, math.copysign(1, each)))

    return extreme


def _rounding(to_integer: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(to_integer(x), x) if math.isfinite(x) else x


def _same(x: Number) -> Number:
    return x


_ON_SIGNED: dict[str, Callable[..., Number]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _truncated_quotient,
    "arith.remsi": lambda x, y: x - y * _truncated_quotient(x, y),
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda x, y: -(-x // y),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.maxsi": max,
    "arith.minsi": min,
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": _divide,
    "arith.remf": math.fmod,
    "arith.negf": operator.neg,
    "arith.maximumf": _extreme(max, keeps_nan=True),
    "arith.minimumf": _extreme(min, keeps_nan=True),
    "arith.maxnumf": _extreme(max, keeps_nan=False),
    "arith.minnumf": _extreme(min, keeps_nan=False),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), int),
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.sitofp"), _same),
    **dict.fromkeys(("arith.extsi", "arith.trunci", "arith.index_cast"), _same),
    **dict.fromkeys(("math.absi", "math.absf"), abs),
    "math.ceil": _rounding(math.ceil),
    "math.floor": _rounding(math.floor),
    "math.sqrt": math.sqrt,
    "math.rsqrt": lambda x: _divide(1, math.sqrt(x)),
    "math.exp": math.exp,
    "math.exp2": math.exp2,
    "math.log": math.log,
    "math.log2": math.log2,
    "math.powf": math.pow,
}
_ON_UNSIGNED: dict[str, Callable[..., Number]] = {
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.ceildivui": lambda x, y: -(-x // y),
    "arith.shrui": operator.rshift,
    "arith.maxui": max,
    "arith.minui": min,
    **dict.fromkeys(("arith.extui", "arith.index_castui", "arith.uitofp"), _same),
}
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")

SCALAR_OPS = (*_ON_SIGNED, *_ON_UNSIGNED, "arith.bitcast", "arith.cmpi", "arith.cmpf")
