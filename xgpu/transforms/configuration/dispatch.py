"""The functions that get a configuration, and the ops in them that carry it."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.dialects.tensor import PadOp
from xdsl.ir import Attribute, Operation

from xgpu.dialects.iree.codegen import LOWERING_CONFIG
from xgpu.dialects.iree.hal import ExecutableOp, ExecutableVariantOp
from xgpu.dialects.linalg import STRUCTURED_OPS, StructuredView
from xgpu.xdsl_extras.definition.op_extension import widen
from xgpu.xdsl_extras.diagnostics import LocatedError

_AttrT = TypeVar("_AttrT", bound=Attribute)


def dispatch_functions(container: Operation) -> Iterator[FuncOp]:
    """The functions directly in a module, and in the modules of its executables."""
    for op in container.regions[0].ops:
        if isinstance(op, FuncOp):
            yield op
        elif isinstance(op, ExecutableOp | ExecutableVariantOp) or (
            isinstance(op, ModuleOp) and isinstance(container, ExecutableVariantOp)
        ):
            yield from dispatch_functions(op)


def compute_ops(function: FuncOp) -> list[Operation]:
    """The ops that can be tiled, at any depth, in program order."""
    return [op for op in function.walk() if isinstance(op, (*STRUCTURED_OPS, PadOp))]


def partitionable_loops(view: StructuredView) -> list[int]:
    """The loops that are worth spreading over workgroups."""
    return [loop for loop in view.parallel_loops if view.extents[loop] != 1]


def attribute_of(op: Operation, name: str, kind: type[_AttrT]) -> _AttrT | None:
    attribute = op.attributes.get(name)
    if attribute is None or isinstance(attribute, kind):
        return attribute
    raise LocatedError.at(op, f"expected '{name}' to be a #{kind.name}, but found {attribute}")


def set_lowering_config(ops: Sequence[Operation], config: Attribute) -> None:
    for op in ops:
        widen(op)  # some stock ops do not print their attributes
        op.attributes[LOWERING_CONFIG] = config
