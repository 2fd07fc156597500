"""Rules of MLIR's that xDSL does not check, or checks in quadratic time."""

from collections.abc import Callable, Iterator

from xdsl.dialects.builtin import FunctionType, IntegerAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.irdl import OpDef
from xdsl.traits import IsTerminator, NoTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.symbols import lookup_symbol

Check = Callable[[Operation], None]

_OPERANDS_BEFORE_SUCCESSORS = {"cf.br": 0, "cf.cond_br": 1, "cf.switch": 1}

_ENUM_SIZES = {
    **{f"llvm.{name}": ("overflowFlags", 4) for name in ("add", "mul", "shl", "sub")},
    "llvm.fcmp": ("predicate", 16),
    "llvm.icmp": ("predicate", 10),
    "llvm.inline_asm": ("asm_dialect", 2),
}
"""Properties that xDSL holds as any integer, and fails to print unless it is a known one."""


def rules_for(definition: OpDef) -> Iterator[Check]:
    """What ops of one kind must keep to, beyond their own verifier."""
    if definition.name in _ENUM_SIZES:
        yield _check_enum
    if "sym_visibility" in definition.properties:
        yield _check_visibility
    if definition.name == "func.call":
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
    table = op.parent_op()
    while table is not None and not table.has_trait(SymbolTable):
        table = table.parent_op()
    callee = table and lookup_symbol(table, name.root_reference.data)
    if callee is None or callee.name != "func.func":
        raise VerifyException(f"'{name.string_value()}' does not reference a valid function")
    provided = FunctionType.from_lists(op.operand_types, op.result_types)
    if provided != (expected := callee.properties.get("function_type")):
        raise VerifyException(f"type mismatch: {name} has type {expected}, not {provided}")


def _check_enum(op: Operation) -> None:
    name, size = _ENUM_SIZES[op.name]
    if (
        isinstance(value := op.properties.get(name), IntegerAttr)
        and not 0 <= value.value.data < size
    ):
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
    if (skipped := _OPERANDS_BEFORE_SUCCESSORS.get(op.name)) is not None:
        expected = [type for successor in op.successors for type in successor.arg_types]
        if expected != (passed := list(op.operand_types[skipped:])):
            raise VerifyException(
                f"passes ({', '.join(map(str, passed))}) to successors "
                f"that take ({', '.join(map(str, expected))})"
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
