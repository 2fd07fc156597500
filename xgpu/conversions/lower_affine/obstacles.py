"""Valid affine ops that have no lowering."""

from collections.abc import Iterator

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from xgpu.dialects.affine import (
    parallel_reductions,
)
from xgpu.dialects.atomic_kind import AtomicRMWKind


def obstacle(op: Operation) -> str | None:
    """Why the op cannot be lowered, if it cannot."""
    if isinstance(op, affine.ParallelOp) and AtomicRMWKind.assign in parallel_reductions(op):
        return "the reduction 'assign' has no neutral element"
    if isinstance(op, affine.ForOp | affine.ParallelOp):
        steps = [op.step] if isinstance(op, affine.ForOp) else op.steps
        if any(step.value.data < 1 for step in steps):
            return "its step is not positive"
    for expr in (part for whole in _expressions(op) for part in whole.dfs()):
        match expr:
            case AffineBinaryOpExpr(Kind.Mod, _, AffineConstantExpr(divisor)) if divisor < 1:
                return "modulo by non-positive value is not supported"
            case AffineBinaryOpExpr(Kind.FloorDiv | Kind.CeilDiv, _, AffineConstantExpr(0)):
                return "it divides by zero"
    return None


def _expressions(op: Operation) -> Iterator[AffineExpr]:
    for attribute in op.properties.values():
        if isinstance(attribute, AffineMapAttr):
            yield from attribute.data.results
        elif isinstance(attribute, AffineSetAttr):
            for constraint in attribute.data.constraints:
                yield from (constraint.lhs, constraint.rhs)
