"""Finds the scalars by which the operands of a product are multiplied."""

from xgpu.analysis.linalg.expressions import Expression
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.products import is_exact_cast

_SCALINGS = ("arith.mulf", "arith.divf")


def is_scaling(generic: Generic) -> bool:
    """Whether it only widens a tensor and multiplies it by scalars, or computes such a scalar."""
    varying = [x for x in generic.inputs if x.argument.uses and generic.loops_of(x.argument)]
    ops = [op for op in generic.body.ops if any(map(generic.loops_of, op.results))]
    asserts = generic.ops_behind([])[0]
    return (
        len(varying) <= 1
        and not asserts
        and all(
            is_exact_cast(op)
            or (op.name in _SCALINGS and not all(map(generic.loops_of, op.operands)))
            for op in ops
        )
    )


def without_scales(operand: Expression) -> tuple[Expression, list[Expression]]:
    """What is scaled, in its narrowest type, and the ops that scale it."""
    scalings = list[Expression]()
    while varying := [each for each in operand.operands if each.loops]:
        is_quotient = operand.name == "arith.divf" and varying == [operand.operands[0]]
        if is_quotient or (operand.name == "arith.mulf" and len(varying) == 1):
            scalings.append(operand)
        elif operand.name != "arith.extf":
            break
        operand = varying[0]
    return operand, scalings
