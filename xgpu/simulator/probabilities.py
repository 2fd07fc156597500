"""Finds where a program multiplies the probabilities of a softmax by values, as attention does.

The rule for precision lets a compiler round those to 16 bits, in a program that has such floats.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, bf16, f16
from xdsl.ir import Operation, OpResult, SSAValue

from xgpu.dialects.linalg import StructuredView
from xgpu.simulator.scalars import Scalar, scalar_of
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.symbols import lookup_path

_POWERS = ("math.exp", "math.exp2", "linalg.softmax")


class Probabilities(NamedTuple):
    factors: dict[Operation, int]
    """The multiplications, each with its operand that is a probability."""
    rounding: Scalar | None


def probabilities_in(ops: Iterable[Operation]) -> Probabilities:
    ops, calls = list(ops), defaultdict[str, list[func.CallOp]](list)
    for call in (op for op in ops if isinstance(op, func.CallOp)):
        calls[call.callee.string_value()].append(call)
    factors = dict[Operation, int]()
    for power in (op for op in ops if op.name in _POWERS):
        values = list[SSAValue](power.results or power.operands[1:])
        seen, own, is_summed = set(values), dict[Operation, int](), power.name == "linalg.softmax"
        for use in (use for value in values for use in value.uses):  # The list grows.
            op = use.operation
            if op.name == "arith.mulf" and any(
                _accumulates(x.operation) for x in op.results[0].uses
            ):
                own[op] = use.index
            else:
                is_summed |= _accumulates(op)
                values += (new := [x for x in _onward(op, use.index, calls) if x not in seen])
                seen.update(new)
        if is_summed:
            factors |= own
    types = {element_type_of(x) for op in ops if factors for x in op.operand_types}
    rounding = next((scalar_of(each) for each in (bf16, f16) if each in types), None)
    return Probabilities(factors, rounding)


def _accumulates(op: Operation) -> bool:
    view = op.name == "arith.addf" and (parent := op.parent_op()) and StructuredView.of(parent)
    if not (view and view.reduction_loops):
        return False
    return any(each in op.operands for each in view.body.args[len(view.inputs) :])


def _onward(op: Operation, place: int, calls: dict[str, list[func.CallOp]]) -> Iterator[SSAValue]:
    """The values that get something from this operand."""
    parent = op.parent_op()
    if view := StructuredView.of(op):
        yield view.body.args[place]
    elif parent and op.name == "linalg.yield" and (view := StructuredView.of(parent)):
        yield from parent.results[place : place + 1] or _viewed(view.outputs[place])
    elif isinstance(parent, func.FuncOp) and isinstance(op, func.ReturnOp):
        yield from (call.results[place] for call in calls[parent.sym_name.data])
    elif isinstance(op, func.CallOp) and isinstance(
        callee := lookup_path(op, op.callee), func.FuncOp
    ):
        yield from callee.args[place : place + 1] if callee.body.blocks else ()
    else:
        yield from op.results


def _viewed(buffer: SSAValue) -> Sequence[SSAValue]:
    """It, and the buffers that it is a view of."""
    buffers = [buffer]
    while isinstance(view := buffers[-1], OpResult) and view.op.operands:
        if not isinstance(view.op.operands[0].type, MemRefType):
            break
        buffers.append(view.op.operands[0])
    return buffers
