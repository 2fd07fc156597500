"""The passes that take prepared kernels to where the vendor's lowering starts."""

from collections.abc import Generator, Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import Chip, Vendor
from xgpu.host.schedule import NARROW_ELEMENTS
from xgpu.transforms.kernel_outlining import GPUKernelOutliningPass
from xgpu.transforms.pipelining import AsyncCopiesPass, PrefetchPass
from xgpu.transforms.tile.expansion import ExpandTileOpsPass
from xgpu.transforms.tile.index_width import fit_32_bits
from xgpu.transforms.tile.kernels import all_kernels, tile_kernels
from xgpu.transforms.workgroup_memory import (
    FitWorkgroupMemoryPass,
    PackWorkgroupMemoryPass,
    PadWorkgroupMemoryPass,
)


def kernel_passes(
    module: ModuleOp, chip: Chip, allow_tf32: bool
) -> Generator[ModulePass, None, int]:
    """They follow `tile_preparation`. After them, every launch is a `gpu.launch_func`.

    Apply each before taking the next. The result is the index bitwidth that the kernels need.
    """
    tiled = tile_kernels(flow := ValueFlow(module))
    has_threads = not tiled or not all(map(flow.launches.has_one_thread, all_kernels(flow)))
    # The counters of a pipeline would hide how small the indices are.
    bitwidth = 32 if tiled and fit_32_bits(flow, tiled, NARROW_ELEMENTS) else 64
    if tiled:
        if chip.has_async_copy:
            yield AsyncCopiesPass()
        yield PrefetchPass()
        yield PadWorkgroupMemoryPass(chip=chip.name)
        yield PackWorkgroupMemoryPass(chip=chip.name)
    yield from _conversions(chip, allow_tf32, has_threads)
    if tiled:
        yield ExpandTileOpsPass()
    if has_threads:
        from xgpu.transforms.mapping import OrderStoresPass  # It takes a while to import.

        yield OrderStoresPass(chip=chip.name, scope="subgroup")
    yield GPUKernelOutliningPass()
    yield FitWorkgroupMemoryPass(chip=chip.name)
    return bitwidth


def _conversions(chip: Chip, allow_tf32: bool, has_threads: bool) -> Iterator[ModulePass]:
    is_nvidia = chip.vendor is Vendor.NVIDIA
    # In a kernel of many threads, the default back ends take the types that mma.sync lacks.
    is_retried = is_nvidia and has_threads
    yield ConvertVectorToGPUPass(
        use_nvgpu=is_nvidia, chip=chip.name, allow_tf32=allow_tf32, remarks=not is_retried
    )
    if is_retried:
        yield ConvertVectorToGPUPass(chip=chip.name, allow_tf32=allow_tf32)
