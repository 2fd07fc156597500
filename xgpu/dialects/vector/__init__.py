"""Additions to xDSL's `vector` dialect.

Deviations from MLIR 22:
- `vector.multi_reduction` checks its dimensions and its kind.
- `vector.outerproduct` prints its attributes even without an accumulator.
- A parsed transfer, load or store is xDSL's own op, whose memory effects are unknown.
"""

from xdsl.ir import Dialect

from xgpu.dialects.vector.attributes import (
    IteratorType,
    IteratorTypeAttr,
    PrintPunctuation,
    PrintPunctuationAttr,
)
from xgpu.dialects.vector.contraction import ContractionOp, OuterProductOp
from xgpu.dialects.vector.elements import BroadcastOp, ExtractOp, InsertOp
from xgpu.dialects.vector.interleaving import DeinterleaveOp, InterleaveOp
from xgpu.dialects.vector.masking import ConstantMaskOp, CreateMaskOp, MaskOp, YieldOp
from xgpu.dialects.vector.memory import (
    CompressStoreOp,
    ExpandLoadOp,
    GatherOp,
    LoadOp,
    MaskedLoadOp,
    MaskedStoreOp,
    ScatterOp,
    StoreOp,
    TypeCastOp,
)
from xgpu.dialects.vector.printing import PrintOp
from xgpu.dialects.vector.reductions import MultiDimReductionOp, ReductionOp, ScanOp
from xgpu.dialects.vector.reshaping import (
    FromElementsOp,
    ShapeCastOp,
    StepOp,
    ToElementsOp,
    TransposeOp,
)
from xgpu.dialects.vector.slices import ExtractStridedSliceOp, InsertStridedSliceOp
from xgpu.dialects.vector.transfers import TransferReadOp, TransferWriteOp

__all__ = [
    "BroadcastOp",
    "CompressStoreOp",
    "ConstantMaskOp",
    "ContractionOp",
    "CreateMaskOp",
    "DeinterleaveOp",
    "ExpandLoadOp",
    "ExtractOp",
    "ExtractStridedSliceOp",
    "FromElementsOp",
    "GatherOp",
    "InsertOp",
    "InsertStridedSliceOp",
    "InterleaveOp",
    "IteratorType",
    "IteratorTypeAttr",
    "LoadOp",
    "MaskOp",
    "MaskedLoadOp",
    "MaskedStoreOp",
    "MultiDimReductionOp",
    "OuterProductOp",
    "PrintOp",
    "PrintPunctuation",
    "PrintPunctuationAttr",
    "ReductionOp",
    "ScanOp",
    "ScatterOp",
    "ShapeCastOp",
    "StepOp",
    "StoreOp",
    "ToElementsOp",
    "TransferReadOp",
    "TransferWriteOp",
    "TransposeOp",
    "TypeCastOp",
    "Vector",
    "YieldOp",
]

Vector = Dialect(
    "vector",
    [
        BroadcastOp,
        CompressStoreOp,
        ConstantMaskOp,
        ContractionOp,
        CreateMaskOp,
        DeinterleaveOp,
        ExpandLoadOp,
        ExtractOp,
        ExtractStridedSliceOp,
        FromElementsOp,
        GatherOp,
        InsertOp,
        InsertStridedSliceOp,
        InterleaveOp,
        LoadOp,
        MaskOp,
        MaskedLoadOp,
        MaskedStoreOp,
        MultiDimReductionOp,
        OuterProductOp,
        PrintOp,
        ReductionOp,
        ScanOp,
        ScatterOp,
        ShapeCastOp,
        StepOp,
        StoreOp,
        ToElementsOp,
        TransferReadOp,
        TransferWriteOp,
        TransposeOp,
        TypeCastOp,
        YieldOp,
    ],
    [IteratorTypeAttr, PrintPunctuationAttr],
)
