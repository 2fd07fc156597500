"""The `tile` dialect: what a kernel on whole tiles needs beside `vector`, `arith` and `scf`."""

from xdsl.ir import Dialect

from xgpu.dialects.tile.bulk import LoadOp, StoreOp
from xgpu.dialects.tile.copies import CopyOp
from xgpu.dialects.tile.hints import ANY_PADDING, INSTRUCTION, SUBGROUP_GRID, SUBGROUPS
from xgpu.dialects.tile.layouts import LayoutAttr, ToLayoutOp
from xgpu.dialects.tile.products import MmaOp, MmaResultOp, MmaWaitOp, PassTurnOp, TakeTurnOp
from xgpu.dialects.tile.rings import (
    AcquireOp,
    AwaitOp,
    CommitOp,
    ReleaseOp,
    RingOp,
    RingType,
    SpecializeOp,
)
from xgpu.dialects.tile.schedule import SCHEDULE, Schedule, ScheduleAttr
from xgpu.dialects.tile.tensor_memory import TmemMmaOp, TmemOp, TmemReadOp, TmemType, TmemWriteOp

__all__ = [
    "ANY_PADDING",
    "INSTRUCTION",
    "SCHEDULE",
    "SUBGROUPS",
    "SUBGROUP_GRID",
    "CopyOp",
    "LayoutAttr",
    "Schedule",
    "ScheduleAttr",
    "Tile",
    "ToLayoutOp",
]

Tile = Dialect(
    "tile",
    [
        *(TmemOp, TmemReadOp, TmemWriteOp, TmemMmaOp),
        *(CopyOp, ToLayoutOp, LoadOp, StoreOp, MmaOp, MmaWaitOp, MmaResultOp),
        *(SpecializeOp, RingOp, AcquireOp, CommitOp, AwaitOp, ReleaseOp, TakeTurnOp, PassTurnOp),
    ],
    [LayoutAttr, ScheduleAttr, RingType, TmemType],
)
