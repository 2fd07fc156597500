"""IREE's `flow` dialect, which held the tensors of a dispatch in April 2024."""

from xdsl.ir import Dialect
from xdsl.irdl import irdl_attr_definition, irdl_op_definition

from xgpu.dialects.iree.dispatch_tensors import (
    DispatchTensor,
    TensorLoad,
    TensorStore,
    WorkgroupCount,
    WorkloadOrdinal,
)

__all__ = [
    "DispatchTensorLoadOp",
    "DispatchTensorStoreOp",
    "DispatchTensorType",
    "DispatchWorkgroupCountFromDagRootOp",
    "DispatchWorkgroupCountFromSliceOp",
    "DispatchWorkloadOrdinalOp",
    "Flow",
]


@irdl_attr_definition
class DispatchTensorType(DispatchTensor):
    """A buffer that holds a tensor: `!flow.dispatch.tensor<readonly:tensor<?x8xf32>>`."""

    name = "flow.dispatch.tensor"


@irdl_op_definition
class DispatchTensorLoadOp(TensorLoad):
    """Reads a window of a dispatch tensor."""

    name = "flow.dispatch.tensor.load"


@irdl_op_definition
class DispatchTensorStoreOp(TensorStore):
    """Writes a tensor to a window of a dispatch tensor."""

    name = "flow.dispatch.tensor.store"


@irdl_op_definition
class DispatchWorkloadOrdinalOp(WorkloadOrdinal):
    """Returns its operand, and names it as one entry of the dispatch's workload."""

    name = "flow.dispatch.workload.ordinal"


@irdl_op_definition
class DispatchWorkgroupCountFromSliceOp(WorkgroupCount):
    """Stands for the workgroup count until the tiling of the dispatch has decided it."""

    name = "flow.dispatch.workgroup_count_from_slice"

    assembly_format = "attr-dict $workload"


@irdl_op_definition
class DispatchWorkgroupCountFromDagRootOp(WorkgroupCount):
    """Stands for the workgroup count, given the extents of the root op's loops."""

    name = "flow.dispatch.workgroup_count_from_dag_root"

    assembly_format = "attr-dict $workload"


Flow = Dialect(
    "flow",
    [
        DispatchTensorLoadOp,
        DispatchTensorStoreOp,
        DispatchWorkgroupCountFromDagRootOp,
        DispatchWorkgroupCountFromSliceOp,
        DispatchWorkloadOrdinalOp,
    ],
    [DispatchTensorType],
)
