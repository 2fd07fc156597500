"""LLVM instructions that xDSL lacks, or has for scalars only."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    I1,
    I64,
    AnyFloat,
    IntegerAttr,
    SignlessIntegerConstraint,
    StringAttr,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm.float_intrinsics import FLOATS
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_types, print_values
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type


@irdl_op_definition
class PoisonOp(IRDLOperation):
    """A value that must not be used."""

    name = "llvm.mlir.poison"

    res = result_def()

    assembly_format = "attr-dict `:` type($res)"
    traits = traits_def(Pure())

    def __init__(self, result_type: Attribute):
        super().__init__(result_types=[result_type])


@irdl_op_definition
class AddrSpaceCastOp(llvm.GenericCastOp):
    """The same pointer, in another address space."""

    name = "llvm.addrspacecast"


@irdl_op_definition
class FPToSIOp(llvm.GenericCastOp):
    """Rounds floats towards zero, to signed integers."""

    name = "llvm.fptosi"


@irdl_op_definition
class FPToUIOp(llvm.GenericCastOp):
    """Rounds floats towards zero, to unsigned integers."""

    name = "llvm.fptoui"


@irdl_op_definition
class UIToFPOp(llvm.GenericCastOp):
    """Converts unsigned integers to floats."""

    name = "llvm.uitofp"


@irdl_op_definition
class ExtractElementOp(IRDLOperation):
    """One element of a vector."""

    name = "llvm.extractelement"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    vector = operand_def(VectorType.constr(ELEMENT))
    position = operand_def(SignlessIntegerConstraint)
    res = result_def(ELEMENT)

    assembly_format = "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"
    traits = traits_def(Pure())

    def __init__(self, vector: SSAValue, position: SSAValue):
        element_type = SSAValue.get(vector, type=VectorType).type.element_type
        super().__init__(operands=[vector, position], result_types=[element_type])


ATOMIC_OPERATIONS = (
    *("xchg", "add", "sub", "_and", "nand", "_or", "_xor", "max", "min", "umax", "umin"),
    *("fadd", "fsub", "fmax", "fmin", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"),
    *("fmaximum", "fminimum"),
)
"""The keywords of `llvm.atomicrmw`, in the order of its `bin_op` values."""

_ORDERINGS = {keyword: key for key, keyword in llvm.ATOMIC_ORDERING_KEYWORDS.items()}


@irdl_op_definition
class AtomicRMWOp(IRDLOperation):
    """Combines `val` with what `ptr` points at, atomically, and returns the old contents."""

    name = "llvm.atomicrmw"

    T: ClassVar = VarConstraint("T", AnyAttr())

    ptr = operand_def(llvm.LLVMPointerType)
    val = operand_def(T)
    res = result_def(T)
    bin_op = prop_def(IntegerAttr[I64])
    ordering = prop_def(IntegerAttr[I64])

    def __init__(self, operation: str, ptr: SSAValue, val: SSAValue, ordering: str):
        super().__init__(
            operands=[ptr, val],
            result_types=[val.type],
            properties={
                "bin_op": IntegerAttr(ATOMIC_OPERATIONS.index(operation), i64),
                "ordering": IntegerAttr(_ORDERINGS[ordering], i64),
            },
        )

    @property
    def operation(self) -> str:
        return ATOMIC_OPERATIONS[self.bin_op.value.data]

    def verify_(self) -> None:
        if self.bin_op.value.data not in range(len(ATOMIC_OPERATIONS)):
            raise VerifyException("has an unknown 'bin_op'")
        if self.ordering.value.data not in _ORDERINGS.values():
            raise VerifyException("has an unknown 'ordering'")

    @classmethod
    def parse(cls, parser: Parser) -> AtomicRMWOp:
        operation = parser.parse_keyword_in(ATOMIC_OPERATIONS)
        ptr = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        val = parser.parse_unresolved_operand()
        ordering = parser.parse_keyword_in(_ORDERINGS)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        ptr = parser.resolve_operand(ptr, parser.parse_type())
        parser.parse_punctuation(",")
        op = cls(operation, ptr, parser.resolve_operand(val, parser.parse_type()), ordering)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.operation} ")
        print_values(printer, self.operands)
        printer.print_string(f" {llvm.ATOMIC_ORDERING_KEYWORDS[self.ordering.value.data]}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        print_types(printer, self.operand_types)


@irdl_op_definition
class FenceOp(IRDLOperation):
    """Orders the memory accesses around it, for the threads in `syncscope` or else for all."""

    name = "llvm.fence"

    ordering = prop_def(IntegerAttr[I64])
    syncscope = opt_prop_def(StringAttr)

    def __init__(self, ordering: str, syncscope: str | None = None):
        super().__init__(
            properties={
                "ordering": IntegerAttr(_ORDERINGS[ordering], i64),
                "syncscope": None if syncscope is None else StringAttr(syncscope),
            }
        )

    def verify_(self) -> None:
        keyword = llvm.ATOMIC_ORDERING_KEYWORDS.get(self.ordering.value.data)
        if keyword not in ("acquire", "release", "acq_rel", "seq_cst"):
            raise VerifyException(
                "can be given only acquire, release, acq_rel, and seq_cst orderings"
            )

    @classmethod
    def parse(cls, parser: Parser) -> FenceOp:
        syncscope = None
        if parser.parse_optional_keyword("syncscope"):
            with parser.in_parens():
                syncscope = parser.parse_str_literal()
        op = cls(parser.parse_keyword_in(_ORDERINGS), syncscope)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        if self.syncscope is not None:
            printer.print_string(f" syncscope({self.syncscope})")
        printer.print_string(f" {llvm.ATOMIC_ORDERING_KEYWORDS[self.ordering.value.data]}")
        printer.print_op_attributes(self.attributes)


@op_extension
class FCmpOp(llvm.FCmpOp):
    """Compares floats, or vectors of them."""

    T: ClassVar = VarConstraint("T", FLOATS)

    lhs = operand_def(T)
    rhs = operand_def(T)
    res = result_def(I1 | VectorType[I1])

    def __init__(
        self,
        lhs: SSAValue,
        rhs: SSAValue,
        predicate: IntegerAttr,
        attributes: Mapping[str, Attribute] | None = None,
    ):
        IRDLOperation.__init__(
            self,
            operands=[lhs, rhs],
            result_types=[with_element_type(lhs.type, i1)],
            properties={"predicate": predicate},
            attributes=attributes,
        )

    def verify_(self) -> None:
        if self.res.type != with_element_type(self.lhs.type, i1):
            raise VerifyException("requires a result of the operands' shape")

    def needs_extension(self) -> bool:
        return isinstance(self.lhs.type, VectorType)


@op_extension
class SelectOp(llvm.SelectOp):
    """Chooses between two values, for a vector element by element."""

    cond = operand_def(I1 | VectorType[I1])

    def verify_(self) -> None:
        if self.cond.type not in (i1, with_element_type(self.res.type, i1)):
            raise VerifyException("requires a condition of the result's shape")

    def needs_extension(self) -> bool:
        return isinstance(self.cond.type, VectorType)


@op_extension
class MaskedStoreOp(llvm.MaskedStoreOp):
    """Stores the enabled elements, which may be of any type."""

    value = operand_def(VectorType)

    def needs_extension(self) -> bool:
        return not isinstance(element_type_of(self.value.type), AnyFloat)
