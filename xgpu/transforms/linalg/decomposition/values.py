"""The ops that make a tensor of scalars, and those that ask a tensor for one."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, bufferization, tensor
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IntegerType,
    Signedness,
    TensorType,
    UnrealizedConversionCastOp,
)
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from xgpu.analysis.linalg.generics import Generic, uniform_value
from xgpu.analysis.linalg.subscripts import linearize
from xgpu.dialects.arith import CmpiOp, SelectOp
from xgpu.dialects.linalg import scalar_type, shape_of
from xgpu.dialects.tensor import BitcastOp, GenerateOp, RankOp
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.sizes import Size, SizedPattern, as_index, empty, index, with_static
from xgpu.transforms.linalg.views import cast_to
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.splats import dense_attr, splat_value

_MOST_SCALAR_OPS = 4


def generated(
    host: Builder,
    type: Attribute,
    sizes: Sequence[Size],
    element: Callable[[GenericBuilder], SSAValue],
) -> SSAValue:
    """A tensor that has `element` at each point."""
    if 0 in sizes:
        return empty(host, type, sizes)
    return (b := GenericBuilder(host, sizes)).result(element(b), type)


def yielded_by(b: GenericBuilder, body: Block) -> SSAValue:
    """For a body that takes the indices of an element."""
    known = dict[SSAValue, SSAValue](zip(body.args, map(b.index, b.point), strict=True))
    *ops, end = body.ops
    b.copy(ops, known)
    return known.get(end.operands[0], end.operands[0])


class Elementwise(SizedPattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        is_cast = isinstance(op, BitcastOp | UnrealizedConversionCastOp)
        tensors = [each for each in op.operands if isinstance(each.type, TensorType)]
        if not (tensors and (is_cast or op.dialect_name() in ("arith", "math"))):
            return
        if not all(isinstance(type, TensorType) for type in op.result_types):
            return
        sizes = self.sizes.all(tensors[0])
        if 0 in sizes:
            return rewriter.replace(op, [], [empty(rewriter, x, sizes) for x in op.result_types])
        b, types = GenericBuilder(rewriter, sizes), list(map(scalar_type, op.results))
        scalar = _on_scalars(op).create(
            operands=[b.read(each, b.point) for each in op.operands],
            result_types=types,
            properties=dict(op.properties),
        )
        inherit_span(scalar, op)
        return rewriter.replace(op, [], b.results(b.append(scalar), op.result_types))


def _on_scalars(op: Operation) -> type[Operation]:
    if isinstance(op, BitcastOp):
        return UnrealizedConversionCastOp if _has_sign(op) else arith.BitcastOp
    return type(op)


def _has_sign(op: Operation) -> bool:
    types = map(scalar_type, (*op.operands, *op.results))
    return any(
        isinstance(x, IntegerType) and x.signedness.data is not Signedness.SIGNLESS for x in types
    )


class Splat(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: tensor.SplatOp | arith.ConstantOp, rewriter: PatternRewriter
    ) -> None:
        if not isinstance(type := op.result.type, TensorType):
            return
        if isinstance(op, tensor.SplatOp):
            value, sizes = op.input, with_static(op.result, op.dynamicSizes)
        elif (number := splat_value(op.value)) is not None and not _has_sign(op):
            value, sizes = rewriter.insert(arith.ConstantOp(number)).result, type.get_shape()
        else:
            return
        rewriter.replace(op, [], [generated(rewriter, type, sizes, lambda _: value)])


class FromElements(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.FromElementsOp, rewriter: PatternRewriter) -> None:
        shape = op.result.type.get_shape()
        # The indices of a shape are only extracted again.
        for user in [use.operation for use in op.result.uses]:
            if isinstance(user, tensor.ExtractOp) and (place := flat_position(user)) is not None:
                rewriter.replace(user, [], [op.elements[place]])
            elif isinstance(user, tensor.ReshapeOp) and user.shape is op.result:
                self.sizes.state(user.result, [as_index(rewriter, x) for x in op.elements])

        def element(b: GenericBuilder) -> SSAValue:
            position, value = b.index(linearize(b.point, shape[1:])), op.elements[0]
            for place, other in enumerate(op.elements[1:], 1):
                value = b.add(SelectOp(b.add(CmpiOp(position, b.index(place), "eq")), other, value))
            return value

        rewriter.replace(op, [], [generated(rewriter, op.result.type, shape, element)])


class Generate(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GenerateOp, rewriter: PatternRewriter) -> None:
        sizes = list(map(self.sizes.resolved, with_static(op.result, op.dynamic_extents)))
        new = generated(rewriter, op.result.type, sizes, lambda b: yielded_by(b, op.body.block))
        rewriter.replace(op, [], [new])


class Empty(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.EmptyOp, rewriter: PatternRewriter) -> None:
        op.operands = [index(rewriter, self.sizes.resolved(size)) for size in op.operands]


class FoldQuery(SizedPattern):
    """A tensor that is only asked for its size need not be computed."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.DimOp | RankOp, rewriter: PatternRewriter) -> None:
        if not isinstance(op.operands[0].type, TensorType):
            return
        is_rank = isinstance(op, RankOp)
        size = len(shape_of(op.tensor)) if is_rank else self.sizes.resolved(op.result)
        if size is not op.result:
            rewriter.replace(op, [], [index(rewriter, size)])


class FoldExtract(SizedPattern):
    """The host need not wait for a kernel to learn what it knows already."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tensor.ExtractOp, rewriter: PatternRewriter) -> None:
        source, place = op.tensor.owner, flat_position(op)
        dense = source.value if isinstance(source, arith.ConstantOp) else None
        if (value := uniform_value(op.tensor)) is not None:
            rewriter.replace(op, [], [value])
        elif _is_of_scalars(op.tensor):
            rewriter.replace(op, [], [_on_host(rewriter, op.tensor)])
        elif isinstance(dense, DenseIntOrFPElementsAttr) and place is not None:
            size = (element := dense.get_element_type()).compile_time_size
            bits = dense.data.data[place * size : (place + 1) * size]
            number = splat_value(dense_attr(TensorType(element, []), bits))
            if number is not None and not _has_sign(op):
                rewriter.replace(op, arith.ConstantOp(number))


def _is_of_scalars(value: SSAValue, depth: int = _MOST_SCALAR_OPS) -> bool:
    """Whether it is one element, which arithmetic makes of the host's own scalars."""
    if uniform_value(value) is not None:
        return True
    generic = depth and Generic.of(value.owner)
    if not generic or generic.extents or not generic.is_elementwise:
        return False
    is_arithmetic = all(op.dialect_name() == "arith" for op in list(generic.body.ops)[:-1])
    return is_arithmetic and all(_is_of_scalars(x.value, depth - 1) for x in generic.inputs)


def _on_host(host: Builder, value: SSAValue) -> SSAValue:
    if (scalar := uniform_value(value)) is not None:
        return scalar
    generic = cast(Generic, Generic.of(value.owner))
    known = {each.argument: _on_host(host, each.value) for each in generic.inputs}
    for op in list(generic.body.ops)[:-1]:
        host.insert(op.clone(known))
    result = generic.yields[cast(OpResult, value).index]
    return known.get(result, result)


class DropBufferHint(SizedPattern):
    """Which tensors share a buffer is decided later, and never changes a result."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self,
        op: bufferization.AllocTensorOp | bufferization.MaterializeInDestinationOp,
        rewriter: PatternRewriter,
    ) -> None:
        if not op.results:
            return
        type = op.results[0].type
        source = op.copy if isinstance(op, bufferization.AllocTensorOp) else op.source
        if source is None:
            source = empty(rewriter, type, with_static(op.results[0], op.operands))
        rewriter.replace(op, [], [cast_to(rewriter, source, type)])


def flat_position(op: tensor.ExtractOp) -> int | None:
    """Row-major, if it is a constant within a static shape."""
    shape, indices = shape_of(op.tensor), list(map(integer_constant, op.indices))
    position = 0
    for place, size in zip(indices, shape, strict=True):
        if place is None or size is None or not 0 <= place < size:
            return None
        position = position * size + place
    return position
