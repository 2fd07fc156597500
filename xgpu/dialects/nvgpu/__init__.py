"""MLIR's `nvgpu` dialect: NVIDIA's instructions on memrefs and vectors.

Deviations from MLIR 22:
- The sparse, TMA, mbarrier and warpgroup ops are absent.
- `mma.sync` must have a three-element `mmaShape` and a result of its accumulator's type.
"""

from xdsl.ir import Dialect

from xgpu.dialects.nvgpu.matrix import LdMatrixOp, MmaSyncOp
from xgpu.dialects.nvgpu.memory import (
    IS_ALIGNED,
    DeviceAsyncCopyOp,
    DeviceAsyncCreateGroupOp,
    DeviceAsyncTokenType,
    DeviceAsyncWaitOp,
    element_bits,
)

__all__ = [
    "IS_ALIGNED",
    "NVGPU",
    "DeviceAsyncCopyOp",
    "DeviceAsyncCreateGroupOp",
    "DeviceAsyncTokenType",
    "DeviceAsyncWaitOp",
    "LdMatrixOp",
    "MmaSyncOp",
    "element_bits",
]

NVGPU = Dialect(
    "nvgpu",
    [DeviceAsyncCopyOp, DeviceAsyncCreateGroupOp, DeviceAsyncWaitOp, LdMatrixOp, MmaSyncOp],
    [DeviceAsyncTokenType],
)
