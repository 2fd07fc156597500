"""Ops that xDSL has, but cannot read or write in every way that MLIR does."""

from collections.abc import Mapping
from typing import Any, Self

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i8, i32, i64
from xdsl.dialects.utils import print_dynamic_index_list
from xdsl.ir import Attribute
from xdsl.irdl import prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension

_NO_WRAP_FLAGS = {"inbounds": 3, "nusw": 2, "nuw": 4}
"""`inbounds` implies `nusw`."""

_VISIBILITIES = ("", "hidden", "protected")
_UNNAMED_ADDRS = ("", "local_unnamed_addr", "unnamed_addr")
_LINKAGES = (
    *("private", "internal", "available_externally", "linkonce", "weak", "common", "appending"),
    *("extern_weak", "linkonce_odr", "weak_odr", "external"),
)


def no_wrap_flags(op: llvm.GEPOp) -> list[str]:
    """xDSL keeps `inbounds` in a property of its own, and MLIR among the `noWrapFlags`."""
    bits = op.noWrapFlags.value.data | (_NO_WRAP_FLAGS["inbounds"] if op.inbounds else 0)
    flags = [flag for flag, mask in _NO_WRAP_FLAGS.items() if bits & mask == mask]
    return [flag for flag in flags if flag != "nusw" or "inbounds" not in flags]


@op_extension
class GEPOp(llvm.GEPOp):
    """Computes an address, with any of the promises `inbounds|nusw|nuw`."""

    def needs_extension(self) -> bool:
        return self.noWrapFlags.value.data != 0

    def verify_(self) -> None:
        if self.noWrapFlags.value.data not in (0, 2, 3, 4, 6, 7):
            raise VerifyException("has unknown 'noWrapFlags'")
        indices = self.rawConstantIndices.get_values()
        if indices.count(llvm.GEP_USE_SSA_VAL) != len(self.ssa_indices):
            raise VerifyException("expected as many dynamic indices as 'rawConstantIndices' marks")
        llvm.GEPOp.verify_(self)

    @classmethod
    def parse(cls, parser: Parser) -> llvm.GEPOp:
        bits = _NO_WRAP_FLAGS.get(parser.parse_optional_keyword_in(_NO_WRAP_FLAGS) or "", 0)
        while bits and parser.parse_optional_punctuation("|"):
            bits |= _NO_WRAP_FLAGS[parser.parse_keyword_in(_NO_WRAP_FLAGS)]
        op = super().parse(parser)
        if bits == _NO_WRAP_FLAGS["inbounds"]:
            op.inbounds = UnitAttr()
        else:
            op.noWrapFlags = IntegerAttr(bits, i32)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {'|'.join(no_wrap_flags(self))}".rstrip() + " ")
        printer.print_ssa_value(self.ptr)
        indices = self.rawConstantIndices.iter_values()
        print_dynamic_index_list(printer, llvm.GEP_USE_SSA_VAL, self.ssa_indices, indices)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_function_type(self.operand_types, self.result_types)
        printer.print_string(", ")
        printer.print_attribute(self.elem_type)


class _NamedOverflowFlags(llvm.ArithmeticBinOpOverflow):
    """MLIR's generic form prints the flags as a number, and also reads `#llvm.overflow<nsw>`."""

    @classmethod
    def create(cls, *, properties: Mapping[str, Attribute] = {}, **fields: Any) -> Self:
        if isinstance(flags := properties.get("overflowFlags"), llvm.OverflowAttr):
            properties = {**properties, "overflowFlags": IntegerAttr(flags.to_int(), i32)}
        return super().create(properties=properties, **fields)


@op_extension
class AddOp(_NamedOverflowFlags, llvm.AddOp):
    """The sum of two integers."""


@op_extension
class SubOp(_NamedOverflowFlags, llvm.SubOp):
    """The difference of two integers."""


@op_extension
class MulOp(_NamedOverflowFlags, llvm.MulOp):
    """The product of two integers."""


@op_extension
class ShlOp(_NamedOverflowFlags, llvm.ShlOp):
    """Shifts an integer to the left."""


@op_extension
class TruncOp(llvm.TruncOp):
    """Drops the high bits of an integer."""

    @classmethod
    def create(cls, *, properties: Mapping[str, Attribute] = {}, **fields: Any) -> Self:
        # MLIR's generic form gives the flags as a number.
        if isinstance(flags := properties.get("overflowFlags"), IntegerAttr):
            properties = {
                **properties,
                "overflowFlags": llvm.OverflowAttr.from_int(flags.value.data),
            }
        return super().create(properties=properties, **fields)


def _keywords(op: llvm.FuncOp | llvm.GlobalOp) -> tuple[str, str]:
    """Those of the symbol's visibility, and of whether its address matters."""
    visibility, unnamed_addr = (a.value.data if a else 0 for a in (op.visibility_, op.unnamed_addr))
    if not {visibility, unnamed_addr} <= {0, 1, 2}:
        raise VerifyException("has an unknown 'visibility_' or 'unnamed_addr'")
    return _VISIBILITIES[visibility], _UNNAMED_ADDRS[unnamed_addr]


@op_extension
class FuncOp(llvm.FuncOp):
    """A function."""

    def verify_(self, verify_nested_ops: bool = True) -> None:
        _keywords(self)
        entry, inputs = self.body.blocks.first, self.function_type.inputs.data
        if entry is not None and tuple(entry.arg_types) != inputs:
            raise VerifyException("entry block arguments must match the function's signature")
        if self.arg_attrs is not None and len(self.arg_attrs) != len(inputs):
            raise VerifyException("expects as many 'arg_attrs' as arguments")
        llvm.FuncOp.verify_(self)


@op_extension
class GlobalOp(llvm.GlobalOp):
    """A global variable or constant."""

    addr_space = prop_def(IntegerAttr, default_value=IntegerAttr(0, i32))

    def needs_extension(self) -> bool:
        return self.visibility_ is not None

    def verify_(self) -> None:
        _keywords(self)

    @classmethod
    def parse(cls, parser: Parser) -> llvm.GlobalOp:
        linkage = parser.parse_optional_keyword_in(_LINKAGES) or "external"
        visibility = parser.parse_optional_keyword_in(_VISIBILITIES[1:])
        op = super().parse(parser)
        op.linkage = llvm.LinkageAttr(linkage)
        if visibility:
            op.visibility_ = IntegerAttr(_VISIBILITIES.index(visibility), i64)
        # xDSL counts the characters of a string, not its bytes.
        if isinstance(text := op.value, StringAttr) and op.global_type == _bytes(len(text.data)):
            op.global_type = _bytes(len(text.data.encode()))
        return op

    def print(self, printer: Printer) -> None:
        visibility, unnamed_addr = _keywords(self)
        words = [self.linkage.linkage.data, visibility, self.thread_local_ and "thread_local"]
        words += [unnamed_addr, self.constant and "constant"]
        printer.print_string("".join(f" {word}" for word in words if word) + " ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            if self.value is not None:
                printer.print_attribute(self.value)
        shown = ("addr_space", "alignment", "dso_local", "section")
        properties = {name: value for name, value in self.properties.items() if name in shown}
        printer.print_op_attributes(properties | self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.global_type)
        if self.body.blocks:
            printer.print_string(" ")
            printer.print_region(self.body)


def _bytes(count: int) -> llvm.LLVMArrayType:
    return llvm.LLVMArrayType(count, i8)


@op_extension
class ZeroOp(llvm.ZeroOp):
    """The zero of any type, also of a number or a vector."""

    res = result_def()

    def needs_extension(self) -> bool:
        return not llvm.LLVMTypeConstr.verifies(self.res.type)
