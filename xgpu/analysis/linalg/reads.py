"""What a generic reads at affine places, through its indexing maps or with `tensor.extract`."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects import tensor
from xdsl.dialects.affine import ApplyOp
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.generics import Generic, Point
from xgpu.analysis.linalg.subscripts import Subscript, folded, is_affine
from xgpu.dialects.linalg import shape_of
from xgpu.xdsl_extras.constants import integer_constant


class Read(NamedTuple):
    value: SSAValue
    point: Point
    """Its variables are the loops. That of an extract in a branch may be out of bounds."""
    element: SSAValue

    @property
    def loops(self) -> list[int]:
        """Those that it moves with, in the order of its dimensions."""
        keys = (variable.key for each in self.point for variable in each.variables())
        return cast(list[int], list(dict.fromkeys(keys)))

    @property
    def is_in_bounds(self) -> bool:
        """Wherever the loops are, and whatever the dynamic sizes."""
        pairs = zip(self.point, shape_of(self.value), strict=True)
        return all(size and each.least >= 0 and each.greatest < size for each, size in pairs)


def reads_of(generic: Generic, values: Sequence[SSAValue] | None = None) -> list[Read]:
    """Those that these values of the body, or else its results, are computed from."""
    _, used = generic.ops_behind(generic.yields if values is None else values)
    reads = [Read(x.value, x.at(generic.point), x.argument) for x in generic.inputs]
    known: dict[SSAValue, Subscript] = {}

    def subscripts(values: Sequence[SSAValue]) -> list[Subscript] | None:
        found = [known.get(each) or _constant(each) for each in values]
        return None if None in found else cast(list[Subscript], found)

    for op in generic.body.walk() if any(generic.extracts()) else ():
        if isinstance(op, tensor.ExtractOp):
            if (point := subscripts(op.indices)) is not None:
                reads.append(Read(op.tensor, point, op.result))
        elif isinstance(op, IndexOp):
            known[op.result] = generic.point[op.dim.value.data]
        elif result := _computed_by(op, subscripts(op.operands)):
            known[op.results[0]] = result
    return [each for each in reads if each.element in used]


def window_loops(generic: Generic) -> set[int]:
    """The reductions that share an index with a parallel loop, as in a convolution."""
    reductions = set(generic.reductions)
    indices = (
        {x.key for x in each.variables()} for read in reads_of(generic) for each in read.point
    )
    return {
        loop for keys in indices if not keys <= reductions for loop in reductions if loop in keys
    }


def _computed_by(op: Operation, operands: Sequence[Subscript] | None) -> Subscript | None:
    if operands is None or list(op.result_types) != [IndexType()]:
        return None
    if isinstance(op, ApplyOp):
        return Subscript.of(expr, operands) if is_affine(expr := op.map.data.results[0]) else None
    return folded(op.name, *operands) if len(operands) == 2 else None


def _constant(value: SSAValue) -> Subscript | None:
    return None if (number := integer_constant(value)) is None else Subscript({}, number)
