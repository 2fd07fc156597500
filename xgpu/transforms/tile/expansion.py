"""The pass `xgpu-expand-tile-ops`."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    ModuleOp,
    VectorType,
    i1,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.dialects.tile import CopyOp, ToLayoutOp
from xgpu.dialects.tile.hints import ALIGNED_ROWS
from xgpu.dialects.vector import GatherOp
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.splats import dense_attr


@dataclass(frozen=True)
class ExpandTileOpsPass(ModulePass):
    """Leaves only upstream's ops in a tile kernel, for one that stays on one thread.

    A `tile.copy` becomes a read and a write, and `tile.to_layout` goes.
    """

    name = "xgpu-expand-tile-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in [each for each in op.walk() if isinstance(each, CopyOp | ToLayoutOp)]:
            ExpandTileOp().match_and_rewrite(each, PatternRewriter(each))


class ExpandTileOp(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if isinstance(op, CopyOp):
            tile = read_before(op).results[0]
            rewriter.replace(op, write_for(op, tile, op.target_indices))
        elif isinstance(op, ToLayoutOp):
            rewriter.replace(op, [], [op.source])


def read_before(copy: CopyOp) -> Operation:
    """Inserts an op that reads what the copy reads."""
    b = Builder(InsertPoint.before(copy))
    if copy.is_gather:
        zero = b.insert(index_constant(0))
        all_on = dense_attr(VectorType(i1, copy.tile.get_shape()), i1.pack([-1]))
        mask = copy.mask or b.insert(arith.ConstantOp(all_on))
        padding = b.insert(vector.BroadcastOp(copy.padding, copy.tile))
        read = GatherOp(copy.source, [zero], copy.source_indices[0], mask, padding)
    else:
        read = vector.TransferReadOp(
            *(copy.source, copy.source_indices, copy.padding, copy.tile),
            *(copy.in_bounds, copy.permutation_map, copy.mask),
        )
    read.attributes |= copy.attributes
    if copy.aligned_rows is not None:
        read.attributes[ALIGNED_ROWS] = copy.aligned_rows
    inherit_span(read, copy)
    return b.insert(read)


def write_for(copy: CopyOp, tile: SSAValue, indices: Sequence[SSAValue]) -> vector.TransferWriteOp:
    rank = copy.tile.get_num_dims()
    in_bounds = ArrayAttr([BoolAttr.from_bool(True)] * rank)
    map = AffineMapAttr(AffineMap.minor_identity(len(indices), rank))
    write = vector.TransferWriteOp(tile, copy.target, indices, in_bounds, None, map)
    inherit_span(write, copy)
    return write
