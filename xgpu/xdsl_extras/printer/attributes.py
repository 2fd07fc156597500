"""The half of the MLIR-style printer that writes attributes and types, and hoists aliases."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    AnyFloat,
    ArrayAttr,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    UnrankedMemRefType,
    f64,
    i64,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.ir.affine import AffineMap
from xdsl.printer import Printer

from xgpu.xdsl_extras.affine.text import format_map, format_set
from xgpu.xdsl_extras.aliases import AliasedAttribute
from xgpu.xdsl_extras.printer.floats import format_float

_LLVM_CONTAINERS = {"llvm.array", "llvm.func", "llvm.struct"}
"""The types directly inside which `!llvm.` is left out."""


class _Alias(NamedTuple):
    """Sorts as MLIR orders definitions: inner before outer, types first, then by name."""

    depth: int
    is_attribute: bool
    stem: str
    number: int

    def __str__(self) -> str:
        return f"{'#' if self.is_attribute else '!'}{self.stem}{self.number or ''}"


class _Rendered(NamedTuple):
    attribute: Attribute
    """Held so that its id is not reused."""
    text: str
    depth: int
    """How far below it the deepest alias lies; 0 where it has none."""


class AttributePrinter(Printer):
    """Gathers its text in `pieces`, because the aliases that go first are known last."""

    def __init__(self, *, generic: bool, use_aliases: bool):
        super().__init__(print_generic_format=generic)
        self.pieces: list[str] = []
        self._use_aliases = use_aliases
        self._aliases: dict[str, _Alias] = {}
        self._stem_counts = Counter[str]()
        self._rendered: dict[int, _Rendered] = {}
        self._alias_depth = 0
        self._implied_prefix = ""

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            spaces = (self._indent if indent is None else indent) * self.indent_num_spaces
            text = text.replace("\n", "\n" + " " * spaces)
        self.pieces.append(text)

    def _write(self, content: str) -> None:
        self.pieces.append(content)

    def capture(self, print: Callable[[], object]) -> str:
        """What `print` writes, which is kept out of the output."""
        outer, self.pieces = self.pieces, []
        print()
        text, self.pieces = "".join(self.pieces), outer
        return text

    def alias_definitions(self) -> str:
        ordered = sorted((alias, text) for text, alias in self._aliases.items())
        return "".join(f"{alias} = {text}\n" for alias, text in ordered)

    def print_attribute(self, attribute: Attribute) -> None:
        if self.printing_location:  # Its text depends on where it stands, so it is not kept.
            return self._print_in_full(attribute)
        # Keyed by identity: hashing an attribute walks all of it, and 0.0 equals -0.0.
        if (rendered := self._rendered.get(id(attribute))) is None:
            rendered = self._rendered[id(attribute)] = self._render(attribute)
        self._alias_depth = max(self._alias_depth, rendered.depth)
        self.pieces.append(rendered.text.removeprefix(self._implied_prefix))

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        super().print_attr_dict({name: attr_dict[name] for name in sorted(attr_dict)})

    def print_float(self, value: float, type: AnyFloat) -> None:
        self.print_string(format_float(value, type))

    def _render(self, attribute: Attribute) -> _Rendered:
        outer = self._alias_depth, self._implied_prefix
        self._alias_depth = 0
        self._implied_prefix = "!llvm." if attribute.name in _LLVM_CONTAINERS else ""
        text = self.capture(lambda: self._print_in_full(attribute))
        inner_depth = self._alias_depth
        self._alias_depth, self._implied_prefix = outer
        if not self._use_aliases or (stem := _alias_stem(attribute)) is None:
            return _Rendered(attribute, text, inner_depth and inner_depth + 1)
        if text not in self._aliases:
            is_attribute = not isinstance(attribute, TypeAttribute)
            number = self._stem_counts[stem]
            self._aliases[text] = _Alias(inner_depth + 1, is_attribute, stem, number)
            self._stem_counts[stem] += 1
        return _Rendered(attribute, str(self._aliases[text]), inner_depth + 1)

    def _print_in_full(self, attribute: Attribute) -> None:
        match attribute:
            case AffineMapAttr():
                self.print_string(f"affine_map<{format_map(attribute.data)}>")
            case AffineSetAttr():
                self.print_string(f"affine_set<{format_set(attribute.data)}>")
            case ArrayAttr():
                with self.in_square_brackets():
                    self.print_list(
                        cast(ArrayAttr[Any], attribute), self._print_without_default_type
                    )
            case MemRefType() | UnrankedMemRefType():
                self._print_memref(attribute)
            case _ if attribute.name == "arith.overflow":
                self.print_string(str(attribute).replace(",", ", "))
            case _:
                super().print_attribute(attribute)

    def _print_without_default_type(self, attribute: Attribute) -> None:
        """In arrays and memory spaces, i64 and f64 go without saying."""
        if isinstance(attribute, IntegerAttr) and attribute.type == i64:
            self.print_int(attribute.value.data)
        elif isinstance(attribute, FloatAttr) and attribute.type == f64:
            digits = format_float(attribute.value.data, f64)
            self.print_string(digits if "." in digits else f"{digits} : f64")
        else:
            self.print_attribute(attribute)

    def _print_memref(self, type: MemRefType[Any] | UnrankedMemRefType[Any]) -> None:
        with self.delimited("memref<", ">"):
            if isinstance(type, UnrankedMemRefType):
                self.print_string("*x")
            elif shape := type.get_shape():
                self.print_dimension_list(shape)
                self.print_string("x")
            self.print_attribute(type.element_type)
            if isinstance(type, MemRefType) and not _is_default_layout(type.layout):
                self.print_string(", ")
                self.print_attribute(type.layout)
            if not _is_default_memory_space(type.memory_space):
                self.print_string(", ")
                self._print_without_default_type(type.memory_space)


def _is_default_layout(layout: Attribute) -> bool:
    if isinstance(layout, AffineMapAttr):
        return layout.data == AffineMap.identity(layout.data.num_dims)
    return isinstance(layout, NoneAttr)


def _is_default_memory_space(space: Attribute) -> bool:
    return space.value.data == 0 if isinstance(space, IntegerAttr) else isinstance(space, NoneAttr)


def _alias_stem(attribute: Attribute) -> str | None:
    match attribute:
        case AffineMapAttr():
            return "map"
        case AffineSetAttr():
            return "set"
        case AliasedAttribute():
            stem = re.sub(r"\W", "_", attribute.alias_name(), flags=re.ASCII)
            # A last digit would run into the number of a repeat.
            return f"{stem}_" if stem[-1].isdigit() else stem
        case _:
            return None
