"""The pass `xgpu-decompose-tiles`."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, gpu, memref, ub, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    BoolAttr,
    DenseIntOrFPElementsAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
    UnitAttr,
    VectorType,
)
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from xgpu.analysis.masks import limits_of
from xgpu.analysis.products import find_contractions
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of
from xgpu.dialects.arith import ExtFOp, ExtSIOp, SelectOp
from xgpu.dialects.gpu import BlockIdOp
from xgpu.dialects.vector import (
    ContractionOp,
    LoadOp,
    MaskOp,
    MultiDimReductionOp,
    OuterProductOp,
    TransposeOp,
)
from xgpu.hardware.layouts import Layout
from xgpu.transforms.combining import combining_op, neutral_element
from xgpu.transforms.dead_code import function_of
from xgpu.transforms.masked_transfers import UnwrapMaskedTransfer
from xgpu.transforms.tile.inlining import inline_calls
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.private_memory import share_private_memory
from xgpu.transforms.tile.result_pairs import RESULT_PAIR_PATTERNS
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_bits, element_type_of, with_element_type
from xgpu.xdsl_extras.splats import splat_bytes
from xgpu.xdsl_extras.symbols import is_pass_scope, lookup_symbol

_ZERO = ("gpu.thread_id", "gpu.lane_id", "gpu.subgroup_id")
_ONE = ("gpu.block_dim", "gpu.num_subgroups")


@dataclass(frozen=True)
class DecomposeTilesPass(ModulePass):
    """Rewrites the rarer ops of a tile kernel as those that have a rule for spreading them.

    Functions on tiles are inlined, private memory becomes the workgroup's, and thread ids become 0.
    Contractions that are no matrix product, outer products and `vector.reduction` become
    elementwise ops and `vector.multi_reduction`. Masked loads and stores become transfers, and a
    constant that is no splat is read from a global. An elementwise op with two results becomes
    ops with one. `convert-vector-to-gpu` does this by itself.
    """

    name = "xgpu-decompose-tiles"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in tile_kernels(ValueFlow(op)):
            decompose(kernel)


def decompose(kernel: Operation) -> None:
    inline_calls(kernel)
    share_private_memory(kernel)
    if isinstance(kernel, gpu.LaunchOp):
        body = kernel.body.blocks[0]
        for argument, value in (
            *((x, 0) for x in body.args[3:6]),
            *((x, 1) for x in body.args[9:12]),
        ):
            if argument.uses:
                body.insert_op_before(
                    constant := index_constant(value), cast(Operation, body.first_op)
                )
                argument.replace_all_uses_with(constant.results[0])
    for op in [op for op in kernel.regions[0].walk() if op.name in _PATTERNS]:
        if op.parent is not None:
            outer = parent if isinstance(parent := op.parent_op(), MaskOp) else op
            rewriter = PatternRewriter(outer)
            rewriter.operation_insertion_handler.append(lambda new, old=op: inherit_span(new, old))
            _PATTERNS[op.name].match_and_rewrite(op, rewriter)


class FoldThreadIds(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        is_global = isinstance(op, gpu.GlobalIdOp)
        rewriter.replace(
            op, BlockIdOp(op.dimension) if is_global else index_constant(int(op.name in _ONE))
        )


class ExpandContraction(RewritePattern):
    """Gives both operands all the loops, those of the result first, and reduces their product."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ContractionOp, rewriter: PatternRewriter) -> None:
        [contraction] = find_contractions(op)
        rank, element, source = (
            len(contraction.loops),
            element_type_of(op.acc.type),
            element_type_of(op.lhs.type),
        )
        is_box = (
            contraction.mask is None
            or limits_of(contraction.mask, (0,) * rank, Layout(rank)) is not None
        )
        is_whole = len(contraction.result_loops) + len(contraction.reductions) == rank
        if (
            contraction.is_matrix_product()
            and contraction.kind is CombiningKindFlag.ADD
            and is_box
            and is_whole
        ):
            return
        is_float = isinstance(element, AnyFloat)
        widens = isinstance(source, AnyFloat) == is_float and element_bits(source) < element_bits(
            element
        )
        if source != element and not widens:
            return
        order = [
            *contraction.result_loops,
            *(x for x in range(rank) if x not in contraction.result_loops),
        ]
        shape, operands = [contraction.loops[loop].size for loop in order], list[SSAValue]()
        for value, map in zip((op.lhs, op.rhs), op.maps, strict=False):
            if widens:
                extension = (ExtFOp if is_float else ExtSIOp)(
                    value, with_element_type(value.type, element)
                )
                value = rewriter.insert(extension).result
            loops = [cast(AffineDimExpr, expr).position for expr in map.results]
            operands.append(_spread(rewriter, value, [order.index(x) for x in loops], shape))
        product = rewriter.insert(combining_op("mul", *operands))
        new = MultiDimReductionOp(
            product, op.acc, range(len(contraction.result_loops), rank), contraction.kind
        )
        if contraction.mask is not None:
            new = MaskOp(rewriter.insert(TransposeOp(contraction.mask, order)), new)
        rewriter.replace(contraction.op, new)


class ExpandOuterProduct(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: OuterProductOp, rewriter: PatternRewriter) -> None:
        if isinstance(op.parent_op(), MaskOp):
            return
        shape, is_outer = shape_of(op.result), isinstance(op.rhs.type, VectorType)
        lhs, rhs = (
            _spread(rewriter, op.lhs, [0], shape),
            _spread(rewriter, op.rhs, [1] * is_outer, shape),
        )
        result = combining_op("mul", lhs, rhs)
        if op.acc is not None:
            result = combining_op(op.kind.data, op.acc, rewriter.insert(result).results[0])
        rewriter.replace(op, result)


class ExpandReduction(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: vector.ReductionOp, rewriter: PatternRewriter) -> None:
        masking = parent if isinstance(parent := op.parent_op(), MaskOp) else None
        acc, kind = op.acc, op.kind.data
        neutral = neutral_element(kind, op.dest.type)
        if not shape_of(op.vector) or (masking and acc is None and neutral is None):
            return
        if acc is None:
            start = (
                vector.ExtractOp(op.vector, [0], op.dest.type)
                if neutral is None
                else arith.ConstantOp(neutral)
            )
            acc = rewriter.insert(start)
        new = MultiDimReductionOp(op.vector, acc, [0], kind)
        rewriter.replace(masking or op, MaskOp(masking.mask, new) if masking else new)


class MaskedAccessToTransfer(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: vector.MaskedLoadOp | vector.MaskedStoreOp, rewriter: PatternRewriter
    ) -> None:
        rank, buffer = len(shape_of(op.mask)), cast(MemRefType, op.base.type)
        if not 0 < rank <= buffer.get_num_dims() or isinstance(buffer.element_type, VectorType):
            return
        in_bounds = ArrayAttr([BoolAttr.from_bool(True)] * rank)
        map = AffineMapAttr(AffineMap.minor_identity(buffer.get_num_dims(), rank))
        if isinstance(op, vector.MaskedStoreOp):
            rewriter.replace(
                op,
                vector.TransferWriteOp(
                    op.value_to_store, op.base, op.indices, in_bounds, op.mask, map
                ),
            )
            return
        poison = rewriter.insert(ub.PoisonOp(buffer.element_type))
        read = vector.TransferReadOp(
            op.base, op.indices, poison, op.result.type, in_bounds, map, op.mask
        )
        rewriter.replace(op, [read, SelectOp(op.mask, read, op.pass_thru)])


class ConstantToGlobal(RewritePattern):
    """Each thread can then load its own elements."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.ConstantOp, rewriter: PatternRewriter) -> None:
        value, type, function = op.value, op.result.type, function_of(op)
        if not isinstance(value, DenseIntOrFPElementsAttr) or splat_bytes(value) is not None:
            return
        table = function.parent_op()
        if not isinstance(type, VectorType) or table is None or is_pass_scope(table):
            return
        element, shape = value.get_element_type(), shape_of(op.result)
        # Equal constants get one name, and so one global.
        name = f"__constant_{sha256(str(type).encode() + value.data.data).hexdigest()[:16]}"
        buffer = MemRefType(element, shape)
        if lookup_symbol(table, name) is None:
            contents = DenseIntOrFPElementsAttr(TensorType(element, shape), value.data)
            variable = memref.GlobalOp.get(StringAttr(name), buffer, contents, constant=UnitAttr())
            rewriter.insert(variable, InsertPoint.before(function))
        address, zero = memref.GetGlobalOp(name, buffer), index_constant(0)
        rewriter.replace(op, [address, zero, LoadOp(address, [zero] * len(shape), type)])


_PATTERNS: dict[str, RewritePattern] = {
    "arith.constant": ConstantToGlobal(),
    **dict.fromkeys((*_ZERO, *_ONE, "gpu.global_id"), FoldThreadIds()),
    **dict.fromkeys(("vector.maskedload", "vector.maskedstore"), MaskedAccessToTransfer()),
    "vector.contract": ExpandContraction(),
    "vector.mask": UnwrapMaskedTransfer(),
    "vector.outerproduct": ExpandOuterProduct(),
    "vector.reduction": ExpandReduction(),
    **RESULT_PAIR_PATTERNS,
}


def _spread(
    rewriter: PatternRewriter, value: SSAValue, dims: Sequence[int], shape: Sequence[int]
) -> SSAValue:
    """A vector of the shape, in which the value's own dimensions are `dims`."""
    order = [*(dim for dim in range(len(shape)) if dim not in dims), *dims]
    type = VectorType(element_type_of(value.type), [shape[dim] for dim in order])
    if type != value.type:
        value = rewriter.insert(vector.BroadcastOp(value, type)).vector
    if order == sorted(order):
        return value
    return rewriter.insert(
        TransposeOp(value, [order.index(dim) for dim in range(len(shape))])
    ).result
