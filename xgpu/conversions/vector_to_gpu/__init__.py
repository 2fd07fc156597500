"""The pass `convert-vector-to-gpu`.

`groups` finds what must convert together, `planner` and `steps` decide how or why not, and
`rewrite` carries that out. `subgroup_mma`, `mma_sync` and `amd_lanes` are the back ends.
"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, bf16
from xdsl.passes import ModulePass

from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.vector_to_gpu.backend import Backend
from xgpu.conversions.vector_to_gpu.groups import Group
from xgpu.conversions.vector_to_gpu.planner import Plan, make_plan
from xgpu.conversions.vector_to_gpu.rewrite import carry_out
from xgpu.conversions.vector_to_gpu.subgroup_mma import SubgroupMmaBackend
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.contraction_forms import move_transposes_into_reads
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.garbage import collector_paused

__all__ = ["ConvertVectorToGPUPass"]

_SMALLEST_SUBGROUP = 32


@dataclass(frozen=True, kw_only=True)
class ConvertVectorToGPUPass(ModulePass):
    """Turns `vector.contract`, and the ops that feed and follow it, into matrix ops.

    A group of connected contractions converts whole, or stays and gets one remark that says why.

    - `use-nvgpu`: emit `nvgpu.mma.sync` and `ldmatrix`, not `gpu.subgroup_mma_*`.
    - `chip`: emit only shapes, types and strides that this chip can run, and split larger tiles.
    - `allow-tf32`: with `use-nvgpu`, convert f32 inputs, which the hardware truncates to tf32.
    - `remarks`: say on standard error why a group stays, and where tf32 is used.
    - `strict`: make a group that stays an error.
    """

    name = "convert-vector-to-gpu"

    use_nvgpu: bool = False
    chip: str | None = None
    allow_tf32: bool = True
    remarks: bool = True
    strict: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = None if self.chip is None else chip_option(op, self.chip)
        if self.use_nvgpu and chip and chip.vendor is not Vendor.NVIDIA:
            raise LocatedError.at(op, f"use-nvgpu needs an NVIDIA chip, not {chip.name}")
        with collector_paused():
            if not self.use_nvgpu:
                move_transposes_into_reads(op)
            flow, lanes = ValueFlow(op), chip.subgroup_size if chip else _SMALLEST_SUBGROUP
            plan = make_plan(flow, self._backends(chip, flow), lanes)
            self._report(plan)
            carry_out(plan, flow, chip)

    def _backends(self, chip: Chip | None, flow: ValueFlow) -> Callable[[Group], Backend]:
        # A back end is imported where it is used, since it loads the dialects that it emits.
        if self.use_nvgpu:
            from xgpu.conversions.vector_to_gpu.mma_sync import MmaSyncBackend

            mma_sync = MmaSyncBackend(chip, flow, self.allow_tf32)
            return lambda _: mma_sync
        opaque = SubgroupMmaBackend(chip, flow)
        if chip is None or chip.vendor is not Vendor.AMD:
            return lambda _: opaque
        from xgpu.conversions.vector_to_gpu.amd_lanes import AMDLaneBackend

        lanes = AMDLaneBackend(chip)
        return lambda group: lanes if group.multiplies(bf16) else opaque

    def _report(self, plan: Plan) -> None:
        severity = "error" if self.strict else "remark"
        refusals = [Diagnostic.at(each.op, severity, str(each)) for each in plan.refusals]
        if self.strict and refusals:
            raise LocatedError(*refusals)
        caveats = [Diagnostic.at(op, "remark", f"'{op.name}' {text}") for op, text in plan.caveats]
        for remark in [*refusals, *caveats] if self.remarks else []:
            report(remark)
