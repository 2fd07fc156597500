"""Additions to xDSL's `memref` dialect: custom syntax, alignment and the ops that it lacks.

Deviations from MLIR 22:
- The type of a subview or a reshape may leave a stride or the offset dynamic although it is known.
"""

from xdsl.ir import Dialect

from xgpu.dialects.memref.access import AtomicRMWOp, CopyOp, LoadOp, StoreOp
from xgpu.dialects.memref.atomics import AtomicYieldOp, GenericAtomicRMWOp
from xgpu.dialects.memref.buffers import AllocOp, GetGlobalOp, GlobalOp
from xgpu.dialects.memref.casts import CastOp, MemorySpaceCastOp, ReinterpretCastOp
from xgpu.dialects.memref.dma import DmaStartOp, DmaWaitOp
from xgpu.dialects.memref.hints import DistinctObjectsOp, PrefetchOp
from xgpu.dialects.memref.queries import (
    DimOp,
    ExtractAlignedPointerAsIndexOp,
    ExtractStridedMetaDataOp,
    RankOp,
)
from xgpu.dialects.memref.reshapes import CollapseShapeOp, ExpandShapeOp, reassociation_groups
from xgpu.dialects.memref.resizing import ReallocOp, ReshapeOp
from xgpu.dialects.memref.views import SubviewOp, TransposeOp

__all__ = [
    "AllocOp",
    "AtomicRMWOp",
    "AtomicYieldOp",
    "CastOp",
    "CollapseShapeOp",
    "CopyOp",
    "DimOp",
    "DistinctObjectsOp",
    "DmaStartOp",
    "DmaWaitOp",
    "ExpandShapeOp",
    "ExtractAlignedPointerAsIndexOp",
    "ExtractStridedMetaDataOp",
    "GenericAtomicRMWOp",
    "GetGlobalOp",
    "GlobalOp",
    "LoadOp",
    "MemRef",
    "MemorySpaceCastOp",
    "PrefetchOp",
    "RankOp",
    "ReallocOp",
    "ReinterpretCastOp",
    "ReshapeOp",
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
        AtomicYieldOp,
        CastOp,
        CollapseShapeOp,
        CopyOp,
        DimOp,
        DistinctObjectsOp,
        DmaStartOp,
        DmaWaitOp,
        ExpandShapeOp,
        ExtractAlignedPointerAsIndexOp,
        ExtractStridedMetaDataOp,
        GenericAtomicRMWOp,
        GetGlobalOp,
        GlobalOp,
        LoadOp,
        MemorySpaceCastOp,
        PrefetchOp,
        RankOp,
        ReallocOp,
        ReinterpretCastOp,
        ReshapeOp,
        StoreOp,
        SubviewOp,
        TransposeOp,
    ],
    [],
)
