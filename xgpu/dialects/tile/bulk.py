"""The transfers that Hopper's tensor memory accelerator (TMA) makes.

Each moves a matrix whose columns run along the last dimension of a buffer in global memory, and
whose rows run along the dimension `row_dim`.
"""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, MemRefType, VectorType, i1, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.tile.rings import verify_stages


@irdl_op_definition
class LoadOp(IRDLOperation):
    """Fills a stage of a workgroup buffer with a matrix. Outside the source it gives zeros.

        tile.load %a[%i, %k] rows 0 into %buffer[%stage] : memref<?x?xf16>, memref<4x128x64xf16, 3>

    With `multicast %same`, the condition says that the other workgroup of the cluster loads the
    same matrix, so that each can fetch half of it for both.
    """

    name = "tile.load"

    source = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    target = operand_def(MemRefType)
    stage = operand_def(IndexType)
    multicast = opt_operand_def(i1)
    row_dim = prop_def(IntegerAttr[I64])

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    assembly_format = (
        "$source `[` $indices `]` `rows` $row_dim `into` $target `[` $stage `]`"
        " (`multicast` $multicast^)? attr-dict `:` type($source) `,` type($target)"
    )

    def __init__(
        self,
        source: SSAValue,
        indices: Sequence[SSAValue],
        row_dim: int,
        target: SSAValue,
        stage: SSAValue,
        multicast: SSAValue | None = None,
    ):
        super().__init__(
            operands=[source, indices, target, stage, multicast],
            properties={"row_dim": IntegerAttr(row_dim, i64)},
        )

    def verify_(self) -> None:
        stages = verify_stages(self.target)
        _verify_matrix(self.source, self.indices, self.row_dim.value.data, stages)


@irdl_op_definition
class StoreOp(IRDLOperation):
    """Writes a matrix, as far as the target reaches.

        tile.store %c, %out[%i, %j] rows 0 through %staging
            : vector<128x256xf16>, memref<?x?xf16>, memref<8x2x16x64xf16, 3>

    Each subgroup passes its rows through slots of its own in `staging`, whose shape is
    subgroups x slots x rows x columns. What that holds afterwards has no meaning. The kernel may
    not touch what it has stored again.
    """

    name = "tile.store"

    value = operand_def(VectorType)
    target = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    staging = operand_def(MemRefType)
    row_dim = prop_def(IntegerAttr[I64])

    traits = traits_def(MemoryWriteEffect())

    assembly_format = (
        "$value `,` $target `[` $indices `]` `rows` $row_dim `through` $staging attr-dict"
        " `:` type($value) `,` type($target) `,` type($staging)"
    )

    def __init__(
        self,
        value: SSAValue,
        target: SSAValue,
        indices: Sequence[SSAValue],
        row_dim: int,
        staging: SSAValue,
    ):
        super().__init__(
            operands=[value, target, indices, staging],
            properties={"row_dim": IntegerAttr(row_dim, i64)},
        )

    def verify_(self) -> None:
        type, staging = cast(VectorType, self.value.type), verify_stages(self.staging, rank=4)
        if type.get_num_dims() != 2 or type.element_type != staging.element_type:
            raise VerifyException(f"expected a matrix of {staging.element_type}")
        _verify_matrix(self.target, self.indices, self.row_dim.value.data, staging)


def _verify_matrix(
    buffer: SSAValue, indices: Sequence[SSAValue], row_dim: int, stages: MemRefType
) -> None:
    type = cast(MemRefType, buffer.type)
    if len(indices) != type.get_num_dims():
        raise VerifyException(f"expected {type.get_num_dims()} indices into {type}")
    if not 0 <= row_dim < len(indices) - 1:
        raise VerifyException(f"expected rows along a dimension of {type} before its last")
    if type.element_type != stages.element_type:
        raise VerifyException("expected one element type for both memrefs")
