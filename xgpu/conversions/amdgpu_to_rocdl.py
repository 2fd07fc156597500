"""The pass that lowers the amdgpu dialect alone."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.conversions.gpu_to_rocdl.backend import ROCDLBackend
from xgpu.conversions.to_llvm import Options
from xgpu.conversions.to_llvm.partial import lower_in_place
from xgpu.dialects.rocdl import ROCDLTargetAttr
from xgpu.hardware.chips import Vendor
from xgpu.transforms.chip_option import chip_option

__all__ = ["ConvertAMDGPUToROCDLPass"]


@dataclass(frozen=True, kw_only=True)
class ConvertAMDGPUToROCDLPass(ModulePass):
    """Lowers the amdgpu ops to rocdl, and leaves the others alone.

    An op that the chip lacks is an error, and then nothing is changed. Values cross between the
    two levels through `builtin.unrealized_conversion_cast`, which `convert-gpu-to-rocdl` resolves.

    Options:
    - `chipset`: the chip, such as `gfx942`. By default it is that of the `#rocdl.target`.
    """

    name = "convert-amdgpu-to-rocdl"

    chipset: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        name = self.chipset or ROCDLTargetAttr.only_chip(op.walk(), "chipset")
        chip = None if name is None else chip_option(op, name, Vendor.AMD)
        names = {each.name for each in op.walk() if each.dialect_name() == "amdgpu"}
        lower_in_place(op, ROCDLBackend(chip), Options(), names)
