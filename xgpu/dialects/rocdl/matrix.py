"""The MFMA and WMMA instructions. Each is a row of a table."""

from abc import ABC
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import product
from typing import ClassVar, NamedTuple

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    BoolAttr,
    IntegerAttr,
    VectorType,
    bf16,
    f16,
    f32,
    f64,
    i16,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.rocdl.fp8 import FP8_FORMATS, FP8_NAMES, fp8_formats
from xgpu.dialects.rocdl.threads import ROCDLOp
from xgpu.hardware.chips import CHIPS, Chip
from xgpu.hardware.instructions import INSTRUCTIONS, MatrixInstruction

_FALSE = BoolAttr.from_bool(False)


class Form(NamedTuple):
    """The types of a lane's parts, and the chips that take them."""

    input: Attribute
    accumulator: Attribute
    chips: Collection[str]
    instruction: MatrixInstruction | None = None
    """None if xgpu's own kernels do not use it."""


class MatrixOp(ROCDLOp, ABC):
    """A * B + C over a wavefront, in the lane layouts of its instruction."""

    FORMS: ClassVar[Sequence[Form]]

    res = result_def()

    traits = traits_def(NoMemoryEffect())

    @property
    def forms(self) -> list[Form]:
        """Those that take its A. A chip has at most one of them."""
        return [each for each in self.FORMS if each.input == self.operand_types[0]]

    @property
    def instruction_name(self) -> str:
        instruction = self.forms[0].instruction
        return super().instruction_name if instruction is None else instruction.name

    def runs_on(self, chip: Chip) -> bool:
        return any(chip.name in each.chips for each in self.forms)

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name.replace("_", "."), self.operands)

    def verify_(self) -> None:
        a, b, c = self.operand_types[:3]
        if a != b or not self.forms:
            types = " or ".join(dict.fromkeys(str(each.input) for each in self.FORMS))
            raise VerifyException(f"expected A and B to have the type {types}")
        if not c == self.res.type == (accumulator := self.forms[0].accumulator):
            raise VerifyException(f"expected C and the result to have the type {accumulator}")


class MFMAOp(MatrixOp, ABC):
    """The last three operands are constants that broadcast between lanes. Zeros do not."""

    a = operand_def()
    b = operand_def()
    c = operand_def()
    cbsz = operand_def(i32)
    abid = operand_def(i32)
    blgp = operand_def(i32)


class WMMAOp(MatrixOp, ABC):
    """On RDNA3 both halves of the wavefront must hold the same A and the same B."""

    a = operand_def()
    b = operand_def()
    c = operand_def()


class IntegerWMMAOp(WMMAOp, ABC):
    """Bytes are unsigned unless `signA` or `signB` is set. The sum wraps unless `clamp` is."""

    sign_a = prop_def(BoolAttr, default_value=_FALSE, prop_name="signA")
    sign_b = prop_def(BoolAttr, default_value=_FALSE, prop_name="signB")
    clamp = prop_def(BoolAttr, default_value=_FALSE)

    irdl_options = (ParsePropInAttrDict(),)

    def intrinsic(self) -> IntrinsicCall:
        arguments = [self.sign_a, self.a, self.sign_b, self.b, self.c, self.clamp]
        return IntrinsicCall(super().intrinsic().name, arguments)


class HalfWMMAOp(WMMAOp, ABC):
    """On RDNA3 each sum has a word to itself, of which `opsel` chooses the half."""

    opsel = prop_def(BoolAttr, default_value=_FALSE)

    irdl_options = (ParsePropInAttrDict(),)

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name, [*self.operands, self.opsel])


_FP8_PAIRS = list(product(FP8_NAMES.values(), repeat=2))

# The instruction, the op without its dialect, and the type of A and B. Braces take two fp8 formats.
_ROWS: Sequence[tuple[str, str, Attribute]] = [
    ("v_mfma_f32_16x16x16_f16", "mfma.f32.16x16x16f16", VectorType(f16, [4])),
    ("v_mfma_f32_32x32x8_f16", "mfma.f32.32x32x8f16", VectorType(f16, [4])),
    ("v_mfma_f32_16x16x32_f16", "mfma.f32.16x16x32.f16", VectorType(f16, [8])),
    ("v_mfma_f32_32x32x16_f16", "mfma.f32.32x32x16.f16", VectorType(f16, [8])),
    ("v_mfma_f32_16x16x16_bf16", "mfma.f32.16x16x16bf16.1k", VectorType(i16, [4])),
    ("v_mfma_f32_32x32x8_bf16", "mfma.f32.32x32x8bf16.1k", VectorType(i16, [4])),
    ("v_mfma_f32_16x16x32_bf16", "mfma.f32.16x16x32.bf16", VectorType(bf16, [8])),
    ("v_mfma_f32_32x32x16_bf16", "mfma.f32.32x32x16.bf16", VectorType(bf16, [8])),
    ("v_mfma_f32_16x16x4_f32", "mfma.f32.16x16x4f32", f32),
    ("v_mfma_f32_32x32x2_f32", "mfma.f32.32x32x2f32", f32),
    ("v_mfma_f32_16x16x32_fp8", "mfma.f32.16x16x32.{}.{}", i64),
    ("v_mfma_f32_32x32x16_fp8", "mfma.f32.32x32x16.{}.{}", i64),
    ("v_mfma_f32_16x16x32_fp8.gfx950", "mfma.f32.16x16x32.{}.{}", i64),
    ("v_mfma_f32_32x32x16_fp8.gfx950", "mfma.f32.32x32x16.{}.{}", i64),
    ("v_mfma_i32_16x16x16_i8", "mfma.i32.16x16x16i8", i32),
    ("v_mfma_i32_32x32x8_i8", "mfma.i32.32x32x8i8", i32),
    ("v_mfma_i32_16x16x32_i8", "mfma.i32.16x16x32.i8", i64),
    ("v_mfma_i32_32x32x16_i8", "mfma.i32.32x32x16.i8", i64),
    ("v_mfma_i32_16x16x64_i8", "mfma.i32.16x16x64.i8", VectorType(i32, [4])),
    ("v_mfma_i32_32x32x32_i8", "mfma.i32.32x32x32.i8", VectorType(i32, [4])),
    ("v_wmma_f32_16x16x16_f16", "wmma.f32.16x16x16.f16", VectorType(f16, [16])),
    ("v_wmma_f32_16x16x16_bf16", "wmma.f32.16x16x16.bf16", VectorType(i16, [16])),
    ("v_wmma_i32_16x16x16_iu8", "wmma.i32.16x16x16.iu8", VectorType(i32, [4])),
    ("v_wmma_f32_16x16x16_f16.gfx12", "wmma.f32.16x16x16.f16", VectorType(f16, [8])),
    ("v_wmma_f32_16x16x16_bf16.gfx12", "wmma.f32.16x16x16.bf16", VectorType(i16, [8])),
    ("v_wmma_i32_16x16x16_iu8.gfx12", "wmma.i32.16x16x16.iu8", VectorType(i32, [2])),
    ("v_wmma_f32_16x16x16_fp8.gfx12", "wmma.f32.16x16x16.{}_{}", VectorType(i32, [2])),
]
_FORMS = {INSTRUCTIONS[instruction]: (name, input) for instruction, name, input in _ROWS}


def _row(element: Attribute, length: int) -> Attribute:
    return element if length == 1 else VectorType(element, [length])


_CDNA = ("gfx90a", "gfx942", "gfx950")
_BLOCKS = {"32x32": 32, "16x16": 16, "4x4": 4}
"""A lane's share of the accumulator of an MFMA on several blocks."""

# Those that only `amdgpu.mfma` and `amdgpu.wmma` ask for.
_OTHER_ROWS: Sequence[tuple[str, Form]] = [
    *(
        (f"mfma.{accumulator}.{shape}x{rest}", Form(input, _row(accumulator, length), chips))
        for shape, length in _BLOCKS.items()
        for accumulator, rest, input, chips in [
            (f32, "1f32", f32, _CDNA),
            (f32, "4f16", _row(f16, 4), _CDNA),
            (f32, "4bf16.1k", _row(i16, 4), _CDNA),
            (f32, "2bf16", _row(i16, 2), ["gfx90a"]),
            (i32, "4i8", i32, _CDNA),
        ]
    ),
    ("mfma.f32.32x32x4bf16", Form(_row(i16, 2), _row(f32, 16), ["gfx90a"])),
    ("mfma.f32.16x16x8bf16", Form(_row(i16, 2), _row(f32, 4), ["gfx90a"])),
    ("mfma.f32.32x32x4.xf32", Form(_row(f32, 2), _row(f32, 16), ["gfx942"])),
    ("mfma.f32.16x16x8.xf32", Form(_row(f32, 2), _row(f32, 4), ["gfx942"])),
    ("mfma.f64.16x16x4f64", Form(f64, _row(f64, 4), _CDNA)),
    ("mfma.f64.4x4x4f64", Form(f64, f64, _CDNA)),
    *(
        (f"wmma.{name}.16x16x16.{name}", Form(_row(element, length), _row(element, length), [chip]))
        for name, element in [("f16", f16), ("bf16", i16)]
        for chip, length in [("gfx1100", 16), ("gfx1201", 8)]
    ),
    ("wmma.i32.16x16x16.iu4", Form(_row(i32, 2), _row(i32, 8), ["gfx1100"])),
    ("wmma.i32.16x16x16.iu4", Form(i32, _row(i32, 8), ["gfx1201"])),
    ("wmma.i32.16x16x32.iu4", Form(_row(i32, 2), _row(i32, 8), ["gfx1201"])),
]


def _base_for(name: str) -> type[MatrixOp]:
    family, accumulator = name.split(".")[:2]
    return (
        MFMAOp
        if family == "mfma"
        else {"f32": WMMAOp, "i32": IntegerWMMAOp}.get(accumulator, HalfWMMAOp)
    )


def _define(name: str, base: type[MatrixOp], forms: Sequence[Form]) -> type[MatrixOp]:
    class Op(base):
        assembly_format = "operands attr-dict `:` functional-type(operands, results)"

    Op.__name__ = Op.__qualname__ = name.replace(".", "_")
    chips = ", ".join(sorted({chip for form in forms for chip in form.chips}))
    Op.__doc__ = f"A matrix instruction of {chips}. {base.__doc__}"
    Op.name = f"rocdl.{name}"
    op = irdl_op_definition(Op)
    op.FORMS = forms
    return op


def _forms_by_name() -> dict[str, list[Form]]:
    forms = defaultdict[str, list[Form]](list)
    for each, (pattern, input) in _FORMS.items():
        accumulator = _row(
            i32 if each.accumulator == "i32" else f32, each.m * each.n // each.subgroup_size
        )
        chips = [chip.name for chip in CHIPS.values() if each in chip.instructions]
        for name in dict.fromkeys(pattern.format(*formats) for formats in _FP8_PAIRS):
            forms[name].append(Form(input, accumulator, chips, each))
    for name, form in _OTHER_ROWS:
        forms[name].append(form)
    return forms


MATRIX_OPS: Mapping[str, type[MatrixOp]] = {
    name: _define(name, _base_for(name), forms) for name, forms in _forms_by_name().items()
}


def multiply_accumulate(
    insert: Callable[[Operation], Operation],
    instruction: MatrixInstruction,
    a: SSAValue,
    b: SSAValue,
    c: SSAValue,
    *,
    signed: tuple[bool, bool] = (True, True),
    formats: Sequence[str] | None = None,
) -> SSAValue:
    """Builds A * B + C with one instruction, passing each new op to `insert`.

    A, B and C are one-dimensional vectors of a lane's elements, in the order of the
    instruction's layouts. `signed` says how to read the bytes of A and B, where the instruction
    has a choice. Floats of 8 bits come as bytes, and `formats` names their types; the default is
    the instruction's first. The ops are valid both among vector ops and in the llvm dialect.
    """
    (name, input), formats = _FORMS[instruction], formats or instruction.inputs[:1] * 2
    op = MATRIX_OPS[name.format(*(FP8_NAMES.get(each[2:6]) for each in formats))]
    a, b = (x if x.type == input else insert(llvm.BitcastOp(x, input)).results[0] for x in (a, b))
    operands = [a, b, c]
    properties: dict[str, Attribute] = {}
    if issubclass(op, MFMAOp):
        operands += insert(llvm.ConstantOp(IntegerAttr(0, i32), i32)).results * 3
    elif issubclass(op, IntegerWMMAOp):
        properties["signA"], properties["signB"] = map(BoolAttr.from_bool, signed)
    new = op.build(operands=operands, result_types=[c.type], properties=properties)
    if "{}" in name:
        new.attributes[FP8_FORMATS] = fp8_formats(formats[0])
    return insert(new).results[0]
