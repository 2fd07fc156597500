"""The passes that take a program's own kernels to where the vendor's lowering starts."""

from collections.abc import Generator
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.tile_anchors import SetLayoutsPass
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.hardware.chips import Chip, Vendor
from xgpu.host.schedule import NARROW_ELEMENTS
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
from xgpu.transforms.pipelining import AsyncCopiesPass, PrefetchPass
from xgpu.transforms.tile.decomposition import DecomposeTilesPass
from xgpu.transforms.tile.expansion import ExpandTileOpsPass
from xgpu.transforms.tile.index_width import fit_32_bits
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.peeling import PeelLoopsPass
from xgpu.transforms.tile.promotion import PromoteOperandsPass
from xgpu.transforms.tile.slicing import SliceContractionsPass
from xgpu.transforms.tile.stages import ChooseStagesPass
from xgpu.transforms.workgroup_memory import (
    FitWorkgroupMemoryPass,
    PackWorkgroupMemoryPass,
    PadWorkgroupMemoryPass,
)


def user_kernel_passes(
    module: ModuleOp, chip: Chip, allow_tf32: bool
) -> Generator[ModulePass, None, int]:
    """After them, every launch is a `gpu.launch_func` of a kernel in a `gpu.module`.

    Apply each before taking the next. The result is the index bitwidth that the kernels need.
    """
    yield SimplifyBuffersPass()
    yield MapForallPass(chip=chip.name)
    yield SinkIntoLaunchesPass()
    yield PlaceBuffersPass(chip=chip.name)
    yield DistributeCopiesPass(chip=chip.name)
    yield ExpandLinalgPass()
    yield SinkIntoLaunchesPass()
    yield OrderStoresPass(chip=chip.name)
    has_tiles = bool(tile_kernels(ValueFlow(module)))
    bitwidth = (yield from _tile_passes(module, chip, allow_tf32)) if has_tiles else 64
    convert = ConvertVectorToGPUPass(chip=chip.name, allow_tf32=allow_tf32)
    if chip.vendor is Vendor.NVIDIA:
        # mma.sync is tried first. The default back ends take the types that it lacks.
        yield replace(convert, use_nvgpu=True, remarks=False)
    yield convert
    if has_tiles:
        yield ExpandTileOpsPass()
    yield OrderStoresPass(chip=chip.name, scope="subgroup")
    yield GPUKernelOutliningPass()
    if has_tiles:
        yield PadWorkgroupMemoryPass(chip=chip.name)
        yield PackWorkgroupMemoryPass(chip=chip.name)
    yield FitWorkgroupMemoryPass(chip=chip.name)
    return bitwidth


def _tile_passes(
    module: ModuleOp, chip: Chip, allow_tf32: bool
) -> Generator[ModulePass, None, int]:
    yield DecomposeTilesPass()
    yield PromoteOperandsPass(chip=chip.name)
    yield PeelLoopsPass()
    # The counters of a pipeline would hide how small the indices are.
    is_narrow = fit_32_bits(flow := ValueFlow(module), tile_kernels(flow), NARROW_ELEMENTS)
    yield SliceContractionsPass()
    yield ChooseStagesPass(chip=chip.name)
    if chip.has_async_copy:
        yield AsyncCopiesPass()
    yield SetLayoutsPass(chip=chip.name, allow_tf32=allow_tf32, only_coalescing=True)
    yield PrefetchPass()
    return 32 if is_narrow else 64
