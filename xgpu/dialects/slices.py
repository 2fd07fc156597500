"""What the ops share that take a box out of a memref or a tensor, or regroup its dimensions."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    ShapedType,
    i64,
)
from xdsl.dialects.utils import split_dynamic_index_list, verify_dynamic_index_list
from xdsl.dialects.utils.reshape_ops_utils import verify_reshape_like_types
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

Indices = Sequence[SSAValue | int]

Numbers = Sequence[int | None]
"""Each is None where it is known only at run time."""

BOX_FIELDS = ("offsets", "sizes", "strides")
"""Each names an op's operands and, behind `static_`, the property that has gaps for them."""


def known(values: Sequence[int]) -> list[int | None]:
    return [None if value == DYNAMIC_INDEX else value for value in values]


def split_box(*box: Indices) -> tuple[list[Sequence[SSAValue]], dict[str, Attribute]]:
    """The operands and the properties that hold the offsets, the sizes and the strides."""
    parts = [split_dynamic_index_list(indices, DYNAMIC_INDEX) for indices in box]
    properties: dict[str, Attribute] = {
        f"static_{field}": DenseArrayBase.from_list(i64, static)
        for field, (static, _) in zip(BOX_FIELDS, parts, strict=True)
    }
    return [dynamic for _, dynamic in parts], properties


def static_box(op: Any, rank: int | None = None) -> list[Numbers]:
    """The op's offsets, sizes and strides. It checks their operands, and that there are `rank`."""
    box: list[Numbers] = []
    for field in BOX_FIELDS:
        static, entry = getattr(op, f"static_{field}").get_values(), field.removesuffix("s")
        where = f" in the {entry} arguments"
        verify_dynamic_index_list(static, getattr(op, field), DYNAMIC_INDEX, where)
        if rank not in (None, len(static)):
            raise VerifyException(f"expected {rank} {entry} values, got {len(static)}")
        box.append(known(static))
    return box


def verify_in_bounds(whole: ShapedType, offsets: Numbers, sizes: Numbers, steps: Numbers) -> None:
    dims = zip(known(whole.get_shape()), offsets, sizes, steps, strict=True)
    for dim, (bound, offset, size, step) in enumerate(dims):
        for what, value in (("offsets", offset), ("sizes", size)):
            if value is not None and value < 0:
                raise VerifyException(f"expected {what} to be non-negative, but got {value}")
        if bound is None or offset is None:
            continue
        if offset >= bound > 0:
            raise VerifyException(f"offset {dim} is out-of-bounds: {offset} >= {bound}")
        if size and (last := offset + (size - 1) * (step or 0)) >= bound:
            raise VerifyException(
                f"slice along dimension {dim} runs out-of-bounds: {last} >= {bound}"
            )


def verify_reassociation(
    collapsed: ShapedType, expanded: ShapedType, groups: ArrayAttr[ArrayAttr[IntegerAttr]]
) -> None:
    """xDSL's check, but for rank 0, which has no group for dimensions of size 1."""
    if groups.data or collapsed.get_num_dims() or set(expanded.get_shape()) - {1}:
        verify_reshape_like_types(collapsed, expanded, groups)
