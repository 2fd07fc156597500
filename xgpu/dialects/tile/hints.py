"""The attributes that steer a tile kernel. They sit on upstream's ops, which have no such field."""

from math import prod
from typing import NamedTuple, cast

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerType, i64
from xdsl.ir import Attribute, Operation

from xgpu.xdsl_extras.diagnostics import LocatedError

SUBGROUPS = "xgpu.subgroups"
"""On a tile kernel or its `gpu.launch`, the number of subgroups to spread it over."""

INSTRUCTION = "xgpu.instruction"
"""On a contraction, names the instruction to use where the chip has several that fit."""

SUBGROUP_GRID = "xgpu.subgroup_grid"
"""On a contraction, how many subgroups share its result's rows, its columns, and K.

With four numbers, the first is for a batch dimension.
"""

ANY_PADDING = "xgpu.any_padding"
"""On a read or a copy, the buffer's dimensions past whose end it may give any values.

It promises that the tile starts inside the buffer along them.
"""


class SubgroupGrid(NamedTuple):
    batch: int
    rows: int
    columns: int
    k: int

    @property
    def size(self) -> int:
        return prod(self)

    def as_attribute(self) -> Attribute:
        return DenseArrayBase.from_list(i64, self[self.batch == 1 :])


def subgroup_grid_of(op: Operation) -> SubgroupGrid | None:
    if SUBGROUP_GRID not in op.attributes:
        return None
    counts = _integers(op, SUBGROUP_GRID)
    if len(counts) not in (3, 4) or min(counts) < 1:
        raise LocatedError.at(op, f"'{SUBGROUP_GRID}' must have three or four positive numbers")
    return SubgroupGrid(*(1, *counts)[-4:])


def any_padding_of(op: Operation) -> tuple[int, ...]:
    return _integers(op, ANY_PADDING) if ANY_PADDING in op.attributes else ()


def _integers(op: Operation, name: str) -> tuple[int, ...]:
    array = op.attributes[name]
    if isinstance(array, DenseArrayBase):
        array = cast(DenseArrayBase[I64], array)
        if isinstance(cast(Attribute, array.elt_type), IntegerType):
            return array.get_values()
    raise LocatedError.at(op, f"'{name}' must be an array of integers, such as array<i64: 1, 2, 1>")
