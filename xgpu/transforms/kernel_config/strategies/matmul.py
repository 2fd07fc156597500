"""Matmuls that take their tile from a table: NVIDIA's tensor cores, and plain threads (SIMT)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd

from xdsl.dialects.builtin import IntegerAttr, f16, f32, i64
from xdsl.ir import BlockArgument, Operation

from xgpu.analysis.contraction import as_contraction
from xgpu.dialects.iree.codegen import (
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.linalg import STRUCTURED_OPS, StructuredView, plain_loops, scalar_type, shape_of
from xgpu.hardware.schedule import Declined
from xgpu.transforms.configuration.dispatch import partitionable_loops
from xgpu.transforms.configuration.target import Target
from xgpu.transforms.kernel_config.options import SelectionOptions
from xgpu.transforms.kernel_config.verification import is_plain_matmul


@dataclass(frozen=True)
class _Tiling:
    tile: tuple[int, int, int]
    """Along M, N and K."""
    workgroup_size: tuple[int, int, int]
    pipeline_depth: int = 0


_LARGE_OUTPUT = 1536 * 1536
# The first row of each tensor-core table is for large outputs only.
_TENSOR_CORE_F16 = (
    _Tiling((128, 256, 32), (128, 2, 1), 3),
    _Tiling((32, 32, 32), (64, 2, 1), 4),
)
_TENSOR_CORE_OTHER = (
    _Tiling((128, 256, 16), (128, 2, 1), 4),
    _Tiling((32, 32, 16), (64, 2, 1), 4),
    _Tiling((16, 32, 16), (64, 1, 1), 4),
    _Tiling((32, 16, 16), (32, 2, 1), 4),
    _Tiling((16, 16, 16), (32, 1, 1), 4),
)
# The first row is for subgroups of 64 only.
_SIMT = (
    _Tiling((64, 128, 64), (64, 16, 1)),
    _Tiling((32, 128, 32), (32, 8, 1)),
    _Tiling((128, 64, 8), (16, 8, 1)),
    _Tiling((16, 256, 32), (64, 2, 1)),
    _Tiling((8, 32, 32), (8, 8, 1)),
    _Tiling((32, 128, 4), (32, 8, 1)),
    _Tiling((8, 128, 4), (32, 1, 1)),
    _Tiling((16, 64, 4), (16, 2, 1)),
    _Tiling((1, 128, 8), (32, 1, 1)),
)


def tensor_core(
    root: StructuredView, target: Target, options: SelectionOptions
) -> CompilationInfoAttr | Declined:
    if not target.has_tensor_cores:
        return Declined("the target is not sm_80 or later")
    if declined := _not_a_matmul(root, target):
        return declined
    m, n, k = sizes = _sizes(root)
    if m is None or n is None or k is None:
        return Declined(f"{'MNK'[sizes.index(None)]} is not one static dimension")
    if not is_plain_matmul(root.op) and (declined := _unlike_plain_matmul(root)):
        return declined
    element = scalar_type(root.inputs[0])
    table = _TENSOR_CORE_F16 if element == f16 else _TENSOR_CORE_OTHER
    tiling = _first_dividing(table if m * n >= _LARGE_OUTPUT else table[1:], (m, n, k))
    if tiling is None:
        return Declined(f"{m}x{n}x{k} is not a multiple of {'x'.join(map(str, table[-1].tile))}")
    if k == tiling.tile[2]:
        tiling = replace(tiling, pipeline_depth=1)
    uses_mma_sync = not options.use_wmma and (options.use_mma_sync or element in (f16, f32))
    if uses_mma_sync:
        return _configuration(root, target, Pipeline.MATMUL_TENSOR_CORE_MMA_SYNC, tiling)
    return _configuration(root, target, Pipeline.MATMUL_TENSOR_CORE, tiling)


def simt(
    root: StructuredView, target: Target, options: SelectionOptions
) -> CompilationInfoAttr | Declined:
    if declined := _not_a_matmul(root, target):
        return declined
    table = _SIMT if target.subgroup_size == 64 else _SIMT[1:]
    m, n, k = _sizes(root)
    if m is None or n is None or k is None:
        tiling = None
    elif m * n <= target.subgroup_size:
        tiling = _Tiling((n, m, 4), (m, n, 1))  # IREE swaps M and N in this tile
    else:
        tiling = _first_dividing(table, (m, n, k))
    if tiling is None:
        tile_m, tile_n, tile_k = table[0].tile
        tiling = replace(table[0], tile=(tile_m, tile_n, gcd(tile_k, k or 1)))
    return _configuration(root, target, Pipeline.MATMUL_SIMT, tiling)


def _not_a_matmul(root: StructuredView, target: Target) -> Declined | None:
    """Why both tables leave the op to the later strategies, if they do."""
    dims = as_contraction(root)
    if dims is None:
        return Declined("the op is not a contraction")
    extents = [root.extents[loop] for loop in dims.m + dims.n]
    sizes = [extent for extent in extents if extent is not None and extent != 1]
    if len(sizes) < 2:
        return Declined("it needs two M or N dimensions that are static and not 1")
    if any(len(indexing_map.results) == len(root.iterators) for indexing_map in root.maps):
        return Declined("an operand is indexed by every loop")
    is_2d = not dims.batch and len(dims.m) == len(dims.n) == len(dims.k) == 1
    if is_2d and min(sizes) <= 4 and max(sizes) > target.subgroup_size:
        return Declined(f"the {sizes[0]}x{sizes[1]} output is skinny")
    if _has_fused_producer(root):
        return Declined("an input depends on another linalg op")
    return None


def _has_fused_producer(root: StructuredView) -> bool:
    pending, seen = list(root.inputs), set[Operation]()
    while pending:
        value = pending.pop()
        owner = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
        if isinstance(owner, STRUCTURED_OPS):
            return True
        if isinstance(owner, Operation) and owner not in seen:
            seen.add(owner)
            pending += owner.operands
    return False


def _sizes(root: StructuredView) -> tuple[int | None, int | None, int | None]:
    """M and N, which are the output's last two dimensions, and K. None is unknown."""
    lhs, rhs = (
        dict(zip(plain_loops(indexing_map) or (), shape_of(operand), strict=True))
        for operand, indexing_map in zip(root.inputs, root.maps, strict=False)
    )
    row, column = list(plain_loops(root.maps[-1]) or ())[-2:]
    reduced, *other_reduced = root.reduction_loops
    return lhs.get(row), rhs.get(column), None if other_reduced else lhs.get(reduced)


def _unlike_plain_matmul(root: StructuredView) -> Declined | None:
    if [op.name for op in root.body.ops] != ["arith.mulf", "arith.addf", "linalg.yield"]:
        return Declined(
            "only an untransposed linalg.matmul or batch_matmul may do more than mulf and addf"
        )
    if (plain_loops(root.maps[-1]) or ())[:-1] != tuple(range(len(root.iterators) - 2)):
        return Declined("the output's dimensions are not in the order of the loops")
    return None


def _first_dividing(table: Sequence[_Tiling], sizes: Sequence[int]) -> _Tiling | None:
    for tiling in table:
        if all(size % tile == 0 for size, tile in zip(sizes, tiling.tile, strict=True)):
            return tiling
    return None


def _configuration(
    root: StructuredView, target: Target, pipeline: Pipeline, tiling: _Tiling
) -> CompilationInfoAttr:
    tile_m, tile_n, tile_k = tiling.tile
    partitionable = partitionable_loops(root)
    parallel = [1] * (len(root.parallel_loops) - 2) + [tile_m, tile_n]
    tile_sizes = [size if loop in partitionable else 0 for loop, size in enumerate(parallel)]
    settings = {
        "pipeline_depth": IntegerAttr(tiling.pipeline_depth, i64),
        "store_stage": IntegerAttr(1, i64),
    }
    return CompilationInfoAttr(
        LoweringConfigAttr([tile_sizes + [tile_k] * len(root.reduction_loops)]),
        TranslationInfoAttr(pipeline, tiling.workgroup_size, target.subgroup_size, settings),
    )
