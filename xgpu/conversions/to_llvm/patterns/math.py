"""The math dialect: an instruction, a call into the vendor's library, or arithmetic of our own."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from xdsl.dialects import arith, llvm, math
from xdsl.dialects.builtin import (
    AnyFloat,
    BoolAttr,
    FloatAttr,
    IntegerAttr,
    bf16,
    f16,
    f32,
    f64,
    i32,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.to_llvm.elementary import call_elementary
from xgpu.conversions.to_llvm.elementary.numbers import Real
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.patterns.arith import as_float, at_least_f32, by_rows, one_to_one
from xgpu.conversions.to_llvm.types import element_bits, is_float
from xgpu.dialects import llvm as llvm_extras
from xgpu.dialects.arith import RemFOp
from xgpu.dialects.math import ClampFOp, IsFiniteOp, IsInfOp, IsNaNOp, IsNormalOp, SincosOp
from xgpu.transforms.widen_fp8 import is_fp8
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type
from xgpu.xdsl_extras.splats import splat_value

PATTERNS = Patterns(
    {
        math.AbsFOp.name: one_to_one(llvm.FAbsOp),
        math.CopySignOp.name: one_to_one(llvm.FCopySignOp),
        math.CtPopOp.name: one_to_one(llvm_extras.CtPopOp),
        math.FmaOp.name: one_to_one(llvm.FMAOp),
        math.RoundEvenOp.name: one_to_one(llvm_extras.RoundEvenOp),
        math.RoundOp.name: one_to_one(llvm_extras.RoundOp),
        math.SqrtOp.name: one_to_one(llvm.FSqrtOp),
        math.TruncOp.name: one_to_one(llvm_extras.FTruncOp),
    }
)

_C_FUNCTIONS = {
    RemFOp.name: "fmod",
    math.PowFOp.name: "pow",
    **{
        f"math.{function}": function
        for function in (
            *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "cos"),
            *("cosh", "erf", "erfc", "exp", "exp2", "expm1", "floor", "log", "log10", "log1p"),
            *("log2", "rsqrt", "sin", "sinh", "tan", "tanh"),
        )
    },
}
_EXACT_INTRINSICS = {"ceil": llvm.FCeilOp, "floor": llvm.FFloorOp}
_INTRINSICS = _EXACT_INTRINSICS | {"exp": llvm.FExpOp, "log": llvm.FLogOp}

_SMALL_POWERS = range(-1, 6)
"""Constant exponents for which products are as accurate as `pow`."""
_KEEP_A_SPLAT = ("vector.broadcast", "vector.extract", "vector.shape_cast")
_BIASES: dict[Attribute, int] = {f16: 15, bf16: 127, f32: 127, f64: 1023}


def _c_function(b: Lowering, op: Operation) -> SSAValue:
    function = _C_FUNCTIONS[op.name]
    if not b.options.self_contained:
        return by_rows(b, op, partial(_from_library, b, function))
    if function == "pow" and (exponent := _uniform_number(op.operands[1])) in _SMALL_POWERS:
        return by_rows(b, op, lambda x, _: _small_power(b, x, int(cast(float, exponent))))
    if function == "exp" and (element_bits(b.type_of(op.results[0])) < 32 or _is_approximate(op)):
        function = "rough_exp"
    is_f32 = element_type_of(op.results[0].type) == f32
    if function == "exp2" and is_f32 and _is_approximate(op) and b.backend.flushing_exp2:
        return by_rows(b, op, partial(_by_intrinsic, b, b.backend.flushing_exp2))
    return by_rows(b, op, partial(_inline, b, function))


PATTERNS.update(dict.fromkeys(_C_FUNCTIONS, _c_function))


def _is_approximate(op: Operation) -> bool:
    flags = op.properties.get("fastmath")
    return isinstance(flags, arith.FastMathFlagsAttr) and FastMathFlag.APPROX_FUNC in flags.data


@PATTERNS.lowers(SincosOp)
def _sincos(b: Lowering, op: SincosOp) -> Sequence[SSAValue]:
    build = _inline if b.options.self_contained else _from_library
    return [by_rows(b, op, partial(build, b, function)) for function in ("sin", "cos")]


def _inline(b: Lowering, function: str, *rows: SSAValue) -> SSAValue:
    if function in _EXACT_INTRINSICS:
        return b.pure(_EXACT_INTRINSICS[function], *rows)
    wide = (b.resize(x, at_least_f32(x.type)) if is_float(x.type) else x for x in rows)
    return b.resize(call_elementary(b, function, *wide), rows[0].type)


def _by_intrinsic(b: Lowering, name: str, row: SSAValue) -> SSAValue:
    calls = (b.emit(llvm.CallIntrinsicOp(name, [x], [x.type])) for x in b.elements(row))
    return b.from_elements(row.type, [call.results[0] for call in calls])


def _from_library(b: Lowering, function: str, *rows: SSAValue) -> SSAValue:
    type = rows[0].type
    element = element_type_of(type)
    if (symbol := b.backend.library_function(function, element)) is not None:
        scalars = zip(*map(b.elements, rows), strict=True)
        return b.from_elements(type, (b.call(symbol, each, element) for each in scalars))
    if (wide := at_least_f32(type)) != type:
        return b.resize(_from_library(b, function, *(b.resize(row, wide) for row in rows)), type)
    if function not in _INTRINSICS:
        raise Unsupported(f"the device library has no {function} for {element}")
    return b.pure(_INTRINSICS[function], *rows)


@PATTERNS.lowers(math.FPowIOp)
def _fpowi(b: Lowering, op: math.FPowIOp) -> SSAValue:
    if (exponent := _uniform_number(op.rhs)) in _SMALL_POWERS:
        return by_rows(b, op, lambda x, _: _small_power(b, x, cast(int, exponent)))
    return by_rows(b, op, partial(_inline, b, "powi"))


@PATTERNS.lowers(math.IPowIOp)
def _ipowi(b: Lowering, op: math.IPowIOp) -> SSAValue:
    def power(base: SSAValue, exponent: SSAValue) -> SSAValue:
        wide = with_element_type(base.type, i32) if element_bits(base.type) < 32 else base.type
        return b.resize(
            _inline(b, "ipow", b.resize(base, wide), b.resize(exponent, wide)), base.type
        )

    return by_rows(b, op, power)


def _small_power(b: Lowering, x: SSAValue, exponent: int) -> SSAValue:
    base = Real(b, b.resize(x, at_least_f32(x.type)))
    power = base if exponent else base.like(1)
    for bit in f"{abs(exponent):b}"[1:]:
        power = power * power * base if bit == "1" else power * power
    return b.resize((1 / power if exponent < 0 else power).value, x.type)


def _uniform_number(value: SSAValue) -> float | None:
    while isinstance(value.owner, Operation) and value.owner.name in _KEEP_A_SPLAT:
        value = value.owner.operands[0]
    if not isinstance(value.owner, arith.ConstantOp):
        return None
    constant = value.owner.value
    if (splat := splat_value(constant)) is not None:
        constant = splat
    return constant.value.data if isinstance(constant, IntegerAttr | FloatAttr) else None


@PATTERNS.lowers(math.AbsIOp)
def _absi(b: Lowering, op: math.AbsIOp) -> SSAValue:
    def magnitude(x: SSAValue) -> SSAValue:
        return b.pure(llvm_extras.SMaxOp, x, b.pure(llvm.SubOp, b.constant(0, x.type), x))

    return by_rows(b, op, magnitude)


@PATTERNS.lowers(math.CountLeadingZerosOp, math.CountTrailingZerosOp)
def _count_zeros(b: Lowering, op: Operation) -> SSAValue:
    is_leading = isinstance(op, math.CountLeadingZerosOp)
    count = llvm_extras.CountLeadingZerosOp if is_leading else llvm_extras.CountTrailingZerosOp
    return by_rows(b, op, lambda x: b.pure(count, x, is_zero_poison=BoolAttr.from_bool(False)))


@PATTERNS.lowers(IsFiniteOp, IsInfOp, IsNaNOp)
def _classify(b: Lowering, op: Operation) -> SSAValue:
    predicate = {IsFiniteOp.name: "one", IsInfOp.name: "oeq", IsNaNOp.name: "uno"}[op.name]

    def compare(x: SSAValue) -> SSAValue:
        return b.fcmp(predicate, b.pure(llvm.FAbsOp, x), b.constant(float("inf"), x.type))

    return by_rows(b, op, compare)


@PATTERNS.lowers(IsNormalOp)
def _is_normal(b: Lowering, op: IsNormalOp) -> SSAValue:
    type = cast(AnyFloat, element_type_of(op.operand.type))

    def compare(row: SSAValue) -> SSAValue:
        size = abs(Real(b, as_float(b, row, op.operand)))
        least = 2.0 ** (1 - (type.SEMANTICS.exponent_bias if is_fp8(type) else _BIASES[type]))
        return b.pure(llvm.AndOp, size.test("oge", least), size.test("olt", float("inf")))

    return by_rows(b, op, compare)


@PATTERNS.lowers(ClampFOp)
def _clamp(b: Lowering, op: ClampFOp) -> SSAValue:
    def clamp(x: SSAValue, low: SSAValue, high: SSAValue) -> SSAValue:
        return b.pure(llvm_extras.MaximumOp, b.pure(llvm_extras.MinimumOp, x, high), low)

    return by_rows(b, op, clamp)
