"""Where in its source file each op was written.

Positions live in a side table, because setting `op.location` would change what
`xdsl-opt --print-debuginfo` prints.
"""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any
from weakref import WeakKeyDictionary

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


_SPANS = WeakKeyDictionary[Operation, Span]()


def record_span(op: Operation, span: Span) -> None:
    _SPANS[op] = span


def inherit_span(new: Operation, old: Operation) -> None:
    """Makes diagnostics on `new`, and its `loc(...)`, point at the op that it stands for."""
    new.location = old.location
    if (span := span_of(old)) is not None:
        _SPANS[new] = span


def span_of(op: Operation) -> Span | None:
    """The source text of the op or, for an op built in Python, of its closest parsed ancestor."""
    ancestor: Operation | None = op
    while ancestor is not None:
        if (span := _SPANS.get(ancestor)) is not None:
            return span
        ancestor = ancestor.parent_op()
    return None


def location_of(op: Operation) -> LocationAttr:
    """Its `loc(...)` or, as in MLIR, the place where an op without one was written."""
    if op.location is not UNKNOWN_LOC or op not in _SPANS:  # `loc(unknown)` is another instance.
        return op.location
    file, line, column = locate(_SPANS[op])
    name = os.fsencode(file).decode(errors="replace")
    return FileLineColLoc(StringAttr(name), IntAttr(line), IntAttr(column))


_stock_clone = Operation.clone_without_regions


@wraps(_stock_clone)
def _clone_with_span(self: Operation, *arguments: Any, **keywords: Any) -> Operation:
    """Every way of cloning comes through here, so diagnostics on a copy have a place too."""
    copy = _stock_clone(self, *arguments, **keywords)
    inherit_span(copy, self)
    return copy


Operation.clone_without_regions = _clone_with_span
