"""Named ops that compute each element of their output from one element of each input."""

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    IntegerType,
    MemRefType,
    TensorType,
)
from xdsl.dialects.linalg import ops as stock
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.attributes import ElementwiseKind, ElementwiseKindAttr, TypeFnAttr
from xgpu.dialects.linalg.bodies import apply, arity, convert
from xgpu.dialects.linalg.named import NamedOp, Properties, casts_unsigned
from xgpu.dialects.linalg.operands import scalar_type, shape_of
from xgpu.xdsl_extras.definition.op_extension import op_extension


class Pointwise(NamedOp, ABC):
    """Has a parallel loop per dimension of its output. An input of rank 0 is broadcast."""

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        rank = len(shape_of(self.outputs[0]))
        return [
            AffineMap.identity(rank) if shape_of(operand) else AffineMap(rank, 0, ())
            for operand in self.operands
        ]

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        return ArrayAttr([IteratorTypeAttr.parallel()] * len(shape_of(self.outputs[0])))


class _Assignment(Pointwise, ABC):
    @classmethod
    def num_inputs(cls, properties: Properties) -> int:
        return 1

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        return convert(scalars[0], scalars[1].type, casts_unsigned(properties))


@op_extension
class FillOp(_Assignment, stock.FillOp):
    """Sets every element of the output to a scalar, converted to the output's type."""

    def needs_extension(self) -> bool:
        is_stock = isinstance(scalar_type(self.outputs[0]), AnyFloat | IntegerType)
        return not is_stock or super().needs_extension()

    def verify_own_properties(self) -> None:
        if isa(self.inputs[0].type, MemRefType | TensorType):
            raise VerifyException("expected op with scalar input")


@op_extension
class CopyOp(_Assignment, stock.CopyOp):
    """Copies the input, converting its elements to the output's type."""

    cast = opt_prop_def(TypeFnAttr)


class _Function(Pointwise, ABC):
    KIND: ClassVar[ElementwiseKind]

    @classmethod
    def function(cls, properties: Properties) -> ElementwiseKind:
        return cls.KIND

    @classmethod
    def num_inputs(cls, properties: Properties) -> int:
        return arity(cls.function(properties))

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        return apply(cls.function(properties), *scalars[:-1])

    def needs_extension(self) -> bool:
        ranks = {len(shape_of(operand)) for operand in self.operands}
        return len(ranks) > 1 or super().needs_extension()


@irdl_op_definition
class ElementwiseOp(_Function):
    """Applies the function `kind`. `indexing_maps` may transpose and broadcast the inputs."""

    name = "linalg.elementwise"
    kind = prop_def(ElementwiseKindAttr)
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])

    @classmethod
    def function(cls, properties: Properties) -> ElementwiseKind:
        if not isinstance(kind := properties.get("kind"), ElementwiseKindAttr):
            raise VerifyException("expected 'kind=#linalg.elementwise_kind<...>'")
        return kind.data

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return [AffineMap.identity(len(shape_of(self.outputs[0])))] * len(self.operands)


@op_extension
class AddOp(_Function, stock.AddOp):
    """`a + b`"""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.ADD


@op_extension
class SubOp(_Function, stock.SubOp):
    """`a - b`"""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.SUB


@op_extension
class MulOp(_Function, stock.MulOp):
    """`a * b`"""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.MUL


@op_extension
class MaxOp(_Function, stock.MaxOp):
    """The larger of two signed numbers."""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.MAX_SIGNED


@op_extension
class MinOp(_Function, stock.MinOp):
    """The smaller of two signed numbers."""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.MIN_SIGNED


@op_extension
class ExpOp(_Function, stock.ExpOp):
    """The exponential."""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.EXP


@op_extension
class LogOp(_Function, stock.LogOp):
    """The natural logarithm."""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.LOG


@op_extension
class SqrtOp(_Function, stock.SqrtOp):
    """The square root."""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.SQRT


@op_extension
class SelectOp(_Function, stock.SelectOp):
    """The second input where the first is true, and the third elsewhere."""

    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.SELECT


@irdl_op_definition
class DivOp(_Function):
    """`a / b`, for floats and signed integers."""

    name = "linalg.div"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.DIV


@irdl_op_definition
class DivUnsignedOp(_Function):
    """`a / b`, for unsigned integers."""

    name = "linalg.div_unsigned"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.DIV_UNSIGNED


@irdl_op_definition
class PowFOp(_Function):
    """`a` to the power of `b`."""

    name = "linalg.powf"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.POWF


@irdl_op_definition
class AbsOp(_Function):
    """The magnitude."""

    name = "linalg.abs"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.ABS


@irdl_op_definition
class CeilOp(_Function):
    """Rounds up."""

    name = "linalg.ceil"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.CEIL


@irdl_op_definition
class FloorOp(_Function):
    """Rounds down."""

    name = "linalg.floor"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.FLOOR


@irdl_op_definition
class RoundOp(_Function):
    """Rounds to the nearest integer, and halves away from zero."""

    name = "linalg.round"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.ROUND


@irdl_op_definition
class NegFOp(_Function):
    """`-a`"""

    name = "linalg.negf"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.NEGF


@irdl_op_definition
class ReciprocalOp(_Function):
    """`1 / a`"""

    name = "linalg.reciprocal"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.RECIPROCAL


@irdl_op_definition
class RsqrtOp(_Function):
    """The reciprocal of the square root."""

    name = "linalg.rsqrt"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.RSQRT


@irdl_op_definition
class SquareOp(_Function):
    """`a * a`"""

    name = "linalg.square"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.SQUARE


@irdl_op_definition
class TanhOp(_Function):
    """The hyperbolic tangent."""

    name = "linalg.tanh"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.TANH


@irdl_op_definition
class ErfOp(_Function):
    """The error function."""

    name = "linalg.erf"
    KIND: ClassVar[ElementwiseKind] = ElementwiseKind.ERF
