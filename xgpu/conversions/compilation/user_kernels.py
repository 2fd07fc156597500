"""The passes that prepare a program's own kernels, and make kernels of work on elements."""

from collections.abc import Iterator

from xdsl.passes import ModulePass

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


def user_kernel_passes(chip: Chip) -> Iterator[ModulePass]:
    yield SimplifyBuffersPass()
    yield MapForallPass(chip=chip.name)
    yield SinkIntoLaunchesPass()
    yield PlaceBuffersPass(chip=chip.name)
    yield DistributeCopiesPass(chip=chip.name)
    yield ExpandLinalgPass()
    yield SinkIntoLaunchesPass()
    yield OrderStoresPass(chip=chip.name)
