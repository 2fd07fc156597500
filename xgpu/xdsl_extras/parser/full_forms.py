"""Reads `#vector.kind<add>`, or an alias of it, where an op's syntax has only `<add>`."""

from typing import Any

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute
from xdsl.irdl.declarative_assembly_format import UniqueBaseAttributeVariable
from xdsl.parser import AttrParser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xgpu.xdsl_extras.scoped import Setting, replaced


def parse_optional_full_form(parser: AttrParser) -> Attribute | None:
    is_full = parser._current_token.kind is MLIRTokenKind.HASH_IDENT
    return parser.parse_attribute() if is_full else None


def parse_stripped(parser: AttrParser, kind: Any) -> Any:
    """An attribute of this class, with or without its name."""
    start = parser.pos
    if (attribute := parse_optional_full_form(parser)) is None:
        is_data = issubclass(kind, Data)
        assert is_data or issubclass(kind, ParametrizedAttribute)
        return kind.new(kind.parse_parameter(parser) if is_data else kind.parse_parameters(parser))
    if not isinstance(attribute, kind):
        parser.raise_error("invalid kind of attribute specified", start)
    return attribute


def parse_layout_entries(parser: AttrParser, kind: type[ParametrizedAttribute]) -> Attribute:
    """Of a `dlti` attribute. Each is `key = value`, or a whole `#dlti.dl_entry<key, value>`."""
    from xdsl.dialects.dlti import DataLayoutEntryAttr

    def entry() -> Attribute:
        if isinstance(key := parser.parse_attribute(), DataLayoutEntryAttr):
            return key
        parser.parse_punctuation("=")
        return DataLayoutEntryAttr.new((key, parser.parse_attribute()))

    return kind.new([ArrayAttr(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry))])


def _parse_variable(variable: UniqueBaseAttributeVariable, parser: AttrParser) -> Attribute:
    return parse_stripped(parser, variable.unique_base)


in_formats = Setting(lambda: replaced(UniqueBaseAttributeVariable, "parse_attr", _parse_variable))
"""The ops that have an `assembly_format` take full forms too."""
