"""IREE's `util` dialect: functions, constant globals, and what is known of integers.

Unlike in IREE, a result cannot be tied to an argument, and no op stores to a global.
"""

from collections.abc import Sequence
from math import gcd
from typing import Self

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    FlatSymbolRefAttrConstr,
    IndexType,
    IntegerType,
    StringAttr,
    SymbolNameConstraint,
    UnitAttr,
)
from xdsl.ir import Attribute, Dialect, SSAValue, TypeAttribute, TypedAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, Pure, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects import func as func_additions
from xgpu.dialects.iree.syntax import print_list
from xgpu.xdsl_extras.definition.op_extension import op_namesake
from xgpu.xdsl_extras.definition.op_syntax import parse_operands, print_types, print_values
from xgpu.xdsl_extras.definition.records import RecordAttr, record_attribute
from xgpu.xdsl_extras.symbols import lookup_nearest

__all__ = [
    "AssumeIntOp",
    "CallOp",
    "FuncOp",
    "GlobalLoadOp",
    "GlobalOp",
    "IntAssumptionAttr",
    "OptimizationBarrierOp",
    "ReturnOp",
    "Util",
]


@op_namesake
class FuncOp(func_additions.FuncOp):
    """A function, as `func.func` is."""

    name = "util.func"

    @classmethod
    def parse(cls, parser: Parser) -> func.FuncOp:
        op = super().parse(parser)
        op.__class__ = cls
        return op


@op_namesake
class CallOp(func.CallOp):
    """A direct call."""

    name = "util.call"


@op_namesake
class ReturnOp(func.ReturnOp):
    """Ends a function."""

    name = "util.return"


@irdl_op_definition
class GlobalOp(IRDLOperation):
    """A variable of the module: `util.global private @w = dense<1.0> : tensor<4xf32>`."""

    name = "util.global"

    sym_name = prop_def(SymbolNameConstraint())
    sym_visibility = opt_prop_def(StringAttr)
    type = prop_def(TypeAttribute)
    is_mutable = opt_prop_def(UnitAttr)
    initial_value = opt_prop_def()

    traits = traits_def(SymbolOpInterface())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        visibility = parser.parse_optional_visibility_keyword()
        is_mutable = parser.parse_optional_keyword("mutable") and UnitAttr()
        name, attributes = parser.parse_symbol_name(), parser.parse_optional_attr_dict()
        type = parser.parse_optional_punctuation(":") and parser.parse_type()
        value = parser.parse_optional_punctuation("=") and parser.parse_attribute()
        if (type := type or _type_of(value)) is None:
            parser.raise_error("expected the global to have a type")
        properties = {"sym_name": name, "sym_visibility": visibility, "is_mutable": is_mutable}
        return cls.build(
            properties=properties | {"type": type, "initial_value": value}, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        visibility = self.sym_visibility.data if self.sym_visibility else "public"
        printer.print_string(f" {visibility} {'mutable ' if self.is_mutable else ''}")
        printer.print_symbol_name(self.sym_name.data)
        printer.print_op_attributes(self.attributes)
        if self.type != _type_of(self.initial_value):
            printer.print_string(" : ")
            printer.print_attribute(self.type)
        if self.initial_value is not None:
            printer.print_string(" = ")
            printer.print_attribute(self.initial_value)


def _type_of(value: Attribute | None) -> Attribute | None:
    return value.get_type() if isinstance(value, TypedAttribute) else getattr(value, "type", None)


@irdl_op_definition
class GlobalLoadOp(IRDLOperation):
    """The value of a global."""

    name = "util.global.load"

    symbol = prop_def(FlatSymbolRefAttrConstr, prop_name="global")
    is_immutable = opt_prop_def(UnitAttr)
    result = result_def()

    traits = traits_def(MemoryReadEffect())

    assembly_format = "(`immutable` $is_immutable^)? $global attr-dict `:` type($result)"

    @property
    def definition(self) -> GlobalOp:
        if not isinstance(found := lookup_nearest(self, self.symbol), GlobalOp):
            raise VerifyException(f"undefined global: {self.symbol}")
        return found

    def verify_(self) -> None:
        if (type := self.definition.type) != self.result.type:
            types = f"is {type} but load is {self.result.type}"
            raise VerifyException(f"global type mismatch; global {self.symbol} {types}")


class _Forwarding(IRDLOperation):
    """It returns its operands."""

    inputs = var_operand_def()
    outputs = var_result_def()

    def verify_(self) -> None:
        if self.inputs.types != self.outputs.types:
            raise VerifyException("expected the results to have the types of the operands")


def _parse_typed(parser: Parser, operands: Sequence[UnresolvedOperand]) -> Sequence[SSAValue]:
    parser.parse_punctuation(":")
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(operands, types, parser.pos)


@irdl_op_definition
class OptimizationBarrierOp(_Forwarding):
    """Returns its operands, and keeps IREE from folding across it."""

    name = "util.optimization_barrier"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        inputs = _parse_typed(parser, parse_operands(parser))
        types = [each.type for each in inputs]
        return cls.build(operands=[inputs], result_types=[types], attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        print_values(printer, self.inputs)
        printer.print_string(" : ")
        print_types(printer, self.inputs.types)


@irdl_attr_definition
class IntAssumptionAttr(RecordAttr):
    """The bounds of an integer, and a number that divides it: `<umin = 0, umax = 64, udiv = 8>`."""

    name = "util.int.assumption"

    def verify(self) -> None:
        for key, value in self.data.entries if self.data else ():
            if key not in ("umin", "umax", "udiv") or not isinstance(value, int) or value < 0:
                raise VerifyException("expected only umin, umax and udiv, as unsigned integers")

    @property
    def divisor(self) -> int:
        """0 if the integer is 0."""
        stated = self.get_field("udiv")
        return 0 if self.get_field("umax") == 0 else stated if isinstance(stated, int) else 1


@irdl_op_definition
class AssumeIntOp(_Forwarding):
    """Returns its operands. Each has a list of assumptions, one for each place that calls."""

    name = "util.assume.int"

    assumptions = prop_def(ArrayAttr[ArrayAttr[IntAssumptionAttr]])

    traits = traits_def(Pure())

    def divisor_of(self, position: int) -> int:
        return gcd(*(each.divisor for each in self.assumptions.data[position])) or 1

    def verify_(self) -> None:
        super().verify_()
        if not all(isinstance(type, IndexType | IntegerType) for type in self.inputs.types):
            raise VerifyException("expected the operands to be integers")
        if len(self.assumptions) != len(self.inputs):
            raise VerifyException("expected 'assumptions' to have an entry for each operand")
        if len({len(row) for row in self.assumptions} - {1}) > 1:
            raise VerifyException("expected each operand to have as many assumptions, or one")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def assumption() -> IntAssumptionAttr:
            if (record := IntAssumptionAttr.parse_parameter(parser)) is None:
                parser.raise_error("expected '<'")
            return IntAssumptionAttr(record)

        def entry() -> tuple[UnresolvedOperand, ArrayAttr[IntAssumptionAttr]]:
            operand = parser.parse_unresolved_operand()
            row = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, assumption)
            return operand, ArrayAttr([assumption()] if row is None else row)

        entries = parser.parse_comma_separated_list(parser.Delimiter.NONE, entry)
        inputs = _parse_typed(parser, [operand for operand, _ in entries])
        return cls.build(
            operands=[inputs],
            result_types=[[each.type for each in inputs]],
            properties={"assumptions": ArrayAttr(row for _, row in entries)},
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        def print_entry(entry: tuple[SSAValue, ArrayAttr[IntAssumptionAttr]]) -> None:
            printer.print_ssa_value(entry[0])
            if len(row := entry[1].data) == 1:
                row[0].print_parameter(printer)
            else:
                print_list(printer, row, lambda each: each.print_parameter(printer))

        printer.print_string(" ")
        printer.print_list(zip(self.inputs, self.assumptions, strict=True), print_entry)
        printer.print_string(" : ")
        print_types(printer, self.inputs.types)
        printer.print_op_attributes(self.attributes)


Util = Dialect(
    "util",
    [AssumeIntOp, CallOp, FuncOp, GlobalLoadOp, GlobalOp, OptimizationBarrierOp, ReturnOp],
    [
        IntAssumptionAttr,
        record_attribute("util.inline.always", "Asks IREE to inline a function or a global."),
        record_attribute("util.inline.never", "Asks IREE not to inline a function or a global."),
    ],
)
