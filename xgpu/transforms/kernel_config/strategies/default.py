"""What any op can have: its innermost parallel loops spread over two subgroups."""

from collections.abc import Sequence
from ctypes import c_int32
from dataclasses import dataclass, replace
from math import prod

from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation

from xgpu.dialects.iree.codegen import (
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.linalg import StructuredView, plain_loops, shape_of
from xgpu.transforms.configuration.dispatch import partitionable_loops
from xgpu.transforms.configuration.target import Target

_REDUCTION_TILE = 4
_MIN_SUBGROUPS_TO_VECTORIZE = 64


@dataclass(frozen=True)
class _Spread:
    workgroup_size: tuple[int, ...]
    vector: int
    """The elements that one thread computes."""
    whole_loops: int = 0
    """How many of the innermost loops are small enough to get a thread per iteration."""


def default_configuration(root: Operation, target: Target) -> CompilationInfoAttr:
    view = StructuredView.of(root)
    if view is None:  # a tensor.pad, which has a parallel loop per dimension
        partitionable = [i for i, size in enumerate(shape_of(root.results[0])) if size != 1]
    else:
        partitionable = partitionable_loops(view)
    if not partitionable:
        return CompilationInfoAttr(
            LoweringConfigAttr([[]]), TranslationInfoAttr(Pipeline.DISTRIBUTE, (1, 1, 1))
        )

    spread = _Spread((2 * target.subgroup_size, 1, 1), vector=4)
    if view is not None and isinstance(root, GenericOp):
        spread = _fitted_to_output(spread, view, target.subgroup_size)
    pipeline = Pipeline.VECTORIZE
    if view is None or len(root.results) != 1 or None in map(plain_loops, view.maps):
        pipeline, spread = Pipeline.DISTRIBUTE, replace(spread, vector=1)
    reductions = [_REDUCTION_TILE] * len(view.reduction_loops if view else ())
    return CompilationInfoAttr(
        LoweringConfigAttr([_parallel_tiles(partitionable, spread) + reductions]),
        TranslationInfoAttr(pipeline, spread.workgroup_size, target.subgroup_size),
    )


def _fitted_to_output(spread: _Spread, root: StructuredView, subgroup_size: int) -> _Spread:
    shape = [size or 0 for size in shape_of(root.outputs[0])] if root.outputs else []
    if not shape or 0 in shape or plain_loops(root.maps[len(root.inputs)]) is None:
        return replace(spread, vector=1)
    if shape[-1] % (8 * subgroup_size) == 4 * subgroup_size:
        spread = replace(spread, vector=2)
    elements = c_int32(prod(shape)).value  # IREE counts in 32 bits
    if elements // (subgroup_size * spread.vector) < _MIN_SUBGROUPS_TO_VECTORIZE:
        return replace(spread, vector=1)
    if shape[-1] < 2 * subgroup_size * spread.vector:
        return _over_several_dimensions(shape, 2 * subgroup_size)
    return spread


def _over_several_dimensions(shape: Sequence[int], threads: int) -> _Spread:
    sizes = [size for size in reversed(shape) if size != 1]
    workgroup_size, whole_loops = [threads, 1, 1], 0
    for axis, size in enumerate(sizes[:3]):
        workgroup_size[axis] = min(size, threads)
        whole_loops += size < threads
        threads //= size
        if threads <= 1:
            break
    return _Spread(tuple(workgroup_size), 1, whole_loops)


def _parallel_tiles(partitionable: Sequence[int], spread: _Spread) -> list[int]:
    tiles = [int(loop in partitionable) for loop in range(partitionable[-1] + 1)]
    for axis, loop in enumerate(partitionable[::-1][:3]):
        if axis < spread.whole_loops:
            tiles[loop] = 0
        elif axis == spread.whole_loops:
            tiles[loop] = spread.vector * spread.workgroup_size[axis]
    return tiles
