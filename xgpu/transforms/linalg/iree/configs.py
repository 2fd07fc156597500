"""The pass `xgpu-convert-iree-configs`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from xgpu.analysis.contraction import ContractionDims, as_contraction
from xgpu.dialects.iree.codegen import (
    COMPILATION_INFO,
    LOWERING_CONFIG,
    TRANSLATION_INFO,
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.iree.gpu import GPULoweringConfigAttr, MMAScheduleAttr
from xgpu.dialects.linalg import StructuredView, plain_loops
from xgpu.dialects.tile import SCHEDULE, Schedule, ScheduleAttr
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.configuration.dispatch import attribute_of, compute_ops, dispatch_functions
from xgpu.transforms.configuration.target import INSTRUCTION_OF
from xgpu.transforms.linalg.iree.tile_and_fuse import schedule_of
from xgpu.transforms.tile.dependences import MAX_STAGES
from xgpu.xdsl_extras.definition.op_extension import widen
from xgpu.xdsl_extras.diagnostics import LocatedError

IREE_CONFIGURATION = (COMPILATION_INFO, LOWERING_CONFIG, TRANSLATION_INFO)

_ON_MATRIX_UNITS = (
    Pipeline.MATMUL_TENSOR_CORE,
    Pipeline.MATMUL_TENSOR_CORE_MMA_SYNC,
    Pipeline.VECTOR_DISTRIBUTE,
)
_UNSTAGED = (Pipeline.WARP_REDUCTION, Pipeline.VECTORIZE, Pipeline.DISTRIBUTE, Pipeline.DEFAULT)
_SIDE = 16
"""Of the matrix instructions that IREE counts with."""
_DEFAULT_DEPTH = 4
"""What a thread takes of K in one iteration, where an unstaged pipeline does not say."""


@dataclass(frozen=True, kw_only=True)
class ConvertIREEConfigsPass(ModulePass):
    """Turns IREE's configuration of a contraction into an `xgpu.schedule` with the same tiles.

    That is its `compilation_info`, or its `lowering_config` with the function's `translation_info`.
    The configurations of other ops are dropped. So is one in today's spelling that is not a matrix
    product on an intrinsic of this chip.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-convert-iree-configs"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_option(op, self.chip)
        for function in dispatch_functions(op):
            ops = compute_ops(function)
            views = [
                view for each in ops if (view := StructuredView.of(each)) and as_contraction(view)
            ]
            for view in (each for each in views if SCHEDULE not in each.op.attributes):
                if schedule := _schedule(function, view, chip, is_only_one=len(views) == 1):
                    widen(view.op)  # Some stock ops do not print their attributes.
                    view.op.attributes[SCHEDULE] = ScheduleAttr(schedule)
            for each in (function, *ops):
                each.attributes = {
                    k: v for k, v in each.attributes.items() if k not in IREE_CONFIGURATION
                }


def _schedule(
    function: FuncOp, view: StructuredView, chip: Chip, *, is_only_one: bool
) -> Schedule | None:
    info = attribute_of(function, TRANSLATION_INFO, TranslationInfoAttr)
    config = view.op.attributes.get(LOWERING_CONFIG)
    if info is None and (own := attribute_of(view.op, COMPILATION_INFO, CompilationInfoAttr)):
        info, config = own.translation_info, own.lowering_config
    if isinstance(config, GPULoweringConfigAttr):
        return schedule_of(view.op, config, info, chip)
    if info is not None and not info.is_of_april_2024:
        return None
    if not isinstance(config, LoweringConfigAttr):
        carriers = (view.op, *(compute_ops(function) if is_only_one else ()))
        configs = (attribute_of(op, LOWERING_CONFIG, LoweringConfigAttr) for op in carriers)
        config = next(filter(None, configs), None)
    if config is None and (info is None or not is_only_one):
        return None
    if config is None or info is None:
        raise LocatedError.at(
            view.op, f"expected both a {TRANSLATION_INFO} and a {LOWERING_CONFIG}"
        )
    return _Conversion(view, chip, info, config).schedule()


@dataclass
class _Conversion:
    """Of a configuration of April 2024, which is obeyed or else an error."""

    view: StructuredView
    chip: Chip
    info: TranslationInfoAttr
    config: LoweringConfigAttr

    def schedule(self) -> Schedule:
        pipeline, block, chip = self.info.pipeline.data, self.info.workgroup_shape, self.chip
        if pipeline not in (*_ON_MATRIX_UNITS, Pipeline.MATMUL_SIMT, *_UNSTAGED):
            raise self._impossible(f"{pipeline} is not a pipeline for contractions")
        if block is None or prod(block) > chip.max_threads:
            raise self._impossible(
                f"it needs a workgroup_size of at most {chip.max_threads} threads"
            )
        dims = ContractionDims.of(self.view)
        assert dims is not None
        sizes = [0] * len(self.view.extents)
        for level in self.config.tile_sizes:
            for loop, size in enumerate(level[: len(sizes)]):
                sizes[loop] = sizes[loop] or size
        k = self.view.reduction_loops[-1]
        for loop in self.view.reduction_loops[:-1]:
            sizes[loop] = 1
        if pipeline in _UNSTAGED:
            sizes[k] = sizes[k] or _DEFAULT_DEPTH * (
                block[0] if pipeline == Pipeline.WARP_REDUCTION else 1
            )
        tile = tuple(self._covered(loop, size) for loop, size in enumerate(sizes))
        subgroups = (-(-prod(block) // chip.subgroup_size),)
        if pipeline in _UNSTAGED:
            return Schedule(tile, subgroups, Family.FMA.value, 1)
        if not (dims.m and dims.n):
            raise self._impossible(f"{pipeline} needs both an M and an N dimension")
        if pipeline == Pipeline.MATMUL_SIMT:
            return Schedule(tile, subgroups, Family.FMA.value, self._stages())
        return Schedule(tile, self._grid(dims, tile, block), self._instruction(), self._stages())

    def _covered(self, loop: int, size: int) -> int:
        """The size 0 leaves a loop whole."""
        if (covered := size or self.view.extents[loop]) is None:
            raise self._impossible(f"the dynamic loop d{loop} has no tile size")
        return max(covered, 1)

    def _grid(
        self, dims: ContractionDims, tile: Sequence[int], block: Sequence[int]
    ) -> tuple[int, ...]:
        lanes = self.chip.subgroup_size
        if self.info.subgroup_size.data not in (0, lanes) or block[0] % lanes:
            raise self._impossible(f"the workgroup's rows are not whole subgroups of {lanes}")
        order = plain_loops(self.view.maps[-1]) or ()
        m, n = sorted(
            (max(x, key=lambda loop: (tile[loop] > 1, loop)) for x in (dims.m, dims.n)),
            key=order.index,
        )
        counts = block[1], block[0] // lanes
        # IREE's M is the output's last dimension where that is transposed, so either way will do.
        fits = (
            x
            for x in (counts, counts[::-1])
            if tile[m] % (x[0] * _SIDE) == tile[n] % (x[1] * _SIDE) == 0
        )
        rows, columns = next(fits, counts)
        grid = {m: rows, n: columns, self.view.reduction_loops[-1]: block[2]}
        return tuple(grid.get(loop, 1) for loop in range(len(tile)))

    def _instruction(self) -> str | None:
        settings = self.info.configuration.data
        if isinstance(schedule := settings.get("mma_schedule"), MMAScheduleAttr):
            if (intrinsic := schedule.intrinsic.intrinsic) is None:
                raise self._impossible(f"it names {schedule.intrinsic.intrinsic_name.data}")
            return INSTRUCTION_OF[intrinsic].name
        return name.data if isinstance(name := settings.get("instruction"), StringAttr) else None

    def _stages(self) -> int:
        depth = self.info.configuration.data.get("pipeline_depth", IntegerAttr(2, 64))
        if not isinstance(depth, IntegerAttr) or not 0 <= depth.value.data <= MAX_STAGES:
            raise self._impossible(f"pipeline_depth must be an integer from 0 to {MAX_STAGES}")
        return max(depth.value.data, 1)

    def _impossible(self, cause: str) -> LocatedError:
        message = f"cannot carry out the configuration on {self.chip.name}: {cause}"
        return LocatedError.at(self.view.op, message)
