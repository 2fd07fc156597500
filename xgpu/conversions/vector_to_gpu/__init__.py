"""The pass `convert-vector-to-gpu`.

It has two uses for the engine in `conversions/distribution`. `subgroups` spreads groups of
contractions over the lanes of a subgroup, and `workgroups` spreads tile kernels over a workgroup.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xgpu.analysis.launches import code_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.analysis import Backend
from xgpu.conversions.distribution.backends.subgroup_mma import SubgroupMmaBackend
from xgpu.conversions.distribution.scope import Scope
from xgpu.conversions.vector_to_gpu.preparation import prepare
from xgpu.conversions.vector_to_gpu.subgroups import SubgroupConversion
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.subgroup_size import default_subgroup_size
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.garbage import collector_paused
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.scoped import deep_recursion

__all__ = ["ConvertVectorToGPUPass"]


@dataclass(frozen=True, kw_only=True)
class ConvertVectorToGPUPass(ModulePass):
    """Turns `vector.contract`, and the ops that feed and follow it, into matrix ops.

    A group of connected contractions converts whole, or stays and gets one remark that says why.
    With a chip, a tile kernel is spread over the threads of a workgroup. Its workgroup memory is
    then padded and packed, if those passes have asked for it.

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

    @deep_recursion
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = None if self.chip is None else chip_option(op, self.chip)
        if self.use_nvgpu and chip and chip.vendor is not Vendor.NVIDIA:
            raise LocatedError.at(op, f"use-nvgpu needs an NVIDIA chip, not {chip.name}")
        with collector_paused():
            prepare(op, fold_transposes=not self.use_nvgpu)
            flow = ValueFlow(op)
            kernels = tile_kernels(flow)
            if chip and kernels:
                refusals, flow = self._spread(op, kernels, chip), ValueFlow(op)
            else:
                cause = "is a tile kernel; give the pass a chip= to spread it over threads"
                refusals = [Refusal(each, cause) for each in kernels]
            scope = Scope(
                chip, chip.subgroup_size if chip else default_subgroup_size(flow.launches)
            )
            conversion = SubgroupConversion(flow, scope, self._backends(chip, flow))
            # A tile kernel that stays has had its remark.
            others = (x for x in conversion.refusals if code_of(x.op) not in kernels)
            self._report([*refusals, *others])
            conversion.carry_out()

    def _spread(self, root: ModuleOp, kernels: list[Operation], chip: Chip) -> list[Refusal]:
        from xgpu.conversions.vector_to_gpu.workgroups import spread_tile_kernels

        return spread_tile_kernels(root, kernels, chip, backend_in_registers(chip, self.allow_tf32))

    def _backends(self, chip: Chip | None, flow: ValueFlow) -> list[Callable[[], Backend]]:
        """In the order in which they are tried."""

        def opaque() -> Backend:
            return SubgroupMmaBackend(chip, self.allow_tf32)

        def staging() -> Backend:
            from xgpu.conversions.distribution.backends.staging import StagingBackend

            return StagingBackend(chip, flow, self.allow_tf32)

        in_registers = partial(backend_in_registers, chip, self.allow_tf32)
        if self.use_nvgpu:
            return [in_registers]
        if chip is None:
            return [opaque, staging]
        return [opaque, *([staging] if chip.vendor is Vendor.NVIDIA else []), in_registers]

    def _report(self, refusals: list[Refusal]) -> None:
        severity = "error" if self.strict else "remark"
        diagnostics = [Diagnostic.at(each.op, severity, str(each)) for each in refusals]
        if self.strict and diagnostics:
            raise LocatedError(*diagnostics)
        for remark in diagnostics if self.remarks else []:
            report(remark)


def backend_in_registers(chip: Chip | None, allow_tf32: bool) -> Backend:
    """The back end whose fragments are plain vectors."""
    # A back end is imported where it is used, since it loads the dialects that it emits.
    if chip and chip.vendor is Vendor.AMD:
        from xgpu.conversions.distribution.backends.amd import AMDBackend

        return AMDBackend(chip)
    from xgpu.conversions.distribution.backends.mma_sync import MmaSyncBackend

    return MmaSyncBackend(chip, allow_tf32)
