"""IREE's `iree_tensor_ext` dialect: the tensors that a dispatch is given, and access to them."""

from xdsl.dialects.builtin import IndexType, TensorType
from xdsl.ir import Dialect
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from xgpu.dialects.iree.dispatch_tensors import (
    DispatchTensor,
    TensorLoad,
    TensorStore,
    WorkgroupCount,
    WorkloadOrdinal,
    verify_dynamic_dims,
)

__all__ = [
    "BitCastOp",
    "DispatchTensorLoadOp",
    "DispatchTensorStoreOp",
    "DispatchTensorType",
    "DispatchWorkgroupCountFromSliceOp",
    "DispatchWorkloadOrdinalOp",
    "IREETensorExt",
    "SplitReductionModifierOp",
]


@irdl_attr_definition
class DispatchTensorType(DispatchTensor):
    """A buffer that holds a tensor: `!iree_tensor_ext.dispatch.tensor<readonly:tensor<8xf32>>`."""

    name = "iree_tensor_ext.dispatch.tensor"


@irdl_op_definition
class DispatchTensorLoadOp(TensorLoad):
    """Reads a window of a dispatch tensor."""

    name = "iree_tensor_ext.dispatch.tensor.load"


@irdl_op_definition
class DispatchTensorStoreOp(TensorStore):
    """Writes a tensor to a window of a dispatch tensor."""

    name = "iree_tensor_ext.dispatch.tensor.store"


@irdl_op_definition
class DispatchWorkloadOrdinalOp(WorkloadOrdinal):
    """Returns its operand, and names it as one entry of the dispatch's workload."""

    name = "iree_tensor_ext.dispatch.workload.ordinal"


@irdl_op_definition
class DispatchWorkgroupCountFromSliceOp(WorkgroupCount):
    """Stands for the workgroup count until the tiling of the dispatch has decided it."""

    name = "iree_tensor_ext.dispatch.workgroup_count_from_slice"

    assembly_format = "attr-dict `` `(` $workload `)`"


@irdl_op_definition
class SplitReductionModifierOp(IRDLOperation):
    """Stands for a workgroup count times the number of parts that a reduction is split into."""

    name = "iree_tensor_ext.dispatch.workgroup_count_split_reduction_modifier"

    workgroup_x = operand_def(IndexType)
    workgroup_y = operand_def(IndexType)
    workgroup_z = operand_def(IndexType)
    workload = var_operand_def(IndexType)
    x = result_def(IndexType)
    y = result_def(IndexType)
    z = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = (
        "attr-dict `workgroups` `(` $workgroup_x `,` $workgroup_y `,` $workgroup_z `)` "
        "`workload` `(` $workload `)`"
    )


@irdl_op_definition
class BitCastOp(IRDLOperation):
    """The bytes of a tensor, seen with another shape and element type."""

    name = "iree_tensor_ext.bitcast"

    source = operand_def(TensorType)
    source_dims = var_operand_def(IndexType)
    result_dims = var_operand_def(IndexType)
    result = result_def(TensorType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    assembly_format = (
        "$source `:` type($source) (`` `{` $source_dims^ `}`)? `->` "
        "type($result) (`` `{` $result_dims^ `}`)? attr-dict-with-keyword"
    )

    def verify_(self) -> None:
        assert isinstance(self.source.type, TensorType)
        verify_dynamic_dims(self.source.type, self.source_dims)
        verify_dynamic_dims(self.result.type, self.result_dims)


IREETensorExt = Dialect(
    "iree_tensor_ext",
    [
        BitCastOp,
        DispatchTensorLoadOp,
        DispatchTensorStoreOp,
        DispatchWorkgroupCountFromSliceOp,
        DispatchWorkloadOrdinalOp,
        SplitReductionModifierOp,
    ],
    [DispatchTensorType],
)
