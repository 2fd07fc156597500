"""`linalg.softmax`, which stands for several structured ops."""

from xdsl.dialects.builtin import I64, IntegerAttr, MemRefType, TensorType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_result_def, prop_def
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.linalg.operands import scalar_type, tensor_types
from xgpu.xdsl_extras.definition.type_checks import verify_all_same
from xgpu.xdsl_extras.shapes import are_compatible_shapes, static_shape_of


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    """`exp(x - max(x))` over its sum, along one `dimension`. The output gives only the shape."""

    name = "linalg.softmax"

    input = operand_def(MemRefType | TensorType)
    output = operand_def(MemRefType | TensorType)
    result = opt_result_def(TensorType)
    dimension = prop_def(IntegerAttr[I64])

    assembly_format = (
        "attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)` "
        "`outs` `(` $output `:` type($output) `)` (`->` type($result)^)?"
    )

    def __init__(self, input: SSAValue, output: SSAValue, dimension: int):
        super().__init__(
            operands=[input, output],
            result_types=[tensor_types([output])],
            properties={"dimension": IntegerAttr(dimension, i64)},
        )

    def verify_(self) -> None:
        shape = static_shape_of(self.input)
        if not are_compatible_shapes(shape, static_shape_of(self.output)):
            raise VerifyException("incompatible output shape")
        if not 0 <= self.dimension.value.data < len(shape):
            raise VerifyException("incorrect dimension specified")
        types = {"input": scalar_type(self.input), "output": scalar_type(self.output)}
        verify_all_same("element type", types)
        if list(self.result_types) != tensor_types([self.output]):
            raise VerifyException("expected a result of the output's type if that is a tensor")
