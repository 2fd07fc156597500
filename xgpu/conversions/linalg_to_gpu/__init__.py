"""From dispatches to tile kernels.

`tiling` makes a kernel of a dispatch, and `grid` gives each workgroup its tile. `loops` walks an
op's other loops, and `vectorization` turns its body into ops on whole tiles, which `tiles` builds
and `transfers` loads and stores.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.analysis.linalg.programs import has_element_work
from xgpu.conversions.linalg_to_gpu.tiling import TileDispatchesPass
from xgpu.conversions.tile_preparation import tile_preparation
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.planning import configuration_passes
from xgpu.transforms.tile.aligned_rows import MarkAlignedRowsPass

__all__ = ["LinalgToGPUPass", "TileDispatchesPass", "tiling_passes"]


@dataclass(frozen=True, kw_only=True)
class LinalgToGPUPass(ModulePass):
    """Turns each program of `linalg` ops into tile kernels, and a host function that launches them.

    It runs `xgpu-configure`, `xgpu-tile-dispatches` and `xgpu-mark-aligned-rows`, and
    `xgpu-expand-linalg` for any op that is left. The passes that prepare tile kernels for
    pipelining follow. The host function has the source's signature, with a memref for each tensor.
    It asserts that dynamic sizes agree, and allocates the temporaries and the results.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    """

    name = "xgpu-linalg-to-gpu"

    chip: str = "sm_80"
    allow_tf32: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in self._steps(op, chip_option(op, self.chip)):
            step.apply(ctx, op)

    def _steps(self, module: ModuleOp, chip: Chip) -> Iterator[ModulePass]:
        yield from tiling_passes(module, chip, self.allow_tf32)
        if has_element_work(module):
            # They take a while to import, and few programs need them.
            from xgpu.transforms.mapping import ExpandLinalgPass, SinkIntoLaunchesPass

            yield from (ExpandLinalgPass(), SinkIntoLaunchesPass())
        yield from tile_preparation(chip, self.allow_tf32)


def tiling_passes(module: ModuleOp, chip: Chip, allow_tf32: bool) -> Iterator[ModulePass]:
    yield from configuration_passes(module, chip, allow_tf32)
    yield TileDispatchesPass(chip=chip.name)
    yield MarkAlignedRowsPass()
