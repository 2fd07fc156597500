"""An executable, its variant for each target, and their entry points."""

from abc import ABC
from typing import Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    SymbolNameConstraint,
)
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Region
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsolatedFromAbove,
    IsTerminator,
    NoTerminator,
    SymbolOpInterface,
    SymbolTable,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.iree.hal.attributes import ExecutableTargetAttr, PipelineLayoutAttr
from xgpu.dialects.iree.syntax import (
    parse_clause,
    parse_int,
    parse_nested,
    parse_optional_clause,
    print_optional_clause,
)
from xgpu.xdsl_extras.definition.op_syntax import parse_arrow_types, print_arrow_types

_COUNTS = (IndexType(),) * 3
_SETTINGS = ("workgroup_size", "subgroup_size", "workgroup_local_memory")


class _SymbolOperation(IRDLOperation, ABC):
    """`(VISIBILITY)? @name CLAUSES (attributes {...})? ({...})?`"""

    sym_name = prop_def(SymbolNameConstraint())
    sym_visibility = opt_prop_def(StringAttr)
    body = region_def()

    @classmethod
    def parse_clauses(cls, parser: Parser) -> dict[str, Attribute | None]:
        return {}

    def print_clauses(self, printer: Printer) -> None:
        pass

    @classmethod
    def parse_count_and_settings(cls, parser: Parser) -> tuple[Region | None, dict[str, Attribute]]:
        """The region and the attributes that come before the keyword `attributes`."""
        return None, {}

    def print_attributes_and_region(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if self.body.blocks:
            printer.print_string(" ")
            printer.print_region(self.body, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {
            "sym_visibility": parser.parse_optional_visibility_keyword(),
            "sym_name": parser.parse_symbol_name(),
            **cls.parse_clauses(parser),
        }
        body, attributes = cls.parse_count_and_settings(parser)
        if stated := parser.parse_optional_attr_dict_with_keyword():
            attributes |= stated.data
        body = body or parser.parse_optional_region() or Region()
        if not body.blocks and cls.has_trait(SymbolTable):
            body.add_block(Block())
        return cls.build(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.sym_visibility.data} " if self.sym_visibility else " ")
        printer.print_symbol_name(self.sym_name.data)
        self.print_clauses(printer)
        self.print_attributes_and_region(printer)


@irdl_op_definition
class ExecutableOp(_SymbolOperation):
    """A group of dispatches, with one variant per target."""

    name = "hal.executable"

    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface(), SymbolTable())


@irdl_op_definition
class ExecutableVariantOp(_SymbolOperation):
    """The entry points of an executable for one target, and the module that defines them."""

    name = "hal.executable.variant"

    target = prop_def(ExecutableTargetAttr)
    objects = opt_prop_def(ArrayAttr)
    sources = opt_prop_def(DictionaryAttr)

    traits = traits_def(
        HasParent(ExecutableOp),
        IsolatedFromAbove(),
        NoTerminator(),
        SymbolOpInterface(),
        SymbolTable(),
    )

    @classmethod
    def parse_clauses(cls, parser: Parser) -> dict[str, Attribute | None]:
        target = parse_clause(parser, "target", lambda: parse_nested(parser, ExecutableTargetAttr))
        return {"target": target} | {
            key: parse_optional_clause(parser, key, parser.parse_attribute)
            for key in ("objects", "sources")
        }

    def print_clauses(self, printer: Printer) -> None:
        for key in ("target", "objects", "sources"):
            print_optional_clause(printer, key, self.properties.get(key))


@irdl_op_definition
class ExecutableExportOp(_SymbolOperation):
    """An entry point. Its region, if it has one, returns the number of workgroups to launch."""

    name = "hal.executable.export"

    ordinal = opt_prop_def(IntegerAttr[IndexType])
    layout = prop_def(PipelineLayoutAttr)

    traits = traits_def(HasParent(ExecutableVariantOp), IsolatedFromAbove(), SymbolOpInterface())

    def verify_(self) -> None:
        for block in self.body.blocks:
            last = block.last_op
            if isinstance(last, ReturnOp) and tuple(last.operand_types) != _COUNTS:
                raise VerifyException("workgroup count region must return the XYZ dimension counts")

    @classmethod
    def parse_clauses(cls, parser: Parser) -> dict[str, Attribute | None]:
        ordinal = parse_optional_clause(
            parser, "ordinal", lambda: IntegerAttr(parse_int(parser), IndexType())
        )
        layout = parse_clause(parser, "layout", lambda: parse_nested(parser, PipelineLayoutAttr))
        return {"ordinal": ordinal, "layout": layout}

    def print_clauses(self, printer: Printer) -> None:
        if self.ordinal is not None:
            printer.print_string(f" ordinal({self.ordinal.value.data})")
        print_optional_clause(printer, "layout", self.layout)

    @classmethod
    def parse_count_and_settings(cls, parser: Parser) -> tuple[Region | None, dict[str, Attribute]]:
        def parse_setting() -> tuple[str, Attribute]:
            key = parser.parse_keyword_in(_SETTINGS)
            parser.parse_punctuation("=")
            is_list = key == "workgroup_size"
            value = (
                parser.parse_attribute() if is_list else IntegerAttr(parse_int(parser), IndexType())
            )
            return key, value

        body, delimiter = None, parser.Delimiter
        if parser.parse_optional_keyword("count"):
            arguments = parser.parse_comma_separated_list(delimiter.PAREN, parser.parse_argument)
            start = parser.pos
            if tuple(parse_arrow_types(parser)) != _COUNTS:
                parser.raise_error("expected '-> (index, index, index)'", start)
            body = parser.parse_region(arguments)
        return body, dict(
            parser.parse_optional_comma_separated_list(delimiter.ANGLE, parse_setting) or ()
        )

    def print_attributes_and_region(self, printer: Printer) -> None:
        if self.layout.has_sets:
            return super().print_attributes_and_region(printer)
        if self.body.blocks:
            with printer.delimited(" count(", ")"):
                printer.print_list(self.body.blocks[0].args, printer.print_block_argument)
            print_arrow_types(printer, _COUNTS)
            printer.print_string(" ")
            printer.print_region(self.body, print_entry_block_args=False)
        settings = [
            f"{key} = {value.value.data if isinstance(value, IntegerAttr) else value}"
            for key in _SETTINGS
            if (value := self.attributes.get(key)) is not None
        ]
        printer.print_string(f" <{', '.join(settings)}>" if settings else "")
        printer.print_op_attributes(
            self.attributes, reserved_attr_names=_SETTINGS, print_keyword=True
        )


@irdl_op_definition
class ReturnOp(AbstractYieldOperation[Attribute]):
    """Ends the region of an entry point."""

    name = "hal.return"

    traits = lazy_traits_def(lambda: (HasParent(ExecutableExportOp), IsTerminator()))
