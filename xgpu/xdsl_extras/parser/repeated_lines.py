"""Builds an op without parsing it when an earlier line differed only in the names of values.

Unrolled kernels repeat a few such lines thousands of times.
"""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

_VALUE_NAME = r"\d+|[a-zA-Z$._-][\w$.-]*"
_USE = re.compile(rf"%({_VALUE_NAME})(?:#(\d{{1,9}})(?![\w$.-]))?", re.ASCII)

# The lookahead makes sure that the op does not go on in the next line.
_LINE = re.compile(
    rf"""(?:%(?P<result>{_VALUE_NAME})\ =\ )?
    (?P<op>(?P<name>\w+\.[\w.]+|"\w+\.[\w.]+")[^\n]{{0,1024}}+)\n
    (?=(?:\s++|//[^\n]*+)*+(?:%[\w$.-]+(?::\d+)?\ =|"?\w+\.\w|return\b|\}}))""",
    re.ASCII | re.VERBOSE,
)


class Line(NamedTuple):
    """A line that may hold exactly one op, all of whose operands are defined."""

    match: re.Match[str]
    operands: list[SSAValue]
    key: Hashable


def read_line(text: str, start: int, values: Mapping[str, tuple[SSAValue, ...]]) -> Line | None:
    if (match := _LINE.match(text, start)) is None:
        return None
    pieces = _USE.split(match["op"])
    try:
        uses = zip(pieces[1::3], pieces[2::3], strict=True)
        operands = [values[name][int(index) if index else 0] for name, index in uses]
    except LookupError:
        return None
    # A parser may look at its operands' types, and affine ops merge repeated operands.
    identities = list(map(id, operands))
    key = (
        match["result"] is None,
        *pieces[::3],
        *map(identities.index, identities),
        *[id(operand._type) for operand in operands],
    )
    return Line(match, operands, key)


class Template(NamedTuple):
    """All of an op but its operands."""

    type: type[Operation]
    fields: dict[str, Any]

    @staticmethod
    def of(op: Operation, line: Line) -> "Template | None":
        """The template, unless the op holds anything that comes from outside the line."""
        if op.regions or op.successors or list(op.operands) != line.operands:
            return None
        fields = {
            "result_types": op.result_types,
            "properties": dict(op.properties),
            "attributes": dict(op.attributes),
            "location": op.location,
        }
        return Template(type(op), fields)

    def build(self, operands: list[SSAValue]) -> Operation:
        return self.type.create(operands=operands, **self.fields)
