"""Recognizes contractions among structured ops, and sorts their loops into batch, m, n and k."""

from dataclasses import dataclass
from typing import Self, cast

from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.traits import is_side_effect_free

from xgpu.dialects.linalg import StructuredView, plain_loops

__all__ = ["ContractionDims", "as_contraction", "is_pure", "sums_products"]


@dataclass(frozen=True)
class ContractionDims:
    """Loop numbers in ascending order. A loop that fits no class is in none."""

    batch: tuple[int, ...]
    """Parallel, and in all three operands."""
    m: tuple[int, ...]
    """Parallel, and in the first input and the output only."""
    n: tuple[int, ...]
    """Parallel, and in the second input and the output only."""
    k: tuple[int, ...]
    """Reduced, and in both inputs."""

    @classmethod
    def of(cls, view: StructuredView) -> Self | None:
        """The classes that the maps alone give, whatever the body computes."""
        loops = [plain_loops(indexing_map) for indexing_map in view.maps]
        if (len(view.inputs), len(view.outputs)) != (2, 1) or None in loops:
            return None
        lhs, rhs, output = (set(each or ()) for each in loops)
        parallel, reduced = output & set(view.parallel_loops), set(view.reduction_loops)
        classes = parallel & lhs & rhs, parallel & lhs - rhs, parallel & rhs - lhs
        return cls(*(tuple(sorted(each)) for each in (*classes, reduced & lhs & rhs)))


_SUM_OF = {
    "arith.mulf": "arith.addf",
    "arith.muli": "arith.addi",
    "arith.andi": "arith.ori",
    "complex.mul": "complex.add",
}


def sums_products(body: Block) -> bool:
    """Whether it yields `out + lhs * rhs`, with any pure one-operand ops in between."""
    if len(body.args) != 3 or body.last_op is None or len(body.last_op.operands) != 1:
        return False
    lhs, rhs, out = body.args
    total = _source(body.last_op.operands[0], body)
    match _sources_of_operands(total, body):
        case [x, y] if out in (x, y):
            product = y if x is out else x
        case _:
            return False
    if set(_sources_of_operands(product, body)) != {lhs, rhs}:
        return False
    return _SUM_OF.get(cast(OpResult, product).op.name) == cast(OpResult, total).op.name


def is_pure(op: Operation) -> bool:
    """Whether an op in a body only computes. xDSL leaves the trait off several of arith's."""
    return op.dialect_name() in ("arith", "complex", "math") or is_side_effect_free(op)


def _source(value: SSAValue, body: Block) -> SSAValue:
    """The value before the pure one-operand ops that lead to it."""
    while isinstance(value, OpResult) and value.op.parent is body:
        if len(value.op.operands) != 1 or not is_pure(value.op):
            break
        value = value.op.operands[0]
    return value


def _sources_of_operands(value: SSAValue, body: Block) -> list[SSAValue]:
    """The sources of both operands, if a binary op computes the value."""
    if not isinstance(value, OpResult) or len(value.op.operands) != 2:
        return []
    return [_source(operand, body) for operand in value.op.operands]


def as_contraction(view: StructuredView) -> ContractionDims | None:
    """The op's loop classes, if it sums products of its two inputs over some loop."""
    is_contraction = view.reduction_loops and sums_products(view.body)
    return ContractionDims.of(view) if is_contraction else None
