"""An atomic update by any computation."""

from typing import Self, cast

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, MemRefType
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator, Pure, is_side_effect_free
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_syntax import parse_type_of, print_values
from xgpu.xdsl_extras.diagnostics import LocatedError


@irdl_op_definition
class GenericAtomicRMWOp(IRDLOperation):
    """Replaces an element, atomically, with what the region makes of it."""

    name = "memref.generic_atomic_rmw"

    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    result = result_def(IntegerType | AnyFloat)
    atomic_body = region_def("single_block")

    def verify_(self) -> None:
        type, block = cast(MemRefType, self.memref.type), self.atomic_body.block
        if type.element_type != self.result.type:
            raise VerifyException(
                "failed to verify that result type matches element type of memref"
            )
        if len(block.args) != 1:
            raise VerifyException("expected single number of entry block arguments")
        if block.args[0].type != self.result.type:
            raise VerifyException("expected block argument of the same type result type")
        if len(self.indices) != type.get_num_dims():
            raise VerifyException(f"expected {type.get_num_dims()} indices")
        for op in (op for op in block.walk() if not is_side_effect_free(op)):
            message = f"body of '{self.name}' should contain only operations with no side effects"
            raise LocatedError.at(op, message)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        memref = parser.parse_unresolved_operand()
        indices = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType())
        )
        parser.parse_punctuation(":")
        type = parse_type_of(parser, MemRefType, "expected a memref type")
        return cls.build(
            operands=[parser.resolve_operand(memref, type), indices],
            result_types=[type.element_type],
            regions=[parser.parse_region()],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.memref)
        with printer.delimited("[", "] : "):
            print_values(printer, self.indices)
        printer.print_attribute(self.memref.type)
        printer.print_string(" ")
        printer.print_region(self.atomic_body)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class AtomicYieldOp(IRDLOperation):
    """Gives the new element."""

    name = "memref.atomic_yield"

    value = operand_def()

    traits = traits_def(HasParent(GenericAtomicRMWOp), IsTerminator(), Pure())

    assembly_format = "$value attr-dict `:` type($value)"

    def verify_(self) -> None:
        if (type := cast(GenericAtomicRMWOp, self.parent_op()).result.type) != self.value.type:
            raise VerifyException(
                f"types mismatch between yield op: '{self.value.type}' and its parent: '{type}'"
            )
