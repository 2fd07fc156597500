"""Comparisons and selection, of scalars, vectors and tensors."""

from typing import ClassVar, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, container_of, i1, i64
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation, operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_enum_keyword,
    parse_operands,
    print_plain_form,
    print_values,
    verify_enum_code,
    with_attr_dict,
)
from xgpu.xdsl_extras.shapes import is_vector_or_tensor, with_element_type

_NO_FASTMATH = arith.FastMathFlagsAttr("none")


class _Comparison(IRDLOperation):
    """Gives an `i1` for each pair of elements."""

    PREDICATES: ClassVar[list[str]]

    result = result_def(container_of(i1))

    # xDSL folds a comparison of equal operands to a scalar, whatever their shape.
    traits = traits_def(Pure())

    def __init__(self, lhs: SSAValue | Operation, rhs: SSAValue | Operation, predicate: int | str):
        code = self.PREDICATES.index(predicate) if isinstance(predicate, str) else predicate
        IRDLOperation.__init__(
            self,
            operands=[lhs, rhs],
            result_types=[with_element_type(SSAValue.get(lhs).type, i1)],
            properties={"predicate": IntegerAttr(code, i64)},
        )

    def needs_extension(self) -> bool:
        # xDSL's printer would drop the attributes.
        return bool(self.attributes) or is_vector_or_tensor(self.operands[0].type)

    def verify_(self) -> None:
        lhs, rhs = self.operand_types
        verify_enum_code(self, "predicate", self.PREDICATES)
        if lhs != rhs:
            raise VerifyException("requires all operands to have the same type")
        if self.result.type != with_element_type(lhs, i1):
            raise VerifyException(
                "failed to verify that result type has i1 element type and same shape as operands"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        predicate = parse_enum_keyword(parser, cls.PREDICATES)
        parser.parse_punctuation(",")
        lhs = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        rhs = parser.parse_unresolved_operand()
        entries = {}
        if issubclass(cls, arith.CmpfOp) and parser.parse_optional_keyword("fastmath"):
            flags = arith.FastMathFlagsAttr.parse_parameter(parser)
            entries["fastmath"] = arith.FastMathFlagsAttr(flags)
        entries |= parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        op = cls(parser.resolve_operand(lhs, type), parser.resolve_operand(rhs, type), predicate)
        return with_attr_dict(op, entries)

    def print(self, printer: Printer) -> None:
        predicate = self.properties["predicate"]
        assert isinstance(predicate, IntegerAttr)
        printer.print_string(f" {self.PREDICATES[predicate.value.data]}, ")
        print_values(printer, self.operands)
        flags = self.properties.get("fastmath")
        if isinstance(flags, arith.FastMathFlagsAttr) and flags.data:
            printer.print_string(" fastmath")
            flags.print_parameter(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.operands[0].type)


@op_extension
class CmpiOp(_Comparison, arith.CmpiOp):
    """Compares integers or indices."""

    PREDICATES: ClassVar = arith.CMPI_COMPARISON_OPERATIONS


@op_extension
class CmpfOp(_Comparison, arith.CmpfOp):
    """Compares floats."""

    PREDICATES: ClassVar = arith.CMPF_COMPARISON_OPERATIONS

    def __init__(
        self,
        lhs: SSAValue | Operation,
        rhs: SSAValue | Operation,
        predicate: int | str,
        fastmath: arith.FastMathFlagsAttr = _NO_FASTMATH,
    ):
        super().__init__(lhs, rhs, predicate)
        self.fastmath = fastmath


@op_extension
class SelectOp(arith.SelectOp):
    """`lhs` where `cond` is true and `rhs` elsewhere. One `i1` chooses for all elements."""

    cond = operand_def(container_of(i1))

    def needs_extension(self) -> bool:
        return self.cond.type != i1

    def verify_(self) -> None:
        condition = self.cond.type
        if condition != i1 and condition != with_element_type(self.result.type, i1):
            raise VerifyException(
                "failed to verify that condition is signless i1 or has matching shape"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parse_operands(parser)
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        condition, result = i1, parser.parse_type()
        if parser.parse_optional_punctuation(","):
            condition, result = result, parser.parse_type()
        op = cls(*parser.resolve_operands(operands, (condition, result, result), start))
        return with_attr_dict(op, entries)

    def print(self, printer: Printer) -> None:
        condition = [self.cond.type] if self.needs_extension() else []
        print_plain_form(printer, self, [*condition, self.result.type])
