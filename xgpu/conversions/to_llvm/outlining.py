"""Builds a long sequence of ops once for a module, as a function that LLVM inlines again."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntegerType, UnitAttr, VectorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.symbols import Symbols
from xgpu.conversions.to_llvm.types import passed_type
from xgpu.xdsl_extras.positions import inherit_span


class FunctionBuilder(LLVMBuilder):
    """Builds one function of a module, to which it may add others."""

    def __init__(
        self,
        symbols: Symbols,
        entry: Block,
        origin: Operation,
        index_type: IntegerType,
        simplify: bool,
    ):
        super().__init__(entry, origin, index_type, simplify)
        self.symbols = symbols

    def call_outlined(
        self,
        name: str,
        build: Callable[..., SSAValue],
        arguments: Sequence[SSAValue],
        *,
        no_inline: bool = False,
    ) -> SSAValue:
        """Calls what `build` makes of a builder and such arguments. The name stands for `build`."""
        passed = [self.resize(argument, passed_type(argument.type)) for argument in arguments]
        title = "_".join(["xgpu", name, *dict.fromkeys(_suffix(x.type) for x in arguments)])
        if title not in self.symbols.outlined:
            self.symbols.add_outlined(title, *self._function(build, arguments, no_inline))
        function, type = self.symbols.outlined[title]
        call = llvm.CallOp(function.sym_name, *passed, return_type=passed_type(type))
        return self.resize(self.emit(call).results[0], type)

    def _function(
        self, build: Callable[..., SSAValue], arguments: Sequence[SSAValue], no_inline: bool
    ) -> tuple[llvm.FuncOp, Attribute]:
        body = Region(entry := Block(arg_types=[passed_type(x.type) for x in arguments]))
        b = FunctionBuilder(self.symbols, entry, self.origin, self.index_type, simplify=True)
        result = build(
            b, *(b.resize(x, y.type) for x, y in zip(entry.args, arguments, strict=True))
        )
        b.emit(llvm.ReturnOp(b.resize(result, passed_type(result.type))))
        b.erase_unused()
        type = llvm.LLVMFunctionType(entry.arg_types, passed_type(result.type))
        marks: dict[str, Attribute | None] = {"no_inline": UnitAttr() if no_inline else None}
        function = llvm.FuncOp("", type, sym_visibility="private", body=body, other_props=marks)
        inherit_span(function, self.origin)
        return function, result.type


def _suffix(type: Attribute) -> str:
    return (
        f"v{type.element_count()}{type.element_type}" if isinstance(type, VectorType) else str(type)
    )
