"""The passes that give each dispatch a schedule.

`products` chooses one for a matrix product, `hopper` for one that wgmma can take, and `tiles` for
any other dispatch. `notes` says what was chosen and why.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.linalg.pipeline import dispatch_passes
from xgpu.transforms.planning.choice import ChooseSchedulesPass

__all__ = ["ChooseSchedulesPass", "ConfigurePass", "configuration_passes"]


@dataclass(frozen=True, kw_only=True)
class ConfigurePass(ModulePass):
    """Takes each program of `linalg` ops to a host function, and dispatches that have schedules.

    It runs `xgpu-convert-iree-configs`, `xgpu-import-iree-dispatches`, `xgpu-inline`,
    `xgpu-buffers-to-tensors`, `xgpu-check-shapes`, `xgpu-decompose`, `xgpu-sink-reshapes`,
    `xgpu-fold-views`, `xgpu-fuse-producers`, `xgpu-form-dispatches`, `xgpu-bufferize`,
    `xgpu-outline-dispatches`, `xgpu-stride-operands` and `xgpu-choose-schedules`.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `allow-tf32`: let NVIDIA's matrix units take f32 inputs, which they truncate to tf32.
    """

    name = "xgpu-configure"

    chip: str = "sm_80"
    allow_tf32: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in configuration_passes(op, chip_option(op, self.chip), self.allow_tf32):
            step.apply(ctx, op)


def configuration_passes(module: ModuleOp, chip: Chip, allow_tf32: bool) -> Iterator[ModulePass]:
    yield from dispatch_passes(module, chip)
    yield ChooseSchedulesPass(chip=chip.name, allow_tf32=allow_tf32)
