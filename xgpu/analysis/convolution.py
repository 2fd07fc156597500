"""Recognizes convolutions among structured ops, and sorts their loops into classes."""

from dataclasses import dataclass

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)

from xgpu.analysis.contraction import sums_products
from xgpu.dialects.linalg import StructuredView, plain_loops

__all__ = ["ConvolutionDims", "as_convolution"]


@dataclass(frozen=True)
class ConvolutionDims:
    """Loop numbers in ascending order. The first input is the image, and the second the filter."""

    batch: tuple[int, ...]
    image: tuple[int, ...]
    out_channel: tuple[int, ...]
    depth: tuple[int, ...]
    window: tuple[int, ...]
    in_channel: tuple[int, ...]
    strides: tuple[int, ...]
    """One for each image loop."""
    dilations: tuple[int, ...]
    """One for each window loop."""


def as_convolution(view: StructuredView) -> ConvolutionDims | None:
    """The op's loop classes, if it sums products of an image and a filter and each loop has one."""
    if len(view.inputs) != 2 or not sums_products(view.body):
        return None
    image_loops = _image_loops(view.maps[0])
    in_filter, in_output = plain_loops(view.maps[1]), plain_loops(view.maps[2])
    if image_loops is None or in_filter is None or in_output is None:
        return None
    plain, steps = image_loops
    filtered, windowed = set(in_filter), set(steps)
    parallel = set(view.parallel_loops) & set(in_output)
    reduced = set(view.reduction_loops) & filtered - set(in_output)
    batch, image, out_channel, depth, window, in_channel = classes = [
        tuple(sorted(loops))
        for loops in (
            parallel & plain - filtered,
            parallel & windowed - filtered,
            parallel & filtered - plain - windowed,
            parallel & filtered & plain,
            reduced & windowed,
            reduced & plain,
        )
    ]
    if sum(map(len, classes)) != len(view.iterators):
        return None
    strides, dilations = (tuple(steps[loop] for loop in loops) for loops in (image, window))
    return ConvolutionDims(batch, image, out_channel, depth, window, in_channel, strides, dilations)


def _image_loops(image: AffineMap) -> tuple[set[int], dict[int, int]] | None:
    """The loops that are an index alone, and the coefficients of those in an `a*d + b*e`."""
    plain: list[int] = []
    windowed: list[tuple[int, int]] = []
    for index in image.results:
        match index:
            case AffineDimExpr(position=loop):
                plain.append(loop)
            case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add) if (
                first := _scaled_loop(index.lhs)
            ) and (second := _scaled_loop(index.rhs)):
                windowed += [first, second]
            case _:
                return None
    steps = dict(windowed)
    each_used_once = len({*plain, *steps}) == len(plain) + len(windowed)
    return (set(plain), steps) if each_used_once else None


def _scaled_loop(term: AffineExpr) -> tuple[int, int] | None:
    match term:
        case AffineDimExpr(position=loop):
            return loop, 1
        case AffineBinaryOpExpr(
            kind=AffineBinaryOpKind.Mul,
            lhs=AffineDimExpr(position=loop),
            rhs=AffineConstantExpr(value=factor),
        ):
            return loop, factor
        case _:
            return None
