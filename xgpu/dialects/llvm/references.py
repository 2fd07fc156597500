"""Ops that must agree with a function or a global, which xDSL does not check."""

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.symbols import lookup_nearest


@op_extension
class CallOp(llvm.CallOp):
    """Calls a function by its name, or through a pointer that is the first operand."""

    traits = traits_def()  # xDSL's scans the symbol table for each call.

    def verify_(self) -> None:
        if self.returned is not None and isinstance(self.returned.type, llvm.LLVMVoidType):
            raise VerifyException("expected a non-void result type")
        if self.callee is not None:
            self._verify_against(self._callee_type(self.callee), "callee")
        elif not self.args:
            raise VerifyException("must have either a `callee` attribute or at least an operand")
        elif not isinstance(type := self.args[0].type, llvm.LLVMPointerType):
            raise VerifyException(f"indirect call expects a pointer as callee: '{type}'")
        if self.var_callee_type is not None:
            if not self.var_callee_type.is_variadic:
                raise VerifyException("expected var_callee_type to be a variadic function type")
            self._verify_against(self.var_callee_type, "var_callee_type")

    def _callee_type(self, name: SymbolRefAttr) -> llvm.LLVMFunctionType:
        if not isinstance(callee := _referenced(self, name), llvm.FuncOp):
            raise VerifyException(
                f"'{name.string_value()}' does not reference a valid LLVM function"
            )
        type = callee.properties.get("function_type")
        if not isinstance(type, llvm.LLVMFunctionType):  # A later callee is not yet verified.
            raise VerifyException("callee does not have a functional type")
        if type.is_variadic and self.var_callee_type is None:
            raise VerifyException("missing var_callee_type attribute for vararg call")
        return type

    def _verify_against(self, type: llvm.LLVMFunctionType, source: str) -> None:
        arguments = self.args[1:] if self.callee is None else self.args
        count, expected = len(arguments), len(type.inputs)
        if count < expected or (count > expected and not type.is_variadic):
            raise VerifyException(
                f"incorrect number of operands ({count}) for {source} "
                f"(expecting{' at least' if type.is_variadic else ''}: {expected})"
            )
        for index, (argument, input) in enumerate(zip(arguments, type.inputs, strict=False)):
            if argument.type != input:
                raise VerifyException(
                    f"operand type mismatch for operand {index}: '{argument.type}' != '{input}'"
                )
        if (returned := _type_or_void(self.returned)) != type.output:
            raise VerifyException(f"result type mismatch: '{returned}' != '{type.output}'")


@op_extension
class ReturnOp(llvm.ReturnOp):
    """Leaves a function, with its result if it has one."""

    def verify_(self) -> None:
        if not isinstance(function := self.parent_op(), llvm.FuncOp):
            return
        if (given := _type_or_void(self.arg)) != (expected := function.function_type.output):
            raise VerifyException(f"mismatching result types: '{given}' != '{expected}'")


@op_extension
class AddressOfOp(llvm.AddressOfOp):
    """A pointer to a global or a function."""

    def verify_(self) -> None:
        symbol = _referenced(self, self.global_name)
        if not isinstance(symbol, llvm.GlobalOp | llvm.FuncOp):
            raise VerifyException(
                "must reference a global defined by 'llvm.mlir.global' or 'llvm.func'"
            )
        space = self.result.type.addr_space
        number = space.data if isinstance(space, IntAttr) else 0
        if isinstance(symbol, llvm.GlobalOp) and symbol.addr_space.value.data != number:
            raise VerifyException(
                "pointer address space must match address space of the referenced global"
            )


def _referenced(user: Operation, name: SymbolRefAttr) -> Operation | None:
    return None if name.nested_references else lookup_nearest(user, name)


def _type_or_void(value: SSAValue | None) -> Attribute:
    return llvm.LLVMVoidType() if value is None else value.type
