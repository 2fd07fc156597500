"""MLIR's `nvgpu` dialect: NVIDIA's instructions on memrefs and vectors.

Deviations from MLIR 22:
- `mma.sync` must have a three-element `mmaShape` and a result of its accumulator's type.
- A box may have rows of 32 or 64 bytes under the swizzle of that span.
- `warpgroup.mma` takes every type of the instruction, and `warpgroup.mma.store` every accumulator.
"""

from xdsl.ir import Dialect

from xgpu.dialects.nvgpu.arithmetic import RcpOp, RcpRounding, RcpRoundingAttr
from xgpu.dialects.nvgpu.matrix import LdMatrixOp, MmaSparseSyncOp, MmaSyncOp
from xgpu.dialects.nvgpu.mbarrier import (
    MBarrierArriveExpectTxOp,
    MBarrierArriveNoCompleteOp,
    MBarrierArriveOp,
    MBarrierCreateOp,
    MBarrierGetOp,
    MBarrierInitOp,
    MBarrierTestWaitOp,
    MBarrierTryWaitParityOp,
)
from xgpu.dialects.nvgpu.memory import (
    IS_ALIGNED,
    DeviceAsyncCopyOp,
    DeviceAsyncCreateGroupOp,
    DeviceAsyncTokenType,
    DeviceAsyncWaitOp,
    element_bits,
)
from xgpu.dialects.nvgpu.tma import (
    TmaAsyncLoadOp,
    TmaAsyncStoreOp,
    TmaCreateDescriptorOp,
    TmaFenceOp,
    TmaPrefetchOp,
)
from xgpu.dialects.nvgpu.types import (
    Interleave,
    InterleaveAttr,
    L2Promotion,
    L2PromotionAttr,
    MBarrierGroupType,
    MBarrierTokenType,
    OutOfBoundsFill,
    OutOfBoundsFillAttr,
    Swizzle,
    SwizzleAttr,
    TensorMapType,
    WarpgroupAccumulatorType,
    WarpgroupDescriptorType,
)
from xgpu.dialects.nvgpu.warpgroup import (
    WarpgroupGenerateDescriptorOp,
    WarpgroupMmaInitAccumulatorOp,
    WarpgroupMmaOp,
    WarpgroupMmaStoreOp,
)

__all__ = [
    "IS_ALIGNED",
    "NVGPU",
    "DeviceAsyncCopyOp",
    "DeviceAsyncCreateGroupOp",
    "DeviceAsyncTokenType",
    "DeviceAsyncWaitOp",
    "Interleave",
    "InterleaveAttr",
    "L2Promotion",
    "L2PromotionAttr",
    "LdMatrixOp",
    "MBarrierArriveExpectTxOp",
    "MBarrierArriveNoCompleteOp",
    "MBarrierArriveOp",
    "MBarrierCreateOp",
    "MBarrierGetOp",
    "MBarrierGroupType",
    "MBarrierInitOp",
    "MBarrierTestWaitOp",
    "MBarrierTokenType",
    "MBarrierTryWaitParityOp",
    "MmaSparseSyncOp",
    "MmaSyncOp",
    "OutOfBoundsFill",
    "OutOfBoundsFillAttr",
    "RcpOp",
    "RcpRounding",
    "RcpRoundingAttr",
    "Swizzle",
    "SwizzleAttr",
    "TensorMapType",
    "TmaAsyncLoadOp",
    "TmaAsyncStoreOp",
    "TmaCreateDescriptorOp",
    "TmaFenceOp",
    "TmaPrefetchOp",
    "WarpgroupAccumulatorType",
    "WarpgroupDescriptorType",
    "WarpgroupGenerateDescriptorOp",
    "WarpgroupMmaInitAccumulatorOp",
    "WarpgroupMmaOp",
    "WarpgroupMmaStoreOp",
    "element_bits",
]

NVGPU = Dialect(
    "nvgpu",
    [
        DeviceAsyncCopyOp,
        DeviceAsyncCreateGroupOp,
        DeviceAsyncWaitOp,
        LdMatrixOp,
        MBarrierArriveExpectTxOp,
        MBarrierArriveNoCompleteOp,
        MBarrierArriveOp,
        MBarrierCreateOp,
        MBarrierGetOp,
        MBarrierInitOp,
        MBarrierTestWaitOp,
        MBarrierTryWaitParityOp,
        MmaSparseSyncOp,
        MmaSyncOp,
        RcpOp,
        TmaAsyncLoadOp,
        TmaAsyncStoreOp,
        TmaCreateDescriptorOp,
        TmaFenceOp,
        TmaPrefetchOp,
        WarpgroupGenerateDescriptorOp,
        WarpgroupMmaInitAccumulatorOp,
        WarpgroupMmaOp,
        WarpgroupMmaStoreOp,
    ],
    [
        DeviceAsyncTokenType,
        InterleaveAttr,
        L2PromotionAttr,
        MBarrierGroupType,
        MBarrierTokenType,
        OutOfBoundsFillAttr,
        RcpRoundingAttr,
        SwizzleAttr,
        TensorMapType,
        WarpgroupAccumulatorType,
        WarpgroupDescriptorType,
    ],
)
