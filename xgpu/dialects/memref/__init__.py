"""Additions to xDSL's `memref` dialect: custom syntax, alignment and `memref.transpose`.

Deviations from MLIR 22:
- `reshape`, `realloc`, `prefetch` and `generic_atomic_rmw` are missing.
- The type of a subview or a reshape may leave a stride or the offset dynamic although it is known.
"""

from xdsl.ir import Dialect

from xgpu.dialects.memref.access import AtomicRMWOp, CopyOp, LoadOp, StoreOp
from xgpu.dialects.memref.buffers import AllocOp, GetGlobalOp, GlobalOp
from xgpu.dialects.memref.casts import CastOp, MemorySpaceCastOp, ReinterpretCastOp
from xgpu.dialects.memref.queries import (
    DimOp,
    ExtractAlignedPointerAsIndexOp,
    ExtractStridedMetaDataOp,
    RankOp,
)
from xgpu.dialects.memref.reshapes import CollapseShapeOp, ExpandShapeOp, reassociation_groups
from xgpu.dialects.memref.views import SubviewOp, TransposeOp

__all__ = [
    "AllocOp",
    "AtomicRMWOp",
    "CastOp",
    "CollapseShapeOp",
    "CopyOp",
    "DimOp",
    "ExpandShapeOp",
    "ExtractAlignedPointerAsIndexOp",
    "ExtractStridedMetaDataOp",
    "GetGlobalOp",
    "GlobalOp",
    "LoadOp",
    "MemRef",
    "MemorySpaceCastOp",
    "RankOp",
    "ReinterpretCastOp",
    "StoreOp",
    "SubviewOp",
    "TransposeOp",
    "reassociation_groups",
]

MemRef = Dialect(
    "memref",
    [
        AllocOp,
        AtomicRMWOp,
        CastOp,
        CollapseShapeOp,
        CopyOp,
        DimOp,
        ExpandShapeOp,
        ExtractAlignedPointerAsIndexOp,
        ExtractStridedMetaDataOp,
        GetGlobalOp,
        GlobalOp,
        LoadOp,
        MemorySpaceCastOp,
        RankOp,
        ReinterpretCastOp,
        StoreOp,
        SubviewOp,
        TransposeOp,
    ],
    [],
)
