"""The ops that make a buffer."""

from typing import Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    AnyDenseElement,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute
from xdsl.irdl import ParsePropInAttrDict, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.alignment import verify_alignment
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_dense_resource,
    parse_type_of,
    with_attr_dict,
)
from xgpu.xdsl_extras.symbols import lookup_nearest


@op_extension
class AllocOp(memref.AllocOp):
    """Allocates a buffer that lives until `memref.dealloc`."""

    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = (
        "`(` $dynamic_sizes `)` (`` `[` $symbol_operands^ `]`)? attr-dict `:` type($memref)"
    )

    def needs_extension(self) -> bool:
        # xDSL's printer drops an attribute whose name is any part of this one.
        return any(name in "operandSegmentSizes" for name in self.attributes)


@op_extension
class GlobalOp(memref.GlobalOp):
    """A buffer with a name. Without `initial_value` it is defined elsewhere."""

    sym_visibility = opt_prop_def(StringAttr)
    initial_value = opt_prop_def(UnitAttr | DenseIntOrFPElementsAttr | DenseResourceAttr)

    def needs_extension(self) -> bool:
        return self.sym_visibility is None or isinstance(
            self.initial_value, DenseResourceAttr | None
        )

    def verify_(self) -> None:
        verify_alignment(self.alignment)
        if not self.type.has_static_shape():
            raise VerifyException(f"type should be static shaped memref, but got '{self.type}'")
        value, expected = self.initial_value, _value_type(self.type)
        if not isinstance(value, UnitAttr | None) and value.type != expected:
            raise VerifyException(
                f"initial value expected to be of type '{expected}', but was of type '{value.type}'"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if (visibility := parser.parse_optional_str_literal()) is not None:
            properties["sym_visibility"] = StringAttr(visibility)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        start, message = parser.pos, "type should be static shaped memref"
        properties["type"] = type = parse_type_of(parser, MemRefType, message)
        if not type.has_static_shape():
            parser.raise_error(f"{message}, but got '{type}'", start)
        if parser.parse_optional_punctuation("="):
            properties["initial_value"] = _parse_initial_value(parser, type)
        return with_attr_dict(cls.create(properties=properties), parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if self.sym_visibility is not None:
            printer.print_string(" ")
            printer.print_attribute(self.sym_visibility)
        printer.print_string(" " if self.constant is None else " constant ")
        printer.print_symbol_name(self.sym_name)
        printer.print_string(" : ")
        printer.print_attribute(self.type)
        if isinstance(self.initial_value, UnitAttr):
            printer.print_string(" = uninitialized")
        elif self.initial_value is not None:
            printer.print_string(" = ")
            self.initial_value.print_without_type(printer)
        alignment = {} if self.alignment is None else {"alignment": self.alignment}
        printer.print_op_attributes(alignment | self.attributes)


@op_extension
class GetGlobalOp(memref.GetGlobalOp):
    """The buffer of a `memref.global`."""

    def verify_(self) -> None:
        if not isinstance(variable := lookup_nearest(self, self.name_), memref.GlobalOp):
            name = self.name_.string_value()
            raise VerifyException(f"'{name}' does not reference a valid global memref")
        if self.memref.type != variable.type:
            raise VerifyException(
                f"result type '{self.memref.type}' does not match type '{variable.type}' "
                f"of the global memref {self.name_}"
            )


def _value_type(buffer: MemRefType) -> TensorType:
    return TensorType(buffer.element_type, buffer.shape)


def _parse_initial_value(parser: Parser, buffer: MemRefType) -> Attribute:
    if parser.parse_optional_keyword("uninitialized"):
        return UnitAttr()
    if parser.parse_optional_keyword("dense_resource"):
        return parse_dense_resource(parser, _value_type(buffer))
    if not parser.parse_optional_keyword("dense"):
        parser.raise_error("initial value should be a unit or elements attribute")
    if not isa(value_type := _value_type(buffer), TensorType[AnyDenseElement]):
        parser.raise_error(f"a dense value cannot hold elements of '{buffer.element_type}'")
    return parser.parse_dense_int_or_fp_elements_attr(value_type)
