"""Additions to xDSL's `bufferization` dialect: buffers with a layout or a memory space."""

from typing import Self, cast

from xdsl.dialects import bufferization as stock
from xdsl.dialects.builtin import (
    MemRefType,
    ShapedType,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
    i1,
)
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import parse_optional_typed_values, print_typed_values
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


@irdl_op_definition
class DeallocOp(IRDLOperation):
    """Frees each memref whose condition holds, unless a retained one shares its buffer."""

    name = "bufferization.dealloc"

    memrefs = var_operand_def(_Buffer)
    conditions = var_operand_def(i1)
    retained = var_operand_def(_Buffer)
    updated_conditions = var_result_def(i1)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def verify_(self) -> None:
        if len(self.memrefs) != len(self.conditions):
            raise VerifyException(
                "must have the same number of conditions as memrefs to deallocate"
            )
        if len(self.retained) != len(self.results):
            raise VerifyException(
                "must have the same number of updated conditions (results) as retained operands"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        memrefs, conditions = parse_optional_typed_values(parser), ()
        if memrefs:
            parser.parse_keyword("if")
            conditions = [parser.resolve_operand(each, i1) for each in parser.parse_op_args_list()]
        retained = (
            parse_optional_typed_values(parser) if parser.parse_optional_keyword("retain") else ()
        )
        return cls.build(
            operands=[memrefs, conditions, retained],
            result_types=[[i1] * len(retained)],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_typed_values(printer, " ", self.memrefs)
        if self.memrefs:
            printer.print_string(" if ")
            printer.print_operands(self.conditions)
        print_typed_values(printer, " retain ", self.retained)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class DeallocTensorOp(IRDLOperation):
    """Frees the buffer that a tensor will have."""

    name = "bufferization.dealloc_tensor"

    tensor = operand_def(_Tensor)

    assembly_format = "$tensor attr-dict `:` type($tensor)"


Bufferization = Dialect(
    "bufferization",
    [AllocTensorOp, DeallocOp, DeallocTensorOp, MaterializeInDestinationOp, ToBufferOp, ToTensorOp],
    [],
)
