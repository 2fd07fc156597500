"""Ops that reach PTX as inline assembly, since LLVM has no intrinsic for all of their forms."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IntAttr, NoneAttr
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.ir import SSAValue

from xgpu.dialects.nvvm.threads import SHARED_POINTER, NVVMOp

GENERIC_POINTER = LLVMPointerType(NoneAttr())
CLUSTER_POINTER = LLVMPointerType(IntAttr(7))
PREDICATE = "(`,` `predicate` `=` $predicate^)?"

Assembly = Sequence[str | SSAValue]
"""PTX, with the op's operands and result in their places. A struct stands for `{a, b, ...}`."""


class AssemblyOp(NVVMOp, ABC):
    """It keeps its order with all accesses to memory, and with the others of its kind."""

    SINCE_SM: ClassVar[int] = 90

    @abstractmethod
    def assembly(self) -> Assembly: ...

    def updated_operand(self) -> SSAValue | None:
        """The operand whose registers become the result."""
        return None


class FixedAssemblyOp(AssemblyOp, ABC):
    """One instruction without operands."""

    TEXT: ClassVar[str]

    assembly_format = "attr-dict"

    def assembly(self) -> Assembly:
        return [self.TEXT]


def guard(predicate: SSAValue | None) -> Assembly:
    return [] if predicate is None else ["@", predicate, " "]


def listed(values: Iterable[SSAValue | None]) -> Assembly:
    """Each value that is there, after a comma."""
    return [part for value in values if value is not None for part in (", ", value)]


def braced(values: Iterable[SSAValue]) -> Assembly:
    return ["{", *listed(values)[1:], "}"]


def state_space(pointer: SSAValue) -> str:
    spaces = {SHARED_POINTER: ".shared", CLUSTER_POINTER: ".shared::cluster", GENERIC_POINTER: ""}
    return next(name for type, name in spaces.items() if type == pointer.type)
