"""Computes a constant mask from its indices, where it is a triangle or a band."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, DenseResourceAttr, TensorType
from xdsl.ir import Attribute, SSAValue

from xgpu.analysis.linalg.expressions import Element, Expression
from xgpu.analysis.linalg.inversion import substituted
from xgpu.dialects.arith import CmpiOp, SelectOp
from xgpu.transforms.linalg.emitting import Emitter
from xgpu.xdsl_extras.resources import MissingData, dense_elements
from xgpu.xdsl_extras.splats import dense_attr, splat_value

_MOST_RUNS = 3


class _Run(NamedTuple):
    """Diagonals that have one value. Each is numbered by its column less its row."""

    first: int
    value: Attribute


def band_in(emit: Emitter, expression: Expression) -> SSAValue | None:
    """For an element of such a constant."""
    op = expression.value.owner
    if not (isinstance(expression, Element) and isinstance(op, arith.ConstantOp)):
        return None
    if len(expression.point) < 2 or (runs := _runs(op.value)) is None:
        return None
    b, (*_, row, column) = emit.b, substituted(expression.point, emit.point)
    diagonal = b.add(arith.SubiOp(b.index(column), b.index(row)))

    def chosen(before: SSAValue, run: _Run) -> SSAValue:
        is_reached = b.add(CmpiOp(diagonal, b.index(run.first), "sge"))
        return b.add(SelectOp(is_reached, _constant(emit, run), before))

    return reduce(chosen, runs[1:], _constant(emit, runs[0]))


def _constant(emit: Emitter, run: _Run) -> SSAValue:
    return emit.b.add(arith.ConstantOp(cast(DenseIntOrFPElementsAttr, run.value)))


def _runs(value: Attribute) -> Sequence[_Run] | None:
    if not isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr):
        return None
    try:
        dense = dense_elements(cast(DenseResourceAttr, value))
    except MissingData:
        return None
    data, element, (*_, rows, columns) = (
        dense.data.data,
        dense.get_element_type(),
        dense.get_shape(),
    )
    size = element.compile_time_size
    width = columns * size
    lines = [data[start : start + width] for start in range(0, len(data), width)]
    diagonals = b"".join(line[:size] for line in reversed(lines[1:rows])) + lines[0]
    starts = ((rows - 1 - place % rows) * size for place in range(len(lines)))
    if any(line != diagonals[x : x + width] for line, x in zip(lines, starts, strict=True)):
        return None
    runs = list[_Run]()
    places = range(rows + columns - 1)
    for bits, group in groupby(places, lambda x: diagonals[x * size : (x + 1) * size]):
        number = splat_value(dense_attr(TensorType(element, []), bits))
        if number is None or len(runs) == _MOST_RUNS:
            return None
        runs.append(_Run(next(group) - rows + 1, number))
    return runs
