"""The attributes that steer a tile kernel. They sit on upstream's ops, which have no such field."""

from enum import StrEnum
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerType, StringAttr, i64
from xdsl.ir import Attribute, Operation

from xgpu.xdsl_extras.diagnostics import LocatedError

SUBGROUPS = "xgpu.subgroups"
"""On a tile kernel or its `gpu.launch`, the number of subgroups to spread it over."""

NARROW_INDICES = "xgpu.narrow_indices"
"""On a tile kernel, promises that 32 bits hold all its indices if they hold its buffers' sizes."""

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

ALIGNED_ROWS = "xgpu.aligned_rows"
"""On a read, what `aligned_rows` is on a copy."""

UNALIGNED = "xgpu.unaligned"
"""On a read or a copy, how to load its runs.

It promises that the buffer goes on for `MARGIN_BYTES` after each element that is in bounds.
"""
MARGIN_BYTES = 32


class Unaligned(StrEnum):
    WIDE = "wide"
    """One load from any address."""
    SHIFTED = "shifted"
    """Aligned loads around the run, which is then shifted to their front."""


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


def unaligned_of(op: Operation) -> Unaligned | None:
    stated = op.attributes.get(UNALIGNED)
    return stated and next((each for each in Unaligned if stated == StringAttr(each.value)), None)


def _integers(op: Operation, name: str) -> tuple[int, ...]:
    array = op.attributes[name]
    if isinstance(array, DenseArrayBase):
        array = cast(DenseArrayBase[I64], array)
        if isinstance(cast(Attribute, array.elt_type), IntegerType):
            return array.get_values()
    raise LocatedError.at(op, f"'{name}' must be an array of integers, such as array<i64: 1, 2, 1>")
