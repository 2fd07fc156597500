"""Conversions between f32 and the bytes of a word, which are floats of 8 bits."""

from abc import ABC
from collections.abc import Mapping
from typing import cast

from xdsl.dialects.builtin import I32, BoolAttr, IntegerAttr, StringAttr, VectorType, f32, i32
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.rocdl.threads import ROCDLOp
from xgpu.hardware.chips import Chip

FP8_FORMATS = "xgpu.fp8"
"""`"fnuz"` or `"ocp"`, on an op that takes floats of 8 bits as bytes. Chips differ in that."""

FP8_NAMES = {"E4M3": "fp8", "E5M2": "bf8"}


def fp8_formats(element: str) -> StringAttr:
    return StringAttr("fnuz" if element.endswith("FNUZ") else "ocp")


def fp8_name(element: str) -> str:
    """AMD's name for a type such as `f8E4M3FN`."""
    return FP8_NAMES[element[2:6]]


class FP8ConversionOp(ROCDLOp, ABC):
    """Its one property chooses the byte or the half of the word."""

    traits = traits_def(Pure())

    def intrinsic(self) -> IntrinsicCall:
        (part,) = self.properties.values()
        return IntrinsicCall(super().intrinsic().name, [*self.operands, cast(IntegerAttr, part)])

    def runs_on(self, chip: Chip) -> bool:
        return bool(chip.fp8_types)


class _WidenByte(FP8ConversionOp, ABC):
    """Widens one byte of a word."""

    srcA = operand_def(i32)
    byteSel = prop_def(IntegerAttr[I32])
    res = result_def(f32)

    assembly_format = "attr-dict $srcA `` `[` $byteSel `]` `:` type($res)"


class _WidenPair(FP8ConversionOp, ABC):
    """Widens the two bytes in one half of a word."""

    src = operand_def(i32)
    wordSel = prop_def(BoolAttr)
    res = result_def(VectorType(f32, [2]))

    assembly_format = "attr-dict $src `` `[` qualified($wordSel) `]` `:` type($res)"


class _NarrowPair(FP8ConversionOp, ABC):
    """Rounds two floats into one half of a word."""

    srcA = operand_def(f32)
    srcB = operand_def(f32)
    old = operand_def(i32)
    wordSel = prop_def(BoolAttr)
    res = result_def(i32)

    assembly_format = (
        "attr-dict $srcA `,` $srcB `->` $old `` `[` qualified($wordSel) `]` `:` type($res)"
    )


class _NarrowAtRandom(FP8ConversionOp, ABC):
    """Rounds a float into one byte of a word, up or down as the bits of `srcB` decide."""

    srcA = operand_def(f32)
    srcB = operand_def(i32)
    old = operand_def(i32)
    byteSel = prop_def(IntegerAttr[I32])
    res = result_def(i32)

    assembly_format = "attr-dict $srcA `,` $srcB `->` $old `` `[` $byteSel `]` `:` type($res)"


def _define(name: str, base: type[FP8ConversionOp]) -> type[FP8ConversionOp]:
    members = {"name": f"rocdl.{name}", "__doc__": base.__doc__, "__module__": __name__}
    members["assembly_format"] = base.assembly_format
    return irdl_op_definition(type(name.replace(".", "_"), (base,), members))


FP8_CONVERSIONS: Mapping[str, type[FP8ConversionOp]] = {
    name: _define(name, base)
    for pattern, base in {
        "cvt.f32.{}": _WidenByte,
        "cvt.pk.f32.{}": _WidenPair,
        "cvt.pk.{}.f32": _NarrowPair,
        "cvt.sr.{}.f32": _NarrowAtRandom,
    }.items()
    for name in map(pattern.format, FP8_NAMES.values())
}
