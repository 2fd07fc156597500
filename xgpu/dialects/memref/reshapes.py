"""The ops that merge and split the dimensions of a view."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    NoneAttr,
)
from xdsl.dialects.utils import verify_dynamic_index_list
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.memref.claims import (
    layout_of,
    product,
    verify_claims,
    verify_same_buffer,
)
from xgpu.dialects.slices import Numbers, known, verify_reassociation
from xgpu.xdsl_extras.definition.op_extension import op_extension


@op_extension
class CollapseShapeOp(memref.CollapseShapeOp):
    """Merges each group of dimensions in `reassociation`, which must be contiguous, into one."""

    def verify_(self) -> None:
        source, result = cast(MemRefType, self.src.type), self.result.type
        verify_same_buffer(source, result)
        verify_reassociation(result, source, self.reassociation)
        if not _are_row_major(source, result):
            dims = list(zip(known(source.get_shape()), layout_of(source)[0], strict=True))
            groups = ([dims[dim] for dim in group] for group in reassociation_groups(self))
            _verify_layout(source, result, list(map(_merged_stride, groups)))


def _merged_stride(group: Sequence[tuple[int | None, int | None]]) -> int | None:
    """The one stride that steps through dimensions with these sizes and strides."""
    moving = [(size, stride) for size, stride in group if size != 1] or [(1, 1)]
    for (_, outer), (size, inner) in pairwise(moving):
        if outer is not None and product(size, inner) not in (None, outer):
            raise VerifyException("invalid source layout map or collapsing non-contiguous dims")
    return moving[-1][1]


@op_extension
class ExpandShapeOp(memref.ExpandShapeOp):
    """Splits each dimension into its group in `reassociation`."""

    def verify_(self) -> None:
        source, result = cast(MemRefType, self.src.type), self.result.type
        verify_same_buffer(source, result)
        verify_reassociation(source, result, self.reassociation)
        sizes = self.static_output_shape.get_values()
        verify_dynamic_index_list(sizes, self.output_shape, DYNAMIC_INDEX, " in the output shape")
        verify_claims("size", known(result.get_shape()), known(sizes))
        if not _are_row_major(source, result):
            strides: list[int | None] = [1] * len(sizes)
            for group, stride in zip(reassociation_groups(self), layout_of(source)[0], strict=True):
                for dim in reversed(group):
                    strides[dim], stride = stride, product(stride, known(sizes)[dim])
            _verify_layout(source, result, strides)


def reassociation_groups(op: memref.CollapseShapeOp | memref.ExpandShapeOp) -> list[list[int]]:
    """For each collapsed dimension, the expanded ones that it stands for."""
    return [[dim.value.data for dim in group] for group in op.reassociation]


def _are_row_major(*types: MemRefType) -> bool:
    return all(isinstance(type.layout, NoneAttr) for type in types)


def _verify_layout(source: MemRefType, result: MemRefType, strides: Numbers) -> None:
    claimed, offset = layout_of(result)
    verify_claims("offset", [offset], [layout_of(source)[1]])
    # The stride of a dimension of size 1 is never used.
    dims = zip(result.get_shape(), claimed, strict=True)
    verify_claims("stride", [None if size == 1 else stride for size, stride in dims], strides)
