"""The passes that take a program's own kernels to where the vendor's lowering starts."""

from dataclasses import replace

from xdsl.passes import ModulePass

from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.transforms.mapping import (
    DistributeCopiesPass,
    ExpandLinalgPass,
    MapForallPass,
    OrderStoresPass,
    PlaceBuffersPass,
    SimplifyBuffersPass,
    SinkIntoLaunchesPass,
)
from xgpu.transforms.workgroup_memory import FitWorkgroupMemoryPass


def user_kernel_passes(chip: Chip, allow_tf32: bool) -> list[ModulePass]:
    """After them, every launch is a `gpu.launch_func` of a kernel in a `gpu.module`."""
    convert = ConvertVectorToGPUPass(chip=chip.name, allow_tf32=allow_tf32)
    # mma.sync is tried first on NVIDIA. The default back ends take the types that it lacks.
    mma_sync = replace(convert, use_nvgpu=True, remarks=False)
    return [
        SimplifyBuffersPass(),
        MapForallPass(chip=chip.name),
        SinkIntoLaunchesPass(),
        PlaceBuffersPass(chip=chip.name),
        DistributeCopiesPass(chip=chip.name),
        ExpandLinalgPass(),
        SinkIntoLaunchesPass(),
        OrderStoresPass(chip=chip.name),
        *([mma_sync] if chip.vendor is Vendor.NVIDIA else []),
        convert,
        OrderStoresPass(chip=chip.name, scope="subgroup"),
        GPUKernelOutliningPass(),
        FitWorkgroupMemoryPass(chip=chip.name),
    ]
