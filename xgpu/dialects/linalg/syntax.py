"""The syntax that all structured ops share."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser


def parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    """`(keyword(%a, ... : TYPE, ...))?`"""
    start = parser.pos
    if parser.parse_optional_keyword(keyword) is None:
        return ()
    with parser.in_parens():
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if names is None:
            return ()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(names, types, start)


def parse_trailing_attributes(parser: Parser) -> dict[str, Attribute]:
    """`(attrs = {...})?`"""
    if parser.parse_optional_keyword("attrs") is None:
        return {}
    parser.parse_punctuation("=")
    return parser.parse_optional_attr_dict()


def parse_results(parser: Parser) -> Sequence[Attribute]:
    """`(-> TYPE, ...)?`, with or without parentheses."""
    if parser.parse_optional_punctuation("->") is None:
        return ()
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    if types is None:
        return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return types
