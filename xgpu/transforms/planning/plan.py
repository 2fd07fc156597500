"""Reads a function's configuration as a plan that the chip can carry out, or says why not."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod

from xdsl.dialects.builtin import IntegerAttr, StringAttr

from xgpu.analysis.fusion import FusedContraction
from xgpu.dialects.iree.codegen import (
    LOWERING_CONFIG,
    TRANSLATION_INFO,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.iree.gpu import MMAScheduleAttr
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import MatrixInstruction
from xgpu.hardware.layouts import Layout
from xgpu.hardware.tiling import (
    ACCUMULATOR_BYTES,
    Problem,
    Tiling,
    best_instruction,
    grid_text,
    instructions_for,
    reduction_layout,
    shuffled_lanes,
    worker_grid,
)
from xgpu.transforms.configuration.dispatch import attribute_of, compute_ops
from xgpu.transforms.configuration.target import INSTRUCTION_OF
from xgpu.transforms.planning.problem import problem_of
from xgpu.xdsl_extras.diagnostics import LocatedError

# Keys of a translation_info's settings. The first is xgpu's own.
INSTRUCTION = "instruction"
PIPELINE_DEPTH = "pipeline_depth"
_MMA_SCHEDULE = "mma_schedule"

_ON_MATRIX_UNITS = (
    Pipeline.MATMUL_TENSOR_CORE,
    Pipeline.MATMUL_TENSOR_CORE_MMA_SYNC,
    Pipeline.VECTOR_DISTRIBUTE,
)
_UNSTAGED = (Pipeline.WARP_REDUCTION, Pipeline.VECTORIZE, Pipeline.DISTRIBUTE, Pipeline.DEFAULT)

# Beyond these a thread is out of registers, and the code that is unrolled for it very long.
_MAX_SUMS_PER_THREAD = 256
_MAX_PRODUCTS_PER_TURN = 512
_DEFAULT_DEPTH = 4


@dataclass(frozen=True)
class Plan:
    tile: tuple[int, ...]
    """For each loop, what a workgroup covers: in all if it is parallel, else in one step."""
    block: tuple[int, int, int]
    schedule: Tiling | Layout
    """A kernel that stages nothing has only its `reduction_layout`."""


class _Impossible(Exception):
    pass


def read_plan(fused: FusedContraction, chip: Chip, allow_tf32: bool) -> Plan:
    info = attribute_of(fused.function, TRANSLATION_INFO, TranslationInfoAttr)
    carriers = (fused.op, *compute_ops(fused.function))
    configs = (attribute_of(op, LOWERING_CONFIG, LoweringConfigAttr) for op in carriers)
    if (config := next(filter(None, configs), None)) is None or info is None:
        needed = f"both a {TRANSLATION_INFO} and a {LOWERING_CONFIG}"
        raise LocatedError.at(fused.op, f"expected {needed}; xgpu-configure adds the pair")
    try:
        return _plan(fused, chip, allow_tf32, info, config)
    except _Impossible as cause:
        message = f"cannot carry out the configuration on {chip.name}: {cause}"
        raise LocatedError.at(fused.op, message) from None


def _plan(
    fused: FusedContraction,
    chip: Chip,
    allow_tf32: bool,
    info: TranslationInfoAttr,
    config: LoweringConfigAttr,
) -> Plan:
    pipeline, block = info.pipeline.data, info.workgroup_shape
    if pipeline not in (*_ON_MATRIX_UNITS, Pipeline.MATMUL_SIMT, *_UNSTAGED):
        raise _Impossible(f"{pipeline} is not a pipeline for contractions")
    if block is None or prod(block) > chip.max_threads:
        raise _Impossible(f"it needs a workgroup_size of at most {chip.max_threads} threads")
    if block[2] > chip.max_block_depth:
        raise _Impossible(f"a workgroup has at most {chip.max_block_depth} threads along z")
    sizes = [0] * len(fused.extents)
    for level in config.tile_sizes:
        for loop, size in enumerate(level[: len(sizes)]):
            sizes[loop] = sizes[loop] or size
    if pipeline in _UNSTAGED:
        lanes = block[0] if pipeline == Pipeline.WARP_REDUCTION else 1
        return _unstaged(fused, chip, sizes, block, lanes)

    if fused.m is None or fused.n is None:
        raise _Impossible(f"{pipeline} needs both an M and an N dimension")
    tile = [_covered(fused, loop, size) for loop, size in enumerate(sizes)]
    for loop, size in enumerate(tile):
        if loop in fused.parallel and loop not in (fused.m, fused.n) and size != 1:
            raise _Impossible(f"the batch loop d{loop} has the tile size {size}, not 1")
    problem = problem_of(fused, fused.m, fused.n)
    shape, layers = (tile[fused.m], tile[fused.n], tile[fused.k]), 1
    if pipeline == Pipeline.MATMUL_SIMT:
        workers, instruction = _divided(shape, block[1] * block[2], block[0]), None
    elif instructions := instructions_for(problem, chip, allow_tf32):
        workers, instruction = _on_subgroups(shape, block, chip, info, instructions)
        layers = block[2]
    else:
        columns = gcd(prod(block), shape[1] // gcd(shape[1], 4))
        workers, instruction = _divided(shape, prod(block) // columns, columns), None
    tiling = Tiling(*shape, worker_grid(*workers, layers), instruction, _stages(info))
    _check_fit(tiling, problem, chip)
    return Plan(tuple(tile), block, tiling)


def _covered(fused: FusedContraction, loop: int, size: int) -> int:
    """The size 0 leaves a loop whole."""
    if size:
        return size
    if (extent := fused.extents[loop]) is None:
        raise _Impossible(f"the dynamic loop d{loop} has no tile size")
    return max(extent, 1)


def _stages(info: TranslationInfoAttr) -> int:
    depth = info.configuration.data.get(PIPELINE_DEPTH)
    if depth is None:
        return 2
    if not isinstance(depth, IntegerAttr) or not 0 <= depth.value.data <= 16:
        raise _Impossible(f"{PIPELINE_DEPTH} must be an integer from 0 to 16")
    return max(depth.value.data, 1)


def _divided(shape: Sequence[int], rows: int, columns: int) -> tuple[int, int]:
    """IREE's M is the output's last dimension where that is transposed, so either way will do."""
    for workers in ((rows, columns), (columns, rows)):
        if shape[0] % workers[0] == shape[1] % workers[1] == 0:
            return workers
    raise _Impossible(f"a {shape[0]}x{shape[1]} tile cannot be split {rows}x{columns} ways")


def _on_subgroups(
    shape: tuple[int, int, int],
    block: tuple[int, int, int],
    chip: Chip,
    info: TranslationInfoAttr,
    instructions: list[MatrixInstruction],
) -> tuple[tuple[int, int], MatrixInstruction]:
    if info.subgroup_size.data not in (0, chip.subgroup_size) or block[0] % chip.subgroup_size:
        raise _Impossible(f"the workgroup's rows are not whole subgroups of {chip.subgroup_size}")
    if (name := _named_instruction(info)) is not None:
        names = ", ".join(each.name for each in instructions)
        if not (instructions := [each for each in instructions if each.name == name]):
            raise _Impossible(f"it names {name}, and for these types there is only {names}")
    (m, n, k), counts = shape, (block[1], block[0] // chip.subgroup_size)
    if k % block[2]:
        raise _Impossible(f"a step of {k} along K cannot be split {block[2]} ways")
    for rows, columns in (_divided(shape, *counts), _divided(shape, *counts[::-1])):
        if instruction := best_instruction(instructions, m // rows, n // columns, k // block[2]):
            return (rows, columns), instruction
    names = " or ".join(each.name for each in instructions)
    split = f"a {m}x{n}x{k} tile on {grid_text(worker_grid(*counts, block[2]))} subgroups"
    raise _Impossible(f"{split} is not a multiple of {names}")


def _named_instruction(info: TranslationInfoAttr) -> str | None:
    settings = info.configuration.data
    if isinstance(schedule := settings.get(_MMA_SCHEDULE), MMAScheduleAttr):
        return INSTRUCTION_OF[schedule.intrinsic.intrinsic].name
    return name.data if isinstance(name := settings.get(INSTRUCTION), StringAttr) else None


def _check_fit(tiling: Tiling, problem: Problem, chip: Chip) -> None:
    if (sums := tiling.m * tiling.n // prod(tiling.block[:2])) > _MAX_SUMS_PER_THREAD:
        raise _Impossible(f"each thread has {sums} sums, and at most {_MAX_SUMS_PER_THREAD} fit")
    strip = tiling.strip_bytes(tiling.instruction.m if tiling.instruction else 1)
    _check_memory(max(tiling.staging_bytes(problem, chip, padded=False), strip), chip)


def _check_memory(needed: int, chip: Chip) -> None:
    if needed > chip.shared_memory_bytes:
        available = chip.shared_memory_bytes
        raise _Impossible(f"it needs {needed} bytes of shared memory, and there are {available}")


def _unstaged(
    fused: FusedContraction,
    chip: Chip,
    sizes: Sequence[int],
    block: tuple[int, int, int],
    lanes: int,
) -> Plan:
    tile = [1] * len(sizes)
    for loop in fused.parallel:
        if fused.extents[loop] != 1:
            tile[loop] = _covered(fused, loop, sizes[loop])
    depth = sizes[fused.k] // lanes if sizes[fused.k] else _DEFAULT_DEPTH
    depth, groups, outputs = max(depth, 1), prod(block) // lanes, prod(tile)
    last = next((size for size in reversed(tile) if size > 1), 1)
    if outputs % groups or last % (outputs // groups):
        raise _Impossible(f"the {outputs} outputs of a tile cannot be split {groups} ways")
    layout = reduction_layout(lanes, groups, outputs // groups, depth)
    if (products := outputs // groups * depth) > _MAX_PRODUCTS_PER_TURN:
        limit = _MAX_PRODUCTS_PER_TURN
        raise _Impossible(f"each thread has {products} products a step, and at most {limit} fit")
    partials = lanes // shuffled_lanes(layout, chip.subgroup_size, groups)
    _check_memory(partials * outputs * ACCUMULATOR_BYTES, chip)
    tile[fused.k] = lanes * depth
    return Plan(tuple(tile), block, layout)
