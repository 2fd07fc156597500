"""`llvm.mlir.constant`, whose value xDSL does not compare with its type."""

from typing import Self

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    IntegerType,
    VectorType,
    i64,
)
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.splats import splat_value


@op_extension
class ConstantOp(llvm.ConstantOp):
    """A constant, whose value may have another type than its result: `(16 : index) : i64`."""

    def needs_extension(self) -> bool:
        # xDSL's printer drops attributes, and the type of any integer that becomes an i64.
        retyped = isinstance(self.value, IntegerAttr) and self.value.type != i64
        return bool(self.attributes) or (retyped and self.result.type == i64)

    def verify_(self) -> None:
        value, type = self.value, self.result.type
        element, count = _innermost(type)
        if isinstance(value, IntegerAttr) and not isinstance(type, IntegerType):
            raise VerifyException("expected integer type")
        if isinstance(value, DenseIntOrFPElementsAttr):
            _verify_shape(value, type, count)
            _verify_element(value.get_element_type(), element)
        else:
            _verify_element(value.type, element)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            value = cls.parse_value(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        op = cls(value, parser.parse_type())
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_attribute(self.value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


def _innermost(type: Attribute) -> tuple[Attribute, int]:
    """What the arrays and the vector hold, and how many of it."""
    count = 1
    while isinstance(type, llvm.LLVMArrayType):
        type, count = type.type, count * type.size.data
    if isa(type, VectorType) and type.get_num_dims() == 1:
        return type.element_type, count * type.element_count()
    return type, count


def _verify_shape(value: DenseIntOrFPElementsAttr, type: Attribute, count: int) -> None:
    if not isinstance(type, VectorType | llvm.LLVMArrayType):
        raise VerifyException("expected vector or array type")
    if isa(type, VectorType) and type.get_num_scalable_dims():
        if splat_value(value) is None:
            raise VerifyException("scalable vector type requires a splat attribute")
    elif count != len(value):
        raise VerifyException(
            f"type and attribute have a different number of elements: {count} vs. {len(value)}"
        )


def _verify_element(given: Attribute, element: Attribute) -> None:
    """An integer may change its width, and a float may stand for its bits."""
    if not llvm.is_compatible_type(element):
        raise VerifyException(f"result must be LLVM dialect-compatible type, but has '{element}'")
    if isinstance(given, ComplexType):
        if not isinstance(element, llvm.LLVMStructType):
            raise VerifyException("expected a struct for a complex number")
    elif not isinstance(given, AnyFloat):
        if not isinstance(element, IntegerType):
            raise VerifyException("expected integer element type for integer elements attribute")
    elif isinstance(element, IntegerType):
        if element.bitwidth != given.bitwidth:
            raise VerifyException(f"expected integer type of width {given.bitwidth}")
    elif element != given:
        raise VerifyException("attribute and type have different float semantics")
