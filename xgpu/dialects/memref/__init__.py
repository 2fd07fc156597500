"""Additions to xDSL's `memref` dialect: custom syntax, alignment and `memref.transpose`.

Deviations from MLIR 22:
- `reshape`, `realloc`, `prefetch` and `generic_atomic_rmw` are missing.
- The type of a subview may leave a stride or the offset dynamic although it is known.
- The layouts of `collapse_shape` and `expand_shape` are not checked.
"""

from xdsl.ir import Dialect

from xgpu.dialects.memref.access import ATOMIC_RMW_KINDS, AtomicRMWOp, CopyOp, LoadOp, StoreOp
from xgpu.dialects.memref.buffers import AllocOp, GetGlobalOp, GlobalOp
from xgpu.dialects.memref.queries import DimOp, ExtractAlignedPointerAsIndexOp, RankOp
from xgpu.dialects.memref.views import (
    CastOp,
    CollapseShapeOp,
    ExpandShapeOp,
    MemorySpaceCastOp,
    ReinterpretCastOp,
    SubviewOp,
    TransposeOp,
)

__all__ = [
    "ATOMIC_RMW_KINDS",
    "AllocOp",
    "AtomicRMWOp",
    "CastOp",
    "CollapseShapeOp",
    "CopyOp",
    "DimOp",
    "ExpandShapeOp",
    "ExtractAlignedPointerAsIndexOp",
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
