"""The ops that only pick, repeat or reorder the elements of a vector."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, VectorType
from xdsl.dialects.vector import BroadcastOp, ExtractOp
from xdsl.ir import Operation, SSAValue

from xgpu.dialects.vector import ExtractStridedSliceOp, ShapeCastOp, TransposeOp


class View(NamedTuple):
    """How the elements of a vector are taken from a source vector or buffer."""

    source: SSAValue
    dims: Sequence[int | None]
    """For each dimension of the vector, the source's dimension; None where it repeats."""
    origin: Sequence[int]

    def pull(self, point: Sequence[int]) -> tuple[int, ...]:
        """The same element, in the source's coordinates."""
        origin = list(self.origin)
        for dim, offset in zip(self.dims, point, strict=True):
            if dim is not None:
                origin[dim] += offset
        return tuple(origin)


def shape_of(value: SSAValue) -> tuple[int, ...]:
    assert isinstance(value.type, VectorType)
    return value.type.get_shape()


def view_of(op: Operation) -> View | None:
    """The view that an op takes of its vector operand, if that is all it does."""
    if not isinstance(
        op, TransposeOp | ExtractStridedSliceOp | ExtractOp | BroadcastOp | ShapeCastOp
    ):
        return None
    source, result = op.operands[0], op.results[0]
    if not (isinstance(source.type, VectorType) and isinstance(result.type, VectorType)):
        return None
    source_shape, shape = shape_of(source), shape_of(result)
    offsets: Sequence[int] = ()
    dims: Sequence[int | None] | None
    match op:
        case TransposeOp():
            dims = op.permutation.get_values()
        case ExtractStridedSliceOp():
            dims, offsets = range(len(shape)), op.offset_values
        case ExtractOp():
            offsets = op.static_position.get_values()
            is_static = DYNAMIC_INDEX not in offsets and min(offsets, default=0) >= 0
            # MLIR also lets one element be extracted as a vector<1>.
            is_slice = is_static and shape == source_shape[len(offsets) :]
            dims = range(len(offsets), len(source_shape)) if is_slice else None
        case BroadcastOp():
            dims = _broadcast_dims(source_shape, shape)
        case ShapeCastOp():
            dims = _dims_between_units(source_shape, shape)
    origin = (*offsets, *[0] * (len(source_shape) - len(offsets)))
    return None if dims is None else View(source, dims, origin)


def _broadcast_dims(source: Sequence[int], result: Sequence[int]) -> list[int | None]:
    added = len(result) - len(source)
    kept = [dim if size == result[added + dim] else None for dim, size in enumerate(source)]
    return [*[None] * added, *kept]


def _dims_between_units(source: Sequence[int], result: Sequence[int]) -> list[int | None] | None:
    """Matches two shapes that differ only in dimensions of size one."""
    if [size for size in source if size != 1] != [size for size in result if size != 1]:
        return None
    dims = (dim for dim, size in enumerate(source) if size != 1)
    return [None if size == 1 else next(dims) for size in result]
