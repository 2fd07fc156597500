"""Where in its source file each op was written.

An op's location is a copy of the stated one that also holds the position. It compares and prints as
the original does, so `--print-debuginfo` is unchanged, and xDSL hands it on to the op's clones.
"""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import UNKNOWN_LOC, FileLineColLoc, IntAttr, LocationAttr, StringAttr
from xdsl.ir import Operation
from xdsl.utils.lexer import Input, Location, Span


@dataclass(frozen=True)
class Source(Input[str]):
    """The text of a file, or of the part of it that follows `line_offset` lines."""

    line_offset: int = 0

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.content))]


def locate(span: Span) -> Location:
    """File, line and column, in logarithmic time for text that xgpu parsed."""
    source = span.input
    if not isinstance(source, Source):
        return span.get_location()
    line = bisect_right(source.line_starts, span.start)
    column = span.start - source.line_starts[line - 1] + 1
    return Location(source.name, line + source.line_offset, column)


def record_span(op: Operation, span: Span) -> None:
    stated = stated_location(op)
    op.location = object.__new__(type(stated))
    vars(op.location).update(vars(stated), span=span, stated=stated)


def stated_location(op: Operation) -> LocationAttr:
    """Its `loc(...)`. That is `UNKNOWN_LOC` itself only if it has none."""
    return getattr(op.location, "stated", op.location)


def inherit_span(new: Operation, old: Operation) -> None:
    """Makes diagnostics on `new`, and its `loc(...)`, point at the op that it stands for."""
    new.location = old.location
    if not hasattr(old.location, "span") and (span := span_of(old)) is not None:
        record_span(new, span)


def span_of(op: Operation) -> Span | None:
    """The source text of the op or, for an op built in Python, of its closest parsed ancestor."""
    ancestor: Operation | None = op
    while ancestor is not None:
        if (span := getattr(ancestor.location, "span", None)) is not None:
            return span
        ancestor = ancestor.parent_op()
    return None


def location_of(op: Operation) -> LocationAttr:
    """Its `loc(...)` or, as in MLIR, the place where an op without one was written."""
    span = getattr(op.location, "span", None)
    if (stated := stated_location(op)) is not UNKNOWN_LOC or span is None:
        return stated
    file, line, column = locate(span)
    name = os.fsencode(file).decode(errors="replace")
    return FileLineColLoc(StringAttr(name), IntAttr(line), IntAttr(column))
