"""The passes that prepare a tile kernel for pipelining and distribution."""

from xdsl.passes import ModulePass

from xgpu.conversions.tile_anchors import SetLayoutsPass
from xgpu.hardware.chips import Chip
from xgpu.transforms.tile.decomposition import DecomposeTilesPass
from xgpu.transforms.tile.peeling import PeelLoopsPass
from xgpu.transforms.tile.promotion import PromoteOperandsPass
from xgpu.transforms.tile.slicing import SliceContractionsPass
from xgpu.transforms.tile.stages import ChooseStagesPass


def tile_preparation(chip: Chip, allow_tf32: bool) -> list[ModulePass]:
    """They leave in the IR all that `xgpu-async-copies` and `xgpu-prefetch` need of the chip."""
    hopper: list[ModulePass] = []
    if chip.has_tma:
        # They take a while to import, and one chip needs them.
        from xgpu.transforms.tile.hopper.tma import UseTMAPass
        from xgpu.transforms.tile.hopper.wgmma import UseWgmmaPass

        hopper = [UseTMAPass(chip=chip.name, allow_tf32=allow_tf32), UseWgmmaPass()]
    return [
        DecomposeTilesPass(),
        *hopper,
        PromoteOperandsPass(chip=chip.name),
        PeelLoopsPass(chip=chip.name),
        SliceContractionsPass(),
        ChooseStagesPass(chip=chip.name),
        SetLayoutsPass(chip=chip.name, allow_tf32=allow_tf32, only_coalescing=True),
    ]
