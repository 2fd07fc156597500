"""Additions to xDSL's `bufferization` dialect: buffers with a layout or a memory space."""

from typing import cast

from xdsl.dialects import bufferization as stock
from xdsl.dialects.builtin import (
    MemRefType,
    ShapedType,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import ParsePropInAttrDict, operand_def, opt_prop_def, opt_result_def, result_def
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.shapes import are_compatible_shapes

__all__ = [
    "AllocTensorOp",
    "Bufferization",
    "MaterializeInDestinationOp",
    "ToBufferOp",
    "ToTensorOp",
]

_Buffer = MemRefType | UnrankedMemRefType
_Tensor = TensorType | UnrankedTensorType


class _BufferAndTensor:
    """What the ops share that see the same elements as a buffer and as a tensor."""

    def _types(self) -> tuple[_Buffer, _Tensor]:
        op = cast(stock.ToTensorOp, self)
        return cast(_Buffer, op.memref.type), cast(_Tensor, op.tensor.type)

    def needs_extension(self) -> bool:
        buffer, tensor = self._types()
        return buffer != stock.TensorFromMemRefConstraint.tensor_to_memref(tensor)

    def verify_(self) -> None:
        buffer, tensor = self._types()
        plain = stock.TensorFromMemRefConstraint.tensor_to_memref(tensor)
        as_tensor = stock.TensorFromMemRefConstraint.memref_to_tensor
        if as_tensor(buffer) != as_tensor(plain):
            raise VerifyException("failed to verify that specified tensor and buffer types match")


@op_extension
class ToTensorOp(stock.ToTensorOp, _BufferAndTensor):
    """The contents of a buffer, as a tensor."""

    memref = operand_def(_Buffer)
    tensor = result_def(_Tensor)


@op_extension
class ToBufferOp(stock.ToBufferOp, _BufferAndTensor):
    """The buffer that holds a tensor."""

    tensor = operand_def(_Tensor)
    memref = result_def(_Buffer)


@op_extension
class AllocTensorOp(stock.AllocTensorOp):
    """A tensor that gets a buffer of its own, optionally in a `memory_space`."""

    memory_space = opt_prop_def(Attribute)

    irdl_options = (ParsePropInAttrDict(),)


@op_extension
class MaterializeInDestinationOp(stock.MaterializeInDestinationOp):
    """Puts a tensor into `dest`, whose type may know more or less of the shape."""

    source = operand_def(_Tensor)
    dest = operand_def(_Tensor | _Buffer)
    result = opt_result_def(_Tensor)

    def needs_extension(self) -> bool:
        source = cast(_Tensor, self.source.type)
        plain = stock.TensorFromMemRefConstraint.tensor_to_memref(source)
        return self.dest.type not in (source, plain)

    def verify_(self) -> None:
        source, dest = cast(_Tensor, self.source.type), cast(_Tensor | _Buffer, self.dest.type)
        if list(self.result_types) != ([dest] if isinstance(dest, _Tensor) else []):
            raise VerifyException(
                "expected a result if and only if 'dest' is a tensor, of its type"
            )
        if (self.writable is not None) != isinstance(dest, _Buffer):
            raise VerifyException(
                "'writable' must be specified if and only if the destination is of memref type"
            )
        if source.element_type != dest.element_type:
            raise VerifyException("source/destination element types are incompatible")
        if isinstance(source, ShapedType) != isinstance(dest, ShapedType) or (
            isinstance(source, ShapedType)
            and isinstance(dest, ShapedType)
            and not are_compatible_shapes(source.get_shape(), dest.get_shape())
        ):
            raise VerifyException("source/destination shapes are incompatible")


Bufferization = Dialect(
    "bufferization", [AllocTensorOp, MaterializeInDestinationOp, ToBufferOp, ToTensorOp], []
)
