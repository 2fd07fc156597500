"""Additions to xDSL's `tensor` dialect: the ops and the checks that it lacks."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects import tensor as stock
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyFloat,
    DenseArrayBase,
    IndexType,
    IntegerType,
    TensorType,
    UnitAttr,
    UnrankedTensorType,
    i64,
)
from xdsl.dialects.utils import (
    DynamicIndexList,
    verify_dynamic_index_list,
)
from xdsl.ir import Dialect, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent, NoMemoryEffect, Pure, RecursiveMemoryEffect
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
from xgpu.xdsl_extras.shapes import are_compatible_shapes, element_type_of, static_shape_of

__all__ = [
    "BitcastOp",
    "CastOp",
    "CollapseShapeOp",
    "EmptyOp",
    "ExpandShapeOp",
    "ExtractOp",
    "ExtractSliceOp",
    "FromElementsOp",
    "GatherOp",
    "GenerateOp",
    "InsertOp",
    "InsertSliceOp",
    "PadOp",
    "ParallelInsertSliceOp",
    "RankOp",
    "ReshapeOp",
    "ScatterOp",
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
    verify_in_bounds(cast(TensorType, whole.type), *static_box(op, len(static_shape_of(whole))))
    sizes = op.static_sizes.get_values()
    unmatched = iter(sizes)
    if (
        element_type_of(part.type) != element_type_of(whole.type)
        or [n for n in sizes if n != 1] != [n for n in static_shape_of(part) if n != 1]
        or not all(size in unmatched for size in static_shape_of(part))
    ):
        expected = TensorType(element_type_of(whole.type), sizes)
        raise VerifyException(f"expected type to be '{expected}' or a rank-reduced version")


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
        if len(self.indices) != len(static_shape_of(self.tensor)):
            raise VerifyException("incorrect number of indices for extract_element")


@op_extension
class InsertOp(stock.InsertOp):
    """`dest` with one element replaced."""

    def verify_(self) -> None:
        if len(self.indices) != len(static_shape_of(self.dest)):
            raise VerifyException("incorrect number of indices")


@op_extension
class FromElementsOp(stock.FromElementsOp):
    """A tensor of these elements, in row-major order."""

    def verify_(self) -> None:
        if len(self.elements) != prod(static_shape_of(self.result)):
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
        return not static_shape_of(self.src) and bool(static_shape_of(self.result))

    def verify_(self) -> None:
        _verify_same_elements(self.src, self.result)
        sizes = self.static_output_shape.get_values()
        where = " in the output shape"
        verify_dynamic_index_list(sizes, self.dynamic_output_shape, DYNAMIC_INDEX, where)
        if not are_compatible_shapes(sizes, static_shape_of(self.result)):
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
        source, result = static_shape_of(self.source), static_shape_of(self.result)
        if DYNAMIC_INDEX not in (*source, *result) and prod(source) != prod(result):
            raise VerifyException(
                "source and destination tensor should have the same number of elements"
            )
        if static_shape_of(self.shape) != (len(result),):
            raise VerifyException("length of shape operand differs from the result's tensor rank")


@op_extension
class PadOp(stock.PadOp):
    """`source` within a border. The result type may state a size that the operands leave open."""

    def needs_extension(self) -> bool:
        # xDSL refuses every such size. Its tests insist on that where the source's is known.
        sizes = zip(static_shape_of(self.source), static_shape_of(self.result), strict=False)
        return any(source == DYNAMIC_INDEX != result for source, result in sizes)

    def verify_(self) -> None:
        _verify_same_elements(self.source, self.result)
        shape, low, high = static_shape_of(self.source), self.static_low, self.static_high
        if not len(shape) == len(low) == len(high) == len(static_shape_of(self.result)):
            raise VerifyException("expected one low pad, high pad and size for each dimension")
        verify_dynamic_index_list(low.get_values(), self.low, DYNAMIC_INDEX, " in the low pads")
        verify_dynamic_index_list(high.get_values(), self.high, DYNAMIC_INDEX, " in the high pads")
        parts = zip(shape, low.get_values(), high.get_values(), strict=True)
        sizes = [DYNAMIC_INDEX if DYNAMIC_INDEX in each else sum(each) for each in parts]
        for size, stated in zip(sizes, static_shape_of(self.result), strict=True):
            if size not in (DYNAMIC_INDEX, stated):
                raise VerifyException(
                    f"specified type '{self.result.type}' does not match the inferred type "
                    f"'{TensorType(element_type_of(self.source.type), sizes)}'"
                )
        _verify_generator(self.region, self.result)


def _verify_generator(region: Region, result: SSAValue) -> None:
    body, rank = region.block, len(static_shape_of(result))
    if list(body.arg_types) != [IndexType()] * rank:
        raise VerifyException(f"expected the block to have {rank} arguments of type index")
    yielded = body.last_op.operand_types if isinstance(body.last_op, stock.YieldOp) else ()
    if list(yielded) != [element_type_of(result.type)]:
        raise VerifyException("expected yield type to match shape element type")


@irdl_op_definition
class GenerateOp(IRDLOperation):
    """A tensor whose body computes each element from its indices."""

    name = "tensor.generate"

    dynamic_extents = var_operand_def(IndexType)
    result = result_def(TensorType)
    body = region_def("single_block")

    traits = traits_def(RecursiveMemoryEffect())

    assembly_format = "$dynamic_extents $body attr-dict `:` type($result)"

    def __init__(self, dynamic_extents: Sequence[SSAValue], body: Region, type: TensorType):
        super().__init__(operands=[dynamic_extents], regions=[body], result_types=[type])

    def verify_(self) -> None:
        if len(self.dynamic_extents) != static_shape_of(self.result).count(DYNAMIC_INDEX):
            raise VerifyException(
                "must have as many index operands as dynamic extents in the result type"
            )
        _verify_generator(self.body, self.result)


@irdl_op_definition
class BitcastOp(IRDLOperation):
    """The same bits, as elements of another type of the same width."""

    name = "tensor.bitcast"

    source = operand_def(TensorType | UnrankedTensorType)
    dest = result_def(TensorType | UnrankedTensorType)

    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"

    def __init__(self, source: SSAValue, type: TensorType):
        super().__init__(operands=[source], result_types=[type])

    def verify_(self) -> None:
        types = self.source.type, self.dest.type
        shapes = [type.get_shape() for type in types if isinstance(type, TensorType)]
        before, after = map(element_type_of, types)
        if not (
            isinstance(before, IntegerType | AnyFloat)
            and isinstance(after, IntegerType | AnyFloat)
            and before.bitwidth == after.bitwidth
            and (len(shapes) < 2 or are_compatible_shapes(*shapes))
        ):
            raise VerifyException(
                f"operand type '{types[0]}' and result type '{types[1]}' are cast incompatible"
            )


@irdl_op_definition
class RankOp(IRDLOperation):
    """The number of dimensions."""

    name = "tensor.rank"

    tensor = operand_def(TensorType | UnrankedTensorType)
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "$tensor attr-dict `:` type($tensor)"


def _verify_picks(
    verb: str, dims: Sequence[int], whole: SSAValue, indices: SSAValue, slices: SSAValue
) -> None:
    """Checks that `slices` are those of `whole` that the coordinates in `indices` pick."""
    _verify_same_elements(whole, slices)
    shape, index_shape = static_shape_of(whole), static_shape_of(indices)
    if not isinstance(element_type_of(indices.type), IntegerType | IndexType):
        raise VerifyException("expected indices that are integers")
    if not dims or list(dims) != sorted(set(dims).intersection(range(len(shape)))):
        raise VerifyException(f"{verb}_dims must be increasing, and within the rank")
    if index_shape[-1:] != (len(dims),):
        raise VerifyException(
            f"{verb}_dims length must match the size of last dimension of indices"
        )
    full = (*index_shape[:-1], *(1 if dim in dims else n for dim, n in enumerate(shape)))
    reduced = (*index_shape[:-1], *(n for dim, n in enumerate(shape) if dim not in dims))
    if static_shape_of(slices) not in (full, reduced):
        expected = TensorType(element_type_of(whole.type), full)
        raise VerifyException(f"type mismatch: expected '{expected}' or its rank-reduced variant")


@irdl_op_definition
class GatherOp(IRDLOperation):
    """A slice of `source` for each row of `indices`, which has coordinates along `gather_dims`."""

    name = "tensor.gather"

    source = operand_def(TensorType)
    indices = operand_def(TensorType)
    result = result_def(TensorType)
    gather_dims = prop_def(DenseArrayBase.constr(i64))
    unique = opt_prop_def(UnitAttr)

    traits = traits_def(NoMemoryEffect())

    assembly_format = (
        "$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)? "
        "attr-dict `:` functional-type(operands, results)"
    )

    def verify_(self) -> None:
        dims = self.gather_dims.get_values()
        _verify_picks("gather", dims, self.source, self.indices, self.result)


@irdl_op_definition
class ScatterOp(IRDLOperation):
    """`dest` with the slices that a `tensor.gather` would read replaced. No two may be the same."""

    name = "tensor.scatter"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    indices = operand_def(TensorType)
    result = result_def(TensorType)
    scatter_dims = prop_def(DenseArrayBase.constr(i64))
    unique = opt_prop_def(UnitAttr)

    traits = traits_def(NoMemoryEffect())

    assembly_format = (
        "$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` "
        "(`unique` $unique^)? attr-dict `:` functional-type(operands, results)"
    )

    def verify_(self) -> None:
        if self.unique is None:
            raise VerifyException("requires 'unique' attribute to be set")
        verify_all_same("type", {"dest": self.dest.type, "result": self.result.type})
        dims = self.scatter_dims.get_values()
        _verify_picks("scatter", dims, self.dest, self.indices, self.source)


Tensor = Dialect(
    "tensor",
    [
        BitcastOp,
        CastOp,
        CollapseShapeOp,
        EmptyOp,
        ExpandShapeOp,
        ExtractOp,
        ExtractSliceOp,
        FromElementsOp,
        GatherOp,
        GenerateOp,
        InsertOp,
        InsertSliceOp,
        PadOp,
        ParallelInsertSliceOp,
        RankOp,
        ReshapeOp,
        ScatterOp,
    ],
    [],
)
