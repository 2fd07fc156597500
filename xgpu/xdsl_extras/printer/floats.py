"""The digits with which MLIR writes a floating-point number."""

import math

from xdsl.dialects.builtin import AnyFloat

_SHORT_DIGITS = 6
_MAX_PADDING = 3
"""The most zeros that are written out before the notation turns scientific."""


def format_float(value: float, type: AnyFloat) -> str:
    """Six digits where they read back exactly, else all that the type needs, else the bits."""
    value = _rounded(value, type)
    if math.isfinite(value):
        sign = "-" if math.copysign(1, value) < 0 else ""
        short = sign + _short(abs(value))
        if _rounded(float(short), type) == value:
            return short
        full = sign + _full(abs(value), 9 if type.bitwidth <= 32 else 17)
        if "." in full:
            return full
        if type.bitwidth > 64:  # xDSL cannot give its bits.
            return f"{full}.0"
    return f"0x{int.from_bytes(type.pack((value,)), 'little'):X}"


def _rounded(value: float, type: AnyFloat) -> float:
    if type.bitwidth > 64:  # xDSL holds f80 and f128 values as doubles.
        return value
    try:
        return type.unpack(type.pack((value,)), 1)[0]
    except OverflowError:
        return math.copysign(math.inf, value)


def _short(value: float) -> str:
    digits, exponent = _decimal(value, _SHORT_DIGITS) if value else ("0", 0)
    return f"{digits[0]}.{digits[1:]:0<6}e{exponent + len(digits) - 1:+03}"


def _full(value: float, precision: int) -> str:
    digits, exponent = _decimal(value, precision)
    whole_digits = len(digits) + exponent
    if 0 <= exponent <= _MAX_PADDING and whole_digits <= precision:
        return digits + "0" * exponent
    if exponent < 0 < whole_digits:
        return f"{digits[:whole_digits]}.{digits[whole_digits:]}"
    if -_MAX_PADDING < whole_digits <= 0:
        return f"0.{'0' * -whole_digits}{digits}"
    return f"{digits[0]}.{digits[1:] or '0'}E{whole_digits - 1:+}"


def _decimal(value: float, precision: int) -> tuple[str, int]:
    """At most `precision` digits, and the power of ten of the last.

    LLVM cuts the exact number to about that many digits before it rounds, so its last digit
    can be one below Python's: 1e-5 as an f32 is 9.99999974E-6, not 9.99999975E-6.
    """
    numerator, denominator = value.as_integer_ratio()
    exponent = 1 - denominator.bit_length()
    significand = numerator * 5**-exponent
    spare_bits = significand.bit_length() - (precision * 196 + 58) // 59  # 196/59 is log2(10).
    cut = max(spare_bits, 0) * 59 // 196
    significand //= 10**cut
    excess = max(len(str(significand)) - precision, 0)
    padded = str((significand + 10**excess // 2) // 10**excess)
    digits = padded.rstrip("0")
    return digits, exponent + cut + excess + len(padded) - len(digits)
