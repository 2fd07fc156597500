"""The passes that take a program's own kernels to where the vendor's lowering starts."""

from xdsl.passes import ModulePass

from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass


def user_kernel_passes(chip: Chip, allow_tf32: bool) -> list[ModulePass]:
    """After them, every launch is a `gpu.launch_func` of a kernel in a `gpu.module`."""
    return [
        ConvertVectorToGPUPass(
            use_nvgpu=chip.vendor is Vendor.NVIDIA, chip=chip.name, allow_tf32=allow_tf32
        ),
        GPUKernelOutliningPass(),
    ]
