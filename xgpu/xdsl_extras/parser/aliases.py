"""The layer of the parser that reads aliases, and locations, which may use later ones."""

import re
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xgpu.xdsl_extras.limits import MAX_FILE_SIZE, MAX_NESTING
from xgpu.xdsl_extras.parser.attributes import AttributeParser
from xgpu.xdsl_extras.parser.lexer import Token
from xgpu.xdsl_extras.parser.lookback import reading_from
from xgpu.xdsl_extras.positions import Source

# Most files need none of these, so they are compiled on first use.
_ALIAS_USE = r"[#!][\w$.-]+"
_COMMENT_OR_STRING = r'//[^\n]*|"(?:[^"\\\n]|\\.)*+"?'
_BRACKET = rf"{_COMMENT_OR_STRING}|->|>=|<=|([(\[{{<])|([)\]}}>])"
_LOCATION_ALIAS = rf"{_COMMENT_OR_STRING}|(#[\w$.-]++)\s*=\s*loc\b"


class _Extent(NamedTuple):
    """The size and depth of an alias when written out in full, as printing does."""

    size: int
    depth: int


class AliasParser(AttributeParser):
    """Refuses an alias that is past a limit once the aliases in it are written out."""

    def __init__(self, ctx: Context, source: Source):
        super().__init__(ctx, source)
        self._alias_extents: dict[str, _Extent] = {}
        self._alias_ends: dict[int, int] = {}
        """By its start, where each definition ends. One that was read early is skipped later."""

    def _parse_alias_def(self) -> None:
        name = self._current_token
        if name.start in self._alias_ends:
            return self._resume_from(self._alias_ends[name.start])
        super()._parse_alias_def()
        self._alias_ends[name.start] = self.pos
        extent = self._extent(self._text[name.start : self.pos])
        if extent.size > MAX_FILE_SIZE or extent.depth > MAX_NESTING:
            self._refuse(f"'{name.text}' expands past the limits of file size or nesting", name)
        self._alias_extents[name.text] = extent

    def _extent(self, text: str) -> _Extent:
        used = [
            extent
            for use in re.findall(_ALIAS_USE, text)
            if (extent := self._alias_extents.get(use))
        ]
        steps = (len(opening) - len(closing) for opening, closing in re.findall(_BRACKET, text))
        return _Extent(
            size=len(text) + sum(extent.size for extent in used),
            depth=max(accumulate(steps), default=0) + max((e.depth for e in used), default=0),
        )

    @cached_property
    def _location_alias_starts(self) -> dict[str, int]:
        return {match[1]: match.start() for match in re.finditer(_LOCATION_ALIAS, self._text)}

    def parse_optional_location(self) -> LocationAttr | None:
        return super().parse_optional_location() if self._current_token.text == "loc" else None

    def _parse_location(self) -> LocationAttr:
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            self._parse_later_alias(token)
        if token.text == "fused":
            return self._nested(self._parse_fused_location)
        if token.kind is MLIRTokenKind.STRING_LIT and self._text.startswith(":", self._lexer.pos):
            return self._parse_file_location()
        return self._nested(super()._parse_location)

    def _parse_later_alias(self, use: Token) -> None:
        """MLIR prints location aliases at the end of the file, after their uses."""
        if (definition := self._location_alias_starts.pop(use.text, None)) is not None:
            with reading_from(self, definition):
                self._parse_alias_def()

    def _parse_fused_location(self) -> FusedLoc:
        self.parse_keyword("fused")
        metadata: Attribute = NoneAttr()
        if self.parse_optional_punctuation("<"):
            metadata = self.parse_attribute()
            self.parse_punctuation(">")
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return FusedLoc(ArrayAttr(parts), metadata)

    def _parse_file_location(self) -> FileLineColLoc:
        """Parses `"file":line[:column [to [line]:column]]`. Of a range, xDSL holds the start."""
        file = self.parse_str_literal()
        self.parse_punctuation(":")
        line = self.parse_integer(False, False)
        column = self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 0
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer(False, False)
            self.parse_punctuation(":")
            self.parse_integer(False, False)
        return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))
