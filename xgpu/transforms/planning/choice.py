"""The pass `xgpu-configure`."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from xgpu.analysis.fusion import FusedContraction, fuse
from xgpu.dialects.iree.codegen import (
    COMPILATION_INFO,
    LOWERING_CONFIG,
    TRANSLATION_INFO,
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.layouts import Layout, counts
from xgpu.hardware.tiling import Tiling, reductions, tilings
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.configuration.dispatch import compute_ops, set_lowering_config
from xgpu.transforms.configuration.user_configs import MaterializeUserConfigsPass
from xgpu.transforms.planning.plan import INSTRUCTION, PIPELINE_DEPTH, read_plan
from xgpu.transforms.planning.problem import (
    is_matrix_product,
    kernel_functions,
    problem_of,
    vector_loop,
)


@dataclass(frozen=True, kw_only=True)
class ConfigurePass(ModulePass):
    """Chooses a schedule for each function with a contraction that has none.

    It is written as the function's `translation_info` and the contraction's `lowering_config`.
    One that is there, or in a `compilation_info`, stays and is checked against the chip.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    """

    name = "xgpu-configure"

    chip: str = "sm_80"
    allow_tf32: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        MaterializeUserConfigsPass().apply(ctx, op)
        for fused in map(fuse, kernel_functions(op)):
            if not is_configured(fused):
                configure(fused, candidates(fused, chip, self.allow_tf32)[0])
            read_plan(fused, chip, self.allow_tf32)


def is_configured(fused: FusedContraction) -> bool:
    names = {TRANSLATION_INFO, LOWERING_CONFIG, COMPILATION_INFO}
    return any(names & op.attributes.keys() for op in fused.function.walk())


def configure(fused: FusedContraction, configuration: CompilationInfoAttr) -> None:
    """Replaces any configuration that the function has."""
    for op in compute_ops(fused.function):
        op.attributes.pop(COMPILATION_INFO, None)
        op.attributes.pop(LOWERING_CONFIG, None)
    fused.function.attributes[TRANSLATION_INFO] = configuration.translation_info
    set_lowering_config([fused.op], configuration.lowering_config)


def candidates(fused: FusedContraction, chip: Chip, allow_tf32: bool) -> list[CompilationInfoAttr]:
    """The configurations worth timing, with the best guess first."""
    if is_matrix_product(fused):
        problem = problem_of(fused, fused.m, fused.n)
        return [_of_tiling(fused, chip, each) for each in tilings(problem, chip, allow_tf32)]
    problem = problem_of(fused, None, vector_loop(fused))
    return [_of_reduction(fused, chip, each) for each in reductions(problem, chip)]


def _sizes(fused: FusedContraction, tile: Mapping[int | None, int]) -> list[int]:
    return [tile.get(loop, 1) for loop in range(len(fused.extents))]


def _of_tiling(fused: FusedContraction, chip: Chip, tiling: Tiling) -> CompilationInfoAttr:
    settings: dict[str, Attribute] = {
        PIPELINE_DEPTH: IntegerAttr(tiling.stages, i64),
        "store_stage": IntegerAttr(1, i64),
    }
    if tiling.instruction is None:
        pipeline = Pipeline.MATMUL_SIMT
    else:
        is_nvidia = chip.vendor is Vendor.NVIDIA
        pipeline = Pipeline.MATMUL_TENSOR_CORE_MMA_SYNC if is_nvidia else Pipeline.VECTOR_DISTRIBUTE
        settings[INSTRUCTION] = StringAttr(tiling.instruction.name)
    sizes = _sizes(fused, {fused.m: tiling.m, fused.n: tiling.n, fused.k: tiling.k})
    return CompilationInfoAttr(
        LoweringConfigAttr([sizes]),
        TranslationInfoAttr(pipeline, tiling.block, chip.subgroup_size, settings),
    )


def _of_reduction(fused: FusedContraction, chip: Chip, layout: Layout) -> CompilationInfoAttr:
    tile = {vector_loop(fused): layout.shape[0], fused.k: layout.shape[1]}
    sizes = list(enumerate(_sizes(fused, tile)))
    levels = [
        [size if loop in loops else 0 for loop, size in sizes]
        for loops in (fused.parallel, fused.reductions)
    ]
    groups, lanes = counts(layout.threads, 2)
    return CompilationInfoAttr(
        LoweringConfigAttr(levels),
        TranslationInfoAttr(Pipeline.WARP_REDUCTION, (lanes, groups, 1), chip.subgroup_size),
    )
