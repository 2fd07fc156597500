"""How a matrix lies in Blackwell's tensor memory, and the fields of `tcgen05.mma`'s descriptors.

Four or eight subgroups share a *block* of 64 or 128 rows, 16 rows each. A row lies in one lane,
and the blocks of a matrix lie side by side.
"""

from xgpu.hardware.layouts import Digit, Layout
from xgpu.hardware.operand_layouts import mma_sync_layout

COLUMNS, FEWEST_COLUMNS = 512, 32
COLUMN_BYTES = 4
LANE_SHIFT = 16
"""Of the lane in an address."""
QUARTERS, QUARTER_LANES, SUBGROUP_ROWS = 4, 32, 16
DESCRIPTOR_VERSION = 1 << 46
"""All that sets a matrix descriptor apart from wgmma's."""

_OPERAND_TYPES = {"f16": 0, "bf16": 1, "f32": 2, "f8E4M3FN": 0, "f8E5M2": 1, "i8": 1}
_ACCUMULATOR_TYPES = {"f32": 1, "i32": 2}


def block_layout(subgroups: int, columns: int, run: int) -> Layout:
    """Subgroup n reaches only quarter n mod 4 of the lanes. Of eight, two share each quarter."""
    digits = [Digit(QUARTERS, 0, subgroups // QUARTERS), Digit(2, 0, 1)]
    stacked = Layout(2, subgroups=tuple(digits[: subgroups // QUARTERS]))
    return mma_sync_layout(SUBGROUP_ROWS, columns, run).compose(stacked)


def column_of(row: int, column: int, width: int, element_bytes: int, subgroups: int) -> int:
    """For an element in the first row of a block, in a matrix that is so many elements wide."""
    return (row // (subgroups * SUBGROUP_ROWS) * width + column) * element_bytes // COLUMN_BYTES


def instruction_descriptor(
    m: int, n: int, types: tuple[str, str, str], are_k_major: tuple[bool, bool]
) -> int:
    """The types are those of A, B and D."""
    a, b, d = types
    fields = {4: _ACCUMULATOR_TYPES[d], 7: _OPERAND_TYPES[a], 10: _OPERAND_TYPES[b]}
    fields |= {15: not are_k_major[0], 16: not are_k_major[1], 17: n // 8, 24: m // 16}
    return sum(value << first for first, value in fields.items())
