"""The vector ops that move a tile between a vector and a memref or tensor."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    IndexType,
    MemRefType,
    TensorType,
    VectorType,
    i1,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import with_attr_dict
from xgpu.xdsl_extras.shapes import (
    Dim,
    dims_of,
    element_bits,
    element_type_of,
    vector_of,
)

_Shaped = MemRefType | TensorType
_BROADCAST = AffineConstantExpr(0)
_FALSE = BoolAttr.from_bool(False)
_INDEX = IndexType()


def transfer_mask_type(vector_type: Attribute, permutation_map: AffineMap) -> VectorType:
    """A mask has the dimensions that are not broadcast, in the order of the memref's."""
    moved = sorted(
        (expr.position, dim)
        for expr, dim in zip(permutation_map.results, dims_of(vector_type), strict=False)
        if isinstance(expr, AffineDimExpr)
    )
    return vector_of(i1, [dim for _, dim in moved] or [Dim(1)])


@op_extension
class TransferReadOp(vector.TransferReadOp):
    """Reads a vector at `indices`, with `padding` wherever it is out of bounds or masked."""

    def needs_extension(self) -> bool:
        return _is_beyond_stock(self)

    def verify_(self) -> None:
        shaped = cast(_Shaped, self.source.type)
        _verify_transfer(self, shaped, self.result.type)
        if self.padding.type != shaped.element_type:
            raise VerifyException("requires formal padding and source of the same elemental type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, indices = _parse_access(parser)
        parser.parse_punctuation(",")
        padding = parser.parse_unresolved_operand()
        tail = _Tail(parser, vector_first=False)
        op = cls.build(
            operands=[
                parser.resolve_operand(source, tail.shaped),
                indices,
                parser.resolve_operand(padding, tail.shaped.element_type),
                tail.mask,
            ],
            result_types=[tail.vector],
            properties=tail.properties,
        )
        return with_attr_dict(op, tail.entries)


@op_extension
class TransferWriteOp(vector.TransferWriteOp):
    """Writes the elements of a vector that are in bounds and not masked, at `indices`."""

    def needs_extension(self) -> bool:
        return _is_beyond_stock(self)

    def verify_(self) -> None:
        shaped = cast(_Shaped, self.source.type)
        if _BROADCAST in self.permutation_map.data.results:
            raise VerifyException("should not have broadcast dimensions")
        _verify_transfer(self, shaped, cast(VectorType, self.vector.type))
        if self.result_types != ((shaped,) if isinstance(shaped, TensorType) else ()):
            raise VerifyException("expected a result of the type of each tensor destination")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        source, indices = _parse_access(parser)
        tail = _Tail(parser, vector_first=True)
        op = cls.build(
            operands=[
                parser.resolve_operand(value, tail.vector),
                parser.resolve_operand(source, tail.shaped),
                indices,
                tail.mask,
            ],
            result_types=[tail.shaped if isinstance(tail.shaped, TensorType) else None],
            properties=tail.properties,
        )
        return with_attr_dict(op, tail.entries)


def _is_beyond_stock(op: TransferReadOp | TransferWriteOp) -> bool:
    # xDSL's verifier cannot compare the width of an index with that of another type.
    value = op.result if isinstance(op, TransferReadOp) else op.vector
    element_types = element_type_of(op.source.type), element_type_of(value.type)
    if element_types.count(_INDEX) == 1:
        return True
    # xDSL expects a mask of rank 0 where no dimension is moved, and MLIR one of rank 1.
    results = op.permutation_map.data.results
    return not any(isinstance(expr, AffineDimExpr) for expr in results) and op.mask is not None


def _parse_access(parser: Parser) -> tuple[UnresolvedOperand, Sequence[SSAValue]]:
    source = parser.parse_unresolved_operand()
    indices = parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parser.parse_operand(_INDEX)
    )
    return source, indices


class _Tail:
    """The syntax that ends both transfers: `, %mask {attributes} : type, type`."""

    def __init__(self, parser: Parser, *, vector_first: bool):
        has_mask = parser.parse_optional_punctuation(",")
        mask_start = parser.pos
        mask = parser.parse_unresolved_operand() if has_mask else None
        self.entries = dict(parser.parse_optional_attr_dict())
        start = parser.pos
        self.shaped, self.vector = _parse_types(parser, vector_first)
        permutation = self.entries.pop("permutation_map", None) or self._default_map(parser, start)
        if not isinstance(permutation, AffineMapAttr):
            parser.raise_error("expected permutation_map to be an affine map", start)
        rank = len(permutation.data.results)
        in_bounds = self.entries.pop("in_bounds", ArrayAttr([_FALSE] * rank))
        self.properties = {"in_bounds": in_bounds, "permutation_map": permutation}
        self.mask = None
        if mask is not None:
            if isinstance(self.shaped.element_type, VectorType):
                parser.raise_error("does not support masks with vector element type", mask_start)
            if self.vector.get_num_dims() != rank:
                parser.raise_error(
                    "expected the same rank for the vector and the results of the permutation map",
                    start,
                )
            self.mask = parser.resolve_operand(
                mask, transfer_mask_type(self.vector, permutation.data)
            )

    def _default_map(self, parser: Parser, position: int) -> AffineMapAttr:
        rank = self.vector.get_num_dims() - len(dims_of(self.shaped.element_type))
        if not 0 <= rank <= self.shaped.get_num_dims():
            parser.raise_error(
                "expected a custom permutation_map when rank(source) != rank(destination)", position
            )
        return AffineMapAttr(AffineMap.minor_identity(self.shaped.get_num_dims(), rank))


def _parse_types(parser: Parser, vector_first: bool) -> tuple[_Shaped, VectorType]:
    start = parser.pos
    parser.parse_punctuation(":")
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    if len(types) != 2:
        parser.raise_error("requires two types", start)
    shaped, vector_type = reversed(types) if vector_first else types
    if not isinstance(shaped, _Shaped):
        parser.raise_error("requires memref or ranked tensor type", start)
    if not isinstance(vector_type, VectorType):
        parser.raise_error("requires vector type", start)
    return shaped, vector_type


def _verify_transfer(
    op: TransferReadOp | TransferWriteOp, shaped: _Shaped, vector_type: VectorType
) -> None:
    permutation, rank = op.permutation_map.data, shaped.get_num_dims()
    if len(op.indices) != rank:
        raise VerifyException(f"requires {rank} indices")
    _verify_bit_widths(shaped.element_type, vector_type)
    if len(permutation.results) != len(vector_type.shape) - len(dims_of(shaped.element_type)):
        raise VerifyException(
            "requires a permutation_map with result dims of the same rank as the vector type"
        )
    if permutation.num_symbols:
        raise VerifyException("requires permutation_map without symbols")
    if permutation.num_dims != rank:
        raise VerifyException(
            "requires a permutation_map with input dims of the same rank as the source type"
        )
    _verify_permutation(permutation)
    if op.mask is not None:
        inferred, given = transfer_mask_type(vector_type, permutation), op.mask.type
        if inferred != given:
            raise VerifyException(
                f"inferred mask type ('{inferred}') and mask operand type ('{given}') don't match"
            )
    if len(op.in_bounds) != len(permutation.results):
        raise VerifyException(
            "expects the in_bounds attr of same rank as permutation_map results: "
            f"{op.permutation_map} vs inBounds of size: {len(op.in_bounds)}"
        )


def _minor_bits(type: Attribute) -> int:
    """The width of a scalar, or of one row of a vector. An index counts as 64 bits."""
    if isinstance(type, VectorType):
        return _minor_bits(type.element_type) * (type.get_shape() or (1,))[-1]
    return element_bits(type)


def _verify_bit_widths(element_type: Attribute, vector_type: VectorType) -> None:
    if element_type == vector_type.element_type:
        return
    if not (bits := _minor_bits(element_type)) or _minor_bits(vector_type) % bits:
        raise VerifyException(
            "requires the bitwidth of the minor 1-D vector to be an integral multiple of "
            "the bitwidth of the source element type"
        )


def _verify_permutation(permutation: AffineMap) -> None:
    moved = [expr for expr in permutation.results if expr != _BROADCAST]
    if not all(isinstance(expr, AffineDimExpr) for expr in moved):
        raise VerifyException(
            "requires a projected permutation_map "
            "(at most one dim or the zero constant can appear in each result)"
        )
    if len(set(moved)) != len(moved):
        raise VerifyException(
            "requires a permutation_map that is a permutation (found one dim used more than once)"
        )
