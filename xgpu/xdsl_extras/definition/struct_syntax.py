"""Types and attributes that read `<name = value, ...>`, and may be written without their name."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import IntAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import IRDLOperation, irdl_to_attr_constraint
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    OperandVariable,
    ParsingState,
    PrintingState,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

__all__ = ["ShortType", "StructSyntax"]


class StructSyntax(ParametrizedAttribute):
    """Its parameters may come in any order. Integers and the cases of enums stand bare."""

    SPELLINGS: ClassVar[Mapping[str, str]] = {}
    """The parameters whose names in the text are not those in Python."""
    DEFAULTS: ClassVar[Mapping[str, Attribute]] = {}
    """The parameters that may be left out."""

    @classmethod
    def _kinds(cls) -> dict[str, type[Attribute] | None]:
        parameters = cls.get_irdl_definition().parameters
        return {cls.SPELLINGS.get(name, name): _only_class(x.constr) for name, x in parameters}

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        kinds, found, start = cls._kinds(), dict[str, Attribute](), parser.pos

        def parse_entry() -> None:
            at, name = parser.pos, parser.parse_identifier()
            if name not in kinds or name in found:
                parser.raise_error(f"duplicate or unknown struct parameter name: {name}", at)
            parser.parse_punctuation("=")
            found[name] = _parse_value(parser, kinds[name])

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_entry)
        values = {**cls.DEFAULTS, **found}
        for name in (name for name in kinds if name not in values):
            parser.raise_error(f"struct is missing required parameter: {name}", start)
        return [values[name] for name in kinds]

    def print_parameters(self, printer: Printer) -> None:
        kinds = self._kinds()

        def print_entry(entry: tuple[str, Attribute]) -> None:
            name, value = entry
            printer.print_string(f"{name} = ")
            if kinds[name] is not None and isinstance(value, IntAttr | EnumAttribute):
                printer.print_string(str(cast(Any, value).data))
            else:
                printer.print_attribute(value)

        entries = zip(kinds, self.parameters, strict=True)
        with printer.in_angle_brackets():
            printer.print_list((x for x in entries if self.DEFAULTS.get(x[0]) != x[1]), print_entry)


def _only_class(constraint: Any) -> type[Attribute] | None:
    classes = irdl_to_attr_constraint(constraint).get_bases() or ()
    return next(iter(classes)) if len(classes) == 1 else None


def _parse_value(parser: AttrParser, kind: type[Attribute] | None) -> Attribute:
    if kind is IntAttr:
        return IntAttr(parser.parse_integer(allow_boolean=False, allow_negative=False))
    if kind is not None and issubclass(kind, EnumAttribute):
        return cast(Any, kind)(parser.parse_str_enum(cast(Any, kind).enum_type))
    start, value = parser.pos, parser.parse_attribute()
    if kind is not None and not isinstance(value, kind):
        parser.raise_error(f"expected a {kind.name}, but got '{value}'", start)
    return value


@irdl_custom_directive
class ShortType(CustomDirective):
    """`type($value)` for a value that has one class of type. As in MLIR, it prints `<...>` only."""

    type: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        if (type := parser.parse_optional_type()) is None:
            variable, definition = cast(Any, self.type.inner), state.op_type.get_irdl_definition()
            is_operand = isinstance(variable, OperandVariable)
            _, value = (definition.operands if is_operand else definition.results)[variable.index]
            kind = cast(Any, _only_class(cast(Any, value.constr).constraint.constr))
            type = kind.new(kind.parse_parameters(parser))
        self.type.set(state, [type])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        cast(ParametrizedAttribute, self.type.get(op)[0]).print_parameters(printer)
