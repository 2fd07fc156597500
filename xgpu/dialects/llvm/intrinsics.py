"""Ops that stand for one call of an LLVM intrinsic."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    I1,
    I32,
    IntegerAttr,
    IntegerType,
    StringAttr,
    VectorType,
    i32,
)
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, Pure

CALL_FORMAT = "`(` operands `)` attr-dict `:` functional-type(operands, results)"


@dataclass(frozen=True)
class IntrinsicCall:
    name: str
    """Without the type suffixes of an overloaded intrinsic, which LLVM works out."""
    arguments: Sequence[SSAValue | IntegerAttr]
    dropped: Attribute | None = None
    """The type of a result that the intrinsic has, and the op has not."""


class IntrinsicOp(IRDLOperation, ABC):
    """An op that the LLVM IR writer prints as a call of the intrinsic that the op names."""

    INTRINSIC: ClassVar[str | None] = None
    """By default `llvm.intr.x` is `llvm.x`, and `nvvm.x` is `llvm.nvvm.x`."""

    def intrinsic(self) -> IntrinsicCall:
        """Override this where properties pick the intrinsic or become its arguments."""
        name = self.INTRINSIC or "llvm." + self.name.removeprefix("llvm.intr.")
        return IntrinsicCall(name, self.operands)


@irdl_attr_definition
class ConstantRangeAttr(ParametrizedAttribute):
    """The half-open interval in which an integer lies: `<i32, 0, 32>`."""

    name = "llvm.constant_range"

    lower: IntegerAttr[IntegerType]
    upper: IntegerAttr[IntegerType]

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            type = parser.parse_type()
            if not isinstance(type, IntegerType):
                parser.raise_error("expected an integer type")
            parser.parse_punctuation(",")
            lower = parser.parse_integer()
            parser.parse_punctuation(",")
            return IntegerAttr(lower, type), IntegerAttr(parser.parse_integer(), type)

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(
            f"<{self.lower.type}, {self.lower.value.data}, {self.upper.value.data}>"
        )


class SpecialRegisterOp(IntrinsicOp, ABC):
    """Reads an id or a size from the hardware, optionally with the range that it lies in."""

    res = result_def(i32)
    range = opt_prop_def(ConstantRangeAttr)

    assembly_format = "(`range` $range^)? attr-dict `:` type($res)"
    traits = traits_def(Pure())

    def __init__(self, bounds: tuple[int, int] | None = None):
        range = bounds and ConstantRangeAttr(*(IntegerAttr(bound, i32) for bound in bounds))
        super().__init__(result_types=[i32], properties={"range": range})


@irdl_op_definition
class MaskedLoadOp(IntrinsicOp):
    """Loads the enabled elements; the others come from `pass_thru` and touch no memory."""

    name = "llvm.intr.masked.load"

    data = operand_def(llvm.LLVMPointerType)
    mask = operand_def(VectorType[I1])
    pass_thru = opt_operand_def(VectorType)
    res = result_def(VectorType)
    alignment = prop_def(IntegerAttr[I32])

    assembly_format = "operands attr-dict `:` functional-type(operands, results)"
    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryReadEffect())

    def __init__(self, data: SSAValue, mask: SSAValue, pass_thru: SSAValue, alignment: int):
        super().__init__(
            operands=[data, mask, pass_thru],
            result_types=[pass_thru.type],
            properties={"alignment": IntegerAttr(alignment, i32)},
        )


@irdl_op_definition
class TrapOp(IntrinsicOp):
    """Stops the kernel."""

    name = "llvm.intr.trap"

    assembly_format = "attr-dict"

    ASSERTION: ClassVar = "xgpu.assertion"

    @property
    def assertion(self) -> str | None:
        """The message of the `cf.assert` that it stands for."""
        message = self.attributes.get(self.ASSERTION)
        return message.data if isinstance(message, StringAttr) else None
