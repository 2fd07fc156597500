"""The kernel parameter that stands for an argument, a result or a dispatch's binding."""

from math import gcd

from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerType,
    MemRefType,
    NoneAttr,
    TensorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation

from xgpu.analysis.fusion.model import Parameter, Source
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.iree.flow import DispatchTensorType
from xgpu.dialects.iree.hal import InterfaceBindingSubspanOp
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.strides import strides_and_offset


def for_argument(function: FuncOp, argument: BlockArgument) -> Parameter:
    type = argument.type
    if not isinstance(type, IntegerType | AnyFloat | IndexType):
        type = _buffer_type(function, type)
    return Parameter(type, Source.ARGUMENT, argument.index, argument)


def for_result(op: Operation, position: int) -> Parameter:
    if not isinstance(type := op.operand_types[position], MemRefType | TensorType):
        raise LocatedError.at(op, f"a kernel's results are ranked tensors or memrefs, not '{type}'")
    return Parameter(_buffer_type(op, type), Source.RESULT, position)


def for_subspan(op: InterfaceBindingSubspanOp) -> Parameter:
    """Its pointer is the binding's with the offset added."""
    type = op.result.type
    type = _buffer_type(op, type.tensor_type if isinstance(type, DispatchTensorType) else type)
    offset = None if op.byte_offset is None else integer_constant(op.byte_offset)
    promised = 0 if op.alignment is None else op.alignment.value.data
    alignment = gcd(WIDEST_ACCESS, promised, offset or 0)
    return Parameter(type, Source.BINDING, op.binding.value.data, op.result, alignment)


def _buffer_type(op: Operation, type: Attribute) -> MemRefType:
    def refused(cause: str) -> LocatedError:
        return LocatedError.at(op, f"a kernel cannot take '{type}': {cause}")

    if not isinstance(type, MemRefType | TensorType):
        raise refused("it is not a scalar, a ranked memref or a ranked tensor")
    if not isinstance(type.element_type, IntegerType | AnyFloat):
        raise refused("its elements are not integers or floats")
    if isinstance(type, TensorType):
        if not isinstance(type.encoding, NoneAttr):
            raise refused("it has an encoding")
        return MemRefType(type.element_type, type.shape)
    if is_workgroup_memory(type):
        raise refused("it is in workgroup memory")
    if not isinstance(type.layout, NoneAttr):
        strides, offset = strides_and_offset(type) or ((), None)
        if offset is None or offset < 0 or not all(stride and stride > 0 for stride in strides):
            raise refused("a layout needs a static offset and static, positive strides")
    return type
