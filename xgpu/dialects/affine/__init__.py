"""Additions to xDSL's `affine` dialect: MLIR's syntax, and its rules for dimensions and symbols.

Deviations from MLIR:
- A pure op on values that never change gives a symbol whatever their types, so an `index_cast`
  of a constant is one. MLIR looks only through `index` values.
- `memref.dim` is a symbol only if its axis is. A pure op with regions is one only if the values
  that they use are.
- `memref.dim` of a `memref.alloca`, or of a cast of an argument, can be a symbol.
- `affine.parallel` can also reduce with `maxnumf`, `minnumf` and `xori`.
"""

from xdsl.dialects import affine
from xdsl.ir import Dialect

from xgpu.dialects.affine.arithmetic import (
    ApplyOp,
    DelinearizeIndexOp,
    LinearizeIndexOp,
    MaxOp,
    MinOp,
)
from xgpu.dialects.affine.composition import composed_apply
from xgpu.dialects.affine.control_flow import ForOp, IfOp, YieldOp
from xgpu.dialects.affine.memory import LoadOp, StoreOp, VectorLoadOp, VectorStoreOp
from xgpu.dialects.affine.parallel import (
    ParallelBounds,
    ParallelOp,
    parallel_bounds,
    parallel_reductions,
)
from xgpu.dialects.affine.transfers import DmaStartOp, DmaWaitOp, PrefetchOp
from xgpu.xdsl_extras.verification.affine_rules import obey_affine_rules

__all__ = [
    "Affine",
    "ApplyOp",
    "DelinearizeIndexOp",
    "DmaStartOp",
    "DmaWaitOp",
    "ForOp",
    "IfOp",
    "LinearizeIndexOp",
    "LoadOp",
    "MaxOp",
    "MinOp",
    "ParallelBounds",
    "ParallelOp",
    "PrefetchOp",
    "StoreOp",
    "VectorLoadOp",
    "VectorStoreOp",
    "YieldOp",
    "composed_apply",
    "parallel_bounds",
    "parallel_reductions",
]

Affine = Dialect(
    "affine",
    [
        ApplyOp,
        DelinearizeIndexOp,
        DmaStartOp,
        DmaWaitOp,
        ForOp,
        IfOp,
        LinearizeIndexOp,
        LoadOp,
        MaxOp,
        MinOp,
        ParallelOp,
        PrefetchOp,
        StoreOp,
        VectorLoadOp,
        VectorStoreOp,
        YieldOp,
    ],
)

obey_affine_rules([*affine.Affine.operations, *Affine.operations])
