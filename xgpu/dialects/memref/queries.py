"""The ops that ask about a memref without reading it."""

from typing import Self, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import IndexType, MemRefType, UnrankedMemRefType
from xdsl.irdl import operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_values


@op_extension
class DimOp(memref.DimOp):
    """The size of one dimension."""

    def needs_extension(self) -> bool:
        # xDSL prints the attributes after the operands, where MLIR cannot read them.
        return bool(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        leading = parser.parse_optional_attr_dict()
        source = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        index = parser.parse_operand(IndexType())
        attributes = leading | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls(parser.resolve_operand(source, parser.parse_type()), index, attributes)

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        print_values(printer, self.operands)
        printer.print_string(" : ")
        printer.print_attribute(self.source.type)


@op_extension
class RankOp(memref.RankOp):
    """The number of dimensions."""

    source = operand_def(MemRefType | UnrankedMemRefType)

    assembly_format = "$source attr-dict `:` type($source)"

    def needs_extension(self) -> bool:
        return isinstance(self.source.type, UnrankedMemRefType)


@op_extension
class ExtractAlignedPointerAsIndexOp(memref.ExtractAlignedPointerAsIndexOp):
    """The address of the buffer, before the offset is added."""

    source = operand_def(MemRefType | UnrankedMemRefType)

    assembly_format = "$source `:` type($source) `->` type($aligned_pointer) attr-dict"

    def needs_extension(self) -> bool:
        return isinstance(self.source.type, UnrankedMemRefType)


@op_extension
class ExtractStridedMetaDataOp(memref.ExtractStridedMetaDataOp):
    """The buffer behind a view, and the view's offset, sizes and strides."""

    def verify_(self) -> None:
        source = cast(MemRefType, self.source.type)
        buffer = MemRefType(source.element_type, [], memory_space=source.memory_space)
        if self.base_buffer.type != buffer or len(self.sizes) != source.get_num_dims():
            raise VerifyException(
                f"expected the results '{buffer}', an offset, and a size and a stride for each "
                "dimension"
            )
