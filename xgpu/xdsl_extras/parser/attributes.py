"""The layer of the parser that reads tokens, types and attributes."""

import re
from collections.abc import Callable
from math import isfinite
from typing import Any, NoReturn, TypeVar, cast

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    FloatAttr,
    IntAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    UnrankedMemRefType,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.ir.affine import AffineMap
from xdsl.utils.hints import isa
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xgpu.xdsl_extras.diagnostics import Diagnostic
from xgpu.xdsl_extras.limits import MAX_INTEGER_WIDTH, MAX_NESTING, MAX_RANK
from xgpu.xdsl_extras.parser.affine import AffineSyntax
from xgpu.xdsl_extras.parser.dense import parse_dense
from xgpu.xdsl_extras.parser.errors import ExplainedError
from xgpu.xdsl_extras.parser.full_forms import parse_layout_entries, parse_optional_full_form
from xgpu.xdsl_extras.parser.lexer import Lexer, Token
from xgpu.xdsl_extras.positions import Source
from xgpu.xdsl_extras.resources import declare_resource

_T = TypeVar("_T")

# Guesses at how far a type or attribute reaches. A wrong guess costs only a cache miss.
_TYPE_TEXT = re.compile(
    r"(?:![\w$.-]++|[\w$.]++)(?:<(?:[^<>]{1,256}+|<[^<>]{0,256}+>){0,8}+>|(?!\s*[</]))"
)
_ATTRIBUTE_TEXT = re.compile(r"affine_map<[^<>]{0,256}>[^<>]{0,256}>|array<[^<>]{0,256}>")
_ELEMENT_TEXT = re.compile(r"\d{1,5}(?=[,\]])")
_DICTIONARY_TEXT = re.compile(r"\{[^{}]{0,1024}\}")

_ZERO = re.compile(r"\b0")

_DLTI_MAPS = ("dlti.dl_spec", "dlti.map", "dlti.target_device_spec", "dlti.target_system_spec")


class AttributeParser(AffineSyntax):
    """Parses each distinct type and attribute once, and holds them to the limits."""

    as_stock: bool = False
    """Whether to give what xDSL's parser would, where MLIR reads the text in another way."""

    def __init__(self, ctx: Context, source: Source):
        super().__init__(ctx, "")
        self._lexer = Lexer(source)
        self._text = source.content
        self._parser_state.lexer = self._lexer
        self._parser_state.current_token = Token(MLIRTokenKind.EOF, "", 0, source)
        self.unfinished: list[Token] = []
        """The first token of each op, attribute and type that is open, outermost first."""
        self._parsed_by_text: dict[tuple[str, str], Any] = {}
        self._resource_keys: dict[tuple[str, str], str] = {}

    @property
    def _current_token(self) -> Token:
        return self._parser_state.current_token  # pyright: ignore[reportReturnType]

    @property
    def pos(self) -> int:
        return self._current_token.start

    def parse_optional_characters(self, text: str) -> str | None:
        state = self._parser_state
        if state.current_token.text != text:
            return None
        state.current_token = self._lexer.lex()
        return text

    parse_optional_punctuation = parse_optional_characters  # pyright: ignore[reportAssignmentType]

    def parse_punctuation(self, punctuation: Any, context_msg: str = "") -> Any:
        return self.parse_optional_characters(punctuation) or self.raise_error(
            f"Expected '{punctuation}'{context_msg}"
        )

    def parse_optional_str_literal(self) -> str | None:
        token = self._current_token
        if token.kind is not MLIRTokenKind.STRING_LIT or "\\" in token.text:
            return super().parse_optional_str_literal()
        # xDSL would make six copies, and a model's weights are one string each.
        self._parser_state.current_token = self._lexer.lex()
        return token.text[1:-1]

    def _refuse(self, explanation: str, token: Token) -> NoReturn:
        raise ExplainedError(token.span, explanation, Diagnostic("error", explanation, token.span))

    def _nested(self, parse: Callable[[], _T]) -> _T:
        """Parses one level further in. After an error, `unfinished` still says where."""
        depth = len(self.unfinished)
        if depth and self.unfinished[-1].start == self.pos:
            return parse()  # An attribute that turns out to be a type or a dictionary.
        if depth > MAX_NESTING:
            self._refuse(f"nesting is deeper than the limit of {MAX_NESTING}", self._current_token)
        self.unfinished.append(self._current_token)
        parsed = parse()
        del self.unfinished[depth:]
        return parsed

    def _once(self, reach: re.Pattern[str], parse: Callable[[], _T]) -> _T:
        """Skips text that was parsed before. Attributes are immutable, so they can be shared."""
        state = self._parser_state
        if (match := reach.match(self._text, self.pos)) is None:
            return self._nested(parse)
        key = reach.pattern, match[0]  # `1` is an attribute, and must not pass for a type.
        if (parsed := self._parsed_by_text.get(key)) is not None:
            self._lexer.pos = match.end()
            state.current_token = self._lexer.lex()
            return parsed
        parsed = self._nested(parse)
        if self.pos == self._lexer.skip_blank(match.end()):
            self._parsed_by_text[key] = parsed
        return parsed

    def parse_optional_type(self) -> TypeAttribute | None:
        return self._once(_TYPE_TEXT, super().parse_optional_type)

    def parse_optional_attribute(self) -> Attribute | None:
        if self._current_token.kind in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.FLOAT_LIT):
            return self._once(_ELEMENT_TEXT, self.parse_optional_builtin_int_or_float_attr)
        return self._once(_ATTRIBUTE_TEXT, super().parse_optional_attribute)

    def parse_optional_builtin_int_or_float_attr(self) -> IntegerAttr | FloatAttr | None:
        token = self._current_token
        number = super().parse_optional_builtin_int_or_float_attr()
        is_wide = isinstance(number, FloatAttr) and number.type.bitwidth > 64
        if number is not None and is_wide and not isfinite(number.value.data):
            self._refuse(f"xDSL holds an {number.type} as an f64, and this is too large", token)
        return number

    def parse_optional_dictionary_attr_dict(self) -> dict[str, Attribute]:
        if self._current_token.text != "{":
            return {}
        return dict(self._once(_DICTIONARY_TEXT, super().parse_optional_dictionary_attr_dict))

    def _parse_optional_integer_or_float_type(self) -> TypeAttribute | None:
        token = self._current_token
        type = super()._parse_optional_integer_or_float_type()
        if isinstance(type, IntegerType) and type.bitwidth > MAX_INTEGER_WIDTH:
            self._refuse(f"integer bitwidth is limited to {MAX_INTEGER_WIDTH} bits", token)
        return type

    def _parse_optional_shape_delimiter(self) -> str | None:
        # The rest of the shape is one token, which xDSL reads again after each dimension.
        if (token := self._current_token).text.count("x") > MAX_RANK + 1:
            self._refuse(f"the rank is above the limit of {MAX_RANK}", token)
        return super()._parse_optional_shape_delimiter()

    def parse_dimension_list(self) -> list[int]:
        """It stops at the last `x`, which xDSL loses if a space follows it."""
        dims, end = list[int](), self.pos
        while self._current_token.kind in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.QUESTION):
            dims.append(self.parse_shape_dimension())
            end = self.pos
            if self._parse_optional_shape_delimiter() is None:
                break
        self._resume_from(end)
        return dims

    def parse_optional_str_enum(self, enum_type: Any) -> Any:
        start = self.pos
        if (attribute := parse_optional_full_form(self)) is None:
            return super().parse_optional_str_enum(enum_type)
        if not isinstance(case := getattr(attribute, "data", None), enum_type):
            self.raise_error("invalid kind of attribute specified", start)
        return case

    def _parse_memref_attrs(self) -> MemRefType | UnrankedMemRefType:
        type = super()._parse_memref_attrs()
        return type if self.as_stock else _without_defaults(type)

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, *arguments: Any, **keywords: Any
    ) -> Any:
        start = self.pos
        if attr_name in _DLTI_MAPS and (kind := self.ctx.get_optional_attr(attr_name)):
            return parse_layout_entries(self, cast(type[ParametrizedAttribute], kind))
        parsed = super()._parse_dialect_type_or_attribute_body(attr_name, *arguments, **keywords)
        if self.as_stock or not parsed.name.startswith("llvm."):
            return parsed
        return _without_space_zero(parsed) if _ZERO.search(self._text, start, self.pos) else parsed

    parse_dense_int_or_fp_elements_attr = parse_dense  # pyright: ignore[reportAssignmentType]

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        # A key that an earlier parse has taken is renamed. xDSL forgets to what, and so
        # separates the resource from its data.
        key = self.parse_identifier(context_msg=" for resource handle")
        if (dialect_name, key) not in self._resource_keys:
            declare = declare_resource if dialect_name == "builtin" else interface.declare_resource
            self._resource_keys[dialect_name, key] = declare(key)
        return self._resource_keys[dialect_name, key]


def _without_defaults(type: MemRefType | UnrankedMemRefType) -> MemRefType | UnrankedMemRefType:
    """To MLIR, memory space 0 and the identity map make the same type as none."""
    space = type.memory_space
    if isinstance(space, IntegerAttr) and space.value.data == 0:
        space = NoneAttr()
    if isinstance(type, UnrankedMemRefType):
        return UnrankedMemRefType.from_type(type.element_type, space)
    layout = type.layout
    if isinstance(layout, AffineMapAttr) and layout.data == AffineMap.identity(len(type.shape)):
        layout = NoneAttr()
    if space is type.memory_space and layout is type.layout:
        return type
    return MemRefType(type.element_type, type.shape, layout, space)


def _without_space_zero(attr: Attribute) -> Attribute:
    """To MLIR, `!llvm.ptr<0>` is `!llvm.ptr`, also as the `ptr<0>` within a struct or an array."""
    if isa(attr, ArrayAttr):
        return ArrayAttr(map(_without_space_zero, attr))
    if not (isinstance(attr, ParametrizedAttribute) and attr.name.startswith("llvm.")):
        return attr
    if attr.name == "llvm.ptr" and attr.parameters == (IntAttr(0),):
        return attr.new([NoneAttr()])
    return attr.new([_without_space_zero(parameter) for parameter in attr.parameters])
