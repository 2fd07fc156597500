"""Rules of MLIR's that xDSL does not check, or checks in quadratic time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.dialects.builtin import (
    I32,
    ArrayAttr,
    DenseArrayBase,
    FunctionType,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import OpDef
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.xdsl_extras.symbols import lookup_nearest

Check = Callable[[Operation], None]

_SUCCESSOR_OPERANDS: dict[str, Callable[[Any], Sequence[Sequence[SSAValue]]]] = {
    "cf.br": lambda op: [op.arguments],
    "cf.cond_br": lambda op: [op.then_arguments, op.else_arguments],
    "cf.switch": lambda op: [op.default_operands, *op.case_operand],
    "llvm.br": lambda op: [op.arguments],
    "llvm.cond_br": lambda op: [op.then_arguments, op.else_arguments],
}
"""What each branch passes to each of its successors."""

_ENUM_VALUES: dict[str, tuple[str, Sequence[int]]] = {
    **{f"llvm.{name}": ("overflowFlags", range(4)) for name in ("add", "mul", "shl", "sub")},
    **{f"llvm.{name}": ("ordering", (0, 1, 2, 4, 5, 6, 7)) for name in ("load", "store")},
    "llvm.fcmp": ("predicate", range(16)),
    "llvm.icmp": ("predicate", range(10)),
    "llvm.inline_asm": ("asm_dialect", range(2)),
}
"""Properties that xDSL holds as any integer, and fails to print unless it is a known one."""


def rules_for(definition: OpDef) -> Iterator[Check]:
    """What ops of one kind must keep to, beyond their own verifier."""
    if "sym_visibility" in definition.properties:
        yield _check_visibility
    if "function_type" in definition.properties:
        yield _check_attributes_per_type
        yield _check_known_sizes
    if definition.name in _ENUM_VALUES:
        yield _check_enum
    if definition.name in ("func.call", "util.call"):
        yield _check_call


def check_place(op: Operation) -> None:
    """What every op must keep to: blocks end in terminators, and only those branch."""
    if op._successors:
        _check_successors(op)
    if op._next_op is None:
        _check_last_in_block(op)
    if op.regions:
        _check_blocks_not_empty(op)


def _check_call(op: Operation) -> None:
    name = op.properties["callee"]
    assert isinstance(name, SymbolRefAttr)
    callee = lookup_nearest(op, name)
    if callee is None or callee.name != f"{op.dialect_name()}.func":
        raise VerifyException(f"'{name.string_value()}' does not reference a valid function")
    provided = FunctionType.from_lists(op.operand_types, op.result_types)
    if provided != (expected := callee.properties.get("function_type")):
        raise VerifyException(f"type mismatch: {name} has type {expected}, not {provided}")


def _check_attributes_per_type(op: Operation) -> None:
    if not isinstance(type := op.properties["function_type"], FunctionType):
        return
    for name, types in (("arg_attrs", type.inputs), ("res_attrs", type.outputs)):
        if isa(given := op.properties.get(name), ArrayAttr) and len(given) != len(types):
            raise VerifyException(f"expects {len(types)} elements in '{name}', not {len(given)}")


def _check_known_sizes(op: Operation) -> None:
    for name in ("gpu.known_block_size", "gpu.known_grid_size", "gpu.known_cluster_size"):
        if (size := op.attributes.get(name)) is None:
            continue
        if not isa(size, DenseArrayBase[I32]):
            raise VerifyException(f"{name} must be a dense i32 array")
        if len(size) != 3:
            raise VerifyException(f"{name} must contain exactly 3 elements")


def _check_enum(op: Operation) -> None:
    name, known = _ENUM_VALUES[op.name]
    if isinstance(value := op.properties.get(name), IntegerAttr) and value.value.data not in known:
        raise VerifyException(f"has an unknown '{name}'")


def _check_visibility(op: Operation) -> None:
    value = op.properties.get("sym_visibility")
    if isinstance(value, StringAttr) and value.data not in ("public", "private", "nested"):
        raise VerifyException(
            f'visibility expected to be one of ["public", "private", "nested"], but got {value}'
        )


def _check_successors(op: Operation) -> None:
    if op.parent is None or op.next_op is not None:
        raise VerifyException("with block successors must terminate its parent block")
    if any(successor.parent is not op.parent.parent for successor in op.successors):
        raise VerifyException("branches to a block defined in another region")
    if any(successor.prev_block is None for successor in op.successors):
        raise VerifyException("entry block of region may not have predecessors")
    if (groups_of := _SUCCESSOR_OPERANDS.get(op.name)) is None:
        return
    if len(groups := groups_of(op)) != len(op.successors):
        raise VerifyException(f"has operands for {len(groups)} of {len(op.successors)} successors")
    for successor, group in zip(op.successors, groups, strict=True):
        if (passed := tuple(value.type for value in group)) != tuple(successor.arg_types):
            raise VerifyException(
                f"passes ({', '.join(map(str, passed))}) to a successor "
                f"that takes ({', '.join(map(str, successor.arg_types))})"
            )


def _check_last_in_block(op: Operation) -> None:
    if (region := op.parent_region()) is None or op.has_trait(IsTerminator):
        return
    single_block = region.first_block is region.last_block
    if not single_block or (region.parent and not region.parent.has_trait(NoTerminator)):
        raise VerifyException("ends a block with no terminator")


def _check_blocks_not_empty(op: Operation) -> None:
    blocks = (block for region in op.regions for block in region.blocks)
    if any(block.is_empty for block in blocks) and not op.has_trait(NoTerminator):
        raise VerifyException("has an empty block: expect at least a terminator")
