"""Additions to xDSL's `tensor` dialect, mostly checks that it lacks."""

from math import prod
from typing import cast

from xdsl.dialects import tensor as stock
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import (
    DynamicIndexList,
    verify_dynamic_index_list,
)
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.scf.parallel import InParallelOp
from xgpu.dialects.slices import (
    Indices,
    split_box,
    static_box,
    verify_in_bounds,
    verify_reassociation,
)
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.type_checks import verify_all_same
from xgpu.xdsl_extras.shapes import are_compatible_shapes, element_type_of

__all__ = [
    "CastOp",
    "CollapseShapeOp",
    "EmptyOp",
    "ExpandShapeOp",
    "ExtractOp",
    "ExtractSliceOp",
    "FromElementsOp",
    "InsertOp",
    "InsertSliceOp",
    "PadOp",
    "ParallelInsertSliceOp",
    "ReshapeOp",
    "Tensor",
]


@op_extension
class EmptyOp(stock.EmptyOp):
    """A tensor with unspecified elements. It takes one size for each dynamic dimension."""

    assembly_format = "`` `(` $dynamic_sizes `)` attr-dict `:` type($tensor)"

    def _expected_sizes(self) -> int:
        return self.tensor.type.get_shape().count(DYNAMIC_INDEX)

    def needs_extension(self) -> bool:
        return bool(self.attributes) or len(self.dynamic_sizes) != self._expected_sizes()

    def verify_(self) -> None:
        if len(self.dynamic_sizes) != self._expected_sizes():
            raise VerifyException(
                f"incorrect number of dynamic sizes, has {len(self.dynamic_sizes)}, "
                f"expected {self._expected_sizes()}"
            )


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    """Writes the tile of one iteration of `scf.forall` into a tensor that all of them share."""

    name = "tensor.parallel_insert_slice"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(HasParent(InParallelOp))

    assembly_format = stock.InsertSliceOp.get_irdl_definition().assembly_format
    custom_directives = (DynamicIndexList,)

    def __init__(
        self, source: SSAValue, dest: SSAValue, offsets: Indices, sizes: Indices, strides: Indices
    ):
        dynamic, properties = split_box(offsets, sizes, strides)
        super().__init__(operands=[source, dest, *dynamic], properties=properties)

    def verify_(self) -> None:
        _verify_slice(self, self.dest, self.source)
        body = (terminator := self.parent_op()) and terminator.parent
        if body and self.dest.owner is not body:
            raise VerifyException("may only insert into an output block argument")


_SliceOp = stock.ExtractSliceOp | stock.InsertSliceOp | ParallelInsertSliceOp


def _verify_slice(op: _SliceOp, whole: SSAValue, part: SSAValue) -> None:
    verify_in_bounds(cast(TensorType, whole.type), *static_box(op, len(_shape(whole))))
    sizes = op.static_sizes.get_values()
    unmatched = iter(sizes)
    if (
        element_type_of(part.type) != element_type_of(whole.type)
        or [n for n in sizes if n != 1] != [n for n in _shape(part) if n != 1]
        or not all(size in unmatched for size in _shape(part))
    ):
        expected = TensorType(element_type_of(whole.type), sizes)
        raise VerifyException(f"expected type to be '{expected}' or a rank-reduced version")


def _shape(tensor: SSAValue) -> tuple[int, ...]:
    return cast(TensorType, tensor.type).get_shape()


@op_extension
class ExtractSliceOp(stock.ExtractSliceOp):
    """A box of `source`. The result type may leave out dimensions of size 1."""

    def verify_(self) -> None:
        _verify_slice(self, self.source, self.result)


@op_extension
class InsertSliceOp(stock.InsertSliceOp):
    """`dest` with a box replaced by `source`, whose type may leave out dimensions of size 1."""

    def verify_(self) -> None:
        _verify_slice(self, self.dest, self.source)


@op_extension
class ExtractOp(stock.ExtractOp):
    """One element."""

    def verify_(self) -> None:
        if len(self.indices) != len(_shape(self.tensor)):
            raise VerifyException("incorrect number of indices for extract_element")


@op_extension
class InsertOp(stock.InsertOp):
    """`dest` with one element replaced."""

    def verify_(self) -> None:
        if len(self.indices) != len(_shape(self.dest)):
            raise VerifyException("incorrect number of indices")


@op_extension
class FromElementsOp(stock.FromElementsOp):
    """A tensor of these elements, in row-major order."""

    def verify_(self) -> None:
        if len(self.elements) != prod(_shape(self.result)):
            raise VerifyException("expected one operand for each element of the result")


@op_extension
class CastOp(stock.CastOp):
    """The same tensor, with more or less known about its shape."""

    def verify_(self) -> None:
        _verify_same_elements(self.source, self.dest)
        stock.CastOp.verify_(self)


def _verify_same_elements(source: SSAValue, result: SSAValue) -> None:
    types = {"source": element_type_of(source.type), "result": element_type_of(result.type)}
    verify_all_same("element type", types)


@op_extension
class CollapseShapeOp(stock.CollapseShapeOp):
    """Merges each group of adjacent dimensions into one."""

    def verify_(self) -> None:
        _verify_same_elements(self.src, self.result)
        verify_reassociation(self.result.type, cast(TensorType, self.src.type), self.reassociation)


@op_extension
class ExpandShapeOp(stock.ExpandShapeOp):
    """Splits each dimension into a group of adjacent ones."""

    def needs_extension(self) -> bool:
        # xDSL refuses to expand a tensor of rank 0.
        return not _shape(self.src) and bool(_shape(self.result))

    def verify_(self) -> None:
        _verify_same_elements(self.src, self.result)
        sizes = self.static_output_shape.get_values()
        where = " in the output shape"
        verify_dynamic_index_list(sizes, self.dynamic_output_shape, DYNAMIC_INDEX, where)
        if not are_compatible_shapes(sizes, _shape(self.result)):
            raise VerifyException("expected the output shape to be that of the result")
        verify_reassociation(cast(TensorType, self.src.type), self.result.type, self.reassociation)


@op_extension
class ReshapeOp(stock.ReshapeOp):
    """The same elements, in the shape that a tensor of sizes gives."""

    def needs_extension(self) -> bool:
        # xDSL counts the elements even of a shape that is not known.
        shapes = [value.type for value in (self.source, self.result)]
        return any(isa(type, TensorType) and not type.has_static_shape() for type in shapes)

    def verify_(self) -> None:
        _verify_same_elements(self.source, self.result)
        source, result = _shape(self.source), _shape(self.result)
        if DYNAMIC_INDEX not in (*source, *result) and prod(source) != prod(result):
            raise VerifyException(
                "source and destination tensor should have the same number of elements"
            )
        if _shape(self.shape) != (len(result),):
            raise VerifyException("length of shape operand differs from the result's tensor rank")


@op_extension
class PadOp(stock.PadOp):
    """`source` within a border. The result type may state a size that the operands leave open."""

    def needs_extension(self) -> bool:
        # xDSL refuses every such size. Its tests insist on that where the source's is known.
        sizes = zip(_shape(self.source), _shape(self.result), strict=False)
        return any(source == DYNAMIC_INDEX != result for source, result in sizes)

    def verify_(self) -> None:
        _verify_same_elements(self.source, self.result)
        shape, low, high = _shape(self.source), self.static_low, self.static_high
        if not len(shape) == len(low) == len(high) == len(_shape(self.result)):
            raise VerifyException("expected one low pad, high pad and size for each dimension")
        verify_dynamic_index_list(low.get_values(), self.low, DYNAMIC_INDEX, " in the low pads")
        verify_dynamic_index_list(high.get_values(), self.high, DYNAMIC_INDEX, " in the high pads")
        parts = zip(shape, low.get_values(), high.get_values(), strict=True)
        sizes = [DYNAMIC_INDEX if DYNAMIC_INDEX in each else sum(each) for each in parts]
        for size, stated in zip(sizes, _shape(self.result), strict=True):
            if size not in (DYNAMIC_INDEX, stated):
                raise VerifyException(
                    f"specified type '{self.result.type}' does not match the inferred type "
                    f"'{TensorType(element_type_of(self.source.type), sizes)}'"
                )
        self._verify_body(len(shape))

    def _verify_body(self, rank: int) -> None:
        body = self.region.block
        if list(body.arg_types) != [IndexType()] * rank:
            raise VerifyException(f"expected the block to have {rank} arguments of type index")
        yielded = () if body.last_op is None else body.last_op.operand_types
        if list(yielded) != [element_type_of(self.result.type)]:
            raise VerifyException("expected yield type to match shape element type")


Tensor = Dialect(
    "tensor",
    [
        CastOp,
        CollapseShapeOp,
        EmptyOp,
        ExpandShapeOp,
        ExtractOp,
        ExtractSliceOp,
        FromElementsOp,
        InsertOp,
        InsertSliceOp,
        PadOp,
        ParallelInsertSliceOp,
        ReshapeOp,
    ],
    [],
)
