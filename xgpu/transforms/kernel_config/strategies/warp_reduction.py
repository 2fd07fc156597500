"""A workgroup per output element, whose threads share the reduction and shuffle their sums."""

from math import gcd, prod

from xdsl.dialects.builtin import AnyFloat, IntegerType

from xgpu.analysis.contraction import ContractionDims, is_pure
from xgpu.dialects.iree.codegen import (
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.linalg import StructuredView, plain_loops, scalar_type
from xgpu.hardware.chips import Vendor
from xgpu.hardware.schedule import Declined
from xgpu.transforms.configuration.dispatch import partitionable_loops
from xgpu.transforms.configuration.target import MAX_THREADS, Target
from xgpu.transforms.kernel_config.options import SelectionOptions

_LOAD_BITS = 128
_WORKGROUPS_THAT_FILL_A_GPU = 256
_MAX_LOADS_PER_THREAD = 8


def warp_reduction(
    root: StructuredView, target: Target, options: SelectionOptions
) -> CompilationInfoAttr | Declined:
    if not target.has_shuffles:
        return Declined("the target is not known to have shuffles")
    if declined := _not_an_inner_reduction(root):
        return declined
    outer_tiles = [1] * (max(partitionable_loops(root), default=-1) + 1)
    reduced = [root.extents[loop] for loop in root.reduction_loops]
    if reduced.count(None) > 1:
        return Declined("more than one reduction dimension is dynamic")
    if None not in reduced:
        return _static_reduction(root, target, outer_tiles, [size or 0 for size in reduced])
    inner_tiles = [0] * len(root.iterators)
    inner_tiles[root.reduction_loops[0]] = target.subgroup_size
    return CompilationInfoAttr(
        LoweringConfigAttr([outer_tiles, inner_tiles]),
        TranslationInfoAttr(Pipeline.WARP_REDUCTION, (target.subgroup_size, 1, 1)),
    )


def _not_an_inner_reduction(root: StructuredView) -> Declined | None:
    if not root.reduction_loops:
        return Declined("the op reduces nothing")
    if root.reduction_loops != tuple(range(len(root.parallel_loops), len(root.iterators))):
        return Declined("the reduction loops are not the innermost")
    if any(plain_loops(indexing_map) is None for indexing_map in root.maps[: len(root.inputs)]):
        return Declined("an input's map is not a projected permutation")
    if len(root.outputs) != 1 or not _has_one_combiner(root):
        return Declined("the op does not update one output with one op")
    return None


def _has_one_combiner(root: StructuredView) -> bool:
    combiner = root.body.args[-1].get_user_of_unique_use()
    return (
        combiner is not None
        and len(combiner.results) == 1
        and combiner.results[0].get_user_of_unique_use() is root.body.last_op
        and is_pure(combiner)
    )


def _static_reduction(
    root: StructuredView, target: Target, outer_tiles: list[int], reduced: list[int]
) -> CompilationInfoAttr | Declined:
    length = prod(reduced)
    subgroup_size = next((size for size in target.subgroup_sizes if length % size == 0), None)
    if subgroup_size is None:
        return Declined(f"{length} elements are not a multiple of the subgroup size")
    element = scalar_type(root.outputs[0])
    if not isinstance(element, IntegerType | AnyFloat) or element.bitwidth not in (8, 16, 32):
        return Declined(f"{element} is not a number of 8, 16 or 32 bits")

    vector = _LOAD_BITS // element.bitwidth
    while length // vector % subgroup_size:
        vector //= 2
    threads = _thread_count(root, length // vector, subgroup_size)
    if threads // subgroup_size > subgroup_size:
        return Declined("one subgroup cannot combine the sums of all the others")
    if target.vendor is Vendor.AMD and outer_tiles and _is_static_vecmat(root):
        outer_tiles[-1] = _rows_per_workgroup(root.extents[root.parallel_loops[-1]] or 1, threads)
    inner_tiles = [0] * len(root.parallel_loops) + _reduction_tiles(reduced, threads, vector)
    return CompilationInfoAttr(
        LoweringConfigAttr([outer_tiles, inner_tiles]),
        TranslationInfoAttr(Pipeline.WARP_REDUCTION, (threads, 1, 1), subgroup_size),
    )


def _thread_count(root: StructuredView, loads: int, subgroup_size: int) -> int:
    """A thread per load, or fewer where there are workgroups enough to fill the GPU anyway."""
    threads = loads if loads <= MAX_THREADS else gcd(loads, MAX_THREADS)
    # A dynamic extent counts as 0, since it promises no number of workgroups.
    workgroups = prod(root.extents[loop] or 0 for loop in root.parallel_loops)
    while (
        workgroups > _WORKGROUPS_THAT_FILL_A_GPU
        and threads // 2 % subgroup_size == 0
        and loads // threads < _MAX_LOADS_PER_THREAD
    ):
        threads //= 2
        workgroups //= 2
    return threads


def _is_static_vecmat(root: StructuredView) -> bool:
    dims = ContractionDims.of(root)
    return (
        dims is not None
        and None not in root.extents
        and len(root.iterators) == 3
        and len(dims.m) == len(dims.n) == len(dims.k) == 1
        and root.extents[dims.m[0]] == 1
    )


def _rows_per_workgroup(extent: int, threads: int) -> int:
    """Several outputs share a workgroup, so that it loads the vector only once for all of them."""
    rows = 1
    while extent % (2 * rows) == 0 and 2 * rows < min(extent, threads // 4):
        rows *= 2
    return rows


def _reduction_tiles(extents: list[int], threads: int, vector: int) -> list[int]:
    """Spreads the threads over the reduction loops, from the innermost outwards."""
    tiles: list[int] = []
    for extent in reversed(extents):
        width = 1 if tiles else vector
        share = gcd(threads, extent // width)
        tiles.insert(0, share * width)
        threads //= share
    return tiles
