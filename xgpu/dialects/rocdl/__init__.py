"""The ops of MLIR's `rocdl` dialect that the lowering to AMD GPUs emits.

Deviations from MLIR: the matrix ops verify their types, and WMMA has its wave32 forms only.
`rocdl.workgroup.dim.*` and `rocdl.grid.dim.*` need no device library.
"""

from xdsl.ir import Dialect

from xgpu.dialects.rocdl.matrix import (
    FP8_FORMATS,
    MATRIX_OPS,
    IntegerWMMAOp,
    MatrixOp,
    MFMAOp,
    WMMAOp,
    fp8_formats,
    multiply_accumulate,
)
from xgpu.dialects.rocdl.target import WAVEFRONT_SIZE, ROCDLTargetAttr, check_suits_chip
from xgpu.dialects.rocdl.threads import (
    BarrierOp,
    BlockDimXOp,
    BlockDimYOp,
    BlockDimZOp,
    BlockIdXOp,
    BlockIdYOp,
    BlockIdZOp,
    DsBpermuteOp,
    GridDimXOp,
    GridDimYOp,
    GridDimZOp,
    LaunchSizeOp,
    MbcntHiOp,
    MbcntLoOp,
    ThreadIdXOp,
    ThreadIdYOp,
    ThreadIdZOp,
    WavefrontSizeOp,
    wavefront_barrier,
)

__all__ = [
    "FP8_FORMATS",
    "MATRIX_OPS",
    "ROCDL",
    "WAVEFRONT_SIZE",
    "BarrierOp",
    "BlockDimXOp",
    "BlockDimYOp",
    "BlockDimZOp",
    "BlockIdXOp",
    "BlockIdYOp",
    "BlockIdZOp",
    "DsBpermuteOp",
    "GridDimXOp",
    "GridDimYOp",
    "GridDimZOp",
    "IntegerWMMAOp",
    "LaunchSizeOp",
    "MFMAOp",
    "MatrixOp",
    "MbcntHiOp",
    "MbcntLoOp",
    "ROCDLTargetAttr",
    "ThreadIdXOp",
    "ThreadIdYOp",
    "ThreadIdZOp",
    "WMMAOp",
    "WavefrontSizeOp",
    "check_suits_chip",
    "fp8_formats",
    "multiply_accumulate",
    "wavefront_barrier",
]

ROCDL = Dialect(
    "rocdl",
    [
        BarrierOp,
        BlockDimXOp,
        BlockDimYOp,
        BlockDimZOp,
        BlockIdXOp,
        BlockIdYOp,
        BlockIdZOp,
        DsBpermuteOp,
        GridDimXOp,
        GridDimYOp,
        GridDimZOp,
        MbcntHiOp,
        MbcntLoOp,
        ThreadIdXOp,
        ThreadIdYOp,
        ThreadIdZOp,
        WavefrontSizeOp,
        *MATRIX_OPS.values(),
    ],
    [ROCDLTargetAttr],
)
