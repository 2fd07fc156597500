"""Converts to and from floats of eight bits, which LLVM holds as integers.

Rounding is to the nearest even value. What is too large becomes infinite or, in a format without
infinities, NaN.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from xdsl.dialects.builtin import ReducedPrecisionFloatType, VectorType, f16, f32, i8, i16
from xdsl.ir import SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.elementary.numbers import Bits, Real, choose
from xgpu.conversions.to_llvm.outlining import FunctionBuilder
from xgpu.xdsl_extras.shapes import with_element_type

_SIGN = 0x80


@dataclass(frozen=True)
class PairConversions:
    """A chip's instructions for two elements in an i16, with the first in its low byte."""

    widen: Callable[[LLVMBuilder, SSAValue], SSAValue]
    """Gives a `vector<2xf32>`."""
    narrow: Callable[[LLVMBuilder, SSAValue, SSAValue], SSAValue]
    """Takes two f32s. It may saturate."""


@dataclass(frozen=True)
class _Codes:
    """Those of a format's positive numbers that are not like the others."""

    largest: int
    has_infinity: bool
    overflows_from: float
    """The least f32 that is too large."""

    @property
    def has_signed_zero(self) -> bool:
        return self.overflow != _SIGN

    @property
    def overflow(self) -> int:
        return self.largest + 1


@cache
def _codes(type: ReducedPrecisionFloatType) -> _Codes:
    values = type.unpack(bytes(range(_SIGN + 1)), _SIGN + 1)
    largest = max(code for code in range(_SIGN) if math.isfinite(values[code]))
    tie = values[largest] + (values[largest] - values[largest - 1]) / 2
    above = tie + 2.0 ** (math.frexp(tie)[1] - 24)
    return _Codes(largest, math.isinf(values[largest + 1]), tie if largest % 2 else above)


def widen(
    b: FunctionBuilder, row: SSAValue, type: ReducedPrecisionFloatType, chip: PairConversions | None
) -> SSAValue:
    """The row as f32s."""
    build = partial(_widen, type) if chip is None else partial(_widen_pairs, chip)
    return b.call_outlined(f"from_{type.name}", build, [row])


def narrow(
    b: FunctionBuilder, row: SSAValue, type: ReducedPrecisionFloatType, chip: PairConversions | None
) -> SSAValue:
    """For a row of f32s or f64s. No chip takes an f64, and a detour would round twice."""
    is_by_chip = chip is not None and Real(b, row).width == 32
    build = partial(_narrow_pairs, type, chip) if chip and is_by_chip else partial(_narrow, type)
    return b.call_outlined(f"to_{type.name}", build, [row])


def _widen(type: ReducedPrecisionFloatType, b: LLVMBuilder, row: SSAValue) -> SSAValue:
    format, codes, byte = type.SEMANTICS, _codes(type), Bits(b, row)
    if (format.exponent_bits, format.exponent_bias) == (5, 15):
        return (byte.resized(16) << 8).as_real(f16).resized(f32).value
    word = byte.resized(32)
    code = word & _SIGN - 1
    # With the exponent as it is, subnormals stay subnormal. The product then corrects the bias.
    unscaled = (code << 23 - format.mantissa_bits | (word & _SIGN) << 24).as_real(f32)
    x = unscaled * 2.0 ** (127 - format.exponent_bias)
    if not codes.has_signed_zero:
        return choose(word.test("eq", _SIGN), math.nan, x).value
    x = choose(code.test("ugt", codes.largest), math.nan, x)
    if codes.has_infinity:
        x = choose(code.test("eq", codes.overflow), unscaled * math.inf, x)
    return x.value


def _narrow(type: ReducedPrecisionFloatType, b: LLVMBuilder, row: SSAValue) -> SSAValue:
    format, codes, x = type.SEMANTICS, _codes(type), Real(b, row)
    size, dropped = abs(x), x.fraction_bits - format.mantissa_bits
    rounded = size.bits() + (2 ** (dropped - 1) - 1) + (size.bits() >> dropped & 1) >> dropped
    normal = rounded - (x.bias - format.exponent_bias << format.mantissa_bits)
    # The last place of this number is the least subnormal, so a sum with it rounds to those.
    least_normal = 2.0 ** (1 - format.exponent_bias)
    anchor = x.like(least_normal * 2.0**dropped)
    code = choose(size.test("olt", least_normal), (size + anchor).bits() - anchor.bits(), normal)
    code = code.where("ugt", codes.largest, codes.overflow, code).resized(8)
    if codes.has_infinity:
        code = choose(x.test("uno", 0), _SIGN - 1, code)
    signed = code | _sign(x)
    return (signed if codes.has_signed_zero else code.where("eq", 0, 0, signed)).value


def _sign(x: Real) -> Bits:
    return (x.bits() >> x.width - 8).resized(8) & _SIGN


def _pairs(b: LLVMBuilder, row: SSAValue) -> list[tuple[SSAValue, SSAValue]]:
    elements = b.elements(row)
    return list(zip(elements[::2], [*elements[1::2], elements[-1]], strict=False))


def _widen_pairs(chip: PairConversions, b: LLVMBuilder, row: SSAValue) -> SSAValue:
    halves = [b.bitcast(b.aggregate(VectorType(i8, [2]), pair), i16) for pair in _pairs(b, row)]
    wide = [x for half in halves for x in b.elements(chip.widen(b, half))]
    return b.from_elements(with_element_type(row.type, f32), wide)


def _narrow_pairs(
    type: ReducedPrecisionFloatType, chip: PairConversions, b: LLVMBuilder, row: SSAValue
) -> SSAValue:
    codes, x = _codes(type), Real(b, row)
    halves = [b.bitcast(chip.narrow(b, *pair), VectorType(i8, [2])) for pair in _pairs(b, row)]
    code = b.from_elements(x.shaped(i8), [byte for half in halves for byte in b.elements(half)])
    overflows = abs(x).test("oge" if codes.has_infinity else "uge", codes.overflows_from)
    return choose(overflows, _sign(x) | codes.overflow, Bits(b, code)).value
