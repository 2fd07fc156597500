"""Conversions between f32 and floats of eight bits or fewer, which are packed into words."""

from abc import ABC

from xdsl.dialects.builtin import I32, IntegerAttr, f32, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from xgpu.dialects.amdgpu.checks import (
    FP4,
    FP6,
    FP8,
    OCP_FP8,
    element_bits,
    length_of,
    one_of,
    require,
    verify_values,
)
from xgpu.xdsl_extras.definition.type_checks import TypeCheck

_WORD = one_of(f"4 x {FP8}")
_INTO = "`into` ($existing^):(`undef`)? `` `[`"
_TO = "`to` type($res) (`into` type($existing)^)?"


class _Conversion(IRDLOperation, ABC):
    res = result_def()

    traits = traits_def(Pure())

    def _verify_packed(self, existing: SSAValue | None, word: TypeCheck = _WORD) -> None:
        word.verify_result(self)
        is_alike = existing is None or existing.type == self.res.type
        require(is_alike, "existing values must have same type as result")


@irdl_op_definition
class ExtPackedFp8Op(_Conversion):
    """Widens one of up to four floats of eight bits, or the first or second pair of them."""

    name = "amdgpu.ext_packed_fp8"

    source = operand_def()
    index = prop_def(IntegerAttr[I32])

    assembly_format = "attr-dict $source `` `[` $index `]` `:` type($source) `to` type($res)"

    def verify_(self) -> None:
        verify_values(self, index=range(4))
        one_of(FP8, f"1|2|3|4 x {FP8}").verify_operand(self, 0)
        one_of("f32", "2 x f32").verify_result(self)


@irdl_op_definition
class PackedTrunc2xFp8Op(_Conversion):
    """Rounds two floats into one half of a word. The other half is that of `existing`."""

    name = "amdgpu.packed_trunc_2xfp8"

    sourceA = operand_def(f32)
    sourceB = opt_operand_def(f32)
    existing = opt_operand_def()
    wordIndex = prop_def(IntegerAttr[I32])

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        f"attr-dict $sourceA `,` ($sourceB^):(`undef`)? {_INTO} `word` $wordIndex `]` `:` "
        f"type($sourceA) {_TO}"
    )

    def verify_(self) -> None:
        verify_values(self, wordIndex=range(2))
        self._verify_packed(self.existing)


@irdl_op_definition
class PackedStochRoundFp8Op(_Conversion):
    """Rounds a float into one byte of a word, up or down as the random bits decide."""

    name = "amdgpu.packed_stoch_round_fp8"

    source = operand_def(f32)
    stochiasticParam = operand_def(i32)
    existing = opt_operand_def()
    storeIndex = prop_def(IntegerAttr[I32])

    assembly_format = (
        f"attr-dict $source `+` $stochiasticParam {_INTO} $storeIndex `]` `:` type($source) {_TO}"
    )

    def verify_(self) -> None:
        verify_values(self, storeIndex=range(4))
        self._verify_packed(self.existing)


@irdl_op_definition
class ScaledExtPackedOp(_Conversion):
    """Widens one pair of small floats, and scales it."""

    name = "amdgpu.scaled_ext_packed"

    source = operand_def()
    scale = operand_def(f32)
    index = prop_def(IntegerAttr[I32])

    assembly_format = (
        "attr-dict $source `` `[` $index `]` `,` $scale `:` type($source) `to` type($res)"
    )

    def verify_(self) -> None:
        verify_values(self, index=range(8))
        one_of(f"1|2|3|4 x {OCP_FP8}", f"1|2|3|4|5|6|7|8 x {FP4}").verify_operand(self, 0)
        one_of("2 x f32|f16|bf16").verify_result(self)


@irdl_op_definition
class PackedScaledTruncOp(_Conversion):
    """Divides one or two floats by a scale, and rounds them into one pair of a word."""

    name = "amdgpu.packed_scaled_trunc"

    source = operand_def()
    scale = operand_def(f32)
    existing = opt_operand_def()
    index = prop_def(IntegerAttr[I32])

    assembly_format = f"attr-dict $source {_INTO} $index `]` `,` $scale `:` type($source) {_TO}"

    def verify_(self) -> None:
        verify_values(self, index=range(8))
        one_of("1|2 x f32|f16|bf16").verify_operand(self, 0)
        self._verify_packed(self.existing, one_of(f"4 x {OCP_FP8}", f"8 x {FP4}"))


@irdl_op_definition
class ScaledExtPackedMatrixOp(_Conversion):
    """Widens a matrix of small floats that a wavefront holds, with scales from some lanes."""

    name = "amdgpu.scaled_ext_packed_matrix"

    source = operand_def()
    scale = operand_def()
    blockSize = prop_def(IntegerAttr[I32])
    firstScaleLane = prop_def(IntegerAttr[I32])
    firstScaleByte = prop_def(IntegerAttr[I32])

    assembly_format = (
        "attr-dict $source `scale` `(` $scale `)` `blockSize` `(` $blockSize `)` "
        "`firstScaleLane` `(` $firstScaleLane `)` `firstScaleByte` `(` $firstScaleByte `)` "
        "`:` type($source) `,` type($scale) `->` type($res)"
    )

    def verify_(self) -> None:
        verify_values(self, blockSize=(16, 32), firstScaleLane=(0, 16), firstScaleByte=range(4))
        one_of(f"8 x {FP4}|{OCP_FP8}", f"16 x {FP6}").verify_operand(self, 0)
        one_of("4 x f8E8M0FNU").verify_operand(self, 1)
        one_of("8|16 x f32|f16|bf16").verify_result(self)
        is_alike = length_of(self.source.type) == length_of(self.res.type)
        require(is_alike, "failed to verify that all of {source, res} have same shape")
        size, lane, byte = (
            x.value.data for x in (self.blockSize, self.firstScaleLane, self.firstScaleByte)
        )
        only = f"blockSize of {size} can only have"
        if element_bits(self.source.type) < 8:
            require(
                byte in (0, size // 16),
                f"{only} firstScaleByte be 0 or {size // 16} for f4 and f6.",
            )
        elif size == 16:
            pairs = "(firstScaleLane, firstScaleByte) be (0, 0) or (16, 2)"
            require((lane, byte) in ((0, 0), (16, 2)), f"{only} {pairs} for f8.")
