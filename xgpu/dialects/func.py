"""Additions to xDSL's `func` dialect.

Deviations from MLIR: `no_inline`, and a call's `arg_attrs` and `res_attrs`, are held as
attributes, not as properties.
"""

from collections.abc import Sequence
from itertools import zip_longest

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FlatSymbolRefAttrConstr,
    FunctionType,
    SymbolRefAttr,
)
from xdsl.dialects.utils.format import print_func_output
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.builtin import keep_as_attributes
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.parser.lookback import reading_from
from xgpu.xdsl_extras.symbols import lookup_nearest

__all__ = ["CallIndirectOp", "ConstantOp", "Func", "print_results"]


@op_extension
class FuncOp(func.FuncOp):
    """A function. A declaration keeps the attributes of its arguments and results."""

    def __post_init__(self) -> None:
        keep_as_attributes(self, "no_inline")
        super().__post_init__()

    @classmethod
    def parse(cls, parser: Parser) -> func.FuncOp:
        start = parser.pos
        op = super().parse(parser)
        if op.is_declaration:
            with reading_from(parser, start):
                parser.parse_optional_visibility_keyword()
                parser.parse_symbol_name()
                attributes = parser.parse_comma_separated_list(
                    parser.Delimiter.PAREN, lambda: _parse_argument_attributes(parser)
                )
            if any(dictionary.data for dictionary in attributes):
                op.arg_attrs = ArrayAttr(attributes)
        return op

    def print(self, printer: Printer) -> None:
        if not self.is_declaration:
            return super().print(printer)
        printer.print_string(f" {self.sym_visibility.data} " if self.sym_visibility else " ")
        printer.print_symbol_name(self.sym_name)
        _print_types(printer, self.function_type.inputs.data, self.arg_attrs)
        print_results(printer, self.function_type, self.res_attrs)
        printer.print_op_attributes(self.attributes, print_keyword=True)


def _parse_argument_attributes(parser: Parser) -> DictionaryAttr:
    if parser.parse_optional_argument() is None:
        parser.parse_type()
    attributes = parser.parse_optional_attr_dict()
    parser.parse_optional_location()
    return DictionaryAttr(attributes)


def print_results(
    printer: Printer, signature: FunctionType, attributes: ArrayAttr[DictionaryAttr] | None
) -> None:
    """Prints ` -> type`, ` -> (type {attributes}, ...)` or nothing."""
    if outputs := list(signature.outputs.data):
        printer.print_string(" -> ")
        if len(outputs) > 1 or attributes or isinstance(outputs[0], FunctionType):
            _print_types(printer, outputs, attributes)
        else:
            printer.print_attribute(outputs[0])


def _print_types(
    printer: Printer, types: Sequence[Attribute], attributes: ArrayAttr[DictionaryAttr] | None
) -> None:
    with printer.in_parens():
        entries = zip_longest(types, attributes or ())
        printer.print_list(entries, lambda entry: print_func_output(printer, *entry))


@op_extension
class CallOp(func.CallOp):
    """A direct call. The generic form may give its `no_inline`, `arg_attrs` and `res_attrs`."""

    def __post_init__(self) -> None:
        keep_as_attributes(self, "no_inline", "arg_attrs", "res_attrs")
        super().__post_init__()


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """A function as a value."""

    name = "func.constant"

    value = prop_def(FlatSymbolRefAttrConstr)
    result = result_def(FunctionType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict $value `:` type($result)"

    def __init__(self, function: func.FuncOp):
        super().__init__(
            properties={"value": SymbolRefAttr(function.sym_name)},
            result_types=[function.function_type],
        )

    def verify_(self) -> None:
        function = lookup_nearest(self, self.value)
        if not isinstance(function, func.FuncOp):
            raise VerifyException(f"reference to undefined function '{self.value.string_value()}'")
        if function.function_type != self.result.type:
            raise VerifyException("reference to function with mismatched type")


@irdl_op_definition
class CallIndirectOp(IRDLOperation):
    """A call of a function value."""

    name = "func.call_indirect"

    callee = operand_def(FunctionType)
    callee_operands = var_operand_def()
    res = var_result_def()

    def __init__(self, callee: SSAValue[FunctionType], callee_operands: Sequence[SSAValue]):
        super().__init__(
            operands=[callee, callee_operands], result_types=[callee.type.outputs.data]
        )

    def verify_(self) -> None:
        if self.callee.type != FunctionType.from_lists(self.callee_operands.types, self.res.types):
            raise VerifyException("failed to verify that callee type matches operands and results")

    @classmethod
    def parse(cls, parser: Parser) -> "CallIndirectOp":
        callee = parser.parse_unresolved_operand()
        arguments = parser.parse_op_args_list()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_function_type()
        operands = parser.resolve_operands(arguments, type.inputs.data, parser.pos)
        op = cls(parser.resolve_operand(callee, type), operands)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.callee)
        printer.print_operands(self.callee_operands)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.callee.type)


Func = Dialect("func", [CallIndirectOp, CallOp, ConstantOp, FuncOp], [])
