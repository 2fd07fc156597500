"""The pass that lowers the nvgpu dialect alone."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.conversions.gpu_to_nvvm.backend import NVGPU_PATTERNS, NVVMBackend
from xgpu.conversions.gpu_to_nvvm.row_alignment import guard_rows
from xgpu.conversions.to_llvm import Options
from xgpu.conversions.to_llvm.partial import lower_in_place
from xgpu.transforms.legalization import DeviceCode

__all__ = ["ConvertNVGPUToNVVMPass"]


@dataclass(frozen=True)
class ConvertNVGPUToNVVMPass(ModulePass):
    """Lowers the nvgpu and hopper ops of device code to nvvm, and leaves the others alone.

    Integer `mma.sync` wraps on overflow, and one on f32 without `tf32Enabled` becomes three tf32
    products. An address that is not proved to be aligned is tested as the kernel runs. Values cross
    between the two levels through `builtin.unrealized_conversion_cast`, which
    `convert-gpu-to-nvvm` resolves.
    """

    name = "convert-nvgpu-to-nvvm"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        DeviceCode(op, [op]).legalize(guard_rows)
        lower_in_place(op, NVVMBackend(), Options(), NVGPU_PATTERNS.keys())
