"""Conversions of floats of 8 bits, packed four to a word."""

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from xgpu.conversions.gpu_to_rocdl.chips import chip_of
from xgpu.conversions.gpu_to_rocdl.fp8 import convert
from xgpu.conversions.to_llvm import Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.words import to_words
from xgpu.dialects import amdgpu
from xgpu.xdsl_extras.shapes import element_type_of

PATTERNS = Patterns()


def _format(b: Lowering, packed: SSAValue) -> str:
    chip, element = chip_of(b), element_type_of(packed.type).name
    if element not in chip.fp8_types:
        raise Unsupported(f"{chip.name} has no instructions for {element}")
    return element


def _word(b: Lowering, packed: SSAValue | None) -> SSAValue:
    return b.constant(0, i32) if packed is None else to_words(b, b.value(packed))[0]


@PATTERNS.lowers(amdgpu.ExtPackedFp8Op)
def _widen(b: Lowering, op: amdgpu.ExtPackedFp8Op) -> SSAValue:
    pattern, part = "cvt.f32.{}" if op.res.type == f32 else "cvt.pk.f32.{}", op.index.value.data
    if op.res.type != f32 and part > 1:
        raise Unsupported("a word has only two pairs")
    return convert(b, pattern, _format(b, op.source), [_word(b, op.source)], part, op.res.type)


@PATTERNS.lowers(amdgpu.PackedTrunc2xFp8Op)
def _narrow(b: Lowering, op: amdgpu.PackedTrunc2xFp8Op) -> SSAValue:
    second = b.constant(0, f32) if op.sourceB is None else b.value(op.sourceB)
    operands = [b.value(op.sourceA), second, _word(b, op.existing)]
    word = convert(b, "cvt.pk.{}.f32", _format(b, op.res), operands, op.wordIndex.value.data, i32)
    return b.bitcast(word, b.type_of(op.res))


@PATTERNS.lowers(amdgpu.PackedStochRoundFp8Op)
def _narrow_at_random(b: Lowering, op: amdgpu.PackedStochRoundFp8Op) -> SSAValue:
    operands = [*b.values([op.source, op.stochiasticParam]), _word(b, op.existing)]
    word = convert(b, "cvt.sr.{}.f32", _format(b, op.res), operands, op.storeIndex.value.data, i32)
    return b.bitcast(word, b.type_of(op.res))
