"""The host's scalars. An integer is held as a signed `int`, and a float as a `float`."""

import math
import sys
from enum import Enum, auto
from typing import NamedTuple, cast

from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute

Number = int | float


def is_scalar(type: Attribute) -> bool:
    """Whether the host, a kernel's parameter and an array can all hold the type."""
    if isinstance(type, IndexType | IntegerType):
        return 0 < bits_in(type) <= 64
    return type.name in FLOAT_FORMATS


class Specials(Enum):
    IEEE = auto()
    NO_INFINITY = auto()
    NO_NEGATIVE_ZERO = auto()
    """It has no infinity either, and the bits of minus zero are its NaN."""


class FloatFormat(NamedTuple):
    dtype: str
    exponent_bits: int
    mantissa_bits: int
    bias: int
    specials: Specials = Specials.IEEE


FLOAT_FORMATS = {
    "f64": FloatFormat("float64", 11, 52, 1023),
    "f32": FloatFormat("float32", 8, 23, 127),
    "f16": FloatFormat("float16", 5, 10, 15),
    "bf16": FloatFormat("bfloat16", 8, 7, 127),
    "f8E5M2": FloatFormat("float8_e5m2", 5, 2, 15),
    "f8E4M3": FloatFormat("float8_e4m3", 4, 3, 7),
    "f8E4M3FN": FloatFormat("float8_e4m3fn", 4, 3, 7, Specials.NO_INFINITY),
    "f8E5M2FNUZ": FloatFormat("float8_e5m2fnuz", 5, 2, 16, Specials.NO_NEGATIVE_ZERO),
    "f8E4M3FNUZ": FloatFormat("float8_e4m3fnuz", 4, 3, 8, Specials.NO_NEGATIVE_ZERO),
}


def bits_in(type: Attribute) -> int:
    return 64 if isinstance(type, IndexType) else cast(IntegerType | AnyFloat, type).bitwidth


def bytes_in(type: Attribute) -> int:
    """In memory, each number takes the next of 1, 2, 4 and 8 bytes."""
    return 1 << max((bits_in(type) - 1).bit_length() - 3, 0)


def is_unsigned(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and (type.bitwidth == 1 or str(type).startswith("u"))


def dtype_name(type: Attribute) -> str:
    """NumPy's name for a scalar type."""
    if type.name in FLOAT_FORMATS:
        return FLOAT_FORMATS[type.name].dtype
    return "bool" if type == IntegerType(1) else f"{'u' * is_unsigned(type)}int{8 * bytes_in(type)}"


_C_FLOATS = {"f64": "double", "f32": "float", "f16": "_Float16", "bf16": "__bf16"}


def c_type(type: Attribute) -> str:
    """C has no floats of 8 bits, so those are their bits."""
    if isinstance(type, AnyFloat):
        return _C_FLOATS.get(type.name, "uint8_t")
    return "bool" if bits_in(type) == 1 else f"{'u' * is_unsigned(type)}int{8 * bytes_in(type)}_t"


def to_bytes(number: Number, type: Attribute) -> bytes:
    """As it lies in memory. A float is rounded."""
    if not isinstance(type, AnyFloat):
        held = as_unsigned(int(number), type) if is_unsigned(type) else int(number)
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


def as_unsigned(number: int, type: Attribute) -> int:
    return number % (1 << bits_in(type))
