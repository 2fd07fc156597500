"""The pass `xgpu-expand-tile-ops`."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import vector
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, BoolAttr, ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.dialects.tile import CopyOp, ToLayoutOp
from xgpu.dialects.tile.hints import ALIGNED_ROWS
from xgpu.xdsl_extras.positions import inherit_span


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
            read = read_for(op)
            rewriter.replace(op, [read, write_for(op, read.result, op.target_indices)])
        elif isinstance(op, ToLayoutOp):
            rewriter.replace(op, [], [op.source])


def read_for(copy: CopyOp) -> vector.TransferReadOp:
    read = vector.TransferReadOp(
        *(copy.source, copy.source_indices, copy.padding, copy.tile),
        *(copy.in_bounds, copy.permutation_map, copy.mask),
    )
    read.attributes |= copy.attributes
    if copy.aligned_rows is not None:
        read.attributes[ALIGNED_ROWS] = copy.aligned_rows
    inherit_span(read, copy)
    return read


def write_for(copy: CopyOp, tile: SSAValue, indices: Sequence[SSAValue]) -> vector.TransferWriteOp:
    rank = copy.tile.get_num_dims()
    in_bounds = ArrayAttr([BoolAttr.from_bool(True)] * rank)
    map = AffineMapAttr(AffineMap.minor_identity(len(indices), rank))
    write = vector.TransferWriteOp(tile, copy.target, indices, in_bounds, None, map)
    inherit_span(write, copy)
    return write
