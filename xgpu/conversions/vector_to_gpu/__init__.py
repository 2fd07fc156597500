"""The pass `convert-vector-to-gpu`.

`groups` finds what must convert together, `planner` and `steps` decide how or why not, and
`rewrite` carries that out. The back ends are `subgroup_mma`, `mma_sync`, `amd_lanes` and `staging`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.vector_to_gpu.backend import Backend
from xgpu.conversions.vector_to_gpu.planner import Plan, make_plan
from xgpu.conversions.vector_to_gpu.preparation import prepare
from xgpu.conversions.vector_to_gpu.rewrite import carry_out
from xgpu.conversions.vector_to_gpu.subgroup_mma import SubgroupMmaBackend
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.subgroup_size import default_subgroup_size, mark_subgroup_size
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.garbage import collector_paused

__all__ = ["ConvertVectorToGPUPass"]


@dataclass(frozen=True, kw_only=True)
class ConvertVectorToGPUPass(ModulePass):
    """Turns `vector.contract`, and the ops that feed and follow it, into matrix ops.

    A group of connected contractions converts whole, or stays and gets one remark that says why.

    - `use-nvgpu`: emit `nvgpu.mma.sync` and `ldmatrix`, not `gpu.subgroup_mma_*`.
    - `chip`: emit only shapes, types and strides that this chip can run, and split larger tiles.
    - `allow-tf32`: let NVIDIA's matrix units truncate f32 inputs to tf32, for a third of the work.
    - `remarks`: say on standard error why a group stays.
    - `strict`: make a group that stays an error.
    """

    name = "convert-vector-to-gpu"

    use_nvgpu: bool = False
    chip: str | None = None
    allow_tf32: bool = False
    remarks: bool = True
    strict: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = None if self.chip is None else chip_option(op, self.chip)
        if self.use_nvgpu and chip and chip.vendor is not Vendor.NVIDIA:
            raise LocatedError.at(op, f"use-nvgpu needs an NVIDIA chip, not {chip.name}")
        with collector_paused():
            prepare(op, fold_transposes=not self.use_nvgpu)
            flow = ValueFlow(op)
            lanes = chip.subgroup_size if chip else default_subgroup_size(flow.launches)
            plan = make_plan(flow, self._backends(chip, flow), lanes)
            self._report(plan)
            carry_out(plan, flow, chip)
            mark_subgroup_size(plan.for_one_size, lanes)

    def _backends(self, chip: Chip | None, flow: ValueFlow) -> list[Callable[[], Backend]]:
        """In the order in which they are tried."""

        # A back end is imported where it is used, since it loads the dialects that it emits.
        def opaque() -> Backend:
            return SubgroupMmaBackend(chip, flow, self.allow_tf32)

        def staging() -> Backend:
            from xgpu.conversions.vector_to_gpu.staging import StagingBackend

            return StagingBackend(chip, flow, self.allow_tf32)

        def mma_sync() -> Backend:
            from xgpu.conversions.vector_to_gpu.mma_sync import MmaSyncBackend

            return MmaSyncBackend(chip, flow, self.allow_tf32)

        def amd_lanes() -> Backend:
            from xgpu.conversions.vector_to_gpu.amd_lanes import AMDLaneBackend

            return AMDLaneBackend(cast(Chip, chip))

        if self.use_nvgpu:
            return [mma_sync]
        if chip is None:
            return [opaque, staging]
        return [opaque, amd_lanes] if chip.vendor is Vendor.AMD else [opaque, staging, mma_sync]

    def _report(self, plan: Plan) -> None:
        severity = "error" if self.strict else "remark"
        refusals = [Diagnostic.at(each.op, severity, str(each)) for each in plan.refusals]
        if self.strict and refusals:
            raise LocatedError(*refusals)
        for remark in refusals if self.remarks else []:
            report(remark)
