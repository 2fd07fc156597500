"""The host's arithmetic as C expressions, on the functions of `numbers.c` and of `math.h`."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import AnyFloat, f64
from xdsl.ir import Attribute, Operation

from xgpu.host.arithmetic import DIVISIONS, has_unsigned_operands, outcomes_of
from xgpu.host.scalars import FLOAT_FORMATS, Number, bits_in, is_unsigned
from xgpu.targets.c.text import integer

_SAME = (
    *("extsi", "extui", "trunci", "extf", "truncf"),
    *("index_cast", "index_castui", "casts", "castu"),
)
_FORMS = {
    **dict.fromkeys(_SAME, ("{0}",)),
    **dict.fromkeys(("fptosi", "fptoui"), ("truncated({0})",)),
    **{name: (name + "({0}, {bits})",) for name in ("ctlz", "cttz")},
    **{name: (f"!!{name}({{0}})",) for name in ("isnan", "isinf", "isfinite")},
    "isnormal": ("is_normal({0}, {format})",),
    "sitofp": ("from_signed({0}, {is_narrower})",),
    "uitofp": ("from_unsigned({0}, {is_narrower})",),
    "absf": ("fabs({0})",),
    "remf": ("fmod({0}, {1})",),
    "powf": ("pow({0}, {1})",),
    "rsqrt": ("inverse_sqrt({0})",),
    "roundeven": ("nearbyint({0})",),
    "sincos": ("sin({0})", "cos({0})"),
    "addui_extended": ("addi({0}, {1})", "carry({0}, {1}, {bits})"),
    "mului_extended": ("muli({0}, {1})", "mului_high({0}, {1}, {bits})"),
    "mulsi_extended": ("muli({0}, {1})", "mulsi_high({0}, {1}, {bits})"),
}
"""One for each result. Any other op is the C function of its name."""


def format_definitions() -> str:
    return "".join(
        f"#define {name.upper()} ((format_t){{{exponent}, {mantissa}, {bias}, {specials.name}}})\n"
        for name, (_, exponent, mantissa, bias, specials) in FLOAT_FORMATS.items()
    )


def held_as(type: Attribute) -> str:
    return "double" if isinstance(type, AnyFloat) else "int64_t"


def literal(number: Number) -> str:
    if isinstance(number, int):
        return integer(number)
    if math.isfinite(number):
        return repr(number)
    return "-" * (math.copysign(1, number) < 0) + ("NAN" if math.isnan(number) else "INFINITY")


def to_bits(value: str, type: Attribute) -> str:
    """As it lies in memory."""
    if isinstance(type, AnyFloat):
        return f"encode({value}, {type.name.upper()})"
    return _unsigned(value, type) if is_unsigned(type) else f"(uint64_t){value}"


def from_bits(bits: str, type: Attribute) -> str:
    if isinstance(type, AnyFloat):
        return f"decode({bits}, {type.name.upper()})"
    return as_type(bits, type)


def as_type(value: str, type: Attribute) -> str:
    """Rounds a float, or wraps an integer."""
    if isinstance(type, AnyFloat):
        return value if type == f64 else f"rounded({value}, {type.name.upper()})"
    return f"wrap({value}, {bits_in(type)})"


def _unsigned(value: str, type: Attribute) -> str:
    return f"as_unsigned({value}, {bits_in(type)})"


def expressions(op: Operation, operands: Sequence[str], call: str) -> list[str]:
    """For the results of one of the `SCALAR_OPS`. A division may fail the `call`."""
    name, source, target = op.name.partition(".")[2], op.operand_types[0], op.result_types[0]
    if name == "bitcast":
        return [from_bits(to_bits(operands[0], source), target)]
    if op.name in DIVISIONS:
        operands = [operands[0], f"divisor({call}, {operands[1]})"]
    if is_unsigned_op := has_unsigned_operands(op):
        operands = [_unsigned(each, source) for each in operands]
    if name in ("cmpi", "cmpf"):
        function = name if name == "cmpf" else "cmpui" if is_unsigned_op else "cmpsi"
        outcomes = " | ".join(each.name for each in outcomes_of(op)) or 0
        return [f"{function}({operands[0]}, {outcomes}, {operands[1]})"]
    facts = {
        "bits": bits_in(source),
        "format": source.name.upper(),
        "is_narrower": str(target != f64).lower(),
    }
    forms = [each.format(*operands, **facts) for each in _FORMS.get(name, ())]
    values = forms or [f"{name}({', '.join(operands)})"]
    return [as_type(value, type) for value, type in zip(values, op.result_types, strict=True)]
