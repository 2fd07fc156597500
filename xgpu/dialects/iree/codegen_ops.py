"""The ops of `iree_codegen` that a dispatch gains when IREE configures it."""

from typing import cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseArrayBase,
    FlatSymbolRefAttrConstr,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    i64,
)
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.traits import IsolatedFromAbove, IsTerminator, MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException


def _verify_compatible(buffer: SSAValue, tensor: SSAValue) -> None:
    x, y = cast(MemRefType, buffer.type), cast(TensorType, tensor.type)
    sizes = zip(x.get_shape(), y.get_shape(), strict=False)
    if (x.element_type, x.get_num_dims()) != (y.element_type, y.get_num_dims()) or any(
        m != n and DYNAMIC_INDEX not in (m, n) for m, n in sizes
    ):
        raise VerifyException(
            "buffer and tensor shapes must be compatible and element types must match"
        )


@irdl_op_definition
class LoadFromBufferOp(IRDLOperation):
    """What a buffer holds, as a tensor."""

    name = "iree_codegen.load_from_buffer"

    buffer = operand_def(MemRefType)
    tensor = result_def(TensorType)

    traits = traits_def(MemoryReadEffect())

    assembly_format = "$buffer attr-dict `:` type($buffer) `->` type($tensor)"

    def verify_(self) -> None:
        _verify_compatible(self.buffer, self.tensor)


@irdl_op_definition
class StoreToBufferOp(IRDLOperation):
    """Writes a tensor to a buffer of its shape."""

    name = "iree_codegen.store_to_buffer"

    tensor = operand_def(TensorType)
    buffer = operand_def(MemRefType)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = "$tensor `,` $buffer attr-dict `:` type($tensor) `into` type($buffer)"

    def verify_(self) -> None:
        _verify_compatible(self.buffer, self.tensor)


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Ends the region of a `dispatch_config`."""

    name = "iree_codegen.yield"

    traits = traits_def(IsTerminator())


@irdl_op_definition
class DispatchConfigOp(IRDLOperation):
    """How to launch a function. Its region returns the number of workgroups."""

    name = "iree_codegen.dispatch_config"

    function_ref = prop_def(FlatSymbolRefAttrConstr)
    workgroup_size = opt_prop_def(DenseArrayBase.constr(i64))
    subgroup_size = opt_prop_def(IntegerAttr[I64])
    workgroup_local_memory = opt_prop_def(IntegerAttr[IndexType])
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove())

    assembly_format = (
        "$function_ref (`workgroup_size` `=` $workgroup_size^)? "
        "(`subgroup_size` `=` $subgroup_size^)? "
        "(`workgroup_local_memory` `=` $workgroup_local_memory^)? $body attr-dict"
    )

    def verify_(self) -> None:
        last = self.body.block.last_op
        if not isinstance(last, YieldOp) or tuple(last.operand_types) != (IndexType(),) * 3:
            raise VerifyException("expected terminator to yield exactly 3 index values")
