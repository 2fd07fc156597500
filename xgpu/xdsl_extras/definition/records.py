"""Attributes that are kept as written: `<arch = "sm_80", wgp = <compute = fp32|fp16>>`.

They are for another compiler's settings, whose fields change with each of its releases.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.limits import MAX_NESTING

__all__ = ["Record", "RecordAttr", "Value", "record_attribute"]


@dataclass(frozen=True)
class Record:
    """`<key = VALUE, VALUE, ...>`"""

    entries: tuple[tuple[str | None, Value], ...] = ()

    def get(self, key: str | None) -> Value | None:
        """The key `None` gives the first value that has no key."""
        return next((value for name, value in self.entries if name == key), None)


Value = int | str | Attribute | Record | tuple["Value", ...]
"""A `str` is a bare word, or flags such as `fp32|fp16`."""


class RecordAttr(Data[Record | None]):
    """It holds `None` if it is written without angle brackets."""

    REQUIRED: ClassVar[tuple[str, ...]] = ()

    def get_field(self, key: str | None) -> Value | None:
        return self.data and self.data.get(key)

    def verify(self) -> None:
        for key in (key for key in self.REQUIRED if self.get_field(key) is None):
            raise VerifyException(f"struct is missing required parameter: {key}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Record | None:
        return _parse_optional_record(parser, 0)

    def print_parameter(self, printer: Printer) -> None:
        if self.data is not None:
            _print(printer, self.data)


def record_attribute(name: str, summary: str) -> type[RecordAttr]:
    title = "".join(map(str.title, name.partition(".")[2].replace(".", "_").split("_")))
    members = {"name": name, "__doc__": summary}
    return irdl_attr_definition(type(f"{title}Attr", (RecordAttr,), members))


def _parse_optional_record(parser: AttrParser, depth: int) -> Record | None:
    def entry() -> tuple[str | None, Value]:
        start, key = parser.pos, parser.parse_optional_identifier()
        if key is None or parser.parse_optional_punctuation("=") is None:
            parser._resume_from(start)
            key = None
        return key, _parse_value(parser, depth + 1)

    entries = parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, entry)
    return None if entries is None else Record(tuple(entries))


def _parse_value(parser: AttrParser, depth: int) -> Value:
    if depth > MAX_NESTING:
        parser.raise_error(f"nesting is deeper than the limit of {MAX_NESTING}")
    if (record := _parse_optional_record(parser, depth)) is not None:
        return record
    values = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_value(parser, depth + 1)
    )
    if values is not None:
        return tuple(values)
    start = parser.pos
    if (word := parser.parse_optional_identifier()) is not None:
        while parser.parse_optional_punctuation("|"):
            word += f"|{parser.parse_identifier()}"
        if parser.parse_optional_punctuation("<") is None:
            return word
    elif isinstance(number := parser.parse_optional_number(), int) and (
        parser.parse_optional_punctuation(":") is None
    ):
        return number
    parser._resume_from(start)
    return parser.parse_attribute()


def _print(printer: Printer, value: Value, key: str | None = None) -> None:
    if key is not None:
        printer.print_string(f"{key} = ")
    if isinstance(value, Record):
        with printer.in_angle_brackets():
            printer.print_list(value.entries, lambda entry: _print(printer, entry[1], entry[0]))
    elif isinstance(value, tuple):
        with printer.in_square_brackets():
            printer.print_list(value, lambda each: _print(printer, each))
    elif isinstance(value, Attribute):
        printer.print_attribute(value)
    else:
        printer.print_string(str(value))
