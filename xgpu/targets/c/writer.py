"""Collects the statements of one C function, and names its values."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.host.liveness import is_buffer
from xgpu.host.program import Program
from xgpu.targets.c.scalars import held_as


@dataclass
class Symbols:
    """The numbers of a file's functions, kernels and constants."""

    program: Program
    functions: dict[Operation, int]
    kernels: dict[SymbolRefAttr, int]
    constants: dict[Attribute, int] = field(default_factory=dict[Attribute, int])


def type_in_c(type: Attribute) -> str:
    """A token is an integer that means nothing."""
    return "view_t" if is_buffer(type) else held_as(type)


class Writer:
    def __init__(self, symbols: Symbols):
        self.symbols = symbols
        self._lines: list[tuple[str, str | None]] = []
        """Each with the variable that it declares."""
        self._names: dict[SSAValue, str] = {}
        self._read: set[str] = set()
        self._numbers, self._depth = count(), 1

    def text(self) -> str:
        """A compiler warns of a variable that is never read, unless it is cast to void."""
        return "".join(
            line + ("" if name is None or name in self._read else f" (void){name};") + "\n"
            for line, name in self._lines
        )

    def line(self, text: str, declared: str | None = None) -> None:
        self._lines.append(("  " * self._depth + text, declared))

    @contextmanager
    def braces(self, heading: str = "") -> Generator[None]:
        self.line(f"{heading} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def fresh(self, stem: str = "v") -> str:
        return f"{stem}{next(self._numbers)}"

    def variable(self, type: Attribute, initial: str = "{0}") -> str:
        initial = "0" if initial == "{0}" and not is_buffer(type) else initial
        self.line(f"{type_in_c(type)} {(name := self.fresh())} = {initial};", name)
        return name

    def declare(self, values: Iterable[SSAValue]) -> list[str]:
        """For values that a later statement sets."""
        for value in (values := list(values)):
            if value not in self._names:
                self._names[value] = self.variable(value.type)
        return [self._names[value] for value in values]

    def define(self, values: Sequence[SSAValue], expressions: Iterable[str]) -> None:
        """What the expressions leave out is a token."""
        remaining = iter(expressions)
        for value in values:
            if value in self._names:
                self.line(f"{self._names[value]} = {next(remaining, '0')};")
            else:
                self._names[value] = self.variable(value.type, next(remaining, "0"))

    def define_literal(self, value: SSAValue, literal: str) -> None:
        if value in self._names:
            self.define([value], [literal])
        else:
            self._names[value] = literal

    def assign(self, variables: Sequence[str], values: Sequence[SSAValue]) -> None:
        for variable, value in zip(variables, self.read(*values), strict=True):
            self.line(f"{variable} = {value};")

    def read(self, *values: SSAValue) -> list[str]:
        return self.read_variables([self._names[value] for value in values])

    def read_variables(self, names: Sequence[str]) -> list[str]:
        self._read.update(names)
        return list(names)
