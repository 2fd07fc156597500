"""The checks that xDSL lacks on the ops that pick out and repeat elements."""

from xdsl.dialects import vector
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.shapes import Dim, dims_of, vector_of

_POISON = -1


@op_extension
class BroadcastOp(vector.BroadcastOp):
    """Repeats a scalar or a vector along new leading dimensions and those of size 1."""

    def verify_(self) -> None:
        element = self.vector.type.element_type
        if self.source.type not in (element, vector_of(element, dims_of(self.source.type))):
            raise VerifyException(
                "failed to verify that source operand and result have same element type"
            )
        source, result = dims_of(self.source.type), dims_of(self.vector.type)
        if len(source) > len(result):
            raise VerifyException("source rank higher than destination rank")
        for given, wanted in zip(reversed(source), reversed(result), strict=False):
            if given not in (wanted, Dim(1)):
                raise VerifyException(f"dimension mismatch ({given} vs. {wanted})")


def _wraps_scalar(op: "ExtractOp | InsertOp") -> bool:
    """MLIR lets an extracted scalar be a vector of one element."""
    return (
        isinstance(op, ExtractOp)
        and dims_of(op.result.type) == (Dim(1),)
        and len(op.static_position) == len(dims_of(op.vector.type))
    )


def _verify_position(op: "ExtractOp | InsertOp", part: Attribute, whole: Attribute) -> None:
    position, dims = op.static_position.get_values(), dims_of(whole)
    if position.count(DYNAMIC_INDEX) != len(op.dynamic_position):
        raise VerifyException("mismatch between dynamic and static positions")
    if len(position) > len(dims):
        raise VerifyException("expected position attribute of rank no greater than vector rank")
    if dims_of(part) != dims[len(position) :] and not _wraps_scalar(op):
        raise VerifyException(f"'{part}' is not the type of that position in '{whole}'")
    for number, (index, dim) in enumerate(zip(position, dims, strict=False), start=1):
        if index != DYNAMIC_INDEX and not _POISON <= index < dim.size:
            raise VerifyException(
                f"expected position attribute #{number} to be a non-negative integer smaller than "
                "the corresponding vector dimension or poison (-1)"
            )


@op_extension
class ExtractOp(vector.ExtractOp):
    """The scalar or the vector at a position in the leading dimensions."""

    def needs_extension(self) -> bool:
        return _wraps_scalar(self)

    def verify_(self) -> None:
        _verify_position(self, self.result.type, self.vector.type)


@op_extension
class InsertOp(vector.InsertOp):
    """`dest` with `source` at a position in the leading dimensions."""

    def verify_(self) -> None:
        _verify_position(self, self.source.type, self.dest.type)
