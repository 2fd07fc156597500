"""Conversions between number types, of scalars, vectors and tensors."""

from types import UnionType
from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    I32,
    AnyFloat,
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Signedness,
    TensorType,
    VectorType,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import AttributeVariable, irdl_custom_directive
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import KeywordDirective, verify_enum_code
from xgpu.xdsl_extras.shapes import (
    are_compatible_shapes,
    dims_of,
    element_type_of,
    is_vector_or_tensor,
)

_TYPES = "attr-dict `:` type($input) `to` type($result)"
_FASTMATH = "(`fastmath` `` $fastmath^)?"

ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
"""The meaning of each value of the `roundingmode` of `arith.truncf`."""


class _Cast(IRDLOperation):
    """Converts each element, and keeps the shape."""

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, input: SSAValue | Operation, target_type: Attribute):
        IRDLOperation.__init__(self, operands=[input], result_types=[target_type])

    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        """Whether the op exists for these element types."""
        raise NotImplementedError

    def needs_extension(self) -> bool:
        return any(map(is_vector_or_tensor, (self.input.type, self.result.type)))

    def verify_(self) -> None:
        source, target = self.input.type, self.result.type
        if not have_same_shape(source, target):
            raise VerifyException("requires the same shape for all operands and results")
        for type in map(element_type_of, (source, target)):
            if isinstance(type, IntegerType) and type.signedness.data is not Signedness.SIGNLESS:
                raise VerifyException(f"requires signless integers, but got '{type}'")
        if not self.converts(element_type_of(source), element_type_of(target)):
            raise VerifyException(
                f"operand type '{source}' and result type '{target}' are cast incompatible"
            )


def have_same_shape(a: Attribute, b: Attribute) -> bool:
    if isinstance(a, VectorType) and isinstance(b, VectorType):
        return dims_of(a) == dims_of(b)
    if isinstance(a, TensorType | MemRefType) and isinstance(b, type(a)):
        return are_compatible_shapes(a.get_shape(), b.get_shape())
    is_scalar = [element_type_of(side) is side for side in (a, b)]
    return all(is_scalar) or type(a) is type(b)


def is_narrower(kind: type | UnionType, a: Attribute, b: Attribute) -> bool:
    """Whether both types are of the kind, and `a` has fewer bits."""
    widths = [
        side.bitwidth
        for side in (a, b)
        if isinstance(side, kind) and isinstance(side, FixedBitwidthType)
    ]
    return len(widths) == 2 and widths[0] < widths[1]


class _FloatResize(_Cast):
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    def needs_extension(self) -> bool:
        # xDSL's own float casts take vectors and tensors.
        return False


@op_extension
class ExtFOp(_FloatResize, arith.ExtFOp):
    """Converts floats to a wider type."""

    assembly_format = f"$input {_FASTMATH} {_TYPES}"

    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return is_narrower(AnyFloat, source, target)


@irdl_custom_directive
class RoundingMode(KeywordDirective):
    KEYWORDS: ClassVar = ROUNDING_MODES
    TYPE: ClassVar = i32
    OPTIONAL: ClassVar = True

    code: AttributeVariable


@op_extension
class TruncFOp(_FloatResize, arith.TruncFOp):
    """Rounds floats to a narrower type, to the nearest even one unless `roundingmode` is set."""

    roundingmode = opt_prop_def(IntegerAttr[I32])

    assembly_format = f"$input custom<RoundingMode>($roundingmode) {_FASTMATH} {_TYPES}"
    custom_directives = (RoundingMode,)

    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return is_narrower(AnyFloat, target, source)

    def verify_(self) -> None:
        verify_enum_code(self, "roundingmode", ROUNDING_MODES)
        _Cast.verify_(self)


class _IntegerExtension(_Cast):
    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return is_narrower(IntegerType, source, target)


@op_extension
class ExtSIOp(_IntegerExtension, arith.ExtSIOp):
    """Extends integers with their sign."""


@op_extension
class ExtUIOp(_IntegerExtension, arith.ExtUIOp):
    """Extends integers with zeros."""


@op_extension
class TruncIOp(_Cast, arith.TruncIOp):
    """Keeps the low bits of integers."""

    overflow_flags = opt_prop_def(
        arith.IntegerOverflowAttr,
        default_value=arith.IntegerOverflowAttr("none"),
        prop_name="overflowFlags",
    )

    assembly_format = f"$input (`overflow` `` $overflowFlags^)? {_TYPES}"

    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return is_narrower(IntegerType, target, source)


class _IntegerToFloat(_Cast):
    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return isinstance(source, IntegerType) and isinstance(target, AnyFloat)


@op_extension
class SIToFPOp(_IntegerToFloat, arith.SIToFPOp):
    """Converts signed integers to floats."""


@op_extension
class UIToFPOp(_IntegerToFloat, arith.UIToFPOp):
    """Converts unsigned integers to floats."""


class _FloatToInteger(_Cast):
    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return isinstance(source, AnyFloat) and isinstance(target, IntegerType)


@op_extension
class FPToSIOp(_FloatToInteger, arith.FPToSIOp):
    """Rounds floats towards zero, to signed integers."""


@op_extension
class FPToUIOp(_FloatToInteger, arith.FPToUIOp):
    """Rounds floats towards zero, to unsigned integers."""


class _IndexCast(_Cast):
    @staticmethod
    def converts(source: Attribute, target: Attribute) -> bool:
        return {type(source), type(target)} == {IndexType, IntegerType}

    def needs_extension(self) -> bool:
        return isinstance(self.input.type, MemRefType) or _Cast.needs_extension(self)


@op_extension
class IndexCastOp(_IndexCast, arith.IndexCastOp):
    """Converts between indices and integers, extending with the sign."""


@irdl_op_definition
class IndexCastUIOp(_IndexCast):
    """Converts between indices and integers, extending with zeros."""

    name = "arith.index_castui"

    assembly_format = f"$input {_TYPES}"
