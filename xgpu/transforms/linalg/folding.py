"""Where an element of a reshape, a slice or a cast of a tensor lies in its source."""

from typing import cast

from xdsl.dialects import tensor
from xdsl.ir import Operation

from xgpu.analysis.linalg.generics import Point
from xgpu.analysis.linalg.subscripts import Subscript, delinearize, linearize
from xgpu.dialects.linalg import shape_of
from xgpu.transforms.linalg.sizes import Sizes, groups_of, kept_dims


def is_foldable(op: Operation | object, sizes: Sizes) -> bool:
    """Whether it is a view that an affine map can stand for."""
    if isinstance(op, tensor.ExtractSliceOp):
        box = zip(*sizes.box(op), sizes.all(op.source), strict=True)
        return all(
            all(isinstance(each, int) for each in (offset, size, step))
            or (offset, size, step) == (0, whole, 1)
            for offset, size, step, whole in box
        )
    if isinstance(op, tensor.CollapseShapeOp | tensor.ExpandShapeOp):
        return all(isinstance(x, int) and x for _, inner in _digits(op, sizes) for x in inner)
    return isinstance(op, tensor.CastOp) and len(shape_of(op.source)) == len(shape_of(op.dest))


def pull(op: Operation, point: Point, sizes: Sizes) -> Point:
    """For a view that `is_foldable`."""
    source = [Subscript({})] * len(shape_of(op.operands[0]))
    if isinstance(op, tensor.ExtractSliceOp):
        within = dict(zip(kept_dims(op, op.result), point, strict=True))
        for dim, (offset, size, step) in enumerate(zip(*sizes.box(op), strict=True)):
            position = within.get(dim, Subscript({}))
            # The remainder changes no index, but keeps a loop from taking the source's extent.
            position = position % size if isinstance(size, int) and size else position
            source[dim] = position * cast(int, step) + cast(int, offset)
    elif isinstance(op, tensor.ExpandShapeOp):
        digits = _digits(op, sizes)
        return [linearize([point[dim] for dim in dims], inner) for dims, inner in digits]
    elif isinstance(op, tensor.CollapseShapeOp):
        for position, (dims, inner) in zip(point, _digits(op, sizes), strict=True):
            for dim, digit in zip(dims, delinearize(position, inner), strict=False):
                source[dim] = digit
    else:
        return point
    return source


def _digits(
    op: tensor.CollapseShapeOp | tensor.ExpandShapeOp, sizes: Sizes
) -> list[tuple[list[int], list[int]]]:
    """For each group, its dimensions that are longer than 1, and their sizes but for the first."""
    expanded = op.src if isinstance(op, tensor.CollapseShapeOp) else op.result
    shape = sizes.all(expanded)
    groups = ([dim for dim in group if shape[dim] != 1] for group in groups_of(op))
    return [(dims, [cast(int, shape[dim]) for dim in dims[1:]]) for dims in groups]
