"""The passes that take a program's own kernels to where the vendor's lowering starts."""

from collections.abc import Generator

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.compilation.kernel_passes import kernel_passes
from xgpu.conversions.tile_preparation import tile_preparation
from xgpu.hardware.chips import Chip
from xgpu.transforms.mapping import (
    DistributeCopiesPass,
    ExpandLinalgPass,
    MapForallPass,
    OrderStoresPass,
    PlaceBuffersPass,
    SimplifyBuffersPass,
    SinkIntoLaunchesPass,
)
from xgpu.transforms.tile.kernels import tile_kernels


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
    if tile_kernels(ValueFlow(module)):
        yield from tile_preparation(chip, allow_tf32)
    return (yield from kernel_passes(module, chip, allow_tf32))
