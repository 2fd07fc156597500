"""What a caller asks to have compiled."""

from typing import NamedTuple


class Text(NamedTuple):
    content: str | bytes
    name: str = "<input>"


class Options(NamedTuple):
    chip: str
    entry: str | None = None
    allow_tf32: bool = False
    index_bitwidth: int | None = None
