"""The attributes that steer a tile kernel. They sit on upstream's ops, which have no such field."""

from enum import StrEnum
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerAttr, IntegerType, StringAttr, i1, i64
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

PERSISTENT = "xgpu.persistent"
"""On a kernel that uses TMA, `false` gives each tile a workgroup of its own."""

CLUSTER = "xgpu.cluster"
"""On a kernel that uses TMA, how many workgroups share their loads: 1 or 2."""

NOT_EMPTY = "xgpu.not_empty"
"""On a tile kernel, promises that its operands and results have elements at every launch."""

TILES = "xgpu.tiles"
"""On the loop in which a workgroup walks its tiles.

It promises that no iteration needs more barriers against another than the loop has.
"""

PADS_START = "xgpu.pads_start"
"""On a read or a copy, that it may start before its buffer, and gives the padding there too."""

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


def choice_of(op: Operation, name: str, choices: tuple[int, int]) -> int | None:
    """A flag counts as 0 or 1."""
    if (choice := op.attributes.get(name)) is None:
        return None
    is_flag = isinstance(choice, IntegerAttr) and cast(Attribute, choice.type) == i1
    number = choice.value.data if isinstance(choice, IntegerAttr) else None
    if (number := int(bool(number)) if is_flag else number) not in choices:
        raise LocatedError.at(op, f"'{name}' must be {choices[0]} or {choices[1]}")
    return number


def _integers(op: Operation, name: str) -> tuple[int, ...]:
    array = op.attributes[name]
    if isinstance(array, DenseArrayBase):
        array = cast(DenseArrayBase[I64], array)
        if isinstance(cast(Attribute, array.elt_type), IntegerType):
            return array.get_values()
    raise LocatedError.at(op, f"'{name}' must be an array of integers, such as array<i64: 1, 2, 1>")
