"""Additions to xDSL's `arith` dialect: vectors and tensors everywhere, and MLIR 22's flags.

Deviation from MLIR 22: `arith.scaling_extf` and `arith.scaling_truncf` are missing.
"""

from xdsl.ir import Dialect

from xgpu.dialects.arith.binary import CustomRemFOp, DivSIOp, DivUIOp, RemFOp, ShRSIOp, ShRUIOp
from xgpu.dialects.arith.casts import (
    ROUNDING_MODES,
    ExtFOp,
    ExtSIOp,
    ExtUIOp,
    FPToSIOp,
    FPToUIOp,
    IndexCastOp,
    IndexCastUIOp,
    SIToFPOp,
    TruncFOp,
    TruncIOp,
    UIToFPOp,
)
from xgpu.dialects.arith.comparisons import CmpfOp, CmpiOp, SelectOp
from xgpu.dialects.arith.scaling import ScalingExtFOp, ScalingTruncFOp

__all__ = [
    "ROUNDING_MODES",
    "Arith",
    "CmpfOp",
    "CmpiOp",
    "DivSIOp",
    "DivUIOp",
    "ExtFOp",
    "ExtSIOp",
    "ExtUIOp",
    "FPToSIOp",
    "FPToUIOp",
    "IndexCastOp",
    "IndexCastUIOp",
    "RemFOp",
    "SIToFPOp",
    "ScalingExtFOp",
    "ScalingTruncFOp",
    "SelectOp",
    "ShRSIOp",
    "ShRUIOp",
    "TruncFOp",
    "TruncIOp",
    "UIToFPOp",
]

Arith = Dialect(
    "arith",
    [
        CmpfOp,
        CmpiOp,
        CustomRemFOp,
        DivSIOp,
        DivUIOp,
        ExtFOp,
        ExtSIOp,
        ExtUIOp,
        FPToSIOp,
        FPToUIOp,
        IndexCastOp,
        IndexCastUIOp,
        SIToFPOp,
        ScalingExtFOp,
        ScalingTruncFOp,
        SelectOp,
        ShRSIOp,
        ShRUIOp,
        TruncFOp,
        TruncIOp,
        UIToFPOp,
    ],
    [],
)
