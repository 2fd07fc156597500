"""Small faults of the kinds that compilers make. Each changes one op, or says that it cannot."""

import re
from collections.abc import Callable, Iterator
from random import Random

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    i32,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove

Mutation = Callable[[Operation, Random], str | None]
"""Returns what it did."""

_POSITIONS = ("position", "static_position", "static_offsets", "rawConstantIndices", "mask")


def _visible(op: Operation) -> Iterator[SSAValue]:
    """The values that the op may use, the nearest first."""
    while (block := op.parent) is not None:
        earlier = op
        while (earlier := earlier.prev_op) is not None:
            yield from earlier.results
        yield from block.args
        if (parent := op.parent_op()) is None or parent.has_trait(IsolatedFromAbove):
            return
        op = parent


def swap_operand(op: Operation, random: Random) -> str | None:
    """For another operand, which takes its place, or for a value nearby."""
    if not op.operands:
        return None
    old = op.operands[position := random.randrange(len(op.operands))]
    own = [n for n, each in enumerate(op.operands) if each.type == old.type and each is not old]
    if own and random.random() < 0.5:
        other = random.choice(own)
        op.operands[position], op.operands[other] = op.operands[other], old
        return f"swaps operands {position} and {other}"
    if nearby := [each for each in _visible(op) if each.type == old.type and each is not old]:
        op.operands[position] = new = random.choice(nearby[:8])
        return f"takes %{new.name_hint or '_'} for operand {position}"
    return None


def change_constant(op: Operation, random: Random) -> str | None:
    if op.name not in ("arith.constant", "llvm.mlir.constant") or not op.results[0].uses:
        return None

    def changed(x: float) -> float:
        near = [x + 1, x - 1, x * 2, -x, 0] + [x * 1.05] * isinstance(x, float)
        return type(x)(random.choice([each for each in near if each != x]))

    old = op.properties["value"]
    if isinstance(old, IntegerAttr):
        new = IntegerAttr(changed(old.value.data), old.type, truncate_bits=True)
    elif isinstance(old, FloatAttr):
        new = FloatAttr(changed(old.value.data), old.type)
    elif isinstance(old, DenseIntOrFPElementsAttr):
        values = list(old.get_values()[: 1 if old.is_splat() else None])
        values[position] = changed(values[position := random.randrange(len(values))])
        new = DenseIntOrFPElementsAttr.from_list(old.type, values)
    else:
        return None
    op.properties["value"] = new
    return f"has {new} for {old}"[:100]


def change_index(op: Operation, random: Random) -> str | None:
    """By one, in an operand or in a list of positions."""
    by = random.choice([1, -1])
    for name in _POSITIONS:
        if isinstance(old := op.properties.get(name), DenseArrayBase) and len(old):
            values, position = list(old.get_values()), random.randrange(len(old))
            if values[position] not in (DYNAMIC_INDEX, -(2**31)):
                values[position] += by
                op.properties[name] = DenseArrayBase.from_list(old.elt_type, values)
                return f"adds {by} to {name}[{position}]"
    is_llvm = op.name.startswith(("llvm", "nvvm", "rocdl"))
    types = (i32, i64) if is_llvm else (IndexType(),)
    if not (positions := [n for n, each in enumerate(op.operands) if each.type in types]):
        return None
    index = op.operands[position := random.choice(positions)]
    assert isinstance(index.type, IndexType | IntegerType)
    step = IntegerAttr(by, index.type)
    constant = llvm.ConstantOp(step, index.type) if is_llvm else arith.ConstantOp(step)
    total = (llvm.AddOp if is_llvm else arith.AddiOp)(index, constant.results[0])
    Rewriter.insert_op([constant, total], InsertPoint.before(op))
    op.operands[position] = total.results[0]
    return f"adds {by} to operand {position}"


def _dropping(pattern: str) -> Mutation:
    def drop(op: Operation, _: Random) -> str | None:
        if op.results or not re.search(pattern, f"{op.name} {op.properties.get('intrin')}"):
            return None
        Rewriter.erase_op(op)
        return "is dropped"

    return drop


MUTATIONS: dict[str, Mutation] = {
    "Swap an operand": swap_operand,
    "Change a constant": change_constant,
    "Change an index": change_index,
    "Drop a barrier": _dropping(r"barrier|\.bar\.|wait"),
    "Drop a store": _dropping(r"store|write|copy|scatter"),
}
