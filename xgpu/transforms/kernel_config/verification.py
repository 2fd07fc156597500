"""Checks that the matmul pipelines can carry out a configuration. The wording is IREE's."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerAttr, bf16, f16, f32
from xdsl.dialects.linalg.ops import MatmulOp
from xdsl.ir import Operation

from xgpu.dialects import linalg
from xgpu.dialects.iree.codegen import LoweringConfigAttr, Pipeline, TranslationInfoAttr
from xgpu.dialects.linalg import StructuredView, scalar_type
from xgpu.transforms.configuration.dispatch import partitionable_loops
from xgpu.transforms.configuration.target import MAX_THREADS

_WARP_SIZE = 32
# The name and the N of each tensor-core pipeline's instruction.
_INSTRUCTIONS: dict[str, tuple[str, int]] = {
    Pipeline.MATMUL_TENSOR_CORE: ("WMMA", 16),
    Pipeline.MATMUL_TENSOR_CORE_MMA_SYNC: ("MMA.SYNC", 8),
}


def is_plain_matmul(op: Operation) -> bool:
    """Whether this is a `linalg.matmul` or `linalg.batch_matmul` with the default maps."""
    if isinstance(op, linalg.MatmulOp | linalg.BatchMatmulOp):
        return op.has_default_maps()
    return isinstance(op, MatmulOp)  # the parser leaves only those to the stock class


def configuration_fault(
    op: Operation, config: LoweringConfigAttr, translation: TranslationInfoAttr
) -> str | None:
    """The first reason why the function's pipeline cannot lower the op with this configuration."""
    pipeline = translation.pipeline.data
    is_checked = pipeline in (Pipeline.MATMUL_SIMT, *_INSTRUCTIONS) and is_plain_matmul(op)
    if not is_checked or (matmul := StructuredView.of(op)) is None:
        return None
    if (workgroup := translation.workgroup_shape) is None:
        return f"expected a workgroup size with compilation pipeline {pipeline}"
    tiles = config.tile_sizes[0] if config.tile_sizes else ()
    fault = _settings_fault(translation) or _batch_fault(matmul, tiles) or _threads_fault(workgroup)
    if fault is None and pipeline in _INSTRUCTIONS:
        fault = _warps_fault(workgroup)
        element, (family, n) = scalar_type(matmul.inputs[0]), _INSTRUCTIONS[pipeline]
        if fault is None and element not in (f16, bf16, f32):
            return f"Expected f16, bf16 or f32 for Tensor Core ({family}) pipeline"
        instruction = (16, n, 8 if element == f32 else 16)
        fault = fault or _tiles_fault(matmul, tiles, workgroup, instruction)
    return fault and f"{fault} with compilation pipeline {pipeline}"


def _settings_fault(translation: TranslationInfoAttr) -> str | None:
    settings = translation.configuration.data
    if not isinstance(settings.get("pipeline_depth"), IntegerAttr):
        return "expected an integer pipeline_depth in the translation info"
    if not isinstance(stage := settings.get("store_stage"), IntegerAttr):
        return "expected an integer store_stage in the translation info"
    if stage.value.data != 1:
        return (
            "Store to workgroup memory currently expected to happen in stage 1 of software pipeline"
        )
    return None


def _batch_fault(matmul: StructuredView, tiles: Sequence[int]) -> str | None:
    if not isinstance(matmul.op, linalg.BatchMatmulOp):
        return None
    if len(tiles) < 4:
        return f"expected 4 tile sizes, but got {len(tiles)}"
    received = f"Received batch tile dimension of {tiles[0]} instead of"
    if 0 in partitionable_loops(matmul):
        return f"{received} 1 or lower for partitionable loops" if tiles[0] > 1 else None
    return f"{received} 0 for non-partitionable loops" if tiles[0] else None


def _threads_fault(workgroup: tuple[int, int, int]) -> str | None:
    x, y, z = workgroup
    if x * y * z > MAX_THREADS:
        return (
            f"Total number of threads in a thread block {x * y * z} exceeds the limit of "
            f"{MAX_THREADS}"
        )
    return f"Expected workgroup size in z-dim = 1, but got {z}" if z != 1 else None


def _warps_fault(workgroup: tuple[int, int, int]) -> str | None:
    if workgroup[0] % _WARP_SIZE == 0:
        return None
    return (
        f"Number of threads in x-dim {workgroup[0]} is not a multiple of warp size ({_WARP_SIZE}) "
        "or integer units of warps in x-dim"
    )


def _tiles_fault(
    matmul: StructuredView,
    tiles: Sequence[int],
    workgroup: tuple[int, int, int],
    instruction: tuple[int, int, int],
) -> str | None:
    loops = len(matmul.iterators)
    if len(tiles) < loops:
        return f"expected {loops} tile sizes, but got {len(tiles)}"
    block, shape = tiles[loops - 3 : loops], matmul.extents[-3:]
    if not _divides(block, shape):
        return (
            f"Thread block shape {_listed(block)} cannot be tiled on matmul shape {_listed(shape)}"
        )
    (m, n, k), (x, y, z) = block, workgroup
    warp = m // y, n // (x // _WARP_SIZE), k // z
    if not _divides(instruction, warp):
        return (
            f"Tensor Core instruction shape {_listed(instruction)} cannot be tiled on warp shape "
            f"{_listed(warp)}"
        )
    return None


def _divides(tile: Sequence[int], shape: Sequence[int | None]) -> bool:
    """A dynamic size may be a multiple of any tile."""
    return all(part and (size or 0) % part == 0 for part, size in zip(tile, shape, strict=True))


def _listed(sizes: Sequence[int | None]) -> str:
    return ", ".join("?" if size is None else str(size) for size in sizes)
