"""PTX's `mma.sync`, `ldmatrix` and `stmatrix`, on fragments with a documented layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import I32, IntAttr, IntegerAttr, f32, f64, i32
from xdsl.dialects.llvm import LLVMStructType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.nvvm.attributes import (
    LdStMatrixEltType,
    LdStMatrixEltTypeAttr,
    LdStMatrixShapeAttr,
    MMAIntOverflow,
    MMAIntOverflowAttr,
    MMALayout,
    MMALayoutAttr,
    MMAShapeAttr,
    MMAType,
    MMATypesAttr,
)
from xgpu.dialects.nvvm.threads import SHARED_POINTER, NVVMOp
from xgpu.dialects.nvvm.wmma import HALF2, Shape
from xgpu.xdsl_extras.definition.op_syntax import print_values, with_attr_dict

_BYTE_SHAPES = {(8, 8, 16): 75, (16, 8, 16): 80, (16, 8, 32): 80}
_FP8 = (MMAType.E4M3, MMAType.E5M2)
_NIBBLE_SHAPES = {(8, 8, 32): 75, (16, 8, 32): 80, (16, 8, 64): 80}

MMA_SHAPES: Mapping[MMAType, Mapping[Shape, int]] = {
    MMAType.F16: {(16, 8, 8): 75, (16, 8, 16): 80},
    MMAType.BF16: {(16, 8, 8): 80, (16, 8, 16): 80},
    MMAType.TF32: {(16, 8, 4): 80, (16, 8, 8): 80},
    MMAType.F64: {(8, 8, 4): 80},
    MMAType.S8: _BYTE_SHAPES,
    MMAType.U8: _BYTE_SHAPES,
    MMAType.S4: _NIBBLE_SHAPES,
    MMAType.U4: _NIBBLE_SHAPES,
    MMAType.E4M3: {(16, 8, 32): 89},
    MMAType.E5M2: {(16, 8, 32): 89},
}
"""The shapes of `mma.sync` for each type of A and B, with the first chip that has each."""

# A register's type, how many elements it holds, and the registers of the possible accumulators.
_REGISTERS: Mapping[MMAType, tuple[Attribute, int, Sequence[Attribute]]] = {
    MMAType.F16: (HALF2, 2, (HALF2, f32)),
    MMAType.BF16: (i32, 2, (f32,)),
    MMAType.TF32: (i32, 1, (f32,)),
    MMAType.F64: (f64, 1, (f64,)),
    MMAType.S8: (i32, 4, (i32,)),
    MMAType.U8: (i32, 4, (i32,)),
    MMAType.S4: (i32, 8, (i32,)),
    MMAType.U4: (i32, 8, (i32,)),
    MMAType.E4M3: (i32, 4, (f32,)),
    MMAType.E5M2: (i32, 4, (f32,)),
}

_TYPE_OF_REGISTER: Mapping[Attribute, MMAType] = {HALF2: MMAType.F16, f64: MMAType.F64}
_TYPE_PROPERTIES = ("multiplicandAPtxType", "multiplicandBPtxType")


@irdl_op_definition
class MmaOp(NVVMOp):
    """A * B + C over a warp. Integers wrap unless `intOverflowBehavior` is `satfinite`."""

    name = "nvvm.mma.sync"

    operand_a = var_operand_def()
    operand_b = var_operand_def()
    operand_c = var_operand_def()
    res = result_def(LLVMStructType)
    shape = prop_def(MMAShapeAttr)
    int_overflow_behavior = opt_prop_def(MMAIntOverflowAttr, prop_name="intOverflowBehavior")
    layout_a = prop_def(MMALayoutAttr, prop_name="layoutA")
    layout_b = prop_def(MMALayoutAttr, prop_name="layoutB")
    multiplicand_a_ptx_type = prop_def(MMATypesAttr, prop_name="multiplicandAPtxType")
    multiplicand_b_ptx_type = prop_def(MMATypesAttr, prop_name="multiplicandBPtxType")

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        a: Sequence[SSAValue],
        b: Sequence[SSAValue],
        c: Sequence[SSAValue],
        shape: Shape,
        eltype: MMAType,
    ):
        wraps = MMAIntOverflowAttr(MMAIntOverflow.WRAPPED) if c[0].type == i32 else None
        super().__init__(
            operands=[a, b, c],
            result_types=[LLVMStructType.from_type_list([register.type for register in c])],
            properties={
                "intOverflowBehavior": wraps,
                "layoutA": MMALayoutAttr(MMALayout.ROW),
                "layoutB": MMALayoutAttr(MMALayout.COL),
                **dict.fromkeys(_TYPE_PROPERTIES, MMATypesAttr(eltype)),
                "shape": MMAShapeAttr(*map(IntAttr, shape)),
            },
        )

    @property
    def mnk(self) -> Shape:
        return self.shape.m.data, self.shape.n.data, self.shape.k.data

    def verify_(self) -> None:
        (m, n, k), eltype = self.mnk, self.multiplicand_a_ptx_type.data
        if self.mnk not in MMA_SHAPES.get(eltype, ()):
            raise VerifyException(f"unimplemented variant for MMA shape <{m}, {n}, {k}>")
        if _REGISTERS.get(self.multiplicand_b_ptx_type.data) != _REGISTERS[eltype]:
            raise VerifyException("expected A and B to have elements of one kind and width")
        if (self.layout_a.data, self.layout_b.data) != (MMALayout.ROW, MMALayout.COL):
            raise VerifyException("requires layoutA = row and layoutB = col")
        register, per_register, _ = _REGISTERS[eltype]
        for name, operand, size in (("A", self.operand_a, m * k), ("B", self.operand_b, k * n)):
            count = size // 32 // per_register
            if operand.types != (register,) * count:
                raise VerifyException(f"expected {count} registers of {register} for {name}")
        if not self.has_valid_accumulator():
            raise VerifyException("could not match types for the C operands")
        if self.res.type != LLVMStructType.from_type_list(self.operand_c.types):
            raise VerifyException("expected the result to hold the types of the C operands")

    def has_valid_accumulator(self) -> bool:
        (m, n, _), registers = self.mnk, _REGISTERS[self.multiplicand_a_ptx_type.data][2]
        allowed = [(each,) * (m * n // (64 if each == HALF2 else 32)) for each in registers]
        return self.operand_c.types in allowed

    def since_sm(self) -> int:
        return MMA_SHAPES[self.multiplicand_a_ptx_type.data][self.mnk]

    def since_ptx(self) -> int:
        return 84 if self.multiplicand_a_ptx_type.data in _FP8 else 80

    def intrinsic(self) -> IntrinsicCall:
        a, b = self.multiplicand_a_ptx_type.data, self.multiplicand_b_ptx_type.data
        parts: list[str] = [a] if a is b else [a, b]
        if a is MMAType.F16:
            parts = ["f32" if self.operand_c[0].type == f32 else "f16"] * 2
        elif a in _FP8:
            parts = ["f32", a, b, "f32"]
        elif self.int_overflow_behavior == MMAIntOverflowAttr(MMAIntOverflow.SATFINITE):
            parts.insert(0, "satfinite")
        name = ".".join(["llvm.nvvm.mma.m{}n{}k{}.row.col".format(*self.mnk), *parts])
        return IntrinsicCall(name, self.operands)

    @classmethod
    def parse(cls, parser: Parser) -> MmaOp:
        groups = []
        for name in "ABC":
            parser.parse_keyword(name)
            brackets = parser.Delimiter.SQUARE
            groups.append(
                parser.parse_comma_separated_list(brackets, parser.parse_unresolved_operand)
            )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        if len(signature.inputs) != 3 or len(signature.outputs) != 1:
            parser.raise_error("expected one type for each operand segment, and one result")
        for name, register in zip(_TYPE_PROPERTIES, signature.inputs, strict=False):
            if register in _TYPE_OF_REGISTER:
                attributes.setdefault(name, MMATypesAttr(_TYPE_OF_REGISTER[register]))
        op = cls.build(
            operands=[
                [parser.resolve_operand(operand, type) for operand in group]
                for group, type in zip(groups, signature.inputs, strict=True)
            ],
            result_types=signature.outputs.data,
        )
        return with_attr_dict(op, attributes)

    def print(self, printer: Printer) -> None:
        groups = (self.operand_a, self.operand_b, self.operand_c)
        for name, group in zip("ABC", groups, strict=True):
            printer.print_string(f" {name}")
            with printer.in_square_brackets():
                print_values(printer, group)
            printer.print_string(" ")
        implied = _TYPE_PROPERTIES if self.operand_a[0].type in _TYPE_OF_REGISTER else ()
        printer.print_op_attributes(
            self.properties | self.attributes, reserved_attr_names=("operandSegmentSizes", *implied)
        )
        printer.print_string(" : ")
        printer.print_function_type([group[0].type for group in groups], self.result_types)


def _ldmatrix_type(num: int) -> Attribute:
    return i32 if num == 1 else LLVMStructType.from_type_list([i32] * num)


@irdl_op_definition
class LdMatrixOp(NVVMOp):
    """The warp loads `num` 8x8 tiles of 16-bit elements; lane 8 * t + r points at row r of tile t.

    The layout `col` transposes each tile.
    """

    name = "nvvm.ldmatrix"
    SINCE_SM: ClassVar[int] = 75

    ptr = operand_def(SHARED_POINTER)
    res = result_def()
    num = prop_def(IntegerAttr[I32])
    layout = prop_def(MMALayoutAttr)
    shape = prop_def(LdStMatrixShapeAttr)
    elt_type = prop_def(LdStMatrixEltTypeAttr, prop_name="eltType")

    assembly_format = "$ptr attr-dict `:` functional-type($ptr, $res)"
    irdl_options = (ParsePropInAttrDict(),)

    def __init__(self, ptr: SSAValue, num: int, layout: MMALayout):
        super().__init__(
            operands=[ptr],
            result_types=[_ldmatrix_type(num)],
            properties={
                "eltType": LdStMatrixEltTypeAttr(LdStMatrixEltType.B16),
                "layout": MMALayoutAttr(layout),
                "num": IntegerAttr(num, i32),
                "shape": LdStMatrixShapeAttr(IntAttr(8), IntAttr(8)),
            },
        )

    def verify_(self) -> None:
        if self.shape.sizes != (8, 8) or self.num.value.data not in (1, 2, 4):
            raise VerifyException("expected num attribute to be 1, 2 or 4 for 8x8 matrix")
        if self.res.type != (expected := _ldmatrix_type(self.num.value.data)):
            raise VerifyException(f"expected destination type is {expected}")

    def intrinsic(self) -> IntrinsicCall:
        trans = ".trans" if self.layout.data is MMALayout.COL else ""
        name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x{self.num.value.data}{trans}.b16"
        return IntrinsicCall(name, self.operands)


@irdl_op_definition
class StMatrixOp(NVVMOp):
    """The reverse of `nvvm.ldmatrix`: the warp stores one 8x8 tile for each source register."""

    name = "nvvm.stmatrix"
    SINCE_SM: ClassVar[int] = 90

    ptr = operand_def(SHARED_POINTER)
    sources = var_operand_def(i32)
    layout = prop_def(MMALayoutAttr)
    shape = prop_def(LdStMatrixShapeAttr)
    elt_type = prop_def(LdStMatrixEltTypeAttr, prop_name="eltType")

    assembly_format = "$ptr `,` $sources attr-dict `:` type(operands)"
    irdl_options = (ParsePropInAttrDict(),)

    def __init__(self, ptr: SSAValue, sources: Sequence[SSAValue], layout: MMALayout):
        super().__init__(
            operands=[ptr, sources],
            properties={
                "eltType": LdStMatrixEltTypeAttr(LdStMatrixEltType.B16),
                "layout": MMALayoutAttr(layout),
                "shape": LdStMatrixShapeAttr(IntAttr(8), IntAttr(8)),
            },
        )

    def verify_(self) -> None:
        if self.shape.sizes != (8, 8) or len(self.sources) not in (1, 2, 4):
            raise VerifyException("expected num attribute to be 1, 2 or 4 for 8x8 matrix")

    def intrinsic(self) -> IntrinsicCall:
        trans = ".trans" if self.layout.data is MMALayout.COL else ""
        name = f"llvm.nvvm.stmatrix.sync.aligned.m8n8.x{len(self.sources)}{trans}.b16"
        return IntrinsicCall(name, self.operands)
