"""Makes the ops that every thread of a team would repeat take effect once."""

from collections.abc import Iterator
from typing import cast

from xdsl.dialects import scf
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.memory_effects import STORES
from xgpu.dialects.gpu import MMAMatrixType
from xgpu.dialects.vector import MaskOp
from xgpu.transforms.mapping.effects import is_control_flow
from xgpu.transforms.mapping.teams import Team


def statements(block: Block, stops_at: type[Operation] | tuple[()] = ()) -> Iterator[Operation]:
    """The ops in the block and its control flow. A masked op or a linalg op counts as one."""
    for op in list(block.ops):
        yield op
        if is_control_flow(op) and not isinstance(op, stops_at):
            for inner in (inner for region in op.regions for inner in region.blocks):
                yield from statements(inner, stops_at)


def unmasked(op: Operation) -> Operation:
    return cast(Operation, op.regions[0].block.first_op) if isinstance(op, MaskOp) else op


def threads_needed(op: Operation, team: Team) -> int | None:
    """How many of the team are to run an op with an effect. None is all of them.

    A subgroup stays whole for a store, which may yet become a matrix op.
    """
    lanes, inner = team.chip.subgroup_size, unmasked(op)
    is_tile = any(isinstance(x.type, VectorType | MMAMatrixType) for x in inner.operands)
    is_whole = inner.name in STORES and (is_tile or team.static_size == lanes)
    needed = lanes if is_whole else 1
    return None if (team.static_size or needed + 1) <= needed else needed


def leave_to_first(op: Operation, team: Team) -> None:
    """Only as many threads run the op as it needs. Nothing may use its results."""
    if (needed := threads_needed(op, team)) is not None:
        if needed > 1 or team.width:
            team.rely_on_subgroup_size()
        b = team.builder(op)
        guard = scf.IfOp(b.less(team.rank(b), needed), [], Region(Block([scf.YieldOp()])))
        b.add(guard)
        op.detach()
        Rewriter.insert_op(op, InsertPoint.at_start(guard.true_region.block))
