"""The globals and declarations that a lowering adds to a module."""

from collections.abc import Iterable

from xdsl.dialects import llvm
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation

from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.symbols import symbol_name


class Symbols:
    def __init__(self, existing: Iterable[Operation]):
        self.added: list[Operation] = []
        self.dynamic_shared_memory: str | None = None
        self.outlined: dict[str, tuple[llvm.FuncOp, Attribute]] = {}
        """By the name that each asked for, with the type of its result before it is passed."""
        self._by_name = {name: op for op in existing if (name := symbol_name(op)) is not None}
        self._next_suffix: dict[str, int] = {}

    def lookup(self, name: str) -> Operation | None:
        return self._by_name.get(name)

    def declare_function(self, name: str, type: llvm.LLVMFunctionType, origin: Operation) -> None:
        known = self.lookup(name)
        if known is None:
            self._add(name, llvm.FuncOp(name, type, llvm.LinkageAttr("external")), origin)
        elif not isinstance(known, llvm.FuncOp) or known.function_type != type:
            raise Unsupported(f"it needs the library function @{name}, and that name is taken")

    def add_outlined(self, title: str, function: llvm.FuncOp, result: Attribute) -> None:
        name = self._numbered(title) if title in self._by_name else title
        function.sym_name = StringAttr(name)
        self._add(name, function, function)
        self.outlined[title] = function, result

    def add_global(
        self,
        prefix: str,
        type: Attribute,
        origin: Operation,
        *,
        address_space: int,
        alignment: int,
        linkage: str = "internal",
        text: str | None = None,
    ) -> str:
        """Adds a variable, or a constant that holds `text`, and returns its name."""
        name = self._numbered(prefix)
        value = None if text is None else StringAttr(text)
        op = llvm.GlobalOp(
            type, name, linkage, address_space, text is not None, value=value, alignment=alignment
        )
        self._add(name, op, origin)
        return name

    def _numbered(self, prefix: str) -> str:
        suffix = self._next_suffix.get(prefix, 0)
        while (name := f"{prefix}_{suffix}") in self._by_name:
            suffix += 1
        self._next_suffix[prefix] = suffix + 1
        return name

    def _add(self, name: str, op: Operation, origin: Operation) -> None:
        inherit_span(op, origin)
        self._by_name[name] = op
        self.added.append(op)
