"""Writes text, data and names as C. Nothing that a user wrote can leave its string or its name."""

import re
from collections.abc import Iterable

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation

from xgpu.xdsl_extras.positions import locate, span_of

_BYTES_PER_LINE = 256
_ESCAPES = {b"\n": b"\\n", b"\t": b"\\t", b'"': b'\\"', b"\\": b"\\\\"}


def string(text: str) -> str:
    """A question mark is escaped too, since two may start a trigraph."""
    data = text.encode(errors="surrogateescape")
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda x: _ESCAPES.get(x[0], b"\\%03o" % x[0][0]), data)
    return f'"{escaped.decode()}"'


def long_string(text: str) -> str:
    return "\n".join(f"  {string(line)}" for line in text.splitlines(keepends=True)) or '  ""'


def data_string(data: bytes) -> str:
    """A compiler reads a string a hundred times as fast as a list of numbers."""
    starts = range(0, len(data), _BYTES_PER_LINE)
    lines = (data[at : at + _BYTES_PER_LINE].hex(" ").replace(" ", "\\x") for at in starts)
    return "\n".join(f'   "\\x{line}"' for line in lines) or '   ""'


def identifier(name: str) -> str:
    """The name itself if C takes it, else with other bytes in hex: `a_20b` for `a b`."""
    plain = re.sub(rb"\W", lambda byte: b"_%02X" % byte[0][0], name.encode()).decode()
    return plain if plain[:1].isalpha() else f"f{plain}"


def place_of(op: Operation) -> str:
    """The call, which now knows where the op is in the source."""
    return f"at(call, {string(str(locate(span)) if (span := span_of(op)) else '')})"


def integer(number: int) -> str:
    return "INT64_MIN" if number == -(2**63) else str(number)


def listed(items: Iterable[str | int | None]) -> str:
    """An array of `int64_t`, in which what is dynamic is `ANY`. C has no empty one."""
    texts = ("ANY" if each in (None, DYNAMIC_INDEX) else str(each) for each in items)
    return f"LIST({', '.join(texts) or 0})"
