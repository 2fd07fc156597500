"""AMD's instructions that convert floats of 8 bits."""

from collections.abc import Sequence

from xdsl.dialects.builtin import BoolAttr, IntegerAttr, VectorType, f32, i16, i32
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.fp8 import PairConversions
from xgpu.dialects import rocdl


def convert(
    b: LLVMBuilder,
    pattern: str,
    element: str,
    operands: Sequence[SSAValue],
    part: int,
    result: Attribute,
) -> SSAValue:
    """`pattern` is the op's name, with braces for the format. `part` is a byte or a pair."""
    is_pair = ".pk." in pattern
    choice = (
        {"wordSel": BoolAttr.from_bool(part == 1)}
        if is_pair
        else {"byteSel": IntegerAttr(part, i32)}
    )
    op = rocdl.FP8_CONVERSIONS[pattern.format(rocdl.fp8_name(element))].build(
        operands=operands,
        result_types=[result],
        properties=choice,
        attributes={rocdl.FP8_FORMATS: rocdl.fp8_formats(element)},
    )
    return b.emit(op).results[0]


def pair_conversions(element: str) -> PairConversions:
    def widen(b: LLVMBuilder, pair: SSAValue) -> SSAValue:
        word = b.resize(pair, i32, signed=False)
        return convert(b, "cvt.pk.f32.{}", element, [word], 0, VectorType(f32, [2]))

    def narrow(b: LLVMBuilder, low: SSAValue, high: SSAValue) -> SSAValue:
        operands = [low, high, b.constant(0, i32)]
        return b.resize(convert(b, "cvt.pk.{}.f32", element, operands, 0, i32), i16)

    return PairConversions(widen, narrow)
