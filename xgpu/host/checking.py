"""Refuses, at compile time, the host code that the interpreter cannot run."""

from typing import Any, cast

from xdsl.dialects import arith, func, gpu, memref
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IndexType,
    MemRefType,
    NoneAttr,
    TensorType,
    UnrankedMemRefType,
)
from xdsl.ir import Attribute, Operation

from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.hardware.chips import Chip
from xgpu.host import tensor_maps
from xgpu.host.arithmetic import SCALAR_OPS
from xgpu.host.constants import MAX_CONSTANT_BYTES, definition_of, size_of
from xgpu.host.interpreter import HANDLERS
from xgpu.host.parameters import is_tensor_map
from xgpu.host.program import CREATE_TENSOR_MAP, host_ops
from xgpu.host.scalars import is_scalar
from xgpu.xdsl_extras.diagnostics import LocatedError, op_name
from xgpu.xdsl_extras.resources import MissingData, dense_elements
from xgpu.xdsl_extras.strides import strides_and_offset
from xgpu.xdsl_extras.symbols import lookup_nearest

ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc")


def check_host_code(function: func.FuncOp, chip: Chip, index_bitwidth: int) -> None:
    """For a function whose launches are outlined. Raises `LocatedError`."""
    for type in (*function.function_type.inputs, *function.function_type.outputs):
        if cause := _type_obstacle(type) or _interface_obstacle(type):
            raise LocatedError.at(function, f"a caller cannot pass or get '{type}': {cause}")
    for op in host_ops(function):
        cause = _op_obstacle(op) or next(filter(None, map(_type_obstacle, op.result_types)), None)
        if isinstance(op, gpu.LaunchFuncOp):
            cause = cause or _launch_obstacle(op, chip, index_bitwidth)
        elif op.name == CREATE_TENSOR_MAP:
            cause = cause or _tensor_map_obstacle(op, chip)
        if cause:
            raise LocatedError.at(op, f"the host cannot run '{op_name(op)}': {cause}")


def _type_obstacle(type: Attribute) -> str | None:
    if isinstance(type, gpu.AsyncTokenType) or is_tensor_map(type):
        return None
    if not isinstance(type, MemRefType | UnrankedMemRefType | TensorType):
        return None if is_scalar(type) else f"it holds only scalars and buffers, not '{type}'"
    if not is_scalar(type.element_type):
        return f"a buffer holds integers of up to 64 bits or floats, not '{type.element_type}'"
    if isinstance(type, TensorType):
        return None if isinstance(type.encoding, NoneAttr) else "the tensor has an encoding"
    if is_workgroup_memory(type) or is_private_memory(type):
        return "workgroup and private memory exist only inside a kernel"
    is_strided = not isinstance(type, MemRefType) or strides_and_offset(type)
    return None if is_strided else "the layout is not strided"


def _interface_obstacle(type: Attribute) -> str | None:
    if isinstance(type, UnrankedMemRefType | gpu.AsyncTokenType) or is_tensor_map(type):
        return "it is not a scalar, a ranked memref or a ranked tensor"
    strides, offset = (isinstance(type, MemRefType) and strides_and_offset(type)) or ((), 0)
    is_negative = any((number or 0) < 0 for number in (*strides, offset))
    return "it has a negative stride or offset" if is_negative else None


def _op_obstacle(op: Operation) -> str | None:
    if op.name not in HANDLERS:
        return "move it into a launch"
    if op.name in (*SCALAR_OPS, "ub.poison") and not is_scalar(op.result_types[0]):
        return "it computes only with scalars"
    if isinstance(op, arith.SelectOp) and not is_scalar(op.cond.type):
        return "it computes only with scalars"
    if isinstance(op, arith.TruncFOp) and op.get_attr_or_prop("roundingmode") is not None:
        return "it has only the default rounding mode"
    if isinstance(op, func.CallOp):
        callee = lookup_nearest(op, op.callee)
        has_body = isinstance(callee, func.FuncOp) and callee.body.blocks
        return None if has_body else f"{op.callee} has no body"
    if isinstance(op, memref.ExtractAlignedPointerAsIndexOp):
        is_compared = all(_is_equality(use.operation) for use in op.aligned_pointer.uses)
        return None if is_compared else "a plan serves any address, so it can only be compared"
    if op.name in ALLOCATIONS and has_dynamic_layout(op.result_types[0]):
        return "the layout must have a static offset and static strides"
    return _constant_obstacle(op)


def _is_equality(op: Operation) -> bool:
    """Whether it asks if two buffers are the same, as MLIR's deallocation does."""
    return (
        isinstance(op, arith.CmpiOp)
        and arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data] in ("eq", "ne")
        and all(isinstance(x.owner, memref.ExtractAlignedPointerAsIndexOp) for x in op.operands)
    )


def _constant_obstacle(op: Operation) -> str | None:
    if isinstance(op, memref.GetGlobalOp):
        variable = lookup_nearest(op, op.name_)
        if not isinstance(variable, memref.GlobalOp) or variable.constant is None:
            return f"{op.name_} is not a constant; pass it as an argument"
        if not isinstance(op.memref.type.layout, NoneAttr):
            return f"{op.name_} has a layout"
    elif not (isinstance(op, arith.ConstantOp) and isinstance(op.result.type, TensorType)):
        return None
    definition, value = definition_of(op)
    if not isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr):
        return "its value is not a dense<...> or a dense_resource<...>"
    if is_scalar(cast(TensorType, value.type).element_type):
        if size_of(value) > MAX_CONSTANT_BYTES:
            return f"the constant is past the limit of {MAX_CONSTANT_BYTES >> 30} GiB"
        try:
            dense_elements(value)
        except MissingData as reason:
            raise LocatedError.at(definition, str(reason)) from None
    return None


def _tensor_map_obstacle(op: Any, chip: Chip) -> str | None:
    if not chip.has_tma:
        return f"{chip.name} has no tensor maps"
    if op.tensor.type.element_type != op.tensor_map.type.tensor.element_type:
        return "the tensor and the box have different element types"
    return tensor_maps.type_obstacle(op.tensor_map.type)


def _launch_obstacle(op: gpu.LaunchFuncOp, chip: Chip, index_bitwidth: int) -> str | None:
    if op.clusterSizeX is not None and not chip.has_tma:
        return f"{chip.name} has no clusters"
    if op.asyncObject is not None:
        return "the caller chooses the stream"
    for type in op.kernelOperands.types:
        if not (isinstance(type, MemRefType) or is_scalar(type) or is_tensor_map(type)):
            return f"a kernel takes scalars, ranked memrefs and tensor maps, not '{type}'"
        holds_indices = isinstance(type, MemRefType) and type.element_type == IndexType()
        if holds_indices and index_bitwidth != 64:
            return f"'{type}' needs indices of 64 bits"
    return None


def has_dynamic_layout(type: Attribute) -> bool:
    """Whether a pointer and the sizes are too little to find a memref's elements."""
    if not isinstance(type, MemRefType) or isinstance(type.layout, NoneAttr):
        return False
    strides, offset = strides_and_offset(type) or ((), None)
    return None in (*strides, offset)
