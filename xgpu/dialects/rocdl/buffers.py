"""Accesses through a buffer descriptor, and loads straight into workgroup memory."""

from abc import ABC
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import I32, IntAttr, IntegerAttr, i16, i32, i64
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.irdl import (
    AnyAttr,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.rocdl.threads import ROCDLOp
from xgpu.hardware.chips import Chip
from xgpu.xdsl_extras.definition.op_syntax import with_attr_dict

DESCRIPTOR = LLVMPointerType(IntAttr(8))
FAT_POINTER = LLVMPointerType(IntAttr(7))
"""A descriptor with an offset, which plain loads and stores take."""

_T = VarConstraint("T", AnyAttr())


def _parse_pointer(parser: Parser) -> LLVMPointerType:
    """MLIR prints `!llvm.ptr<1>` as `<1>` here."""
    if not isinstance(type := parser.parse_optional_type(), LLVMPointerType | None):
        parser.raise_error("expected a pointer type")
    return type or LLVMPointerType.new(LLVMPointerType.parse_parameters(parser))


@irdl_op_definition
class MakeBufferRsrcOp(ROCDLOp):
    """The descriptor of `numRecords` bytes from `base` on."""

    name = "rocdl.make.buffer.rsrc"

    base = operand_def(LLVMPointerType)
    stride = operand_def(i16)
    numRecords = operand_def(i64)
    flags = operand_def(i32)
    res = result_def(LLVMPointerType)

    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operands = parser.resolve_operands(
            names, [_parse_pointer(parser), i16, i64, i32], parser.pos
        )
        parser.parse_keyword("to")
        return cls.create(
            operands=operands, result_types=[_parse_pointer(parser)], attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.base.type} to {self.res.type}")


@irdl_op_definition
class RawPtrBufferLoadOp(ROCDLOp):
    """Loads from byte `offset + soffset`. It gives zeros where `offset` is past the end."""

    name = "rocdl.raw.ptr.buffer.load"

    rsrc = operand_def(DESCRIPTOR)
    offset = operand_def(i32)
    soffset = operand_def(i32)
    aux = operand_def(i32)
    res = result_def()

    traits = traits_def(MemoryReadEffect())

    assembly_format = "$rsrc `,` $offset `,` $soffset `,` $aux attr-dict `:` type($res)"


class _Write(ROCDLOp, ABC):
    vdata = operand_def()
    rsrc = operand_def(DESCRIPTOR)
    offset = operand_def(i32)
    soffset = operand_def(i32)
    aux = operand_def(i32)

    assembly_format = (
        "$vdata `,` $rsrc `,` $offset `,` $soffset `,` $aux attr-dict `:` type($vdata)"
    )


@irdl_op_definition
class RawPtrBufferStoreOp(_Write):
    """Stores at byte `offset + soffset`, unless `offset` is past the end."""

    name = "rocdl.raw.ptr.buffer.store"

    traits = traits_def(MemoryWriteEffect())


class _Atomic(_Write, ABC):
    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name, self.operands, self.vdata.type)


@irdl_op_definition
class RawPtrBufferAtomicFaddOp(_Atomic):
    """Adds floats to a buffer atomically."""

    name = "rocdl.raw.ptr.buffer.atomic.fadd"

    @property
    def instruction_name(self) -> str:
        return f"an atomic sum of {self.vdata.type} in a buffer"

    def runs_on(self, chip: Chip) -> bool:
        type = str(self.vdata.type)
        return type == "f32" or chip.name in _ADDS_PAIRS.get(type, ())


_ADDS_PAIRS = {
    "vector<2xf16>": ("gfx90a", "gfx942", "gfx950", "gfx1201"),
    "vector<2xbf16>": ("gfx950", "gfx1201"),
}


@irdl_op_definition
class RawPtrBufferAtomicFmaxOp(_Atomic):
    """Leaves the greater float in a buffer, atomically."""

    name = "rocdl.raw.ptr.buffer.atomic.fmax"

    @property
    def instruction_name(self) -> str:
        return f"an atomic maximum of {self.vdata.type} in a buffer"

    def runs_on(self, chip: Chip) -> bool:
        return str(self.vdata.type) == ("f64" if chip.generation == 9 else "f32")


@irdl_op_definition
class RawPtrBufferAtomicSmaxOp(_Atomic):
    """Leaves the greater signed integer in a buffer, atomically."""

    name = "rocdl.raw.ptr.buffer.atomic.smax"


@irdl_op_definition
class RawPtrBufferAtomicUminOp(_Atomic):
    """Leaves the lesser unsigned integer in a buffer, atomically."""

    name = "rocdl.raw.ptr.buffer.atomic.umin"


@irdl_op_definition
class RawPtrBufferAtomicCmpSwapOp(ROCDLOp):
    """Stores `src` if the buffer holds `cmp`, and returns what it held."""

    name = "rocdl.raw.ptr.buffer.atomic.cmpswap"

    src = operand_def(_T)
    cmp = operand_def(_T)
    rsrc = operand_def(DESCRIPTOR)
    offset = operand_def(i32)
    soffset = operand_def(i32)
    aux = operand_def(i32)
    res = result_def(_T)

    assembly_format = (
        "attr-dict $src `,` $cmp `,` $rsrc `,` $offset `,` $soffset `,` $aux `:` type($res)"
    )


@irdl_op_definition
class LoadToLDSOp(ROCDLOp):
    """Each lane copies `size` bytes to its slot from `ldsPtr` on. `offset` moves both pointers."""

    name = "rocdl.load.to.lds"
    _CONSTANTS: ClassVar = ("size", "offset", "aux")

    globalPtr = operand_def(LLVMPointerType)
    ldsPtr = operand_def(LLVMPointerType(IntAttr(3)))
    size = prop_def(IntegerAttr[I32])
    offset = prop_def(IntegerAttr[I32])
    aux = prop_def(IntegerAttr[I32])

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(
            super().intrinsic().name, [*self.operands, self.size, self.offset, self.aux]
        )

    @property
    def instruction_name(self) -> str:
        return f"a load of {self.size.value.data} bytes to workgroup memory"

    def runs_on(self, chip: Chip) -> bool:
        sizes = (1, 2, 4, 12, 16) if chip.name == "gfx950" else (1, 2, 4)
        return chip.generation == 9 and self.size.value.data in sizes

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        target, properties = parser.parse_operand(), {}
        for name in cls._CONSTANTS:
            parser.parse_punctuation(",")
            properties[name] = IntegerAttr.parse_with_type(parser, i32)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operands = [parser.resolve_operand(source, _parse_pointer(parser)), target]
        return with_attr_dict(cls.create(operands=operands, properties=properties), attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        for name in self._CONSTANTS:
            printer.print_string(f", {cast(IntegerAttr, self.properties[name]).value.data}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.globalPtr.type}")
