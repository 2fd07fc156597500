"""What a block takes from outside, and copies of that inside it."""

from collections.abc import Callable, Mapping
from typing import cast

from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter


def captured_by(block: Block) -> list[SSAValue]:
    ops = list(block.walk())
    blocks = {block, *(op.parent for op in ops)}
    used = dict.fromkeys(value for op in ops for value in op.operands)
    return [x for x in used if (x.op.parent if isinstance(x, OpResult) else x.owner) not in blocks]


def is_outside(value: SSAValue, op: Operation) -> bool:
    return not op.is_ancestor(value.owner)


def replace_in(block: Block, replacements: Mapping[SSAValue, SSAValue]) -> None:
    for op in block.walk():
        if any(value in replacements for value in op.operands):
            op.operands = [replacements.get(value, value) for value in op.operands]


def sink_into(block: Block, is_wanted: Callable[[OpResult], bool]) -> None:
    """Copies in the ops that make the wanted values, and those that make what they want."""
    ops, copies = ops_for(captured_by(block), is_wanted), dict[SSAValue, SSAValue]()
    clones = [op.clone(copies) for op in ops]
    replace_in(block, copies)
    Rewriter.insert_op(clones, InsertPoint.at_start(block))


def ops_for(values: list[SSAValue], is_wanted: Callable[[OpResult], bool]) -> list[Operation]:
    """Each comes after those that it uses."""
    ordered: dict[Operation, None] = {}
    entered, pending = set[Operation](), [(value, False) for value in reversed(values)]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            ordered[cast(OpResult, value).op] = None
        elif isinstance(value, OpResult) and value.op not in entered and is_wanted(value):
            entered.add(value.op)
            pending += [(value, True), *((each, False) for each in reversed(value.op.operands))]
    return list(ordered)
