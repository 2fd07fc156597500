"""Pieces of syntax that IREE's dialects share."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, IntAttr
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

T = TypeVar("T")
AttrT = TypeVar("AttrT", bound=ParametrizedAttribute)


def int_array(values: Iterable[int]) -> ArrayAttr[IntAttr]:
    return ArrayAttr(map(IntAttr, values))


def ints(array: ArrayAttr[IntAttr]) -> tuple[int, ...]:
    return tuple(value.data for value in array)


def parse_int(parser: AttrParser) -> int:
    return parser.parse_integer(allow_boolean=False)


def parse_ints(parser: AttrParser) -> list[int]:
    """`[I, ...]`"""
    return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_int(parser))


def print_list(printer: Printer, values: Iterable[T], print_value: Callable[[T], None]) -> None:
    """`[VALUE, ...]`"""
    with printer.in_square_brackets():
        printer.print_list(values, print_value)


def parse_key(parser: AttrParser, key: str) -> None:
    """`key =`"""
    parser.parse_keyword(key)
    parser.parse_punctuation("=")


def parse_optional_key(parser: AttrParser, key: str) -> bool:
    """`(key =)?`"""
    if parser.parse_optional_keyword(key) is None:
        return False
    parser.parse_punctuation("=")
    return True


def parse_clause(parser: AttrParser, keyword: str, parse_value: Callable[[], T]) -> T:
    """`keyword(VALUE)`"""
    parser.parse_keyword(keyword)
    with parser.in_parens():
        return parse_value()


def parse_optional_clause(
    parser: AttrParser, keyword: str, parse_value: Callable[[], T]
) -> T | None:
    """`(keyword(VALUE))?`"""
    if parser.parse_optional_keyword(keyword) is None:
        return None
    with parser.in_parens():
        return parse_value()


def print_optional_clause(printer: Printer, keyword: str, value: Attribute | None) -> None:
    if value is not None:
        with printer.delimited(f" {keyword}(", ")"):
            printer.print_attribute(value)


def verified(
    parser: AttrParser, start: int, build: Callable[[], ParametrizedAttribute]
) -> Sequence[Attribute]:
    """The parameters of an attribute, whose verifier's errors are reported at `start`."""
    try:
        return build().parameters
    except VerifyException as error:
        parser.raise_error(str(error), start)


def parse_nested(parser: AttrParser, kind: type[AttrT], *others: type[Attribute]) -> AttrT:
    """An attribute of a known kind: in full, as an alias, or as a bare `<...>`.

    The other kinds cannot be bare.
    """
    start = parser.pos
    attribute = parser.parse_optional_attribute()
    if attribute is None:
        return kind.new(kind.parse_parameters(parser))
    if not isinstance(attribute, (kind, *others)):
        parser.raise_error(f"expected #{kind.name}, but found {attribute}", start)
    return cast(AttrT, attribute)
