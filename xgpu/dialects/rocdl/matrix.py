"""The MFMA and WMMA instructions. Each is a row that names a record in `xgpu.hardware`."""

from abc import ABC
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import ClassVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    BoolAttr,
    IntegerAttr,
    StringAttr,
    VectorType,
    bf16,
    f16,
    f32,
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
from xgpu.dialects.rocdl.threads import ROCDLOp
from xgpu.hardware.instructions import INSTRUCTIONS, MatrixInstruction

FP8_FORMATS = "xgpu.fp8"
"""`"fnuz"` or `"ocp"`, on an op that takes floats of 8 bits as bytes. Chips differ in that."""

_FALSE = BoolAttr.from_bool(False)


def fp8_formats(element: str) -> StringAttr:
    return StringAttr("fnuz" if element.endswith("FNUZ") else "ocp")


class MatrixOp(ROCDLOp, ABC):
    """A * B + C over a wavefront, in the lane layouts of its instruction."""

    INPUTS: ClassVar[Mapping[MatrixInstruction, Attribute]]
    """The instructions that it stands for, with the type of a lane's part of A and of B."""

    res = result_def()

    traits = traits_def(NoMemoryEffect())

    @property
    def instructions(self) -> list[MatrixInstruction]:
        """Those that take its operands. A chip has at most one of them."""
        return [each for each, input in self.INPUTS.items() if input == self.operand_types[0]]

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name.replace("_", "."), self.operands)

    def verify_(self) -> None:
        instruction = next(iter(self.INPUTS))
        length = instruction.m * instruction.n // instruction.subgroup_size
        accumulator = VectorType(i32 if instruction.accumulator == "i32" else f32, [length])
        a, b, c = self.operand_types[:3]
        if a != b or not self.instructions:
            types = " or ".join(dict.fromkeys(map(str, self.INPUTS.values())))
            raise VerifyException(f"expected A and B to have the type {types}")
        if c != accumulator or self.res.type != accumulator:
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


_FP8_NAMES = {"E4M3": "fp8", "E5M2": "bf8"}
_FP8_PAIRS = list(product(_FP8_NAMES.values(), repeat=2))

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


def _base_for(name: str) -> type[MatrixOp]:
    return MFMAOp if name.startswith("mfma") else IntegerWMMAOp if "iu8" in name else WMMAOp


def _define(
    name: str, base: type[MatrixOp], inputs: Mapping[MatrixInstruction, Attribute]
) -> type[MatrixOp]:
    class Op(base):
        assembly_format = "operands attr-dict `:` functional-type(operands, results)"

    Op.__name__ = Op.__qualname__ = name.replace(".", "_")
    Op.__doc__ = f"The instruction `{next(iter(inputs)).name}`. {base.__doc__}"
    Op.name = f"rocdl.{name}"
    op = irdl_op_definition(Op)
    op.INPUTS = inputs
    return op


def _define_all() -> dict[str, type[MatrixOp]]:
    inputs = defaultdict[str, dict[MatrixInstruction, Attribute]](dict)
    for instruction, (name, input) in _FORMS.items():
        for formats in _FP8_PAIRS:
            inputs[name.format(*formats)][instruction] = input
    return {name: _define(name, _base_for(name), each) for name, each in inputs.items()}


MATRIX_OPS: Mapping[str, type[MatrixOp]] = _define_all()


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
    op = MATRIX_OPS[name.format(*(_FP8_NAMES.get(each[2:6]) for each in formats))]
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
