"""Ops that only tell a compiler or a cache something. `affine.prefetch` shares their syntax."""

from abc import ABC
from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import I32, BoolAttr, IndexType, IntegerAttr, MemRefType, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_syntax import parse_operands, print_plain_form, print_values


class Prefetch(IRDLOperation, ABC):
    """`%memref[...], read, locality<3>, data : type`"""

    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    is_write = prop_def(BoolAttr, prop_name="isWrite")
    locality_hint = prop_def(IntegerAttr[I32], prop_name="localityHint")
    is_data_cache = prop_def(BoolAttr, prop_name="isDataCache")

    @classmethod
    def parse_subscripts(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Attribute]]:
        """The indices, and any properties that go with them."""
        index = lambda: parser.parse_operand(IndexType())  # noqa: E731
        return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, index), {}

    def print_subscripts(self, printer: Printer) -> None:
        print_values(printer, self.indices)

    def verify_locality(self) -> None:
        if self.locality_hint.value.data not in range(4):
            raise VerifyException(
                "attribute 'localityHint' failed to satisfy constraint: 32-bit signless integer "
                "attribute whose minimum value is 0 whose maximum value is 3"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def choice(what: str, first: str, second: str) -> str:
            parser.parse_punctuation(",")
            if (word := parser.parse_identifier()) not in (first, second):
                parser.raise_error(f"{what} has to be '{first}' or '{second}'", start)
            return word

        start, memref = parser.pos, parser.parse_unresolved_operand()
        indices, properties = cls.parse_subscripts(parser)
        properties["isWrite"] = BoolAttr.from_bool(
            choice("rw specifier", "read", "write") == "write"
        )
        parser.parse_punctuation(",")
        parser.parse_keyword("locality")
        with parser.in_angle_brackets():
            properties["localityHint"] = IntegerAttr.parse_with_type(parser, i32)
        properties["isDataCache"] = BoolAttr.from_bool(
            choice("cache type", "data", "instr") == "data"
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operands = [parser.resolve_operand(memref, parser.parse_type()), indices]
        return cls.build(operands=operands, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.memref)
        with printer.in_square_brackets():
            self.print_subscripts(printer)
        access = "write" if self.is_write.value.data else "read"
        cache = "data" if self.is_data_cache.value.data else "instr"
        printer.print_string(f", {access}, locality<{self.locality_hint.value.data}>, {cache}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.memref.type)


@irdl_op_definition
class PrefetchOp(Prefetch):
    """Asks for an element to be brought into a cache."""

    name = "memref.prefetch"

    def verify_(self) -> None:
        self.verify_locality()
        if len(self.indices) != cast(MemRefType, self.memref.type).get_num_dims():
            raise VerifyException("too few indices")


@irdl_op_definition
class DistinctObjectsOp(IRDLOperation):
    """Returns its operands, and promises that no two of the results overlap."""

    name = "memref.distinct_objects"

    inputs = var_operand_def(MemRefType)
    outputs = var_result_def(MemRefType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.inputs.types != self.outputs.types:
            raise VerifyException("operand types and result types must match")
        if not self.inputs:
            raise VerifyException("expected at least one operand")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, attributes = parse_operands(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        inputs = parser.resolve_operands(operands, types, parser.pos)
        return cls.create(operands=inputs, result_types=types, attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_plain_form(printer, self, self.inputs.types)
