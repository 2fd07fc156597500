"""Reads `dense<...>` literals bit for bit, and keeps a splat a splat."""

import re
from math import prod
from typing import Any, cast

from xdsl.dialects.builtin import (
    AnyDenseElement,
    ComplexType,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    RankedStructure,
    Signedness,
    i1,
)
from xdsl.parser import AttrParser

from xgpu.xdsl_extras.limits import MAX_RANK
from xgpu.xdsl_extras.parser.lookback import reading_from
from xgpu.xdsl_extras.splats import dense_attr, extended

_Element = AttrParser._TensorLiteralElement
_LITERAL = re.compile(r"(?:[^>:/]++|//[^\n]*+)*+")


def parse_dense(
    parser: AttrParser, type: RankedStructure[AnyDenseElement] | None
) -> DenseIntOrFPElementsAttr:
    """Parses what follows `dense`: the literal and, unless it is given, the type."""
    parser.parse_punctuation("<", " in dense attribute")
    if (digits := parser.parse_optional_str_literal()) is not None:
        type = _parse_end(parser, type)
        return dense_attr(type, _decode_hex(parser, digits, type))
    # The type comes last but is read first, so that each element can be packed at once.
    start, text = parser.pos, parser.lexer.input.content
    literal = _LITERAL.match(text, start)
    parser._resume_from(literal.end() if literal else start)
    type = _parse_end(parser, type)
    elements = _Elements(parser, type.element_type)
    with reading_from(parser, start):
        shape = None if parser._current_token.text == ">" else elements.parse()
        parser.parse_punctuation(">", " in dense attribute")
    if shape is None and prod(type.get_shape()):
        parser.raise_error("Expected at least one element in the dense literal, but got None")
    if shape and shape != list(type.get_shape()):
        parser.raise_error(
            f"Shape mismatch in dense literal. Expected {list(type.get_shape())} shape "
            f"from the type, but got {shape} shape."
        )
    return dense_attr(type, bytes(elements.data) if prod(type.get_shape()) else b"")


def _parse_end(
    parser: AttrParser, type: RankedStructure[AnyDenseElement] | None
) -> RankedStructure[AnyDenseElement]:
    parser.parse_punctuation(">", " in dense attribute")
    if type is not None:
        return type
    parser.parse_punctuation(":", " in dense attribute")
    return parser._parse_dense_literal_type()


class _Elements:
    def __init__(self, parser: AttrParser, type: AnyDenseElement):
        self._parser = parser
        self._type = type
        self.data = bytearray()

    def parse(self, depth: int = 0) -> list[int]:
        """Adds an element or a list to the data, and returns its shape."""
        parser = self._parser
        if depth > MAX_RANK:
            parser.raise_error(f"the rank is above the limit of {MAX_RANK}")
        if not parser.parse_optional_punctuation("["):
            self.data += _pack(parser, parser._parse_tensor_literal_element(), self._type)
            return []
        if parser.parse_optional_punctuation("]"):
            return [0]
        count, inner = 1, self.parse(depth + 1)
        while parser.parse_optional_punctuation(","):
            count += 1
            if self.parse(depth + 1) != inner:
                parser.raise_error("Tensor literal has inconsistent ranks between elements")
        parser.parse_punctuation("]")
        return [count, *inner]


def _pack(parser: AttrParser, element: _Element, type: AnyDenseElement) -> bytes:
    match type:
        case IntegerType():
            return type.pack([type.get_normalized_value(cast(int, element.to_type(parser, type)))])
        case IndexType():
            return type.pack([element.to_int(parser, allow_booleans=False)])
        case ComplexType():
            if not isinstance(element.value, tuple):
                parser.raise_error("expected a complex literal, such as (1.0, 2.0)", element.span)
            if not _has_hex(element) or isinstance(type.element_type, IntegerType):
                return cast(Any, type).pack([element.to_complex(parser, type)])
            parts = (_Element(False, part, element.span) for part in element.value)
            return b"".join(_pack(parser, part, type.element_type) for part in parts)
    if not (isinstance(element.value, int) and _has_hex(element)):
        return type.pack([type.round(element.to_float(parser))])
    if element.span.text.startswith("-"):
        parser.raise_error(
            "hexadecimal float literal should not have a leading minus", element.span
        )
    if element.value.bit_length() > type.bitwidth:
        parser.raise_error("hexadecimal float constant out of range for type", element.span)
    return element.value.to_bytes(type.compile_time_size, "little")


def _has_hex(element: _Element) -> bool:
    return "0x" in element.span.text


def _decode_hex(parser: AttrParser, digits: str, type: RankedStructure[AnyDenseElement]) -> bytes:
    try:
        data = bytes.fromhex(digits[2:])
    except ValueError:
        parser.raise_error("Hex string in denseAttr is invalid")
    size, count = type.element_type.compile_time_size, prod(type.get_shape())
    if type.element_type == i1 and len(data) == (count + 7) // 8:
        # MLIR packs eight booleans into a byte, xDSL one.
        booleans = bytearray(8 * len(data))
        for bit in range(8):
            booleans[bit::8] = data.translate(bytes(255 * (x >> bit & 1) for x in range(256)))
        return bytes(booleans[:count])
    if len(data) not in (size, size * count):
        parser.raise_error(
            f"Shape mismatch in dense literal. Expected {count} elements from the type, "
            f"but got {len(data) // size} elements."
        )
    if isinstance(integer := type.element_type, IntegerType) and 0 < integer.bitwidth < 8:
        # MLIR leaves the spare bits of a byte clear, where xDSL extends the sign.
        data = extended(data, integer, integer.signedness.data is not Signedness.UNSIGNED)
    return data if count else b""
