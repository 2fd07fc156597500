"""Pieces of custom syntax that xDSL's parser and printer lack."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import DenseResourceAttr, IntegerAttr, IntegerType, ShapedType, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
)
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

__all__ = [
    "BracketedEnum",
    "KeywordDirective",
    "parse_arrow_types",
    "parse_clauses",
    "parse_dense_resource",
    "parse_enum_keyword",
    "parse_operands",
    "parse_optional_typed_values",
    "parse_type_of",
    "print_arrow_types",
    "print_plain_form",
    "print_types",
    "print_values",
    "terminated",
    "verify_enum_code",
    "with_attr_dict",
]

_OpT = TypeVar("_OpT", bound=IRDLOperation)
_TypeT = TypeVar("_TypeT", bound=Attribute)


class BracketedEnum:
    """Makes an `EnumAttribute` read `#dialect.name<case>`."""

    enum_type: ClassVar[type[StrEnum]]
    data: Any

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        with parser.in_angle_brackets():
            return parser.parse_str_enum(cls.enum_type)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


class KeywordDirective(CustomDirective):
    """A keyword that stands for an integer property: its position in `KEYWORDS`.

    A subclass is decorated with `irdl_custom_directive` and declares the field `code`.
    """

    KEYWORDS: ClassVar[Sequence[str]]
    TYPE: ClassVar[IntegerType]
    OPTIONAL: ClassVar[bool] = False

    code: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        if not self.OPTIONAL:
            self.code.set(state, IntegerAttr(parse_enum_keyword(parser, self.KEYWORDS), self.TYPE))
        elif keyword := parser.parse_optional_keyword_in(self.KEYWORDS):
            self.code.set(state, IntegerAttr(self.KEYWORDS.index(keyword), self.TYPE))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        if isinstance(code := self.code.get(op), IntegerAttr):
            state.print_whitespace(printer)
            printer.print_string(self.KEYWORDS[code.value.data])


def parse_enum_keyword(parser: Parser, keywords: Sequence[str]) -> int:
    """Reads one of the keywords, which older files quote, and gives its position."""
    start = parser.pos
    keyword = parser.parse_optional_keyword_in(keywords) or parser.parse_optional_str_literal()
    if keyword is None or keyword not in keywords:
        choices = ", ".join(keywords)
        parser.raise_error(f"expected one of the following enum values: [{choices}]", start)
    return keywords.index(keyword)


def verify_enum_code(op: IRDLOperation, name: str, keywords: Sequence[str]) -> None:
    """Checks that the integer property, if it is set, stands for one of the keywords."""
    code = op.properties.get(name)
    if isinstance(code, IntegerAttr) and not 0 <= code.value.data < len(keywords):
        raise VerifyException(f"attribute '{name}' must be between 0 and {len(keywords) - 1}")


def with_attr_dict(op: _OpT, entries: Mapping[str, Attribute]) -> _OpT:
    """Stores a parsed attribute dictionary in the op, as properties where it defines them."""
    properties = op.get_irdl_definition().properties
    for name, value in entries.items():
        (op.properties if name in properties else op.attributes)[name] = value
    return op


def parse_operands(parser: Parser) -> Sequence[UnresolvedOperand]:
    """Reads `%a, %b`."""
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)


def parse_optional_typed_values(parser: Parser) -> Sequence[SSAValue]:
    """Reads `(%a, %b : type, type)` or nothing."""
    if parser.parse_optional_punctuation("(") is None:
        return ()
    start, operands = parser.pos, parse_operands(parser)
    parser.parse_punctuation(":")
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    parser.parse_punctuation(")")
    return parser.resolve_operands(operands, types, start)


def parse_clauses(parser: Parser, **readers: Callable[[], Any] | None) -> dict[str, Any]:
    """Reads any of `key(value)` and, for a key without a reader, `key`. The order is free."""
    found: dict[str, Any] = {}
    while key := parser.parse_optional_keyword_in(readers.keys() - found.keys()):
        if (read := readers[key]) is None:
            found[key] = UnitAttr()
        else:
            with parser.in_parens():
                found[key] = read()
    return found


def parse_type_of(parser: Parser, kind: type[_TypeT], message: str) -> _TypeT:
    start = parser.pos
    if not isinstance(parsed := parser.parse_type(), kind):
        parser.raise_error(message, start)
    return parsed


def parse_dense_resource(parser: Parser, type: ShapedType) -> DenseResourceAttr:
    """Reads the `<name>` after `dense_resource`, where the op implies the type."""
    resources = parser.ctx.get_dialect("builtin").get_interface(OpAsmDialectInterface)
    assert resources is not None
    with parser.in_angle_brackets():
        name = parser._parse_dialect_resource_handle("builtin", resources)
    return DenseResourceAttr.from_params(name, type)


def parse_arrow_types(parser: Parser) -> Sequence[Attribute]:
    """Reads `-> type`, `-> (type, ...)` or nothing."""
    if not parser.parse_optional_punctuation("->"):
        return ()
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return (parser.parse_type(),) if types is None else types


def print_arrow_types(printer: Printer, types: Sequence[Attribute]) -> None:
    """Prints ` -> type`, ` -> (type, ...)` or nothing."""
    if types:
        with printer.delimited(*((" -> (", ")") if len(types) > 1 else (" -> ", ""))):
            print_types(printer, types)


def print_values(printer: Printer, values: Iterable[SSAValue]) -> None:
    printer.print_list(values, printer.print_ssa_value)


def print_types(printer: Printer, types: Iterable[Attribute]) -> None:
    printer.print_list(types, printer.print_attribute)


def print_plain_form(
    printer: Printer, op: Operation, types: Iterable[Attribute], shows_properties: bool = False
) -> None:
    """Prints ` %a, %b {attributes} : type, type`."""
    printer.print_string(" ")
    print_values(printer, op.operands)
    printer.print_op_attributes((op.properties if shows_properties else {}) | op.attributes)
    printer.print_string(" : ")
    print_types(printer, types)


def print_typed_values(printer: Printer, keyword: str, values: Sequence[SSAValue]) -> None:
    """Prints `keyword(%a, %b : type, type)`, or nothing without values."""
    if values:
        with printer.delimited(f"{keyword}(", ")"):
            print_values(printer, values)
            printer.print_string(" : ")
            print_types(printer, (value.type for value in values))


def terminated(region: Region, terminator: Operation) -> Region:
    """The region, with the terminator that its custom syntax may leave out."""
    if not region.blocks:
        region.add_block(Block())
    block = region.blocks[-1]
    last = block.last_op
    if last is None or not last.has_trait(IsTerminator, value_if_unregistered=False):
        block.add_op(terminator)
    return region
