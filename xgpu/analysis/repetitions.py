"""A vector in which each element of another is repeated, as a group's scale is for its weights.

It is spelt as a broadcast along a new dimension, which a `vector.shape_cast` joins with the one
before it.
"""

from typing import NamedTuple

from xdsl.dialects.vector import BroadcastOp
from xdsl.ir import SSAValue

from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.vector import ShapeCastOp


class Repetition(NamedTuple):
    source: SSAValue
    dim: int
    times: int


def repetition_of(value: SSAValue) -> Repetition | None:
    if not isinstance(join := value.owner, ShapeCastOp):
        return None
    spread = join.operands[0].owner
    if not (isinstance(spread, BroadcastOp) and view_of(spread)):
        return None
    if not isinstance(split := spread.source.owner, ShapeCastOp):
        return None
    source, shape, between = split.operands[0], shape_of(value), shape_of(spread.results[0])
    before = shape_of(source)
    for dim in range(len(before) if len(between) == len(before) + 1 else 0):
        head, tail, times = before[: dim + 1], before[dim + 1 :], between[dim + 1]
        steps = (*head, 1, *tail), (*head, times, *tail), (*head[:-1], head[-1] * times, *tail)
        if steps == (shape_of(spread.source), between, shape):
            return Repetition(source, dim, times)
    return None
